package fence

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/engine/internal/tree"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/raw"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// A Set is the fences of one key. Whatever changes a fence or its place needs the key held exclusively. Dwell timers and
// marks change as members move, while the key may be shared, so they have a lock of their own. The zero value is empty.
type Set struct {
	byName tree.Tree[*Fence]
	// places has every fence that is somewhere, for queries. Moves look only at watching, which has those with a stream,
	// and at crossable, which has those that report crossings.
	places, crossable placeTree
	watching          rectIndex
	followers         map[string][]*Fence // by anchor
	deadlines         tree.Tree[expiring]

	streams []string
	uses    map[string]streamUse
	waiting map[string][]WaitingEvent // by stream
	dropped map[string]int64          // by fence
	// usualFields has the names that the next fence's fields are likely to have, and can share.
	usualFields members.Fields
	bytes       atomic.Int64

	mu        sync.Mutex
	timers    tree.Tree[DwellTimer]
	dueOf     map[Visit]int64
	marks     tree.Tree[Visit]
	markCount atomic.Int64
}

type streamUse struct{ index, users int }

type expiring struct{ fence *Fence }

func (e expiring) Compare(other expiring) int {
	return cmp.Or(cmp.Compare(e.fence.Deadline, other.fence.Deadline), e.fence.Compare(other.fence))
}

// Len is the number of fences.
func (s *Set) Len() int { return s.byName.Len() }

// Empty reports that there are no fences, and no events that wait for their stream.
func (s *Set) Empty() bool { return s.Len() == 0 && len(s.waiting) == 0 }

// Reacts reports that a change to a member can fire an event or move a fence.
func (s *Set) Reacts() bool { return len(s.streams) > 0 || len(s.followers) > 0 }

// Size estimates the bytes held.
func (s *Set) Size() int64 {
	const firstNodes = 400 // the least that its indexes take
	if s.Len() == 0 {
		return s.bytes.Load()
	}
	return firstNodes + s.bytes.Load()
}

// Get returns a fence, or nil.
func (s *Set) Get(name string) *Fence {
	rank := tree.Search(&s.byName, func(f *Fence) bool { return f.Name >= name })
	if rank < s.Len() && tree.At(&s.byName, rank).Name == name {
		return tree.At(&s.byName, rank)
	}
	return nil
}

// All yields the fences in order of name.
func (s *Set) All() iter.Seq[*Fence] { return tree.Ascend(&s.byName, 0) }

// AppendAround appends, once each and in no order, the fences with a stream that a member at p may be inside.
func (s *Set) AppendAround(found []*Fence, p sphere.Point) []*Fence {
	return s.watching.appendAround(found, p)
}

// HasCrossable reports whether any fence reports crossings.
func (s *Set) HasCrossable() bool { return s.crossable.count > 0 }

// AppendCrossed appends, in order of name, the fences that report crossings, and that a member passes through between two
// positions outside them.
func (s *Set) AppendCrossed(found []*Fence, from, to sphere.Point) []*Fence {
	had := len(found)
	for _, r := range sphere.AppendStepCover(make([]sphere.Rect, 0, 2), from, to) {
		for _, p := range s.crossable.appendMeeting(make([]*placed, 0, 16), r, new(raw.Batch)) {
			found = append(found, p.fence)
		}
	}
	if len(found) == had {
		return found
	}
	slices.SortFunc(found[had:], (*Fence).Compare)
	step := sphere.Step(from, to)
	crossed := slices.DeleteFunc(slices.Compact(found[had:]), func(f *Fence) bool {
		return f.contains(from) || f.contains(to) || !step.Meets(&f.area.Shape)
	})
	return found[:had+len(crossed)]
}

// Followers returns the fences that follow a member. The caller must not change them.
func (s *Set) Followers(member []byte) []*Fence { return s.followers[string(member)] }

// Streams returns the keys that the fences write, once each. The caller must not change them.
func (s *Set) Streams() []string { return s.streams }

// FirstToExpire returns the fence with the earliest deadline, or nil.
func (s *Set) FirstToExpire() *Fence {
	first, _ := tree.Min(&s.deadlines)
	return first.fence
}

// Put adds a fence, or replaces the one of its name, whose marks go.
func (s *Set) Put(f *Fence) {
	if old := s.Get(f.Name); old != nil {
		s.dropMarks(old)
		s.unindex(old)
	}
	s.index(f)
}

