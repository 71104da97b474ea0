package relation

import (
	"bytes"
	"cmp"
	"encoding/binary"
)

// MaxTime is the latest time of an edge, in the year 10889.
const MaxTime = 1<<(8*timeSize) - 1

const timeSize = 6

// An Edge is one of a node's edges: the node at its other end, and its time. The name is read-only, and valid until
// the relation changes.
type Edge struct {
	node []byte
	Time int64
}

// EdgeAt returns a place in the order of edges. It keeps node, without a copy.
func EdgeAt(time int64, node []byte) Edge { return Edge{node, time} }

// Name is the node at the other end.
func (e Edge) Name() []byte { return e.node }

// Compare orders edges newest first, and then by name.
func (e Edge) Compare(other Edge) int {
	if e.Time != other.Time {
		return cmp.Compare(other.Time, e.Time)
	}
	return bytes.Compare(e.node, other.node)
}

func byName(a, b Edge) int { return bytes.Compare(a.node, b.node) }

// An order is Edge.Compare or byName.
type order func(a, b Edge) int

// A run is edges in order, each the length of the name as a varint, the name and the time in six bytes.
type run []byte

func (e Edge) appendTo(b []byte) []byte {
	b = append(binary.AppendUvarint(b, uint64(len(e.node))), e.node...)
	return binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint32(b, uint32(e.Time)), uint16(e.Time>>32))
}

// cut splits off bytes that follow their length.
func cut(b []byte) (text, rest []byte) {
	length, from := uint64(b[0]), 1
	if length >= 0x80 {
		length, from = binary.Uvarint(b)
	}
	to := from + int(length)
	return b[from:to:to], b[to:]
}

func (r run) next() (first Edge, rest run) {
	name, b := cut(r)
	return Edge{name, int64(binary.LittleEndian.Uint32(b)) | int64(binary.LittleEndian.Uint16(b[4:]))<<32}, b[timeSize:]
}

func (r run) count() (n int) {
	for ; len(r) > 0; n++ {
		_, r = r.next()
	}
	return n
}

// seek returns the bounds of e, or if it is absent the empty span where it belongs.
func (r run) seek(e Edge, compare order) (from, to int) {
	for rest := r; len(rest) > 0; {
		other, after := rest.next()
		if sign := compare(other, e); sign > 0 {
			return len(r) - len(rest), len(r) - len(rest)
		} else if sign == 0 {
			return len(r) - len(rest), len(r) - len(after)
		}
		rest = after
	}
	return len(r), len(r)
}

// rank counts the edges before e, and reports whether e is there.
func (r run) rank(e Edge) (before int, found bool) {
	from, to := r.seek(e, Edge.Compare)
	return r[:from].count(), to > from
}

func (r run) find(name []byte) (Edge, bool) {
	for at := 0; at < len(r); {
		// Most names are rejected by their length or, since they tend to share their start, by their last byte.
		if n := int(r[at]); n < 0x80 && (n != len(name) || n > 0 && r[at+n] != name[n-1]) {
			at += 1 + n + timeSize
			continue
		}
		e, rest := r[at:].next()
		if string(e.node) == string(name) {
			return e, true
		}
		at = len(r) - len(rest)
	}
	return Edge{}, false
}

// each yields all but the first skip edges, and reports whether yield wants more.
func (r run) each(skip int, yield func(Edge) bool) bool {
	for ; len(r) > 0; skip-- {
		var e Edge
		e, r = r.next()
		if skip <= 0 && !yield(e) {
			return false
		}
	}
	return true
}
