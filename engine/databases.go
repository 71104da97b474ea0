package engine

import "github.com/ninegrid/ninegrid/engine/internal/tree"

// A Census is the totals of one database, for INFO. It counts expired keys until they are reclaimed.
type Census struct {
	Keys, WithDeadline int
	// Bytes is the sum of the keys' sizes.
	Bytes int64
	// MeanDeadline estimates the average deadline from each stripe's median, or is 0.
	MeanDeadline int64
}

// Census returns a Census for each database.
func (tx *Tx) Census() ([]Census, error) {
	all := make([]Census, tx.ks.databases)
	deadlines := make([]float64, tx.ks.databases)
	err := tx.eachStripe(0, func(_ int, s *stripe) bool {
		for db, sh := range s.shards {
			if sh == nil {
				continue
			}
			all[db].Keys += sh.keys.Len()
			all[db].Bytes += sh.bytes.Load()
			if n := sh.deadlines.Len(); n > 0 {
				all[db].WithDeadline += n
				deadlines[db] += float64(n) * float64(tree.At(&sh.deadlines, n/2).at)
			}
		}
		return true
	})
	for db := range all {
		if n := all[db].WithDeadline; n > 0 {
			all[db].MeanDeadline = int64(min(deadlines[db]/float64(n), 1<<62))
		}
	}
	return all, err
}

// Scan visits about count keys of the database from cursor on and returns the next cursor, or 0 at the end. A key
// that exists throughout a scan is visited exactly once. The entry is valid only during the visit.
func (tx *Tx) Scan(cursor uint64, count int, visit func(*Entry)) (next uint64, err error) {
	from := uint32(cursor)
	err = tx.eachPair(int(min(cursor>>32, homeCount)), func(home int) bool {
		if count > 0 || tx.ks.keysIn(home, tx.DB)+tx.ks.keysIn(partnerOf(home), tx.DB) == 0 {
			from = tx.ks.scanPair(home, tx.DB, from, count, func(e *Entry) {
				count--
				if tx.listed(e) {
					visit(e)
				}
			})
			if from == 0 {
				return true
			}
		}
		next = uint64(home)<<32 | uint64(max(from, 1)) // no hash is 0, and a cursor of 0 means the end
		return false
	})
	return next, err
}

// RandomKey returns a key of the database, if it has one.
func (tx *Tx) RandomKey() (key string, found bool, err error) {
	if err := tx.NeedAll(Shared); err != nil {
		return "", false, err
	}
	// Sample the stripes in proportion to their keys.
	var before [stripeCount + 1]int
	for i := range stripeCount {
		before[i+1] = before[i] + tx.ks.keysIn(i, tx.DB)
	}
	random := tx.Rand()
	for try := 0; try < 100 && before[stripeCount] > 0; try++ {
		i := 0
		for n := random.IntN(before[stripeCount]); before[i+1] <= n; {
			i++
		}
		if e := tx.ks.stripes[i].shard(tx.DB).keys.Random(random); tx.listed(e) {
			return e.Key(), true, nil
		}
	}
	// Nearly all have expired, so take the first that has not.
	for cursor := uint64(1); cursor != 0 && !found && err == nil; {
		cursor, err = tx.Scan(cursor, 100, func(e *Entry) { key, found = e.Key(), true })
	}
	return key, found, err
}

// FlushDB empties the database.
func (tx *Tx) FlushDB() error {
	return tx.rearrange(opFlushDB, func(db int) bool { return db == tx.DB }, func(s *stripe) { s.setShard(tx.DB, nil) })
}

// FlushAll empties every database.
func (tx *Tx) FlushAll() error {
	return tx.rearrange(opFlushAll, func(int) bool { return true }, (*stripe).dropShards)
}

// SwapDB exchanges the keys of two databases.
func (tx *Tx) SwapDB(a, b int) error {
	if a == b {
		return nil
	}
	defer func(db int) { tx.DB = db }(tx.DB)
	tx.DB = a
	err := tx.rearrange(opSwapDB, func(db int) bool { return db == a || db == b }, func(s *stripe) {
		first, second := s.shard(a), s.shard(b)
		s.setShard(a, second)
		s.setShard(b, first)
	})
	if err == nil && tx.logging() {
		tx.record.Uint(uint64(b))
	}
	return err
}

// rearrange drops or moves whole shards, in time that does not depend on their size. A running snapshot has its own
// list of shards, so it is not disturbed.
func (tx *Tx) rearrange(op Op, affects func(db int) bool, change func(*stripe)) error {
	if err := tx.NeedAll(Exclusive); err != nil {
		return err
	}
	tx.EndCommand()
	for i := range tx.ks.stripes {
		s := &tx.ks.stripes[i]
		tx.alertExisting(s, affects)
		change(s)
		tx.alertExisting(s, affects)
	}
	tx.ks.remeter()
	tx.Counts.Changes++
	if tx.ks.observer != nil {
		tx.notices = append(tx.notices, notice{kind: noticeFlushed})
	}
	tx.keyspaceOp(op, tx.DB, "")
	return nil
}

// alertExisting alerts the listeners of the keys that exist in the affected databases.
func (tx *Tx) alertExisting(s *stripe, affects func(db int) bool) {
	if s.listening.Load() == 0 {
		return
	}
	s.sideMu.Lock()
	defer s.sideMu.Unlock()
	for k, l := range s.listeners {
		if sh := s.shard(k.db); sh != nil && affects(k.db) {
			if _, exists := sh.keys.GetString(k.key); exists {
				tx.alertAll(l)
			}
		}
	}
}
