package fence

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/engine/internal/tree"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// A Set is the fences of one key. Put and Delete need the key held exclusively. Dwell timers and counts of dropped
// events change as members move, while the key may be shared, so they have a lock of their own. The zero value is
// empty.
type Set struct {
	rectIndex rectIndex
	byName    tree.Tree[*Fence]
	streams   []string
	uses      map[string]streamUse
	bytes     atomic.Int64

	mu      sync.Mutex
	timers  tree.Tree[DwellTimer]
	dueOf   map[Visit]int64
	dropped map[string]int64 // by fence
}

type streamUse struct{ index, fences int }

// A Visit is a member inside a fence.
type Visit struct{ Fence, Member string }

// A DwellTimer is a visit whose dwell event is yet to fire.
type DwellTimer struct {
	Visit
	Due int64
}

// Compare orders timers by time.
func (s DwellTimer) Compare(other DwellTimer) int {
	if s.Due != other.Due {
		return cmp.Compare(s.Due, other.Due)
	}
	return cmp.Or(strings.Compare(s.Fence, other.Fence), strings.Compare(s.Member, other.Member))
}

func (v Visit) size() int64 { return int64(128 + len(v.Member)) }

// Len is the number of fences.
func (s *Set) Len() int { return s.byName.Len() }

// Size estimates the bytes held.
func (s *Set) Size() int64 { return s.bytes.Load() }

// Get returns a fence, or nil.
func (s *Set) Get(name string) *Fence {
	rank := s.byName.Search(func(f *Fence) bool { return f.Name >= name })
	if rank < s.Len() && s.byName.At(rank).Name == name {
		return s.byName.At(rank)
	}
	return nil
}

// All yields the fences in order of name.
func (s *Set) All() iter.Seq[*Fence] { return s.byName.Ascend(0) }

// AppendAround appends, once each and in no order, the fences that may contain p.
func (s *Set) AppendAround(found []*Fence, p sphere.Point) []*Fence {
	return s.rectIndex.appendAround(found, p)
}

// Streams returns the keys that the fences write, once each. The caller must not change them.
func (s *Set) Streams() []string { return s.streams }

// Put adds a fence, or replaces the one of its name.
func (s *Set) Put(f *Fence) {
	if old := s.Get(f.Name); old != nil {
		s.unindex(old)
	}
	s.byName.Insert(f)
	s.rectIndex.add(f)
	s.bytes.Add(f.size())
	if s.uses == nil {
		s.uses = map[string]streamUse{}
	}
	use, used := s.uses[string(f.Stream)]
	use.fences++
	if !used {
		use.index, s.streams = len(s.streams), append(s.streams, string(f.Stream))
	}
	s.uses[s.streams[use.index]] = use
}

// Delete removes a fence of the set.
func (s *Set) Delete(f *Fence) {
	s.unindex(f)
	s.byName.Delete(f)
	delete(s.dropped, f.Name)
}

func (s *Set) unindex(f *Fence) {
	s.rectIndex.remove(f)
	s.bytes.Add(-f.size())
	use := s.uses[string(f.Stream)]
	use.fences--
	if use.fences > 0 {
		s.uses[s.streams[use.index]] = use
		return
	}
	end := len(s.streams) - 1
	last := s.streams[end]
	s.streams[use.index], s.uses[last] = last, streamUse{use.index, s.uses[last].fences}
	s.streams = slices.Delete(s.streams, end, end+1)
	delete(s.uses, string(f.Stream))
}

// StartDwell starts a visit's timer, in place of any that it has.
func (s *Set) StartDwell(timer DwellTimer) {
	s.StopDwell(timer.Visit)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dueOf == nil {
		s.dueOf = map[Visit]int64{}
	}
	s.dueOf[timer.Visit] = timer.Due
	s.timers.Insert(timer)
	s.bytes.Add(timer.size())
}

// StopDwell stops a visit's timer, and returns when it was due.
func (s *Set) StopDwell(v Visit) (due int64, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	due, found = s.dueOf[v]
	if found {
		delete(s.dueOf, v)
		s.timers.Delete(DwellTimer{v, due})
		s.bytes.Add(-v.size())
	}
	return due, found
}

// FirstDwell returns the timer that is due first, unless there is none.
func (s *Set) FirstDwell() (timer DwellTimer, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.timers.Min()
}

// CountDropped adds to the events of a fence that could not be written.
func (s *Set) CountDropped(f *Fence, events int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dropped == nil {
		s.dropped = map[string]int64{}
	}
	s.dropped[f.Name] += events
}

// Dropped returns the number of a fence's events that could not be written.
func (s *Set) Dropped(f *Fence) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dropped[f.Name]
}

// A Frozen is a Set as it was at one moment. It needs no lock.
type Frozen struct {
	Fences  *tree.Tree[*Fence]
	Timers  *tree.Tree[DwellTimer]
	Dropped map[string]int64
}

// Freeze shares the fences and the timers with the result, and copies only the counts of drops.
func (s *Set) Freeze() Frozen {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Frozen{s.byName.Freeze(), s.timers.Freeze(), maps.Clone(s.dropped)}
}
