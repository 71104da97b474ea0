package quadtree

import (
	"cmp"
	"slices"
	"sync"

	"github.com/ninegrid/ninegrid/engine/store/members"
)

// A view is a tree as it was at one instant, for a read that is too long to hold locks throughout. Its reader does not
// need the key, and locks each region only for a moment.
//
// The store's pin keeps the records as they were. The reader copies one region at a time. Until it has copied a region,
// writers list their changes to it, and the reader undoes those in its copy.
type view struct {
	upper *upperTree
	store *members.Store
	pin   members.Pin
	parts []viewPart // in the order of their regions

	// With byName, all has every change, for a reader that finds members through the store.
	byName bool
	mu     sync.Mutex
	all    []change
}

// A viewPart is a region that a view may read. The region's lock guards it.
type viewPart struct {
	region  *region
	order   uint64
	changes []change
	// copied says that later changes do not matter: the reader has its copy, or else entries holds one for it.
	copied  bool
	entries []Entry
}

// A change is an entry that a writer has added to a region, or removed.
type change struct {
	Entry
	added bool
}

// open starts the view, whose parts are listed. Every stripe of the store is held.
func (v *view) open() {
	v.pin = v.store.Pin()
	v.upper.editViews(func(views []*view) []*view { return append(views, v) })
}

func (v *view) close() {
	v.upper.editViews(func(views []*view) []*view {
		return slices.DeleteFunc(views, func(other *view) bool { return other == v })
	})
	v.store.Unpin(v.pin)
}

func (t *upperTree) editViews(edit func([]*view) []*view) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var views []*view
	if open := t.views.Load(); open != nil {
		views = slices.Clone(*open)
	}
	views = edit(views)
	if len(views) == 0 {
		t.views.Store(nil)
	} else {
		t.views.Store(&views)
	}
}

// uncopied returns the part for a region, which is locked, or nil if the view needs no more of it.
func (v *view) uncopied(r *region) *viewPart {
	low, high := 0, len(v.parts) // by hand, so as to read nothing of the other parts but their order
	for low < high {
		if middle := (low + high) / 2; v.parts[middle].order < r.order {
			low = middle + 1
		} else {
			high = middle
		}
	}
	if low == len(v.parts) || v.parts[low].region != r || v.parts[low].copied {
		return nil
	}
	return &v.parts[low]
}

// note tells the view of a change to a region, which is locked.
func (v *view) note(r *region, c change) {
	if c.Handle == 0 {
		return
	}
	if part := v.uncopied(r); part != nil {
		part.changes = append(part.changes, c)
	}
	if v.byName {
		v.mu.Lock()
		v.all = append(v.all, c)
		v.mu.Unlock()
	}
}

// retire removes the lock of the region at n, which is being divided or joined. Views that still need the region get a
// copy of it.
func (t *upperTree) retire(n *node) {
	r := n.region
	n.region = nil
	r.mu.Lock()
	defer r.mu.Unlock()
	if views := t.views.Load(); views != nil {
		for _, v := range *views {
			if part := v.uncopied(r); part != nil {
				part.entries, part.copied = n.appendEntries(nil), true
			}
		}
	}
}

// undo returns entries without the changes: what they added goes, and what they removed comes back.
func undo(entries []Entry, changes []change) []Entry {
	if len(changes) == 0 {
		return entries
	}
	// The first change to an entry tells whether it was there before.
	slices.SortStableFunc(changes, func(a, b change) int { return a.compare(b.Entry) })
	changes = slices.CompactFunc(changes, func(a, b change) bool { return a.Entry == b.Entry })
	var touched [64]uint64 // spares most entries the search
	bit := func(e Entry) (word *uint64, mask uint64) {
		hash := (uint64(e.Handle) ^ e.Pack()) * 0x9E3779B97F4A7C15
		return &touched[hash>>58], 1 << (hash >> 52 % 64)
	}
	for _, c := range changes {
		word, mask := bit(c.Entry)
		*word |= mask
	}
	entries = slices.DeleteFunc(entries, func(e Entry) bool {
		if word, mask := bit(e); *word&mask == 0 {
			return false
		}
		_, found := slices.BinarySearchFunc(changes, e, change.compare)
		return found
	})
	for _, c := range changes {
		if !c.added {
			entries = append(entries, c.Entry)
		}
	}
	return entries
}

func (e Entry) compare(other Entry) int {
	return cmp.Or(cmp.Compare(e.Handle, other.Handle), cmp.Compare(e.Pack(), other.Pack()))
}
