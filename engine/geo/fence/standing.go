package fence

import (
	"cmp"
	"strings"

	"github.com/ninegrid/ninegrid/engine/internal/tree"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// A Standing is how a member stands to a fence that has a stream.
//
// A member is inside if its fields pass the filter and its position is in the shape, unless it has a mark, which reverses
// the test of the position. Marks are stored, and arise in two ways. A member that has left the shape but not its margin
// is still inside. And one that comes into the shape when either of them has expired, but awaits the sweep, stays outside.
type Standing struct {
	Inside  bool
	InShape bool
	Marked  bool
}

// A Visit is a member and a fence that it is, or might be, inside.
type Visit struct{ Fence, Member string }

// Compare orders visits by fence and then by member.
func (v Visit) Compare(other Visit) int {
	return cmp.Or(strings.Compare(v.Fence, other.Fence), strings.Compare(v.Member, other.Member))
}

func (v Visit) size() int64 { return int64(128 + len(v.Member)) }

// Standing returns that of a member as it is stored.
func (s *Set) Standing(f *Fence, member []byte, at sphere.Point, fields members.Fields) Standing {
	if f.area == nil || f.IsAnchor(member) {
		return Standing{}
	}
	now := Standing{InShape: f.area.Shape.Contains(at)}
	mayBeMarked := f.Deadline != 0 || f.Follows
	if !now.InShape {
		mayBeMarked = f.area.margin != nil && f.area.margin.Contains(at)
	}
	if (now.InShape || mayBeMarked) && f.Filter.KeepsFields(fields) {
		now.Marked = mayBeMarked && s.isMarked(f, member)
		now.Inside = now.InShape != now.Marked
	}
	return now
}

// Next returns a member's standing once it has that position and those fields, and the fence has that area, which may
// be nil. Unless mayEnter, a member that was outside stays so.
func (f *Fence) Next(was Standing, area *Area, at sphere.Point, fields members.Fields, mayEnter bool) Standing {
	if area == nil {
		return Standing{}
	}
	next := Standing{InShape: area.Shape.Contains(at)}
	stays := was.Inside && (next.InShape || area.margin != nil && area.margin.Contains(at))
	if (next.InShape || stays) && f.Filter.KeepsFields(fields) {
		next.Inside = stays || mayEnter
		next.Marked = next.Inside != next.InShape
	}
	return next
}

func (s *Set) isMarked(f *Fence, member []byte) bool {
	if s.markCount.Load() == 0 {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, found := tree.Get(&s.marks, Visit{f.Name, string(member)})
	return found
}

// Mark gives a visit a mark, or takes it away.
func (s *Set) Mark(v Visit, marked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case marked && !tree.Insert(&s.marks, v):
		s.bytes.Add(v.size())
	case !marked && tree.Delete(&s.marks, v):
		s.bytes.Add(-v.size())
	}
	s.markCount.Store(int64(s.marks.Len()))
}

func (s *Set) dropMarks(f *Fence) {
	first, _ := tree.Rank(&s.marks, Visit{Fence: f.Name})
	for first < s.marks.Len() && tree.At(&s.marks, first).Fence == f.Name {
		s.Mark(tree.At(&s.marks, first), false)
	}
}
