// Package geo is the index of members on the globe. It is not a supported API.
//
// A members.Store finds a member by name, and a quadtree finds it by place. Both lock inside the
// value, so single-member writes and searches run in parallel while the key is held shared. The lock order is member
// stripes, regions, the trunk. Whatever a search reads of a member changes only under the lock of its region.
package geo

import (
	"iter"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// Type describes an Index, which Redis's clients see as a sorted set.
var Type = &engine.Type{
	ID:    engine.TypeGeo,
	Name:  "zset",
	New:   func() engine.Value { return New() },
	Class: 'z',
	Events: []string{
		opPlace: "zadd", opPut: "zadd", opReport: "zadd", opValues: "zadd", opPutAll: "zadd", opRemove: "zrem",
		opSetFence: "fence.set", opRemoveFence: "fence.del",
	},
	Concurrent: true,
}

// An Index is the value of a geo key. Its methods need the key held shared, unless they say otherwise, and hide
// members that have expired. An *engine.Tx serves as their clock.
type Index struct {
	// These four change only while the key is held exclusively.
	root     *node
	trunk    *trunk         // nil while the root is a region
	fences   *fencing       // nil without any
	departed *members.Store // the tombstones, or nil without any
	crowded  atomic.Bool
	store    members.Store
}

// New returns an empty index.
func New() *Index {
	ix := new(Index)
	ix.replant()
	ix.store.Init()
	return ix
}

// Type implements engine.Value.
func (ix *Index) Type() *engine.Type { return Type }

// Empty implements engine.Value.
func (ix *Index) Empty() bool { return ix.store.Count() == 0 && ix.fences == nil && ix.departed == nil }

// Size implements engine.Value.
func (ix *Index) Size() int64 {
	size := 512 + ix.store.Size() + int64(ix.store.Count())*23
	if ix.fences != nil {
		size += ix.fences.Size()
	}
	if ix.departed != nil {
		size += ix.departed.Size()
	}
	if ix.trunk != nil {
		const membersPerNode = 40
		if fields := ix.trunk.summarised.Load(); fields != nil {
			size += int64(ix.store.Count() / membersPerNode * fields.SummarySize())
		}
	}
	return size
}

// Encoding implements engine.Value.
func (ix *Index) Encoding() string { return "geoindex" }

// Alarm implements engine.Timed.
func (ix *Index) Alarm() *engine.Alarm { return ix.store.Alarm() }

// Lapsed implements engine.Timed.
func (ix *Index) Lapsed(now int64) bool {
	return ix.fences == nil && ix.store.Lapsed(now) && (ix.departed == nil || ix.departed.Lapsed(now))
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

// Has takes no lock, so a filter may call it during a search. The key is held exclusively.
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

// HasExtras reports whether there are fences or tombstones, or any member has fields, a deadline or a report time, which a sorted
// set could not hold. The key is held exclusively. It may read every member.
func (ix *Index) HasExtras(clock members.Clock) bool {
	if ix.fences != nil || ix.departed != nil {
		return true
	}
	for h := range ix.store.All {
		if x := ix.store.Extras(h); !x.None() && ix.live(h, clock) {
			return true
		}
	}
	return false
}
