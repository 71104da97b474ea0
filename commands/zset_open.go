package commands

import (
	"iter"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/set"
	"github.com/ninegrid/ninegrid/engine/zset"
)

// A scoreSource is a sorted set, a geo key or a set, as ZUNION and its kin read it.
type scoreSource interface {
	Len() int
	Score(member []byte) (score float64, found bool)
	// All yields the entries in any order.
	All() iter.Seq[zset.Entry]
}

// A sortedSet is what TYPE calls a zset: a plain sorted set or a geo key. A missing key is an empty plain one.
type sortedSet interface {
	scoreSource
	Scan(cursor uint64, count int, visit func(zset.Entry)) (next uint64)
	Put(fx *engine.Effects, member []byte, score float64) (added, changed bool)
	// remove fails only on a geo key: with engine.ErrRelock, or because a fence refuses.
	remove(fx *engine.Effects, member []byte) (bool, error)
	// order is valid until the set changes.
	order() zset.Order
	// removeSpan takes what order returned.
	removeSpan(fx *engine.Effects, order zset.Order, span zset.Span) error
}

type plainScores struct{ *zset.Set }

func (s plainScores) order() zset.Order { return s.Set }

func (s plainScores) remove(fx *engine.Effects, member []byte) (bool, error) {
	return s.Remove(fx, member), nil
}

func (s plainScores) removeSpan(fx *engine.Effects, _ zset.Order, span zset.Span) error {
	s.RemoveSpan(fx, span)
	return nil
}

func (c *call) asSortedSet(v engine.Value, err error) (sortedSet, error) {
	if err != nil {
		return nil, err
	}
	switch v := v.(type) {
	case nil:
		return plainScores{new(zset.Set)}, nil
	case *zset.Set:
		return plainScores{v}, nil
	case *geo.Index:
		return geoScores{v, c.tx}, nil
	}
	return nil, engine.ErrWrongType
}

func (c *call) readSortedSet(key []byte) (sortedSet, error) { return c.asSortedSet(c.tx.Read(key)) }

// writeSortedSet opens a key to remove members. If live, a geo key may stay shared, which allows only one remove.
func (c *call) writeSortedSet(key []byte, live bool) (sortedSet, *engine.Effects, error) {
	v, fx, err := c.writeValue(key, live)
	sorted, err := c.asSortedSet(v, err)
	return sorted, fx, err
}

func (c *call) writeValue(key []byte, live bool) (engine.Value, *engine.Effects, error) {
	if live {
		return c.tx.WriteLive(key)
	}
	return c.tx.Write(key)
}

// openForScores opens or creates a key that can hold what ZADD will put there.
func (c *call) openForScores(key []byte, o *zaddOptions, entries []zset.Entry) (sortedSet, *engine.Effects, error) {
	v, fx, err := c.tx.Write(key)
	if err == nil && v == nil {
		v = new(zset.Set)
		fx.Create(v)
	}
	if index, isGeo := v.(*geo.Index); isGeo {
		v, err = geoScores{index, c.tx}.makeRoom(fx, o, entries)
	}
	sorted, err := c.asSortedSet(v, err)
	return sorted, fx, err
}

// unitScores gives each member of a set the score 1.
type unitScores struct{ *set.Set }

func (s unitScores) Score(member []byte) (float64, bool) { return 1, s.Has(member) }

func (s unitScores) All() iter.Seq[zset.Entry] {
	return func(yield func(zset.Entry) bool) {
		s.Set.All()(func(member []byte) bool { return yield(zset.Entry{Member: member, Score: 1}) })
	}
}

func (c *call) readScoreSource(key []byte) (scoreSource, error) {
	v, err := c.tx.Read(key)
	if members, ok := v.(*set.Set); ok {
		return unitScores{members}, nil
	}
	return c.asSortedSet(v, err)
}
