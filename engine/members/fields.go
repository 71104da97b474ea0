package members

import (
	"bytes"
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/ninegrid/ninegrid/engine/codec"
)

// Fields is a member's fields in order of name, each name and value after its uvarint length. The log carries these
// bytes as they are.
type Fields []byte

// A Field is a name with its value.
type Field struct{ Name, Value []byte }

func (f Fields) cut() (name, value []byte, rest Fields) {
	name, f = cutText(f)
	value, f = cutText(f)
	return name, value, f
}

// All yields names and values.
func (f Fields) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for rest := f; len(rest) > 0; {
			var name, value []byte
			if name, value, rest = rest.cut(); !yield(name, value) {
				return
			}
		}
	}
}

// Len counts the fields.
func (f Fields) Len() (n int) {
	for range f.All() {
		n++
	}
	return n
}

// Get returns a field's value.
func (f Fields) Get(field []byte) ([]byte, bool) {
	for name, value := range f.All() {
		if bytes.Equal(name, field) {
			return value, true
		}
	}
	return nil, false
}

// Valid reports whether untrusted bytes are well formed and in order.
func (f Fields) Valid() bool {
	var r codec.Reader
	var previous []byte
	for r.Reset(f); r.Len() > 0; {
		name := r.Bytes()
		if r.Bytes(); previous != nil && bytes.Compare(previous, name) >= 0 {
			return false
		}
		previous = name
	}
	return r.Err() == nil
}

// Normalize sorts fields by name, in place, and keeps the last of those that share one.
func Normalize(fields []Field) []Field {
	if len(fields) < 2 {
		return fields
	}
	slices.Reverse(fields)
	slices.SortStableFunc(fields, func(a, b Field) int { return bytes.Compare(a.Name, b.Name) })
	return slices.CompactFunc(fields, func(a, b Field) bool { return bytes.Equal(a.Name, b.Name) })
}

// merge appends f to out with the normalized changes set, or removed, and counts the names that both have.
func (f Fields) merge(out Fields, changes []Field, remove bool) (merged Fields, common int) {
	for _, change := range changes {
		for len(f) > 0 {
			name, _, rest := f.cut()
			order := bytes.Compare(name, change.Name)
			if order > 0 {
				break
			}
			if order < 0 {
				out = append(out, f[:len(f)-len(rest)]...)
			} else {
				common++
			}
			f = rest
		}
		if !remove {
			out = appendText(appendText(out, change.Name), change.Value)
		}
	}
	return append(out, f...), common
}

// sign returns the two bits that a field with that value sets in a handle.
func sign(name, value []byte) Handle {
	sum := mix(xxhash.Sum64(name), xxhash.Sum64(value))
	first := sum % signatureBits
	second := (first + 1 + sum>>32%(signatureBits-1)) % signatureBits
	return (1<<first | 1<<second) << signatureFrom
}

func (f Fields) signature() (signature Handle) {
	for name, value := range f.All() {
		signature |= sign(name, value)
	}
	return signature
}
