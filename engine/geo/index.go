// Package geo is the data type of a geo key: named members with a position on the globe, and optional fields, deadline
// and report time. It applies writes, records them as ops, and turns them into the events of the key's fences.
//
// A members.Store finds a member by name, and a quadtree.Tree finds it by place. Both have locks of their own, so
// single-member writes and searches run in parallel while the key is held shared. Every change to a member goes through
// Index.change in write.go, which is the place to start reading.
package geo

import (
	"iter"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo/internal/quadtree"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// Type describes an Index, which Redis's clients see as a sorted set.
var Type = &engine.Type{
	ID:    7,
	Name:  "zset",
	New:   func() engine.Value { return New() },
	Class: 'z',
	Events: []string{
		opPlace: "zadd", opPut: "zadd", opReport: "zadd", opValues: "zadd", opPutAll: "zadd", opRemove: "zrem",
		opSetFence: "fence.set", opRemoveFence: "fence.del", opSetExtendedFence: "fence.set", opFenceFields: "fence.fset",
	},
	Concurrent: true,
	LookupOf:   lookupOf,
}

// An Index is the value of a geo key. Its methods need the key held shared, unless they say otherwise, and hide
// members that have expired. An *engine.Tx serves as their clock.
type Index struct {
	tree quadtree.Tree
	// These two pointers change only while the key is held exclusively.
	fences     *fenceState    // nil without any
	tombstones *members.Store // nil without any
	store      members.Store
}

// New returns an empty index.
func New() *Index {
	ix := new(Index)
	ix.tree.Init(&ix.store)
	ix.store.Init()
	return ix
}

// Type implements engine.Value.
func (ix *Index) Type() *engine.Type { return Type }

// Empty implements engine.Value.
func (ix *Index) Empty() bool {
	return ix.store.Count() == 0 && ix.fences == nil && ix.tombstones == nil
}

// Size implements engine.Value.
func (ix *Index) Size() int64 {
	size := 512 + ix.store.Size() + int64(ix.store.Count())*23
	if ix.fences != nil {
		size += ix.fences.Size()
	}
	if ix.tombstones != nil {
		size += ix.tombstones.Size()
	}
	return size + ix.tree.SummarySize()
}

// needsRebalance reports that the next writer should take the key exclusively and call rebalance.
func (ix *Index) needsRebalance() bool {
	return ix.tree.NeedsRebalance() || ix.tombstones != nil && ix.tombstones.NeedsRebuild()
}

// rebalance fits the locks and tables to the number of members. The key is held exclusively.
func (ix *Index) rebalance() {
	ix.rebalanceTombstones()
	ix.tree.Rebalance()
}

// Encoding implements engine.Value.
func (ix *Index) Encoding() string { return "geoindex" }

// Alarm implements engine.Timed.
func (ix *Index) Alarm() *engine.Alarm { return ix.store.Alarm() }

// Lapsed implements engine.Timed.
func (ix *Index) Lapsed(now int64) bool {
	return ix.fences == nil && ix.store.Lapsed(now) && (ix.tombstones == nil || ix.tombstones.Lapsed(now))
}

// Len is the number of members.
func (ix *Index) Len(clock members.Clock) int { return ix.store.Len(clock) }

func (ix *Index) live(h members.Handle, clock members.Clock) bool {
	return h != 0 && !ix.store.Expired(h, clock)
}

// View shows a member to visit, which must not keep the fields or call the index, and reports whether it exists.
func (ix *Index) View(name []byte, clock members.Clock, visit func(sphere.Point, members.Extras)) bool {
	var ed edit
	ix.lock(&ed, name, clock)
	defer ed.Unlock()
	if ed.live {
		visit(sphere.Unpack(ed.Pos), ed.extras)
	}
	return ed.live
}

// Passes reports whether a member exists and a filter keeps it. The key is held exclusively.
func (ix *Index) Passes(name []byte, filter *members.Filter, clock members.Clock) bool {
	var buf members.NameBuffer
	h, _ := ix.store.Peek(name)
	return ix.live(h, clock) && filter.KeepsAt(&ix.store, h, &buf, clock.Now())
}

// Position returns where a member is.
func (ix *Index) Position(name []byte, clock members.Clock) (p sphere.Point, found bool) {
	found = ix.View(name, clock, func(at sphere.Point, _ members.Extras) { p = at })
	return p, found
}

// Has reports whether a member exists. It takes no lock, so a filter may call it during a search. The key is held
// exclusively.
func (ix *Index) Has(name []byte, clock members.Clock) bool {
	h, _ := ix.store.Peek(name)
	return ix.live(h, clock)
}

// All yields the members in no order. A name is valid until the next. The key is held exclusively and does not change
// meanwhile.
func (ix *Index) All(clock members.Clock) iter.Seq2[[]byte, sphere.Point] {
	return func(yield func([]byte, sphere.Point) bool) {
		var buf members.NameBuffer
		for h, pos := range ix.store.All {
			if ix.live(h, clock) && !yield(ix.store.Name(h, &buf), sphere.Unpack(pos)) {
				return
			}
		}
	}
}

// Scan visits count members or some hundreds more from cursor on, and returns the next cursor, or 0 at the end. A
// member that stays is visited exactly once. visit must not keep the name or call the index.
func (ix *Index) Scan(cursor uint64, count int, clock members.Clock, visit func([]byte, sphere.Point)) uint64 {
	var buf members.NameBuffer
	return ix.store.Scan(cursor, count, func(h members.Handle, pos uint64) {
		if ix.live(h, clock) {
			visit(ix.store.Name(h, &buf), sphere.Unpack(pos))
		}
	})
}

// HasExtras reports whether the index holds anything that a sorted set could not: fences, tombstones, or a member with
// fields, a deadline or a report time. The key is held exclusively. It may read every member.
func (ix *Index) HasExtras(clock members.Clock) bool {
	if ix.fences != nil || ix.tombstones != nil {
		return true
	}
	for h := range ix.store.All {
		if x := ix.store.Extras(h); !x.None() && ix.live(h, clock) {
			return true
		}
	}
	return false
}
