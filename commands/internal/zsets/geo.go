package zsets

import (
	"iter"
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/zset"
	"github.com/ninegrid/ninegrid/internal/geometry/geoscore"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const (
	ErrNotPositions call.Error = "ERR the sorted set holds a score that is not a position"
	errWouldDrop    call.Error = "ERR the score is not a position, and making this geo key a plain sorted set " +
		"would drop its fences, or its members' fields, deadlines or report times, which outlast a removal"
)

func ScoreOfPoint(p sphere.Point) geoscore.Score { return geoscore.FromGrid(p.X, p.Y) }

func PointOfScore(score geoscore.Score) (p sphere.Point) {
	p.X, p.Y = score.Grid()
	return p
}

// GeoScores shows a geo key as a sorted set of Redis's scores. Only Score and remove allow the key to be held shared.
type GeoScores struct {
	index *geo.Index
	tx    *engine.Tx
}

func (g GeoScores) Len() int { return g.index.Len(g.tx) }

func (g GeoScores) Score(member []byte) (float64, bool) {
	p, found := g.index.Position(member, g.tx)
	return float64(ScoreOfPoint(p)), found
}

// All copies the names, because the index lends each only until the next.
func (g GeoScores) All() iter.Seq[zset.Entry] {
	return func(yield func(zset.Entry) bool) {
		const maxChunk = 32 << 10
		var chunk []byte
		for name, p := range g.index.All(g.tx) {
			if len(name) > cap(chunk)-len(chunk) {
				chunk = make([]byte, 0, len(name)+min(2*cap(chunk)+64, maxChunk))
			}
			chunk = append(chunk, name...)
			if !yield(zset.Entry{Member: chunk[len(chunk)-len(name):], Score: float64(ScoreOfPoint(p))}) {
				return
			}
		}
	}
}

func (g GeoScores) Scan(cursor uint64, count int, visit func(zset.Entry)) uint64 {
	return g.index.Scan(cursor, min(count, maxLockedSpan), g.tx, func(name []byte, p sphere.Point) {
		visit(zset.Entry{Member: name, Score: float64(ScoreOfPoint(p))})
	})
}

func (g GeoScores) Order() zset.Order { return g.index.Ranks(g.tx) }

// Put takes a score that is a position.
func (g GeoScores) Put(fx *engine.Effects, member []byte, score float64) (added, changed bool) {
	added, changed, _ = g.Place(fx, member, geoscore.Score(score), &AddOptions{}) // valueForScores has made a dry run of it
	return added, changed
}

// Place moves a member to the centre of a cell. Only another score counts as a change.
func (g GeoScores) Place(
	fx *engine.Effects, member []byte, score geoscore.Score, o *AddOptions,
) (added, changed bool, err error) {
	report := geo.Report{Point: PointOfScore(score), OnlyNew: o.OnlyNew, OnlyExisting: o.OnlyExisting}
	outcome, err := g.index.Update(fx, member, &report, g.tx)
	added = outcome == geo.Added
	return added, added || outcome == geo.Updated && ScoreOfPoint(report.Previous) != score, err
}

func (g GeoScores) remove(fx *engine.Effects, member []byte) (bool, error) {
	return g.index.Remove(fx, member, g.tx)
}

func (g GeoScores) removeSpan(fx *engine.Effects, order zset.Order, span zset.Span) error {
	return ChangeEach(g.index, fx, order.Range(span, LowestFirst), func(e zset.Entry) error {
		_, err := g.remove(fx, e.Member)
		return err
	})
}

// dryRunRemovals comes before several calls of remove.
func (g GeoScores) dryRunRemovals(fx *engine.Effects, members [][]byte) error {
	return dryRunEach(g.index, fx, slices.Values(members), func(member []byte) error {
		_, err := g.remove(fx, member)
		return err
	})
}

// DryRunPlaces comes before several calls of place or Put.
func (g GeoScores) DryRunPlaces(fx *engine.Effects, o AddOptions, entries []zset.Entry) error {
	if len(g.index.Links()) == 0 {
		return nil
	}
	return dryRunEach(g.index, fx, slices.Values(entries), func(e zset.Entry) (err error) {
		o := o // so that only a fenced key pays for a copy on the heap
		if score, applies := o.resolve(g, e); applies {
			_, _, err = g.Place(fx, e.Member, geoscore.Score(score), &o)
		}
		return err
	})
}

// valueForScores returns the value that takes ZADD's entries: the index, or a plain sorted set in its place.
func (g GeoScores) valueForScores(fx *engine.Effects, o *AddOptions, entries []zset.Entry) (engine.Value, error) {
	for _, e := range entries {
		if score, applies := o.resolve(g, e); !applies || geoscore.Valid(score) {
			continue
		}
		if g.index.HasExtras(g.tx) {
			return nil, errWouldDrop
		}
		order := g.Order()
		plain := setOf(order, WholeOf(order))
		changeForm(fx, plain)
		return plain, nil
	}
	return g.index, g.DryRunPlaces(fx, *o, entries)
}

// changeForm gives a key another value with the same members, and keeps its deadline.
func changeForm(fx *engine.Effects, v engine.Value) {
	deadline := fx.Entry().Deadline()
	fx.Replace(v)
	fx.SetDeadline(deadline)
}

// IndexedCopy builds a geo index of a plain sorted set's members.
func IndexedCopy(c *call.Call, set *zset.Set) (*geo.Index, error) {
	if !set.Geographic() {
		return nil, ErrNotPositions
	}
	copied := GeoScores{geo.New(), c.Tx}
	for e := range set.All() {
		copied.Put(nil, e.Member, e.Score)
	}
	return copied.index, nil
}

// IndexInPlace turns a plain sorted set into a geo key.
func IndexInPlace(c *call.Call, fx *engine.Effects, set *zset.Set) (*geo.Index, error) {
	index, err := IndexedCopy(c, set)
	if err == nil {
		changeForm(fx, index)
	}
	return index, err
}

// dryRunEach tries a change for each item without making any, so that a fence refuses all or none.
func dryRunEach[T any](index *geo.Index, fx *engine.Effects, items iter.Seq[T], change func(T) error) error {
	if len(index.Links()) == 0 {
		return nil
	}
	return index.DryRun(fx, func() error { return untilError(items, change) })
}

// ChangeEach makes a change for each item, or none.
func ChangeEach[T any](index *geo.Index, fx *engine.Effects, items iter.Seq[T], change func(T) error) error {
	if err := dryRunEach(index, fx, items, change); err != nil {
		return err
	}
	return untilError(items, change)
}

func untilError[T any](items iter.Seq[T], do func(T) error) error {
	for item := range items {
		if err := do(item); err != nil {
			return err
		}
	}
	return nil
}

// ScoresOf returns a geo key as the sorted set that it is to Redis's commands.
func ScoresOf(index *geo.Index, tx *engine.Tx) GeoScores { return GeoScores{index, tx} }
