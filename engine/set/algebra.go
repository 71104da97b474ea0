package set

import (
	"cmp"
	"iter"
	"slices"

	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// Each operation takes one or more sets, perhaps nil or repeated, and yields every member of its result once.

// maxProbed is the number of sets up to which looking a member up in each is cheaper than building a set.
const maxProbed = 3

func inAny(sets []*Set, member []byte) bool {
	return slices.ContainsFunc(sets, func(s *Set) bool { return s.Has(member) })
}

// distinct drops nil and repeated sets.
func distinct(sets []*Set) []*Set {
	seen := map[*Set]bool{nil: true}
	return slices.DeleteFunc(slices.Clone(sets), func(s *Set) bool {
		repeated := seen[s]
		seen[s] = true
		return repeated
	})
}

// Intersection walks the smallest set.
func Intersection(sets []*Set) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if slices.Contains(sets, nil) {
			return
		}
		sets := distinct(sets)
		slices.SortStableFunc(sets, func(a, b *Set) int { return cmp.Compare(a.Len(), b.Len()) })
		for member := range sets[0].All() {
			if !slices.ContainsFunc(sets[1:], func(s *Set) bool { return !s.Has(member) }) && !yield(member) {
				return
			}
		}
	}
}

// Union takes time in proportion to the sum of the sizes.
func Union(sets []*Set) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		sets := distinct(sets)
		seen := newSeen(sets)
		for _, s := range sets {
			for member := range s.All() {
				if (len(sets) == 1 || seen.add(member)) && !yield(member) {
					return
				}
			}
		}
	}
}

// Difference yields the members of the first set that are in no other. It looks each of them up in the others, or
// walks the others once, whichever is less work.
func Difference(sets []*Set) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		first, others := sets[0], distinct(sets[1:])
		excluded := func(member []byte) bool { return inAny(others, member) }
		if len(others) > maxProbed && first.Len()*len(others) > totalLen(others) {
			seen := newSeen(append(others, first))
			for _, s := range others {
				for member := range s.All() {
					seen.add(member)
				}
			}
			excluded = func(member []byte) bool { return !seen.add(member) }
		}
		for member := range first.All() {
			if !excluded(member) && !yield(member) {
				return
			}
		}
	}
}

func totalLen(sets []*Set) (n int) {
	for _, s := range sets {
		n += s.Len()
	}
	return n
}

// seen holds members of sets that stay unchanged meanwhile, without copying them.
type seen map[string]struct{}

// newSeen has room for the members of sets, unless they are so many that repeats could waste much of it.
func newSeen(sets []*Set) seen {
	if len(sets) < 2 {
		return nil
	}
	return make(seen, min(totalLen(sets), 1<<16))
}

func (s seen) add(member []byte) (added bool) {
	before := len(s)
	s[raw.String(member)] = struct{}{}
	return len(s) > before
}
