package stream

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
	"sort"
)

// A page takes entries until it has had pageEntries or would pass pageBytes. These are the default bounds of Redis's
// nodes, so that approximate trimming, which drops whole pages, removes about as much as it does there.
const (
	pageEntries = 100
	pageBytes   = 4096
)

// A page is a run of entries, each packed as varints and length-prefixed strings:
//
//	ms - first.Ms, seq, pairs, the names as one string, the values
//	ms - first.Ms, seq, 0, the values                               with the names of the page's first entry
//
// Bytes and offsets that a page has once held never change, so a copy of the struct is a snapshot of it. A deleted
// entry only loses its offset.
type page struct {
	first, last ID // of all that were added, deleted or not
	added       int
	data        []byte
	offsets     []uint16
}

// Compare implements tree.Item.
func (p page) Compare(other page) int { return p.first.Compare(other.first) }

// An Entry is a view of one entry. It stays valid whatever happens to its stream.
type Entry struct {
	ID ID
	// Pairs is the number of fields.
	Pairs         int
	names, values []byte
}

// Fields yields each field's name and value, in the order in which they were added.
func (e Entry) Fields() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		names, values := e.names, e.values
		for range e.Pairs {
			var name, value []byte
			name, names = cutString(names)
			value, values = cutString(values)
			if !yield(name, value) {
				return
			}
		}
	}
}

func cutUint(b []byte) (n uint64, rest []byte) {
	n, width := binary.Uvarint(b)
	return n, b[width:]
}

func cutString(b []byte) (s, rest []byte) {
	n, rest := cutUint(b)
	return rest[:n:n], rest[n:]
}

func appendString(b, s []byte) []byte { return append(binary.AppendUvarint(b, uint64(len(s))), s...) }

func (p *page) cutID(offset uint16) (id ID, rest []byte) {
	id.Ms, rest = cutUint(p.data[offset:])
	id.Seq, rest = cutUint(rest)
	id.Ms += p.first.Ms
	return id, rest
}

func (p *page) entryAt(offset uint16) Entry {
	id, rest := p.cutID(offset)
	pairs, rest := cutUint(rest)
	if pairs == 0 {
		e := p.entryAt(0)
		e.ID, e.values = id, rest
		return e
	}
	names, values := cutString(rest)
	return Entry{ID: id, Pairs: int(pairs), names: names, values: values}
}

// search returns the number of entries before id, and whether the next one has it.
func (p *page) search(id ID) (i int, found bool) {
	return sort.Find(len(p.offsets), func(i int) int {
		at, _ := p.cutID(p.offsets[i])
		return id.Compare(at)
	})
}

// takes reports that there is room for an entry, which keeps every offset below pageBytes.
func (p *page) takes(fields [][]byte) bool {
	size := len(p.data)
	for _, field := range fields {
		size += len(field)
	}
	return p.added == 0 || p.added < pageEntries && size < pageBytes
}

func (p *page) add(id ID, fields [][]byte) {
	if p.added == 0 {
		p.first = id
	}
	p.offsets = append(p.offsets, uint16(len(p.data)))
	b := binary.AppendUvarint(binary.AppendUvarint(p.data, id.Ms-p.first.Ms), id.Seq)
	if p.added > 0 && p.entryAt(0).hasNames(fields) {
		b = append(b, 0)
	} else {
		var room [128]byte
		b = appendString(binary.AppendUvarint(b, uint64(len(fields)/2)), appendEveryOther(room[:0], fields))
	}
	p.data, p.last = appendEveryOther(b, fields[1:]), id
	p.added++
}

func appendEveryOther(b []byte, fields [][]byte) []byte {
	for i := 0; i < len(fields); i += 2 {
		b = appendString(b, fields[i])
	}
	return b
}

func (e Entry) hasNames(fields [][]byte) bool {
	if 2*e.Pairs != len(fields) {
		return false
	}
	for i, names := 0, e.names; i < len(fields); i += 2 {
		var name []byte
		name, names = cutString(names)
		if !bytes.Equal(name, fields[i]) {
			return false
		}
	}
	return true
}

// without returns the page less n entries from its entry i on.
func (p page) without(i, n int) page {
	if i == 0 {
		p.offsets = p.offsets[n:]
	} else {
		p.offsets = slices.Concat(p.offsets[:i], p.offsets[i+n:])
	}
	return p
}

// after returns the page less its entries up to an ID.
func (p page) after(id ID) page {
	before, found := p.search(id)
	if found {
		before++
	}
	return p.without(0, before)
}

// successor returns an empty page with room for a little more than p took.
func (p *page) successor() page {
	if len(p.data) > 2*pageBytes {
		return page{}
	}
	return page{data: make([]byte, 0, len(p.data)+len(p.data)/16), offsets: make([]uint16, 0, p.added)}
}

func (p *page) size() int {
	const overhead = 96
	return overhead + len(p.data) + 2*p.added
}
