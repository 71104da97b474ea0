// Package table is the engine's hash table, under the keyspace and every large value that is looked up by name. It does
// four things that a Go map does not. It grows one bounded piece at a time, so no operation pauses for long. It has a
// cursor for SCAN. It can be frozen for a snapshot, by copy-on-write. And it can prefetch a batch of lookups.
//
// Three other tables remain, each of which says why this one does not fit: those of members.Store, of grid's blocks and
// of fence's rectangles.
package table

import (
	"iter"
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/ninegrid/ninegrid/engine/internal/cow"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// maxPiece is the number of elements above which a piece splits.
const maxPiece = 400

// An Element carries its own key.
type Element interface {
	Key() string
	// Prefetch starts loading what Key, and the usual use of the element, will read.
	Prefetch()
}

// A Table is a set of elements with distinct keys, by extendible hashing: the leading bits of a hash index a
// directory of pieces. The zero value is empty. Readers may share it; a writer needs it alone.
type Table[E Element] struct {
	directory []*piece[E]
	count     int
	slots     int
	clock     cow.Clock // a piece that a frozen table shares is copied before it is written
	depth     uint8
}

// Len is the number of elements.
func (t *Table[E]) Len() int { return t.count }

// Size is the bytes that the table takes, without what its elements point to.
func (t *Table[E]) Size() int64 {
	return int64(t.slots)*int64(unsafe.Sizeof(slotPair[E]{}))/2 + int64(len(t.directory))*48
}

func (t *Table[E]) index(h Hash) int { return int(uint64(h) >> (32 - t.depth)) }

// span is the number of directory entries that point to p.
func (t *Table[E]) span(p *piece[E]) int { return 1 << (t.depth - p.depth) }

// Get returns the element with that key.
func (t *Table[E]) Get(key []byte) (E, bool) {
	return t.GetHashed(HashOf(key), raw.String(key))
}

// GetString is like Get for a string.
func (t *Table[E]) GetString(key string) (E, bool) {
	return t.GetHashed(Fold(SumString(key)), key)
}

// GetHashed is like Get for a caller that has the hash.
func (t *Table[E]) GetHashed(h Hash, key string) (item E, found bool) {
	if t.count > 0 {
		p := t.directory[t.index(h)]
		if i := p.find(h, key); i >= 0 {
			return p.slots.item(i), true
		}
	}
	return item, false
}

// WithHash returns the elements that have a hash.
func (t *Table[E]) WithHash(h Hash) (items []E) {
	if t.count > 0 {
		p := t.directory[t.index(h)]
		for i := p.home(h); p.slots.hash(i) != 0; i = p.next(i) {
			if p.slots.hash(i) == h {
				items = append(items, p.slots.item(i))
			}
		}
	}
	return items
}

// Put adds item, or replaces and returns the element with its key.
func (t *Table[E]) Put(item E) (old E, replaced bool) {
	return t.PutHashed(Fold(SumString(item.Key())), item)
}

// PutHashed is like Put for a caller that has the hash.
func (t *Table[E]) PutHashed(h Hash, item E) (old E, replaced bool) {
	if t.directory == nil {
		t.directory = []*piece[E]{t.newPiece(0, 1)}
	}
	p := t.writable(h)
	if i := p.find(h, item.Key()); i >= 0 {
		old = p.slots.item(i)
		p.slots.set(i, h, item)
		return old, true
	}
	if p.full() {
		t.rebuild(h, p)
		p = t.directory[t.index(h)]
	}
	p.add(h, item)
	t.count++
	return old, false
}

// Delete removes and returns the element with that key.
func (t *Table[E]) Delete(key []byte) (E, bool) { return t.DeleteString(raw.String(key)) }

// DeleteString is like Delete for a string.
func (t *Table[E]) DeleteString(key string) (old E, found bool) {
	if t.count == 0 {
		return old, false
	}
	h := Fold(SumString(key))
	i := t.directory[t.index(h)].find(h, key)
	if i < 0 {
		return old, false
	}
	p := t.writable(h)
	old = p.slots.item(i)
	p.remove(i)
	t.count--
	switch {
	case t.count < len(t.directory)/4:
		t.collapse()
	case p.slots.size() > 8 && int(p.count) < p.slots.size()/4:
		t.rebuild(h, p)
	}
	return old, true
}

func (t *Table[E]) newPiece(depth uint8, room int) *piece[E] {
	p := &piece[E]{slots: roomFor[E](room), depth: depth, mark: t.clock.Now()}
	t.slots += p.slots.size()
	return p
}

// install points the directory at p for every hash that shares p's prefix with h.
func (t *Table[E]) install(h Hash, p *piece[E]) {
	first := t.index(h) &^ (t.span(p) - 1)
	for i := range t.span(p) {
		t.directory[first+i] = p
	}
}

func (t *Table[E]) writable(h Hash) *piece[E] {
	p := t.directory[t.index(h)]
	if t.clock.Shared(p.mark) {
		p = &piece[E]{slots: slices.Clone(p.slots), count: p.count, depth: p.depth, mark: t.clock.Now()}
		t.install(h, p)
	}
	return p
}

// rebuild replaces p, the piece of h, with one or more that fit its elements.
func (t *Table[E]) rebuild(h Hash, p *piece[E]) {
	t.slots -= p.slots.size()
	t.distribute(h, p.depth, int(p.count), p.slots)
}

// distribute builds the pieces for the count elements of from whose first depth bits are h's. The directory never
// outgrows the elements, so keys that collide make one large piece rather than exhaust memory.
func (t *Table[E]) distribute(h Hash, depth uint8, count int, from slots[E]) {
	matches := func(i int, depth uint8) bool {
		return from.hash(i) != 0 && uint64(from.hash(i)^h)>>(32-depth) == 0
	}
	if count <= maxPiece || depth == t.depth && (len(t.directory) > t.count || depth == 31) {
		p := t.newPiece(depth, count)
		for i := range from.size() {
			if matches(i, depth) {
				p.add(from.hash(i), from.item(i))
			}
		}
		t.install(h, p)
		return
	}
	if depth == t.depth {
		doubled := make([]*piece[E], 2*len(t.directory))
		for i := range doubled {
			doubled[i] = t.directory[i/2]
		}
		t.directory, t.depth = doubled, t.depth+1
	}
	same := 0
	for i := range from.size() {
		if matches(i, depth+1) {
			same++
		}
	}
	t.distribute(h, depth+1, same, from)
	t.distribute(h^1<<(31-depth), depth+1, count-same, from)
}

// collapse rebuilds a table that has lost nearly all of its elements.
func (t *Table[E]) collapse() {
	old := *t
	*t = Table[E]{clock: old.clock}
	for item := range old.All() {
		t.Put(item)
	}
}

// All yields every element. The table must not change meanwhile.
func (t *Table[E]) All() iter.Seq[E] {
	return func(yield func(E) bool) {
		for i := 0; i < len(t.directory); i += t.span(t.directory[i]) {
			slots := t.directory[i].slots
			for j := range slots.size() {
				if slots.hash(j) != 0 && !yield(slots.item(j)) {
					return
				}
			}
		}
	}
}

// Scan visits about count elements from cursor on, and returns the next cursor, or 0 at the end. A cursor is a
// hash, and hashes are visited in rising ranges, so an element that stays in the table is visited exactly once
// however the table changes between calls.
func (t *Table[E]) Scan(cursor uint32, count int, visit func(E)) (next uint32) {
	if t.count == 0 {
		return 0
	}
	from := uint64(cursor)
	for count = max(count, 1); count > 0 && from < 1<<32; {
		p := t.directory[t.index(Hash(from))]
		width := uint64(1) << (32 - p.depth)
		to := from&^(width-1) + width
		if count < int(p.count) {
			to = min(to, from+width*uint64(count)/uint64(p.count)+1)
		}
		for i := range p.slots.size() {
			if h := uint64(p.slots.hash(i)); h != 0 && from <= h && h < to {
				visit(p.slots.item(i))
				count--
			}
		}
		from = to
	}
	return uint32(from)
}

// Random returns an element, each about equally often. The table must not be empty.
func (t *Table[E]) Random(random *rand.Rand) E {
	p := t.directory[random.IntN(len(t.directory))]
	for p.count == 0 {
		p = t.directory[random.IntN(len(t.directory))]
	}
	for {
		if i := random.IntN(p.slots.size()); p.slots.hash(i) != 0 {
			return p.slots.item(i)
		}
	}
}

// Freeze returns a read-only table with the present elements, which may be read while t changes. It copies only
// the directory, one pointer for a few hundred elements. It counts as a write to t.
func (t *Table[E]) Freeze() *Table[E] {
	frozen := *t
	frozen.directory = slices.Clone(t.directory)
	t.clock.Advance()
	return &frozen
}
