// Package relation is the data type for social graphs: directed edges with times, such as who follows whom, which can
// be listed from either end.
package relation

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/internal/cow"
	"github.com/ninegrid/ninegrid/engine/internal/table"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// A Direction picks the edges that leave a node, or those that reach it.
type Direction uint8

// The directions.
const (
	Out Direction = iota
	In
)

// maxPackedBytes is the size of its edges above which a node becomes a large node.
const maxPackedBytes = 3 << 10

// A packedNode is its name and its run of Out edges, each after its length as a varint, then its run of In edges. It
// never changes, so a snapshot shares it.
type packedNode string

// Key implements table.Element.
func (n packedNode) Key() string {
	name, _ := cut(raw.Bytes(n))
	return raw.String(name)
}

// Prefetch implements table.Element.
func (n packedNode) Prefetch() { raw.PrefetchString(n) }

func (n packedNode) runs() (runs [2]run) {
	if n != "" {
		_, rest := cut(raw.Bytes(n))
		runs[Out], runs[In] = cut(rest)
	}
	return runs
}

// A largeNode is a node with too many edges to be packed. Whether an edge exists is always asked of its source, so only
// Out has an index by name.
type largeNode struct {
	name      string
	lists     [2]branch
	outByName branch
	mark      cow.Mark
}

// Key implements table.Element.
func (h *largeNode) Key() string { return h.name }

// Prefetch implements table.Element.
func (h *largeNode) Prefetch() { raw.Prefetch(h) }

// A Relation is read by many or written by one. Each edge is in the Out list of its source and the In list of its
// target, with one time. A node with edges is in nodes or in large; a node without is in neither.
//
// An operation on one edge reads or copies at most a packed node, or takes logarithmic time in a large node.
type Relation struct {
	nodes table.Table[packedNode]
	large table.Table[*largeNode]
	edges int
	bytes int64
	clock cow.Clock
	// dropped has the nodes whose edges are still being removed from their neighbours. See drop.go.
	dropped []largeNode
	alarm   engine.Alarm
}

// Add makes an edge, unless it exists, and reports whether it did. The time is from 0 to MaxTime.
func (r *Relation) Add(fx *engine.Effects, from, to []byte, time int64) bool {
	if r.Has(from, to) {
		return false
	}
	r.purgeNode(from)
	r.purgeNode(to)
	fx.Op(opAdd).Bytes(from).Bytes(to).Uint(uint64(time))
	r.change(from, Out, Edge{to, time}, true)
	r.change(to, In, Edge{from, time}, true)
	r.edges++
	return true
}

// Has reports whether an edge exists.
func (r *Relation) Has(from, to []byte) bool {
	edges := r.List(from, Out)
	return edges.Has(to)
}

// HasEach calls answer for each pair of a source and a target, with whether that edge exists.
func (r *Relation) HasEach(pairs [][]byte, answer func(bool)) {
	const batch = 2 * 128
	for some := range slices.Chunk(pairs, batch) {
		if r != nil {
			var sources table.Batch[packedNode]
			for i := 0; i < len(some); i += 2 {
				sources.AddKey(&r.nodes, some[i])
			}
			sources.Prefetch()
		}
		for i := 0; i < len(some); i += 2 {
			answer(r.Has(some[i], some[i+1]))
		}
	}
}

// Remove reports whether the edge existed.
func (r *Relation) Remove(fx *engine.Effects, from, to []byte) bool {
	edges := r.List(from, Out)
	e, found := edges.Find(to)
	if found {
		fx.Op(opRemove).Bytes(from).Bytes(to)
		r.change(from, Out, Edge{to, e.Time}, false)
		r.change(to, In, Edge{from, e.Time}, false)
		r.edges--
	}
	return found
}

func (r *Relation) deleteNode(node []byte) {
	if packed, found := r.nodes.Delete(node); found {
		r.bytes -= packed.size()
	} else if h, found := r.large.Delete(node); found {
		r.bytes -= h.size()
	}
}

// The sizes allow for the allocator's rounding, and for the branches above a large node's edges.
func (n packedNode) size() int64 { return int64(len(n)+len(n)/16+7) &^ 7 }
func (h *largeNode) size() int64 { return int64(unsafe.Sizeof(*h)) + int64(len(h.name)) }

func largeEdgeSize(d Direction, e Edge) int64 {
	size := int64(1+len(e.node)+timeSize) * 3 / 2
	if d == Out {
		return 2 * size
	}
	return size
}

// change inserts or removes e in one list of a node.
func (r *Relation) change(node []byte, d Direction, e Edge, insert bool) {
	old, isPacked := r.nodes.Get(node)
	if !isPacked {
		if h, found := r.large.Get(node); found {
			r.changeLarge(h, d, e, insert)
			return
		}
	}
	runs := old.runs()
	var room [64]byte
	entry := room[:0]
	if insert {
		entry = e.appendTo(entry)
	}
	from, to := runs[d].seek(e, Edge.Compare)
	growth := len(entry) - (to - from)
	switch size := len(runs[Out]) + len(runs[In]) + growth; {
	case size == 0:
		r.deleteNode(node)
	case size > maxPackedBytes:
		r.changeLarge(r.promote(node, runs), d, e, insert)
	default:
		packed := repack(node, runs, d, from, to, entry)
		r.nodes.Put(packed)
		r.bytes += packed.size() - old.size()
	}
}

// repack returns a node with entry in the place of the bytes from..to of one run.
func repack(name []byte, runs [2]run, d Direction, from, to int, entry []byte) packedNode {
	out, in := [3][]byte{runs[Out]}, [3][]byte{runs[In]}
	if edited := [3][]byte{runs[d][:from], entry, runs[d][to:]}; d == Out {
		out = edited
	} else {
		in = edited
	}
	var nameLength, outLength [binary.MaxVarintLen64]byte
	b := slices.Concat(binary.AppendUvarint(nameLength[:0], uint64(len(name))), name,
		binary.AppendUvarint(outLength[:0], uint64(len(out[0])+len(out[1])+len(out[2]))),
		out[0], out[1], out[2], in[0], in[1], in[2])
	return packedNode(raw.String(b))
}

// promote turns a packed node, or a new one, into a large node.
func (r *Relation) promote(node []byte, runs [2]run) *largeNode {
	r.deleteNode(node)
	h := &largeNode{name: string(node), mark: r.clock.Now()}
	r.large.Put(h)
	r.bytes += h.size()
	for d, edges := range runs {
		edges.each(0, func(e Edge) bool {
			r.changeLarge(h, Direction(d), e, true)
			return true
		})
	}
	return h
}

func (r *Relation) changeLarge(h *largeNode, d Direction, e Edge, insert bool) {
	if r.clock.Shared(h.mark) {
		own := *h
		h, own.mark = &own, r.clock.Now()
		r.large.Put(h)
	}
	r.editLists(h, d, e, insert)
	if h.lists[Out].count+h.lists[In].count == 0 {
		r.deleteNode(raw.Bytes(h.name))
	}
}

func (r *Relation) editLists(h *largeNode, d Direction, e Edge, insert bool) {
	c := change{edge: e, insert: insert, compare: Edge.Compare, clock: r.clock}
	h.lists[d].apply(&c)
	if d == Out {
		c.compare = byName
		h.outByName.apply(&c)
	}
	if insert {
		r.bytes += largeEdgeSize(d, e)
	} else {
		r.bytes -= largeEdgeSize(d, e)
	}
}
