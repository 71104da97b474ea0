package zsets

import (
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/zset"
)

// maxKeptEntries bounds the scratch space that a connection keeps after a long command.
const maxKeptEntries = 1024

type AddOptions struct {
	OnlyNew, OnlyExisting   bool
	onlyGreater, onlyLesser bool
	CountChanged, increment bool
}

func (o *AddOptions) parse(c *call.Call) error {
	for {
		switch {
		case !c.More() || len(c.Args[c.Next]) == 0 || c.Args[c.Next][0] <= '9': // the usual case: a score
			return o.check(c.Remaining())
		case c.Accept("NX"):
			o.OnlyNew = true
		case c.Accept("XX"):
			o.OnlyExisting = true
		case c.Accept("GT"):
			o.onlyGreater = true
		case c.Accept("LT"):
			o.onlyLesser = true
		case c.Accept("CH"):
			o.CountChanged = true
		case c.Accept("INCR"):
			o.increment = true
		default:
			return o.check(c.Remaining())
		}
	}
}

func (o *AddOptions) check(remaining int) error {
	switch {
	case remaining == 0 || remaining%2 != 0:
		return call.ErrSyntax
	case o.OnlyNew && o.OnlyExisting:
		return call.Error("ERR XX and NX options at the same time are not compatible")
	case o.OnlyNew && (o.onlyGreater || o.onlyLesser) || o.onlyGreater && o.onlyLesser:
		return call.Error("ERR GT, LT, and/or NX options at the same time are not compatible")
	case o.increment && remaining > 2:
		return call.Error("ERR INCR option supports a single increment-element pair")
	}
	return nil
}

// resolve returns the score that e gives its member, which is NaN for a bad sum, unless the options skip it.
func (o *AddOptions) resolve(set scoreSource, e zset.Entry) (score float64, applies bool) {
	if *o == (AddOptions{CountChanged: o.CountChanged}) {
		return e.Score, true
	}
	old, exists := set.Score(e.Member)
	if !exists {
		return e.Score, !o.OnlyExisting
	}
	score = e.Score
	if o.increment {
		score += old
	}
	return score, !(o.OnlyNew || o.onlyGreater && score <= old || o.onlyLesser && score >= old)
}

// Counts reports whether a write adds one to the reply.
func (o *AddOptions) Counts(added, changed bool) bool { return added || changed && o.CountChanged }

func zaddWith(preset AddOptions) func(*call.Call) error {
	return func(c *call.Call) error {
		key, o := c.Bytes(), preset
		if err := o.parse(c); err != nil {
			return err
		}
		entries := SpareEntries(c)
		for c.More() {
			entries = append(entries, zset.Entry{Score: c.Double(), Member: c.Bytes()})
		}
		defer KeepEntries(c, entries)
		if err := c.Done(); err != nil {
			return err
		}
		set, fx, err := openForScores(c, key, &o, entries)
		if err != nil {
			return err
		}
		if !o.increment {
			c.Out.Int(o.PutAll(set, fx, entries))
			return nil
		}
		score, applies := o.resolve(set, entries[0])
		if applies && math.IsNaN(score) {
			return errScoreNaN
		}
		replyScore(c, score, applies)
		if applies {
			set.Put(fx.Named("zincr"), entries[0].Member, score)
		}
		return nil
	}
}

const errScoreNaN call.Error = "ERR resulting score is not a number (NaN)"

func (o *AddOptions) PutAll(set SortedSet, fx *engine.Effects, entries []zset.Entry) (count int64) {
	for _, e := range entries {
		if score, applies := o.resolve(set, e); applies && o.Counts(set.Put(fx, e.Member, score)) {
			count++
		}
	}
	return count
}

// SpareEntries returns an empty slice with the capacity that KeepEntries last gave back.
func SpareEntries(c *call.Call) []zset.Entry { return (*call.Scratch[[]zset.Entry](c))[:0] }

func KeepEntries(c *call.Call, entries []zset.Entry) {
	clear(entries)
	if cap(entries) <= maxKeptEntries {
		*call.Scratch[[]zset.Entry](c) = entries
	}
}
