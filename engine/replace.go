package engine

import "slices"

// Sibling returns an empty keyspace with the same types, databases and clock. A replica loads a full copy into one
// while it goes on serving the old data, and then calls Adopt.
func (ks *Keyspace) Sibling() *Keyspace {
	types := slices.DeleteFunc(slices.Clone(ks.types[:]), func(t *Type) bool { return t == nil })
	return New(Options{Types: types, Databases: ks.databases, Clock: ks.clock})
}

// Adopt replaces all the data with that of a sibling, which must not be used again, and calls atSwitch before any
// command sees it. Listeners and the observer hear of it as of a flush. Nothing is logged.
func (ks *Keyspace) Adopt(sibling *Keyspace, atSwitch func()) {
	ks.snapshotTurn.Lock()
	defer ks.snapshotTurn.Unlock()
	tx := ks.NewTx()
	tx.replaying = true
	tx.WantAll(Exclusive)
	tx.Lock()
	defer tx.Release()
	for home := range homeCount { // the sibling has no key in a private stripe
		ks.isolate(home, 0)
	}
	next := 0
	_ = tx.rearrange(opFlushAll, func(int) bool { return true }, func(s *stripe) { // every stripe is held
		from := &sibling.stripes[next]
		s.dropShards()
		for db, sh := range from.shards {
			s.setShard(db, sh)
		}
		s.parked = nil
		s.nextDue.Store(from.nextDue.Load())
		s.large.Store(from.large.Load())
		next++
	})
	ks.snapshots = sibling.snapshots
	ks.breakFeeds()
	atSwitch()
	tx.Commit()
}
