package board

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
	"unique"

	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// Tags is a set of names in byte order, each after its length as a varint. Members with the same tags share them.
// The zero value is empty.
type Tags struct{ shared unique.Handle[string] }

func (t Tags) packed() string {
	if t == (Tags{}) {
		return ""
	}
	return t.shared.Value()
}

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
	switch string(packed) {
	case t.packed():
		return t
	case "":
		return Tags{}
	}
	return Tags{unique.Make(string(packed))}
}

// All yields the names in order.
func (t Tags) All() iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := t.packed(); rest != ""; {
			length, from := binary.Uvarint(raw.Bytes(rest))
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

// Has reports whether name is among the tags.
func (t Tags) Has(name []byte) bool {
	for tag := range t.All() {
		if tag == string(name) {
			return true
		}
	}
	return false
}
