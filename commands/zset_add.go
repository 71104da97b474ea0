package commands

import (
	"math"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/zset"
)

// maxKeptEntries bounds the scratch space that a connection keeps after a long command.
const maxKeptEntries = 1024

type zaddOptions struct {
	onlyNew, onlyExisting   bool
	onlyGreater, onlyLesser bool
	countChanged, increment bool
}

func (o *zaddOptions) parse(c *call) error {
	for {
		switch {
		case !c.more() || len(c.args[c.next]) == 0 || c.args[c.next][0] <= '9': // the usual case: a score
			return o.check(c.remaining())
		case c.accept("NX"):
			o.onlyNew = true
		case c.accept("XX"):
			o.onlyExisting = true
		case c.accept("GT"):
			o.onlyGreater = true
		case c.accept("LT"):
			o.onlyLesser = true
		case c.accept("CH"):
			o.countChanged = true
		case c.accept("INCR"):
			o.increment = true
		default:
			return o.check(c.remaining())
		}
	}
}

func (o *zaddOptions) check(remaining int) error {
	switch {
	case remaining == 0 || remaining%2 != 0:
		return errSyntax
	case o.onlyNew && o.onlyExisting:
		return replyError("ERR XX and NX options at the same time are not compatible")
	case o.onlyNew && (o.onlyGreater || o.onlyLesser) || o.onlyGreater && o.onlyLesser:
		return replyError("ERR GT, LT, and/or NX options at the same time are not compatible")
	case o.increment && remaining > 2:
		return replyError("ERR INCR option supports a single increment-element pair")
	}
	return nil
}

// resolve returns the score that e gives its member, which is NaN for a bad sum, unless the options skip it.
func (o *zaddOptions) resolve(set scoreSource, e zset.Entry) (score float64, applies bool) {
	if *o == (zaddOptions{countChanged: o.countChanged}) {
		return e.Score, true
	}
	old, exists := set.Score(e.Member)
	if !exists {
		return e.Score, !o.onlyExisting
	}
	score = e.Score
	if o.increment {
		score += old
	}
	return score, !(o.onlyNew || o.onlyGreater && score <= old || o.onlyLesser && score >= old)
}

// counts reports whether a write adds one to the reply.
func (o *zaddOptions) counts(added, changed bool) bool { return added || changed && o.countChanged }

func zaddWith(preset zaddOptions) func(*call) error {
	return func(c *call) error {
		key, o := c.bytes(), preset
		if err := o.parse(c); err != nil {
			return err
		}
		entries := c.spareEntries()
		for c.more() {
			entries = append(entries, zset.Entry{Score: c.double(), Member: c.bytes()})
		}
		defer c.keepEntries(entries)
		if err := c.done(); err != nil {
			return err
		}
		set, fx, err := c.openForScores(key, &o, entries)
		if err != nil {
			return err
		}
		if !o.increment {
			c.out.Int(o.putAll(set, fx, entries))
			return nil
		}
		score, applies := o.resolve(set, entries[0])
		if applies && math.IsNaN(score) {
			return errScoreNaN
		}
		c.replyScore(score, applies)
		if applies {
			set.Put(fx.Named("zincr"), entries[0].Member, score)
		}
		return nil
	}
}

const errScoreNaN replyError = "ERR resulting score is not a number (NaN)"

func (o *zaddOptions) putAll(set sortedSet, fx *engine.Effects, entries []zset.Entry) (count int64) {
	for _, e := range entries {
		if score, applies := o.resolve(set, e); applies && o.counts(set.Put(fx, e.Member, score)) {
			count++
		}
	}
	return count
}

// spareEntries returns an empty slice with the capacity that keepEntries last gave back.
func (c *call) spareEntries() []zset.Entry { return (*scratch[[]zset.Entry](c))[:0] }

func (c *call) keepEntries(entries []zset.Entry) {
	clear(entries)
	if cap(entries) <= maxKeptEntries {
		*scratch[[]zset.Entry](c) = entries
	}
}
