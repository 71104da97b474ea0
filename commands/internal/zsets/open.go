package zsets

import (
	"iter"

	"github.com/ninegrid/ninegrid/commands/internal/call"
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

// A SortedSet is what TYPE calls a zset: a plain sorted set or a geo key. A missing key is an empty plain one.
type SortedSet interface {
	scoreSource
	Scan(cursor uint64, count int, visit func(zset.Entry)) (next uint64)
	Put(fx *engine.Effects, member []byte, score float64) (added, changed bool)
	// remove fails only on a geo key: with engine.ErrRelock, or because a fence refuses.
	remove(fx *engine.Effects, member []byte) (bool, error)
	// Order is valid until the set changes.
	Order() zset.Order
	// removeSpan takes what order returned.
	removeSpan(fx *engine.Effects, order zset.Order, span zset.Span) error
}

type PlainScores struct{ *zset.Set }

func (s PlainScores) Order() zset.Order { return s.Set }

func (s PlainScores) remove(fx *engine.Effects, member []byte) (bool, error) {
	return s.Remove(fx, member), nil
}

func (s PlainScores) removeSpan(fx *engine.Effects, _ zset.Order, span zset.Span) error {
	s.RemoveSpan(fx, span)
	return nil
}

func AsSortedSet(c *call.Call, v engine.Value, err error) (SortedSet, error) {
	if err != nil {
		return nil, err
	}
	switch v := v.(type) {
	case nil:
		return PlainScores{new(zset.Set)}, nil
	case *zset.Set:
		return PlainScores{v}, nil
	case *geo.Index:
		return GeoScores{v, c.Tx}, nil
	}
	return nil, engine.ErrWrongType
}

func ReadSortedSet(c *call.Call, key []byte) (SortedSet, error) {
	v, err := c.Tx.Read(key)
	return AsSortedSet(c, v, err)
}

// writeSortedSet opens a key to remove members. If live, a geo key may stay shared, which allows only one remove.
func writeSortedSet(c *call.Call, key []byte, live bool) (SortedSet, *engine.Effects, error) {
	v, fx, err := WriteValue(c, key, live)
	sorted, err := AsSortedSet(c, v, err)
	return sorted, fx, err
}

func WriteValue(c *call.Call, key []byte, live bool) (engine.Value, *engine.Effects, error) {
	if live {
		return c.Tx.WriteLive(key)
	}
	return c.Tx.Modify(key)
}

// openForScores opens or creates a key that can hold what ZADD will put there.
func openForScores(c *call.Call, key []byte, o *AddOptions, entries []zset.Entry) (SortedSet, *engine.Effects, error) {
	v, fx, err := c.Tx.Modify(key)
	if err == nil && v == nil {
		v = new(zset.Set)
		fx.Create(v)
	}
	if index, isGeo := v.(*geo.Index); isGeo {
		v, err = GeoScores{index, c.Tx}.valueForScores(fx, o, entries)
	}
	sorted, err := AsSortedSet(c, v, err)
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

func readScoreSource(c *call.Call, key []byte) (scoreSource, error) {
	v, err := c.Tx.Read(key)
	if members, ok := v.(*set.Set); ok {
		return unitScores{members}, nil
	}
	return AsSortedSet(c, v, err)
}