// SetFields changes the fields of a fence of the set.
func (s *Set) SetFields(f *Fence, fields members.Fields) {
	s.unindex(f)
	s.index(f.withFields(fields))
}

// Delete removes a fence of the set.
func (s *Set) Delete(f *Fence) {
	s.dropMarks(f)
	s.unindex(f)
	tree.Delete(&s.byName, f)
	delete(s.dropped, f.Name)
}

// Move gives a fence that follows a member another area, or nil.
func (s *Set) Move(f *Fence, to *Area) {
	s.unplace(f)
	f.area = to
	s.place(f)
}

func (s *Set) index(f *Fence) {
	if f.Fields.HasNamesOf(s.usualFields) {
		f.Fields, _ = s.usualFields.WithValues(f.Fields.Values())
	} else {
		s.usualFields = f.Fields
	}
	tree.Insert(&s.byName, f)
	s.place(f)
	s.bytes.Add(f.size())
	if f.Deadline != 0 {
		tree.Insert(&s.deadlines, expiring{f})
	}
	if f.HasStream {
		s.useStream(string(f.Stream))
	}
	if f.Follows {
		if s.followers == nil {
			s.followers = map[string][]*Fence{}
		}
		s.followers[string(f.Anchor)] = append(s.Followers(f.Anchor), f)
	}
}

func (s *Set) unindex(f *Fence) {
	s.unplace(f)
	s.bytes.Add(-f.size())
	if f.Deadline != 0 {
		tree.Delete(&s.deadlines, expiring{f})
	}
	if f.HasStream {
		s.releaseStream(string(f.Stream))
	}
	if !f.Follows {
		return
	}
	rest := slices.DeleteFunc(s.Followers(f.Anchor), func(other *Fence) bool { return other == f })
	if len(rest) == 0 {
		delete(s.followers, string(f.Anchor))
	} else {
		s.followers[string(f.Anchor)] = rest
	}
}

func (s *Set) place(f *Fence) {
	if f.Follows && f.area == nil {
		return
	}
	s.places.add(f)
	if f.HasStream {
		s.watching.add(f)
	}
	if f.Crossings {
		s.crossable.add(f)
	}
}

func (s *Set) unplace(f *Fence) {
	if f.Follows && f.area == nil {
		return
	}
	s.places.remove(f)
	if f.HasStream {
		s.watching.remove(f)
	}
	if f.Crossings {
		s.crossable.remove(f)
	}
}

func (s *Set) useStream(stream string) {
	if s.uses == nil {
		s.uses = map[string]streamUse{}
	}
	use, used := s.uses[stream]
	use.users++
	if !used {
		use.index, s.streams = len(s.streams), append(s.streams, stream)
	}
	s.uses[s.streams[use.index]] = use
}

func (s *Set) releaseStream(stream string) {
	use := s.uses[stream]
	use.users--
	if use.users > 0 {
		s.uses[s.streams[use.index]] = use
		return
	}
	end := len(s.streams) - 1
	last := s.streams[end]
	s.streams[use.index], s.uses[last] = last, streamUse{use.index, s.uses[last].users}
	s.streams = slices.Delete(s.streams, end, end+1)
	delete(s.uses, stream)
}

// CountDropped adds to a fence's count of lost events, which only stored data can hold.
func (s *Set) CountDropped(f *Fence, events int64) {
	if s.dropped == nil {
		s.dropped = map[string]int64{}
	}
	s.dropped[f.Name] += events
}

// Dropped returns that count.
func (s *Set) Dropped(f *Fence) int64 { return s.dropped[f.Name] }

// A Frozen is a Set as it was at one moment. It needs no lock, and the areas of its fences must not be read.
type Frozen struct {
	Fences  *tree.Tree[*Fence]
	Timers  *tree.Tree[DwellTimer]
	Marks   *tree.Tree[Visit]
	Waiting map[string][]WaitingEvent
	Dropped map[string]int64
}

// Freeze shares the fences, timers and marks with the result, and copies only the two small maps.
func (s *Set) Freeze() Frozen {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Frozen{s.byName.Freeze(), s.timers.Freeze(), s.marks.Freeze(), maps.Clone(s.waiting), maps.Clone(s.dropped)}
}
