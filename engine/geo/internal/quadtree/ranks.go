package quadtree

import (
	"bytes"
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/engine/zset"
	"github.com/ninegrid/ninegrid/internal/base/raw"
	"github.com/ninegrid/ninegrid/internal/geometry/geoscore"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// MaxSweepBacklog is the most records that a read checks for expired members while it holds up the key's writers.
const MaxSweepBacklog = 1 << 17

// Ranks is an index as a zset.Order of Redis's scores. The key is held exclusively, and does not change while it is used.
//
// The members of scoredSquare are in order of score already, and each node counts its own, so a rank is one descent.
// Two short lists correct that: the members outside the square, and those that have expired.
type Ranks struct {
	store    *members.Store
	scored   *node    // nil while the tree does not reach that square
	outliers []ranked // the live members outside it, in order
	expired  []ranked // those within it, in order
	clock    members.Clock
	work     int
}

// A ranked is a member with its score.
type ranked struct {
	score  geoscore.Score
	Handle members.Handle
}

func rankedOf(e Entry) ranked { return ranked{geoscore.FromGrid(e.X, e.Y), e.Handle} }

func (r *Ranks) compare(a, b ranked) int {
	switch {
	case a.score < b.score:
		return -1
	case a.score > b.score:
		return 1
	}
	return r.store.Compare(a.Handle, b.Handle)
}

// Ranks returns the members in order.
func (tree *Tree) Ranks(clock members.Clock) *Ranks { return tree.ranks(clock, math.MaxInt) }

// QuickRanks is like Ranks, but returns nil if finding the expired members would pass MaxSweepBacklog.
func (tree *Tree) QuickRanks(clock members.Clock) *Ranks { return tree.ranks(clock, MaxSweepBacklog) }

func (tree *Tree) ranks(clock members.Clock, backlog int) *Ranks {
	if tree.upper != nil {
		tree.upper.recount()
	}
	r := &Ranks{store: tree.store, clock: members.Instant(0)}
	if tree.store.MayHaveExpired(clock) {
		r.clock = clock
		tree.store.LockStripes(tree.store.AllStripes())
		defer tree.store.UnlockStripes(tree.store.AllStripes())
	}
	r.findScored(tree.root, wholeTree())
	complete := tree.store.VisitExpired(clock, backlog, func(h members.Handle, pos uint64) {
		if e := (Entry{sphere.Unpack(pos), h}); r.scored != nil && scoredSquare().holds(coordsOf(e.Point)) {
			r.expired = append(r.expired, rankedOf(e))
		}
	})
	if !complete {
		return nil
	}
	slices.SortFunc(r.outliers, r.compare)
	slices.SortFunc(r.expired, r.compare)
	return r
}

func (r *Ranks) findScored(n *node, sq square) {
	switch {
	case sq == scoredSquare():
		r.scored = n
	case n.children != nil && sq.holds(scoredSquare().corner):
		for i := range uint32(4) {
			r.findScored(n.child(i), sq.child(i))
		}
	case n.count > 0:
		r.outliers = slices.DeleteFunc(r.appendAll(r.outliers, n), r.hasExpired)
	}
}

func (r *Ranks) hasExpired(m ranked) bool {
	return r.clock.Now() != 0 && r.store.Expired(m.Handle, r.clock)
}

func (r *Ranks) appendAll(list []ranked, n *node) []ranked {
	r.work += n.count
	list = slices.Grow(list, n.count)
	n.runs(func(run []Entry) {
		for _, e := range run {
			list = append(list, rankedOf(e))
		}
	})
	return list
}

// Work is what has been spent so far, in the units of Search.Work.
func (r *Ranks) Work() int { return r.work + len(r.expired) }

// RankCost is about how many members could be sorted in the time that At takes.
func (r *Ranks) RankCost() int { return 16 + len(r.outliers) + len(r.expired) }

func (r *Ranks) scoredCount() int {
	if r.scored == nil {
		return 0
	}
	return r.scored.count
}

// Len implements zset.Order.
func (r *Ranks) Len() int { return r.scoredCount() - len(r.expired) + len(r.outliers) }

// below counts the members with lower scores.
func (r *Ranks) below(score geoscore.Score) int {
	among := func(list []ranked) int {
		return sort.Search(len(list), func(i int) bool { return list[i].score >= score })
	}
	count := among(r.outliers) - among(r.expired)
	if r.scored != nil {
		count += r.countBelow(r.scored, scoredSquare(), score)
	}
	return count
}

func (r *Ranks) countBelow(n *node, sq square, score geoscore.Score) (count int) {
	r.work += workPerNode
	switch from, to := sq.scores(); {
	case score <= from:
	case score >= to:
		return n.count
	case n.children != nil:
		for i := range uint32(4) {
			count += r.countBelow(n.child(i), sq.child(i), score)
		}
	default:
		r.work += n.count
		n.runs(func(run []Entry) {
			for _, e := range run {
				count += oneIf(rankedOf(e).score < score)
			}
		})
	}
	return count
}

// Search implements zset.Order. Scores alone usually settle it, and only the members of one score are then searched.
func (r *Ranks) Search(reached func(zset.Entry) bool) int {
	const beyond = 1 << 55 // every score
	reachedAt := func(rank int) bool { return reached(r.At(rank)) }
	low, high := geoscore.Score(0), geoscore.Score(beyond)
	for low < high {
		if middle := (low + high) / 2; reached(zset.Entry{Score: float64(middle)}) {
			high = middle
		} else {
			low = middle + 1
		}
	}
	from, to := 0, r.Len()
	if high < beyond {
		from, to = r.below(max(high, 2)-2), r.below(high) // the highest scores are even
	} else if to == 0 || !reachedAt(to-1) {
		return to
	}
	return from + sort.Search(to-from, func(i int) bool { return reachedAt(from + i) })
}

// At returns the member of a rank.
func (r *Ranks) At(rank int) zset.Entry { return r.entries(zset.Span{From: rank, To: rank + 1})[0] }

// Range implements zset.Order. The names are copies, and are made first, so the index may change meanwhile.
func (r *Ranks) Range(span zset.Span, reverse bool) iter.Seq[zset.Entry] {
	return r.entries(span).Range(zset.Span{To: span.Len()}, reverse)
}

func (r *Ranks) entries(span zset.Span) zset.Sorted {
	if span.Len() == 0 {
		return nil
	}
	// The corrections shift a rank by at most their number, so a window that much wider holds the span.
	from, to := max(span.From-len(r.outliers), 0), min(span.To+len(r.expired), r.scoredCount())
	var window []ranked
	if from < to {
		window = r.appendRanks(nil, r.scored, scoredSquare(), from, to)
		gone, _ := slices.BinarySearchFunc(r.expired, window[0], r.compare)
		from -= gone
	}
	if len(r.expired) > 0 {
		window = slices.DeleteFunc(window, func(m ranked) bool {
			_, expired := slices.BinarySearchFunc(r.expired, m, r.compare)
			return expired
		})
	}
	if len(r.outliers) > 0 {
		window = append(window, r.outliers...)
		slices.SortFunc(window, r.compare)
	}
	return entriesOf(r.store, window[span.From-from:span.To-from])
}

// appendRanks appends, in order, those members below n whose ranks there are in from..to-1.
func (r *Ranks) appendRanks(list []ranked, n *node, sq square, from, to int) []ranked {
	r.work += workPerNode
	switch {
	case to <= 0 || from >= n.count:
		return list
	case n.children != nil && sq.bits > scoreCellBits:
		for i := range uint32(4) {
			child := n.child(i)
			list = r.appendRanks(list, child, sq.child(i), from, to)
			from, to = from-child.count, to-child.count
		}
		return list
	}
	from, to = max(from, 0), min(to, n.count)
	// The members below n are in no order, so they are sorted here. A coincident set is in order already, so it adds
	// only those that the other members could shift into the range.
	had, skipped, largest := len(list), 0, n.largestLeaf()
	if largest.coincident == nil {
		list = r.appendAll(list, n)
	} else {
		list = r.appendOthers(list, n, largest)
		skipped = max(from-(n.count-largest.count), 0)
		for _, e := range largest.coincident.appendRanks(nil, skipped, min(to, largest.count)) {
			list = append(list, rankedOf(e))
		}
		r.work += len(list) - had
	}
	slices.SortFunc(list[had:], r.compare)
	return append(list[:had], list[had+from-skipped:had+to-skipped]...)
}

func (n *node) largestLeaf() *node {
	if n.children == nil {
		return n
	}
	largest := n.children[0].largestLeaf()
	for i := 1; i < 4; i++ {
		if leaf := n.children[i].largestLeaf(); leaf.count > largest.count {
			largest = leaf
		}
	}
	return largest
}

func (r *Ranks) appendOthers(list []ranked, n, except *node) []ranked {
	if n.children != nil {
		for i := range n.children {
			list = r.appendOthers(list, &n.children[i], except)
		}
	} else if n != except {
		list = r.appendAll(list, n)
	}
	return list
}

// entriesOf copies the members' names.
func entriesOf(store *members.Store, list []ranked) zset.Sorted {
	entries := make(zset.Sorted, 0, len(list))
	var names NameCopies
	var buf members.NameBuffer
	var batch raw.Batch
	for run := range slices.Chunk(list, prefetchedRows) {
		for _, m := range run {
			store.Prefetch(&batch, m.Handle)
		}
		batch.Flush()
		for _, m := range run {
			entries = append(entries, zset.Entry{Member: names.Add(store.Name(m.Handle, &buf)), Score: float64(m.score)})
		}
	}
	return entries
}

// NameCopies makes many copies in few allocations.
type NameCopies struct{ chunk []byte }

// Add returns a copy of a name.
func (c *NameCopies) Add(name []byte) []byte {
	const maxChunk = 32 << 10
	if len(name) > cap(c.chunk)-len(c.chunk) {
		c.chunk = make([]byte, 0, len(name)+min(2*cap(c.chunk), maxChunk))
	}
	c.chunk = append(c.chunk, name...)
	return slices.Clip(c.chunk[len(c.chunk)-len(name):])
}

// Sorted returns the members from one entry to another, both included, in order of score. It is a search, so it suits a
// long range; detach is as in Query.
func (s *Search) Sorted(tree *Tree, first, last zset.Entry, clock members.Clock, detach func()) (sorted zset.Sorted) {
	q := Query{Detach: detach, within: func(sq square) bool {
		if sq.bits > scoredBits || !scoredSquare().holds(sq.corner) {
			return true
		}
		from, to := sq.scores()
		return float64(to) > first.Score && float64(from) <= last.Score
	}}
	_ = s.Run(tree, &q, clock, func() { // there is no origin to miss
		list := make([]ranked, 0, len(s.rows))
		for _, r := range s.rows {
			if m := rankedOf(r.Entry); first.Score <= float64(m.score) && float64(m.score) <= last.Score {
				list = append(list, m)
			}
		}
		slices.SortFunc(list, (&Ranks{store: tree.store}).compare)
		sorted = entriesOf(tree.store, list)
	})
	from := sorted.Search(func(e zset.Entry) bool { return e.Compare(first) >= 0 })
	to := sorted.Search(func(e zset.Entry) bool {
		return e.Score == last.Score && bytes.Compare(e.Member, last.Member) > 0
	})
	return sorted[from:to]
}
