package engine

import (
	"slices"

	"github.com/ninegrid/ninegrid/engine/internal/table"
)

// A key's hash gives it a home stripe, which it shares with other keys. A command can be slow on a large value, and
// would hold them all up. So each home is paired with a private stripe, to which one large key can move, in whichever
// databases have it. That key is then called isolated.
//
// Keyspace.isolated says which key that is. It changes only while both stripes of the pair are held exclusively, with
// their sideMu, so a key stays where it is for as long as either is held.
const (
	homeCount   = 1024
	stripeCount = 2 * homeCount
	// largeKey is the size from which a key is isolated.
	largeKey = 256 << 10
)

// partnerOf is a home's private stripe, or the reverse.
func partnerOf(stripe int) int { return stripe ^ homeCount }

// stripeOf is where the key with that table.Sum is.
func (ks *Keyspace) stripeOf(sum uint64) int {
	home := int(sum % homeCount)
	if table.Hash(ks.isolated[home].Load()) == table.Fold(sum) {
		return partnerOf(home)
	}
	return home
}

// noteLarge proposes a key for IsolateLargeKeys.
func (ks *Keyspace) noteLarge(e *Entry) {
	sum := table.SumString(e.Key())
	if index := ks.stripeOf(sum); index < homeCount && ks.stripes[index].large.Load() == 0 {
		ks.stripes[index].large.Store(uint32(table.Fold(sum)))
	}
}

// IsolateLargeKeys moves keys that have grown large to their private stripes, where those are free. It changes no data.
// A server calls it as often as Sweep. Like Sweep, it skips a stripe that an earlier call is still waiting for.
func (ks *Keyspace) IsolateLargeKeys() {
	ks.sweepTurn.RLock()
	defer ks.sweepTurn.RUnlock()
	for home := range homeCount {
		s := &ks.stripes[home]
		if s.large.Load() != 0 && ks.reusable(partnerOf(home)) && s.sweeping.CompareAndSwap(false, true) {
			tx := ks.NewTx()
			tx.lockPair(home, Exclusive)
			ks.isolate(home, table.Hash(s.large.Swap(0)))
			tx.Unlock()
			s.sweeping.Store(false)
		}
	}
}

// reusable reports that a private stripe is idle and that its key has gone or shrunk.
func (ks *Keyspace) reusable(private int) bool {
	c := claimOn(private, Shared)
	if !ks.tryLock(c) {
		return false
	}
	defer ks.unlock(c)
	return !slices.ContainsFunc(ks.stripes[private].shards, func(sh *shard) bool { return sh != nil && sh.bytes.Load() >= largeKey/2 })
}

// isolate gives a private stripe to the key with that hash, or with 0 to none. The pair is held exclusively.
func (ks *Keyspace) isolate(home int, hash table.Hash) {
	shared, private := &ks.stripes[home], &ks.stripes[partnerOf(home)]
	shared.sideMu.Lock()
	defer shared.sideMu.Unlock()
	private.sideMu.Lock()
	defer private.sideMu.Unlock()
	ks.transfer(table.Hash(ks.isolated[home].Swap(uint32(hash))), private, shared)
	ks.transfer(hash, shared, private)
	ks.moves.Add(1)
}

// transfer moves the keys with a hash, and their listeners, to the other stripe of a pair.
func (ks *Keyspace) transfer(hash table.Hash, from, to *stripe) {
	for db, source := range from.shards {
		if source == nil {
			continue
		}
		for _, e := range source.keys.WithHash(hash) {
			if ks.unsaved(e) { // a snapshot may be past the other stripe
				ks.snapshot.save(source, e)
			}
			if to.shard(db) == nil {
				to.setShard(db, new(shard))
			}
			target, deadline, size := to.shard(db), e.deadline, int64(e.size.Load())*sizeUnit
			from.unschedule(source, e)
			from.parked = slices.DeleteFunc(from.parked, func(p parked) bool { return p.entry == e })
			source.keys.DeleteString(e.Key())
			source.bytes.Add(-size)
			target.keys.PutHashed(hash, e)
			target.bytes.Add(size)
			to.setDeadline(target, e, deadline)
			to.fileAlarm(target, e)
		}
	}
	for k, l := range from.listeners {
		if table.Fold(table.SumString(k.key)) == hash {
			from.setListeners(k, nil)
			to.setListeners(k, l)
		}
	}
}

// eachPair visits homes from first on, until visit returns false. A Tx that holds nothing takes each with its private
// stripe, and so sees each pair at its own moment; any other must hold them all.
func (tx *Tx) eachPair(first int, visit func(home int) bool) error {
	borrow := len(tx.held) == 0
	if borrow {
		defer tx.Unlock()
	} else if err := tx.NeedAll(Shared); err != nil {
		return err
	}
	for home := first; home < homeCount; home++ {
		if borrow {
			tx.lockPair(home, Shared)
		}
		if !visit(home) {
			break
		}
	}
	return nil
}

// eachStripe is like eachPair, but visits the two stripes of a pair one after the other.
func (tx *Tx) eachStripe(first int, visit func(index int, s *stripe) bool) error {
	return tx.eachPair(first, func(home int) bool {
		return visit(home, &tx.ks.stripes[home]) && visit(partnerOf(home), &tx.ks.stripes[partnerOf(home)])
	})
}

// scanPair is table.Table.Scan over a database's keys in a pair that is held. The isolated key is visited at its place
// in the order of hashes, so moving it changes nothing for a scan.
func (ks *Keyspace) scanPair(home, db int, cursor uint32, count int, visit func(*Entry)) (next uint32) {
	if sh := ks.stripes[home].shard(db); sh != nil {
		next = sh.keys.Scan(cursor, count, visit)
	}
	hash := ks.isolated[home].Load()
	if sh := ks.stripes[partnerOf(home)].shard(db); sh != nil && cursor <= hash && (hash < next || next == 0) {
		for e := range sh.keys.All() {
			visit(e)
		}
	}
	return next
}

// keysIn counts a database's keys in a stripe that is held.
func (ks *Keyspace) keysIn(stripe, db int) int {
	if sh := ks.stripes[stripe].shard(db); sh != nil {
		return sh.keys.Len()
	}
	return 0
}
