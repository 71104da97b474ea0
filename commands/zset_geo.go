package commands

import (
	"iter"
	"slices"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/zset"
	"github.com/ninegrid/ninegrid/internal/geometry/geoscore"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const (
	errNotPositions replyError = "ERR the sorted set holds a score that is not a position"
	errWouldDrop    replyError = "ERR the score is not a position, and making this geo key a plain sorted set " +
		"would drop its fences, or its members' fields, deadlines or report times, which outlast a removal"
)

func scoreOfPoint(p sphere.Point) geoscore.Score { return geoscore.FromGrid(p.X, p.Y) }

func pointOfScore(score geoscore.Score) (p sphere.Point) {
	p.X, p.Y = score.Grid()
	return p
}

// geoScores shows a geo key as a sorted set of Redis's scores. Only Score and remove allow the key to be held shared.
type geoScores struct {
	index *geo.Index
	tx    *engine.Tx
}

func (g geoScores) Len() int { return g.index.Len(g.tx) }

func (g geoScores) Score(member []byte) (float64, bool) {
	p, found := g.index.Position(member, g.tx)
	return float64(scoreOfPoint(p)), found
}

// All copies the names, because the index lends each only until the next.
func (g geoScores) All() iter.Seq[zset.Entry] {
	return func(yield func(zset.Entry) bool) {
		const maxChunk = 32 << 10
		var chunk []byte
		for name, p := range g.index.All(g.tx) {
			if len(name) > cap(chunk)-len(chunk) {
				chunk = make([]byte, 0, len(name)+min(2*cap(chunk)+64, maxChunk))
			}
			chunk = append(chunk, name...)
			if !yield(zset.Entry{Member: chunk[len(chunk)-len(name):], Score: float64(scoreOfPoint(p))}) {
				return
			}
		}
	}
}

func (g geoScores) Scan(cursor uint64, count int, visit func(zset.Entry)) uint64 {
	return g.index.Scan(cursor, min(count, maxLockedSpan), g.tx, func(name []byte, p sphere.Point) {
		visit(zset.Entry{Member: name, Score: float64(scoreOfPoint(p))})
	})
}

func (g geoScores) order() zset.Order { return g.index.Ranks(g.tx) }

// Put takes a score that is a position.
func (g geoScores) Put(fx *engine.Effects, member []byte, score float64) (added, changed bool) {
	added, changed, _ = g.place(fx, member, geoscore.Score(score), &zaddOptions{}) // makeRoom has rehearsed it
	return added, changed
}

// place moves a member to the centre of a cell. Only another score counts as a change.
func (g geoScores) place(
	fx *engine.Effects, member []byte, score geoscore.Score, o *zaddOptions,
) (added, changed bool, err error) {
	report := geo.Report{Point: pointOfScore(score), OnlyNew: o.onlyNew, OnlyExisting: o.onlyExisting}
	outcome, err := g.index.Update(fx, member, &report, g.tx)
	added = outcome == geo.Added
	return added, added || outcome == geo.Updated && scoreOfPoint(report.Previous) != score, err
}

func (g geoScores) remove(fx *engine.Effects, member []byte) (bool, error) {
	return g.index.Remove(fx, member, g.tx)
}

func (g geoScores) removeSpan(fx *engine.Effects, order zset.Order, span zset.Span) error {
	return changeEach(g.index, fx, order.Range(span, lowestFirst), func(e zset.Entry) error {
		_, err := g.remove(fx, e.Member)
		return err
	})
}

// rehearseRemovals comes before several calls of remove.
func (g geoScores) rehearseRemovals(fx *engine.Effects, members [][]byte) error {
	return rehearseEach(g.index, fx, slices.Values(members), func(member []byte) error {
		_, err := g.remove(fx, member)
		return err
	})
}

// rehearsePlaces comes before several calls of place or Put.
func (g geoScores) rehearsePlaces(fx *engine.Effects, o zaddOptions, entries []zset.Entry) error {
	if !g.index.HasDefinitions() {
		return nil
	}
	return rehearseEach(g.index, fx, slices.Values(entries), func(e zset.Entry) (err error) {
		o := o // so that only a fenced key pays for a copy on the heap
		if score, applies := o.resolve(g, e); applies {
			_, _, err = g.place(fx, e.Member, geoscore.Score(score), &o)
		}
		return err
	})
}

// makeRoom returns the value that takes ZADD's entries: the index, or a plain sorted set in its place.
func (g geoScores) makeRoom(fx *engine.Effects, o *zaddOptions, entries []zset.Entry) (engine.Value, error) {
	for _, e := range entries {
		if score, applies := o.resolve(g, e); !applies || geoscore.Valid(score) {
			continue
		}
		if g.index.HasExtras(g.tx) {
			return nil, errWouldDrop
		}
		order := g.order()
		plain := setOf(order, wholeOf(order))
		changeForm(fx, plain)
		return plain, nil
	}
	return g.index, g.rehearsePlaces(fx, *o, entries)
}

// changeForm gives a key another value with the same members, and keeps its deadline.
func changeForm(fx *engine.Effects, v engine.Value) {
	deadline := fx.Entry().Deadline()
	fx.Replace(v)
	fx.SetDeadline(deadline)
}

// indexedCopy builds a geo index of a plain sorted set's members.
func (c *call) indexedCopy(set *zset.Set) (*geo.Index, error) {
	if !set.Geographic() {
		return nil, errNotPositions
	}
	copied := geoScores{geo.New(), c.tx}
	for e := range set.All() {
		copied.Put(nil, e.Member, e.Score)
	}
	return copied.index, nil
}

// indexInPlace turns a plain sorted set into a geo key.
func (c *call) indexInPlace(fx *engine.Effects, set *zset.Set) (*geo.Index, error) {
	index, err := c.indexedCopy(set)
	if err == nil {
		changeForm(fx, index)
	}
	return index, err
}
