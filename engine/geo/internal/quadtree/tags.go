package quadtree

import (
	"encoding/binary"
	"math/bits"

	"github.com/ninegrid/ninegrid/engine/store/members"
)

// tags holds a byte for each entry of a leaf, made from its member's name. A move finds its entry through them, and so
// reads two cache lines in place of the leaf's sixteen or so.
type tags [leafSize]byte

func tagsOf(first *block) *tags {
	t := new(tags)
	for i, e := range first {
		t[i] = e.Handle.Tag()
	}
	return t
}

// next returns the first index in from..end-1 that has a tag, or else end or more. It compares eight tags at a time. A
// Prefetch calls it without the region's lock, which is safe because it never reads past the array, and a wrong index
// only prefetches the wrong entry.
//
//go:norace
func (t *tags) next(tag byte, from, end int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	wanted, passed := uint64(tag)*ones, uint64(1)<<(from%8*8)-1
	for word := from &^ 7; word < min(end, leafSize); word += 8 {
		differs := binary.LittleEndian.Uint64(t[word:]) ^ wanted | passed
		if equal := (differs - ones) &^ differs & highs; equal != 0 { // the lowest bit is exact
			return word + bits.TrailingZeros64(equal)/8
		}
		passed = 0
	}
	return end
}

func (n *node) set(i int, e Entry) {
	*n.at(i) = e
	if t := n.tags; t != nil && t[i] != e.Handle.Tag() { // a needless write would take the line from the other cores
		t[i] = e.Handle.Tag()
	}
}

func (n *node) indexOf(h members.Handle) int {
	for i := 0; i < n.count; i++ {
		if n.tags != nil {
			i = n.tags.next(h.Tag(), i, n.count)
		}
		if i < n.count && n.at(i).Handle == h {
			return i
		}
	}
	panic("geo: a member is missing from its cell")
}
