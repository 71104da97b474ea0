package board

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
)

// Tags is a set of names in byte order, each after its length as a varint. The zero value is empty.
type Tags struct{ packed string }

// Replaced returns the set of these names. It allocates nothing for a few that are what t holds.
func (t Tags) Replaced(names [][]byte) Tags {
	var fewNames [8][]byte
	var fewBytes [128]byte
	names = append(fewNames[:0], names...)
	slices.SortFunc(names, bytes.Compare)
	packed := fewBytes[:0]
	for _, name := range slices.CompactFunc(names, bytes.Equal) {
		packed = append(binary.AppendUvarint(packed, uint64(len(name))), name...)
	}
	if string(packed) == t.packed {
		return t
	}
	return Tags{string(packed)}
}

// All yields the names in order.
func (t Tags) All() iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := t.packed; rest != ""; {
			length, from := binary.Uvarint(bytesOf(rest))
			to := from + int(length)
			if !yield(rest[from:to]) {
				return
			}
			rest = rest[to:]
		}
	}
}

// Len is the number of names.
func (t Tags) Len() (n int) {
	for range t.All() {
		n++
	}
	return n
}

func (t Tags) has(name []byte) bool {
	for tag := range t.All() {
		if tag == string(name) {
			return true
		}
	}
	return false
}
