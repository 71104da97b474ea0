// Package dict is the container under hashes and sets. It is one run of bytes while it is small, and a hash table once
// it is large.
package dict

import (
	"iter"
	"math/rand/v2"
	"unsafe"
)

// A Form is how a Dict is stored. A Dict only ever moves to a later form.
type Form uint8

const (
	// Integers is the packed form of a set of decimal integers, kept in numeric order.
	Integers Form = iota
	// Packed keeps entries in the order of their arrival.
	Packed
	// Table has no order.
	Table
)

// A Dict maps keys to values, or holds keys alone. The zero value is an empty one of keys alone.
//
// Packed, an operation walks at most a few hundred entries; as a table it takes constant time. Readers may share a
// Dict and a writer needs it alone. The slices that it returns are its own: read-only, and valid until it changes.
type Dict struct {
	// data is the first of room packed bytes, or a *large in the Table form. One pointer for both keeps a Dict at
	// 16 bytes, half of what a slice and a pointer take.
	data              unsafe.Pointer
	used, room, count uint16
	form              Form
	hasValues         bool
}

// WithValues returns an empty Dict of keys and values.
func WithValues() Dict { return Dict{form: Packed, hasValues: true} }

func (d *Dict) large() *large { return (*large)(d.data) }

// Form returns the present form.
func (d *Dict) Form() Form { return d.form }

// Encoding is Redis's name for the form.
func (d *Dict) Encoding() string { return [...]string{"intset", "listpack", "hashtable"}[d.form] }

// Len is the number of entries.
func (d *Dict) Len() int {
	if d.form == Table {
		return d.large().table.Len()
	}
	return int(d.count)
}

// Size estimates the bytes held.
func (d *Dict) Size() int64 {
	if d.form == Table {
		return int64(unsafe.Sizeof(*d)) + d.large().size()
	}
	return int64(unsafe.Sizeof(*d)) + int64(d.room)
}

// Get returns the value of key.
func (d *Dict) Get(key []byte) (value []byte, found bool) {
	if d.form == Table {
		return d.large().get(key)
	}
	b := d.packed()
	at, found := findPacked(b, key, d.hasValues)
	if found && d.hasValues {
		b = b[at+1+len(key):]
		end := 1 + int(b[0])
		value = b[1:end:end]
	}
	return value, found
}

// Put stores copies of key and value, and reports whether the key is new. Without values, value is empty.
func (d *Dict) Put(key, value []byte) (added bool) {
	if d.form != Table {
		if added, fits := d.putPacked(key, value); fits {
			return added
		}
		d.unpack()
	}
	return d.large().put(key, value)
}

func (d *Dict) unpack() {
	l := new(large)
	for key, value := range d.All() {
		l.put(key, value)
	}
	*d = Dict{data: unsafe.Pointer(l), form: Table, hasValues: d.hasValues}
}

// Delete removes key, which may be one of d's own slices, and reports whether it was there.
func (d *Dict) Delete(key []byte) bool {
	if d.form == Table {
		return d.large().delete(key)
	}
	at, found := d.find(key)
	if found {
		_, _, end := d.entryAt(at)
		d.resize(at, end, 0)
		d.count--
	}
	return found
}

// All yields every entry. The Dict must not change meanwhile.
func (d *Dict) All() iter.Seq2[[]byte, []byte] { return d.Each }

// Each is All as a plain call, through which yield does not escape to the heap.
func (d *Dict) Each(yield func(key, value []byte) bool) {
	if d.form == Table {
		for e := range d.large().table.All() {
			if !yield(e.split()) {
				return
			}
		}
		return
	}
	for at := 0; at < int(d.used); {
		key, value, end := d.entryAt(at)
		if !yield(key, value) {
			return
		}
		at = end
	}
}

// Scan visits about count entries and returns the next cursor, or 0 at the end. An entry that stays from the first
// call to the last is visited. A packed Dict is visited whole.
func (d *Dict) Scan(cursor uint32, count int, visit func(key, value []byte)) (next uint32) {
	if d.form == Table {
		return d.large().table.Scan(cursor, count, func(e entry) { visit(e.split()) })
	}
	for key, value := range d.All() {
		visit(key, value)
	}
	return 0
}

// Random returns one entry. The Dict must not be empty.
func (d *Dict) Random(random *rand.Rand) (key, value []byte) {
	if d.form == Table {
		return d.large().table.Random(random).split()
	}
	at := 0
	for range random.IntN(int(d.count)) + 1 {
		key, value, at = d.entryAt(at)
	}
	return key, value
}

// Sample visits n distinct entries at random, where n is at most Len.
func (d *Dict) Sample(random *rand.Rand, n int, visit func(key, value []byte)) {
	left := d.Len()
	if d.form == Table && n < left/8 {
		seen := make(map[string]bool, n)
		for len(seen) < n {
			if e := d.large().table.Random(random); !seen[e.Key()] {
				seen[e.Key()] = true
				visit(e.split())
			}
		}
		return
	}
	for key, value := range d.All() {
		if random.IntN(left) < n {
			visit(key, value)
			n--
		}
		left--
	}
}

// Freeze returns a read-only Dict with the present entries, which may be read while d changes, or nil if d is
// packed. It counts as a write.
func (d *Dict) Freeze() *Dict {
	if d.form != Table {
		return nil
	}
	frozen := *d
	frozen.data = unsafe.Pointer(&large{table: *d.large().table.Freeze(), bytes: d.large().bytes})
	return &frozen
}
