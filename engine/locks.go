package engine

import (
	"cmp"
	"errors"
	"slices"

	"github.com/ninegrid/ninegrid/engine/raw"
	"github.com/ninegrid/ninegrid/engine/table"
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

// A claim is a stripe and a mode, ordered by stripe and then by strength.
type claim uint16

func claimOn(stripe int, mode Mode) claim { return claim(stripe<<2) | claim(mode) }
func (c claim) stripe() int               { return int(c >> 2) }
func (c claim) mode() Mode                { return Mode(c & 3) }

// A lockSet takes stripes in ascending order, each once, which rules out deadlock.
type lockSet struct {
	wanted, held []claim
	wantedAll    Mode
	reused       int
	// modes has two bits for each stripe, so that a connection's set takes few cache lines.
	modes [stripeCount / 4]uint8
}

// modeOf is how a stripe is held, or 0.
func (l *lockSet) modeOf(stripe int) Mode { return Mode(l.modes[stripe/4] >> (stripe & 3 * 2) & 3) }

// toggle notes that a claim has been taken, or given up.
func (l *lockSet) toggle(c claim) { l.modes[c.stripe()/4] ^= uint8(c.mode()) << (c.stripe() & 3 * 2) }

func stripeOf(sum uint64) int { return int(sum % stripeCount) }

// Want adds a key to those that the next Lock takes.
func (tx *Tx) Want(key []byte, mode Mode) {
	tx.wanted = append(tx.wanted, claimOn(stripeOf(table.Sum(key)), mode))
}

// WantAll makes the next Lock take every key.
func (tx *Tx) WantAll(mode Mode) { tx.wantedAll = max(tx.wantedAll, mode) }

// WantHeld makes the next Lock keep what is held.
func (tx *Tx) WantHeld() { tx.wanted = append(tx.wanted, tx.held...) }

// Lock takes the wanted locks in place of the held ones. Consecutive commands of a pipeline that want the same locks
// keep them.
func (tx *Tx) Lock() {
	if tx.wantedAll != 0 {
		for stripe := range stripeCount {
			tx.wanted = append(tx.wanted, claimOn(stripe, tx.wantedAll))
		}
		tx.wantedAll = 0
	}
	if len(tx.wanted) > 1 {
		slices.Sort(tx.wanted)
		slices.Reverse(tx.wanted)
		tx.wanted = slices.CompactFunc(tx.wanted, func(a, b claim) bool { return a.stripe() == b.stripe() })
		slices.Reverse(tx.wanted)
	}
	tx.now = 0
	if tx.reused++; tx.reused > maxReuse || !slices.Equal(tx.wanted, tx.held) {
		tx.Unlock()
		tx.wanted, tx.held = tx.held, tx.wanted
		for _, c := range tx.held {
			if mu := &tx.ks.stripes[c.stripe()].mu; c.mode() == Shared {
				mu.RLock()
			} else {
				mu.Lock()
			}
			tx.toggle(c)
		}
	}
	tx.wanted = tx.wanted[:0]
}

// holdFirst sees that the stripes of the first few hashes are held, at least one, and says how many. If it must take
// any, it lets go of what was held. It waits only while it holds nothing, so it needs no order.
func (tx *Tx) holdFirst(sums []uint64) int {
	if !slices.ContainsFunc(sums, func(sum uint64) bool { return tx.modeOf(stripeOf(sum)) == 0 }) {
		return len(sums)
	}
	tx.Unlock()
	tx.now = 0
	for i, sum := range sums {
		stripe := stripeOf(sum)
		switch mu := &tx.ks.stripes[stripe].mu; {
		case tx.modeOf(stripe) != 0:
			continue
		case i == 0:
			mu.RLock()
		case !mu.TryRLock():
			return i
		}
		tx.held = append(tx.held, claimOn(stripe, Shared))
		tx.toggle(claimOn(stripe, Shared))
	}
	return len(sums)
}

// Relock answers ErrRelock: it takes the held locks and the missing ones together.
func (tx *Tx) Relock() {
	if tx.changed {
		panic("engine: a command asked for more locks after it had changed something")
	}
	tx.Commit() // keys that were found expired
	tx.WantHeld()
	tx.Lock()
}

// Unlock releases every lock. Changes must have been committed.
func (tx *Tx) Unlock() {
	for _, c := range tx.held {
		if mu := &tx.ks.stripes[c.stripe()].mu; c.mode() == Shared {
			mu.RUnlock()
		} else {
			mu.Unlock()
		}
		tx.toggle(c)
	}
	tx.held, tx.reused = tx.held[:0], 0
}

// Need returns ErrRelock unless key is held in that mode or a stronger one.
func (tx *Tx) Need(key []byte, mode Mode) error { return tx.need(stripeOf(table.Sum(key)), mode) }

func (tx *Tx) need(stripe int, mode Mode) error {
	if tx.modeOf(stripe) >= mode {
		return nil
	}
	tx.wanted = append(tx.wanted, claimOn(stripe, mode))
	return ErrRelock
}

// NeedLinks is Need, exclusively, for the keys that the value of a held key is Linked to. It looks in every database,
// since a transaction may select another.
func (tx *Tx) NeedLinks(key []byte) error {
	sum := table.Sum(key)
	err := tx.need(stripeOf(sum), Shared)
	if err != nil {
		return err
	}
	for _, sh := range tx.ks.stripes[stripeOf(sum)].shards {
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
	if len(links) > stripeCount {
		return tx.NeedAll(Exclusive)
	}
	for _, link := range links {
		err = cmp.Or(tx.need(stripeOf(table.SumString(link)), Exclusive), err)
	}
	return err
}

// NeedAll is Need for every key.
func (tx *Tx) NeedAll(mode Mode) error {
	if len(tx.held) == stripeCount && !slices.ContainsFunc(tx.held, func(c claim) bool { return c.mode() < mode }) {
		return nil
	}
	tx.WantAll(mode)
	return ErrRelock
}

// eachStripe visits stripes from first on, until visit returns false. A Tx that holds nothing takes them one at a
// time, and so sees each at its own moment; any other must hold them all.
func (tx *Tx) eachStripe(first int, visit func(index int, s *stripe) bool) error {
	borrow := len(tx.held) == 0
	if !borrow {
		if err := tx.NeedAll(Shared); err != nil {
			return err
		}
	}
	visitOne := func(index int) bool {
		s := &tx.ks.stripes[index]
		if borrow {
			s.mu.RLock()
			defer s.mu.RUnlock()
		}
		return visit(index, s)
	}
	for index := first; index < stripeCount && visitOne(index); {
		index++
	}
	return nil
}
