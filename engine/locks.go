package engine

import (
	"cmp"
	"errors"
	"slices"

	"github.com/ninegrid/ninegrid/engine/internal/table"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// A Mode is how strongly a key is locked.
type Mode uint8

// The modes, weakest first.
const (
	Shared Mode = iota + 1
	Exclusive
)

// ErrRelock says that a command needs a lock that it does not hold. The Tx has noted which; the command returns this
// error before it has changed anything, and is run again with the larger set.
var ErrRelock = errors.New("the command needs more locks")

// maxReuse bounds how many commands in a row run under one acquisition, so that others get their turn.
const maxReuse = 64

// A claim is a lock that a Tx holds or wants: a stripe and a mode. Claims sort by stripe and then by strength.
type claim uint16

func claimOn(stripe int, mode Mode) claim { return claim(stripe<<2) | claim(mode) }
func (c claim) stripe() int               { return int(c >> 2) }
func (c claim) mode() Mode                { return Mode(c & 3) }

// A lockSet is the stripes that a Tx holds, each once, and those that it wants next.
type lockSet struct {
	wanted, held []claim
	wantedAll    Mode
	reused       int
	// moves is Keyspace.moves from before the stripes of the wanted keys were looked up.
	moves uint32
	// mayGiveUp holds during LockOrGiveUp, and gaveUp once that has met a reserved stripe.
	mayGiveUp, gaveUp bool
	reservation       *reservation
	// modes has two bits for each stripe, so that a connection's set takes few cache lines.
	modes [stripeCount / 4]uint8
}

// modeOf is how a stripe is held, or 0.
func (l *lockSet) modeOf(stripe int) Mode { return Mode(l.modes[stripe/4] >> (stripe & 3 * 2) & 3) }

// toggle notes that a claim has been taken, or given up.
func (l *lockSet) toggle(c claim) { l.modes[c.stripe()/4] ^= uint8(c.mode()) << (c.stripe() & 3 * 2) }

// Want adds a key to those that the next Lock takes.
func (tx *Tx) Want(key []byte, mode Mode) { tx.want(table.Sum(key), mode) }

func (tx *Tx) want(sum uint64, mode Mode) {
	tx.noteMoves()
	tx.wanted = append(tx.wanted, claimOn(tx.ks.stripeOf(sum), mode))
}

func (tx *Tx) noteMoves() {
	if len(tx.wanted) == 0 {
		tx.moves = tx.ks.moves.Load()
	}
}

// WantAll makes the next Lock take every key.
func (tx *Tx) WantAll(mode Mode) { tx.wantedAll = max(tx.wantedAll, mode) }

// WantHeld makes the next Lock keep what is held.
func (tx *Tx) WantHeld() {
	tx.noteMoves()
	tx.wanted = append(tx.wanted, tx.held...)
}

// Lock takes the wanted locks in place of the held ones. Consecutive commands of a pipeline that want the same locks
// keep them.
func (tx *Tx) Lock() {
	if len(tx.wanted) == 1 && len(tx.held) <= 1 && tx.wantedAll == 0 {
		tx.lockOne(tx.wanted[0])
	} else {
		tx.noteMoves()
		tx.lockWanted()
	}
	if tx.moves != tx.ks.moves.Load() {
		// A key may have moved meanwhile. It is in one of the two stripes of its pair.
		for _, c := range tx.held {
			tx.wanted = append(tx.wanted, c, claimOn(partnerOf(c.stripe()), c.mode()))
		}
		tx.lockWanted()
	}
}

// lockOne is the fast path of Lock, for a command with one key that follows another such command.
func (tx *Tx) lockOne(c claim) {
	tx.now, tx.wanted = 0, tx.wanted[:0]
	if len(tx.held) == 0 {
		tx.held = append(tx.held, c)
	} else if tx.held[0] == c && tx.reused < maxReuse {
		tx.reused++
		return
	} else {
		tx.ks.unlock(tx.held[0])
		tx.toggle(tx.held[0])
		tx.held[0] = c
	}
	tx.reused = 0
	if tx.lock(c) {
		tx.toggle(c)
	}
}

// lockStripes takes claims, which ascend, in place of the held ones.
func (tx *Tx) lockStripes(claims ...claim) {
	tx.Unlock()
	tx.now, tx.held = 0, append(tx.held, claims...)
	tx.acquire()
}

// lockPair takes a home and its private stripe in place of the held ones.
func (tx *Tx) lockPair(home int, mode Mode) {
	tx.lockStripes(claimOn(home, mode), claimOn(partnerOf(home), mode))
}

func (tx *Tx) lockWanted() {
	if tx.wantedAll != 0 {
		tx.wantEveryStripe()
	} else if len(tx.wanted) > 1 {
		slices.Sort(tx.wanted)
		slices.Reverse(tx.wanted)
		tx.wanted = slices.CompactFunc(tx.wanted, func(a, b claim) bool { return a.stripe() == b.stripe() })
		slices.Reverse(tx.wanted)
	}
	tx.now = 0
	tx.reused++
	if tx.reused > maxReuse || !slices.Equal(tx.wanted, tx.held) {
		tx.Unlock()
		tx.wanted, tx.held = tx.held, tx.wanted
		tx.acquire()
	}
	tx.wanted = tx.wanted[:0]
}

// wantEveryStripe leaves one claim on each stripe in wanted, in order.
func (tx *Tx) wantEveryStripe() {
	named := len(tx.wanted)
	for stripe := range stripeCount {
		tx.wanted = append(tx.wanted, claimOn(stripe, tx.wantedAll))
	}
	all := tx.wanted[named:]
	for _, c := range tx.wanted[:named] {
		all[c.stripe()] = max(all[c.stripe()], c)
	}
	tx.wanted, tx.wantedAll = append(tx.wanted[:0], all...), 0
}

// holdFirst locks the stripes of as many of the leading hashes as it can, at least one, and returns how many. If it
// must take any, it first releases what was held. It waits only while it holds nothing, so it cannot deadlock.
func (tx *Tx) holdFirst(sums []uint64) int {
	if !slices.ContainsFunc(sums, func(sum uint64) bool { return !tx.holds(sum) }) {
		return len(sums)
	}
	for tx.Unlock(); !tx.holds(sums[0]); {
		tx.lockStripes(claimOn(tx.ks.stripeOf(sums[0]), Shared))
	}
	for i, sum := range sums {
		if !tx.holds(sum) && !tx.tryHold(sum, Shared) {
			return i
		}
	}
	return len(sums)
}

// holds reports that the key with that table.Sum is held.
func (tx *Tx) holds(sum uint64) bool { return tx.modeOf(tx.ks.stripeOf(sum)) != 0 }

// tryHold adds a key that is not held to those that are, if that takes no waiting.
func (tx *Tx) tryHold(sum uint64, mode Mode) bool {
	c := claimOn(tx.ks.stripeOf(sum), mode)
	if !tx.ks.tryLock(c) {
		return false
	}
	tx.held = append(tx.held, c)
	tx.toggle(c)
	return tx.holds(sum) // it may have moved meanwhile
}

// Relock is what the caller does after ErrRelock: it takes the held locks and the missing ones together.
func (tx *Tx) Relock() {
	tx.wantMore()
	tx.Lock()
}

func (tx *Tx) wantMore() {
	if tx.changed {
		panic("engine: a command asked for more locks after it had changed something")
	}
	tx.Commit() // keys that were found expired
	tx.WantHeld()
}

// Unlock releases every lock. Changes must have been committed.
func (tx *Tx) Unlock() {
	tx.releaseTaken()
	tx.held, tx.reused = tx.held[:0], 0
}

// UnlockKey releases the lock that covers key, unless it also covers one of keep. The command has changed nothing.
func (tx *Tx) UnlockKey(key []byte, keep ...[]byte) {
	stripe := tx.ks.stripeOf(table.Sum(key))
	if slices.ContainsFunc(keep, func(other []byte) bool { return tx.ks.stripeOf(table.Sum(other)) == stripe }) {
		return
	}
	if i := slices.IndexFunc(tx.held, func(c claim) bool { return c.stripe() == stripe }); i >= 0 {
		tx.ks.unlock(tx.held[i])
		tx.toggle(tx.held[i])
		tx.held = slices.Delete(tx.held, i, i+1)
	}
}

// Need returns ErrRelock unless key is held in that mode or a stronger one.
func (tx *Tx) Need(key []byte, mode Mode) error { return tx.needKey(table.Sum(key), mode) }

// NeedOrTake is like Need for the exclusive mode, but spares the command a new start if the lock is free. That is only
// right while the Tx's time is still the clock's, or it could see a key that the lock's last holder found expired.
func (tx *Tx) NeedOrTake(key []byte) error {
	const tries = 200 // about as long as another core holds a key for one quick command
	sum := table.Sum(key)
	for i := 0; i < tries && !tx.holds(sum) && len(tx.wanted) == 0; i++ {
		if tx.tryHold(sum, Exclusive) && tx.now != 0 && tx.now != heldBack(tx.ks.clock(), tx.heldAt) {
			return ErrRelock
		}
	}
	return tx.needKey(sum, Exclusive)
}

func (tx *Tx) needKey(sum uint64, mode Mode) error {
	if tx.modeOf(tx.ks.stripeOf(sum)) >= mode {
		return nil
	}
	tx.want(sum, mode)
	return ErrRelock
}

// need is like Need, for a stripe that is held already, if only shared.
func (tx *Tx) need(stripe int, mode Mode) error {
	if tx.modeOf(stripe) >= mode {
		return nil
	}
	tx.noteMoves()
	tx.wanted = append(tx.wanted, claimOn(stripe, mode))
	return ErrRelock
}

// NeedLinks returns ErrRelock unless the keys that a held key's value is Linked to are held exclusively. It looks in
// every database, since a transaction may select another.
func (tx *Tx) NeedLinks(key []byte) error {
	sum := table.Sum(key)
	err := tx.needKey(sum, Shared)
	if err != nil {
		return err
	}
	for _, sh := range tx.ks.stripes[tx.ks.stripeOf(sum)].shards {
		if sh != nil {
			e, _ := sh.keys.GetHashed(table.Fold(sum), raw.String(key))
			err = cmp.Or(tx.needLinksOf(e), err)
		}
	}
	return err
}

func (tx *Tx) needLinksOf(e *Entry) (err error) {
	if e == nil {
		return nil
	}
	linked, ok := e.value.(Linked)
	if !ok {
		return nil
	}
	links := linked.Links()
	if len(links) > homeCount {
		return tx.NeedAll(Exclusive)
	}
	for _, link := range links {
		err = cmp.Or(tx.needKey(table.SumString(link), Exclusive), err)
	}
	return err
}

// NeedAll returns ErrRelock unless every stripe is held in that mode or a stronger one.
func (tx *Tx) NeedAll(mode Mode) error {
	if len(tx.held) == stripeCount && !slices.ContainsFunc(tx.held, func(c claim) bool { return c.mode() < mode }) {
		return nil
	}
	tx.WantAll(mode)
	return ErrRelock
}
