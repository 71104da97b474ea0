package members

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// Fields is a member's fields in order of name. Names and values are kept apart, each after its uvarint length, so
// that members can share their names. It does not own its bytes.
type Fields struct{ names, values []byte }

// A Field is a name with its value.
type Field struct{ Name, Value []byte }

// FieldsOf returns a copy of normalized fields.
func FieldsOf(list []Field) Fields {
	f, _ := Fields{}.merge(Fields{}, list, false)
	return f
}

// Empty reports that there are no fields.
func (f Fields) Empty() bool { return len(f.names) == 0 }

// Equal compares by value.
func (f Fields) Equal(other Fields) bool {
	return bytes.Equal(f.values, other.values) && bytes.Equal(f.names, other.names)
}

// HasNamesOf reports that both have the same fields, whatever their values.
func (f Fields) HasNamesOf(other Fields) bool { return bytes.Equal(f.names, other.names) }

// isNamed reports that the fields are exactly those of the normalized changes.
func (f Fields) isNamed(changes []Field) bool {
	names := f.names
	for i := range changes {
		name := changes[i].Name
		if len(names) <= len(name) || int(names[0]) != len(name) || len(name) >= 0x80 ||
			!bytes.Equal(names[1:1+len(name)], name) {
			return false
		}
		names = names[1+len(name):]
	}
	return len(names) == 0
}

// Values returns each value after its uvarint length, which is how the log has them without their names.
func (f Fields) Values() []byte { return f.values }

// WithValues returns the fields with other values, unless those untrusted bytes are not one value for each.
func (f Fields) WithValues(values []byte) (_ Fields, ok bool) {
	var r codec.Reader
	size := 0
	r.Reset(values)
	for range f.All() {
		size += textSize(r.Bytes())
	}
	return Fields{f.names, values}, r.Err() == nil && size == len(values)
}

// Clone returns a copy that does not share the store's memory.
func (f Fields) Clone() Fields { return Fields{bytes.Clone(f.names), bytes.Clone(f.values)} }

// All yields names and values.
func (f Fields) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		var name, value []byte
		for names, values := f.names, f.values; len(names) > 0; {
			name, names = cutText(names)
			value, values = cutText(values)
			if !yield(name, value) {
				return
			}
		}
	}
}

// List returns the fields as normalized changes, which share their bytes.
func (f Fields) List() (list []Field) {
	for name, value := range f.All() {
		list = append(list, Field{name, value})
	}
	return list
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

// EncodedFields is fields as the log has them: each name followed by its value.
type EncodedFields []byte

// Write writes the fields as the Bytes of their EncodedFields.
func (f Fields) Write(w *codec.Writer) {
	if w == nil {
		return
	}
	b := w.Uint(uint64(len(f.names) + len(f.values))).Buf
	for name, value := range f.All() {
		b = appendText(appendText(b, name), value)
	}
	w.Buf = b
}

// Valid reports whether untrusted bytes are well formed and in order.
func (e EncodedFields) Valid() bool {
	var r codec.Reader
	var previous []byte
	for r.Reset(e); r.Len() > 0; {
		name := r.Bytes()
		r.Bytes()
		if previous != nil && bytes.Compare(previous, name) >= 0 {
			return false
		}
		previous = name
	}
	return r.Err() == nil
}

// Decode decodes fields that are Valid.
func (e EncodedFields) Decode() Fields { return e.decode(Fields{}) }

// decode is like Decode, but reuses the memory of spare.
func (e EncodedFields) decode(spare Fields) Fields {
	f := Fields{spare.names[:0], spare.values[:0]}
	for len(e) > 0 {
		var name, value []byte
		name, e = cutText(e)
		value, e = cutText(e)
		f.add(name, value)
	}
	return f
}

func (f *Fields) add(name, value []byte) {
	f.names, f.values = appendText(f.names, name), appendText(f.values, value)
}

// Normalize sorts fields by name, in place, and keeps the last of those that share one.
func Normalize(fields []Field) []Field {
	const maxInserted = 8
	if len(fields) <= maxInserted && sortDistinct(fields) {
		return fields
	}
	slices.SortStableFunc(fields, func(a, b Field) int { return bytes.Compare(a.Name, b.Name) })
	slices.Reverse(fields)
	fields = slices.CompactFunc(fields, func(a, b Field) bool { return bytes.Equal(a.Name, b.Name) })
	slices.Reverse(fields)
	return fields
}

// sortDistinct is a stable insertion sort, for the few fields of a report. It gives up at a repeated name.
func sortDistinct(fields []Field) bool {
	for i := 1; i < len(fields); i++ {
		for j := i; j > 0; j-- {
			order := bytes.Compare(fields[j-1].Name, fields[j].Name)
			if order == 0 {
				return false
			}
			if order < 0 {
				break
			}
			fields[j-1], fields[j] = fields[j], fields[j-1]
		}
	}
	return true
}

// merge returns f with the normalized changes set, or removed, in the memory of spare. It counts the names that both
// have.
func (f Fields) merge(spare Fields, changes []Field, remove bool) (merged Fields, common int) {
	merged = Fields{spare.names[:0], spare.values[:0]}
	for i := range changes {
		change := &changes[i]
		for order := -1; order < 0 && len(f.names) > 0; {
			name, names := cutText(f.names)
			value, values := cutText(f.values)
			order = bytes.Compare(name, change.Name)
			if order > 0 {
				break
			}
			if order < 0 {
				merged.add(name, value)
			} else {
				common++
			}
			f = Fields{names, values}
		}
		if !remove {
			merged.add(change.Name, change.Value)
		}
	}
	if len(f.names) > 0 {
		merged = Fields{append(merged.names, f.names...), append(merged.values, f.values...)}
	}
	return merged, common
}

// textHash is for signatures and summaries, where a collision costs only time. Most names and values fit a word.
func textHash(text []byte) uint64 {
	switch n := len(text); {
	case n > 8:
		return xxhash.Sum64(text)
	case n >= 4:
		return uint64(binary.LittleEndian.Uint32(text)) | uint64(binary.LittleEndian.Uint32(text[n-4:]))<<32 + uint64(n)
	case n > 0:
		return uint64(text[0])<<8 | uint64(text[n/2])<<16 | uint64(text[n-1])<<24 | uint64(n)
	}
	return 0
}

// sign returns the two bits that a field with that value sets in a handle.
func sign(name, value []byte) Handle {
	sum := mix(textHash(name)*0xBF58476D1CE4E5B9, textHash(value))
	first := sum >> 32 * signatureBits >> 32
	second := uint64(uint32(sum)) * (signatureBits - 1) >> 32
	if second >= first {
		second++
	}
	return (1<<(first&15) | 1<<(second&15)) << signatureFrom
}

func (f Fields) signature() (signature Handle) {
	for name, value := range f.All() {
		signature |= sign(name, value)
	}
	return signature
}
