package board

import (
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/ninegrid/ninegrid/engine/internal/tree"
)

// A List is the order of a board, or of one of its tags, at one time. It is valid until the board changes.
//
// Some fallbacks and deadlines may be due but not yet applied to the tree, which a reader cannot do and a replica must
// not. The list corrects for them: it leaves out the places that those members have left, and merges in those that they
// have taken.
type List struct {
	board       *Board
	order       *tree.Tree[Place]
	tag         []byte
	byTag       bool
	now         int64
	left, taken []Place // sorted
}

// List returns the order of all members, or if byTag of those with the tag. It takes time for each overdue timer.
func (b *Board) List(tag []byte, byTag bool, now int64) List {
	l := List{board: b, order: &b.order, tag: tag, byTag: byTag, now: now}
	if byTag {
		l.order = b.tagged[string(tag)]
		if l.order == nil {
			l.order = new(tree.Tree[Place])
		}
	}
	for t := range tree.Ascend(&b.timers, 0) {
		if t.at > now {
			break
		}
		if m, _ := b.members.GetString(t.name); l.lists(m) && !m.expired(now) {
			l.left, l.taken = append(l.left, m.Place), append(l.taken, m.at(now).Place)
		}
	}
	for t := range tree.Ascend(&b.deadlines, 0) {
		if t.at > now {
			break
		}
		if m, _ := b.members.GetString(t.name); l.lists(m) {
			l.left = append(l.left, m.Place)
		}
	}
	slices.SortFunc(l.left, Place.Compare)
	slices.SortFunc(l.taken, Place.Compare)
	return l
}

func (l *List) lists(m Member) bool { return !l.byTag || m.Tags.Has(l.tag) }

// Len is the number of members.
func (l *List) Len() int { return l.order.Len() - len(l.left) + len(l.taken) }

// Find returns the place of a member of the list.
func (l *List) Find(name []byte) (Place, bool) {
	m, found := l.board.Get(name, l.now)
	return m.Place, found && l.lists(m)
}

// Position counts the members that come before p.
func (l *List) Position(p Place) int {
	rank, _ := tree.Rank(l.order, p)
	left, _ := slices.BinarySearchFunc(l.left, p, Place.Compare)
	taken, _ := slices.BinarySearchFunc(l.taken, p, Place.Compare)
	return rank - left + taken
}

// Tiers returns the positions from which, and up to which, the members' tiers are from low to high.
func (l *List) Tiers(low, high int32) (from, to int) {
	to = l.Len()
	if low > math.MinInt32 {
		to = l.Position(Place{Tier: low - 1, Score: math.Inf(1)})
	}
	return l.Position(Place{Tier: high, Score: math.Inf(1)}), to
}

// Rarest returns the tag that the fewest members have. There must be at least one.
func (b *Board) Rarest(tags [][]byte) []byte {
	count := func(tag []byte) int {
		if list := b.tagged[string(tag)]; list != nil {
			return list.Len()
		}
		return 0
	}
	return slices.MinFunc(tags, func(x, y []byte) int { return count(x) - count(y) })
}

// Each yields the places from that position on.
func (l *List) Each(position int, yield func(Place) bool) {
	if len(l.left) == 0 {
		tree.Ascend(l.order, position)(yield)
		return
	}
	reached := func(p Place) bool { return l.Position(p) >= position }
	from := func(places []Place) []Place {
		return places[sort.Search(len(places), func(i int) bool { return reached(places[i]) }):]
	}
	merge(tree.Ascend(l.order, tree.Search(l.order, reached)), from(l.left), from(l.taken), yield)
}

// merge yields the stored places but those left, and among them those taken.
func merge(stored iter.Seq[Place], left, taken []Place, yield func(Place) bool) {
	for p := range stored {
		if len(left) > 0 && left[0] == p {
			left = left[1:]
			continue
		}
		for ; len(taken) > 0 && taken[0].Compare(p) < 0; taken = taken[1:] {
			if !yield(taken[0]) {
				return
			}
		}
		if !yield(p) {
			return
		}
	}
	slices.Values(taken)(yield)
}
