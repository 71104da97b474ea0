package dict

import (
	"encoding/binary"
	"unsafe"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/internal/table"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// An entry is the key's length as a varint, the key and the value, in one allocation. It never changes, so frozen
// tables share it.
type entry string

func newEntry(key, value []byte) entry {
	var scratch [binary.MaxVarintLen64]byte
	length := binary.AppendUvarint(scratch[:0], uint64(len(key)))
	return entry(string(length) + string(key) + string(value))
}

func (e entry) keyBounds() (from, to int) {
	if e[0] < 0x80 {
		return 1, 1 + int(e[0])
	}
	n, size := binary.Uvarint(raw.Bytes(e))
	return size, size + int(n)
}

// Key implements table.Element.
func (e entry) Key() string {
	from, to := e.keyBounds()
	return string(e[from:to])
}

// Prefetch implements table.Element.
func (e entry) Prefetch() { raw.PrefetchString(e) }

func (e entry) split() (key, value []byte) {
	from, to := e.keyBounds()
	return raw.Bytes(e)[from:to:to], raw.Bytes(e)[to:]
}

// size allows for the allocator's rounding.
func (e entry) size() int64 { return int64(len(e)+7) &^ 7 }

// large is the Table form.
type large struct {
	table table.Table[entry]
	bytes int64 // of the entries
}

func (l *large) size() int64 { return int64(unsafe.Sizeof(*l)) + l.table.Size() + l.bytes }

func (l *large) get(key []byte) (value []byte, found bool) {
	e, found := l.table.Get(key)
	if found {
		_, value = e.split()
	}
	return value, found
}

func (l *large) put(key, value []byte) (added bool) {
	hash := table.HashOf(key)
	old, found := l.table.GetHashed(hash, raw.String(key))
	if found {
		if _, held := old.split(); string(held) == string(value) {
			return false
		}
	}
	e := newEntry(key, value)
	l.table.PutHashed(hash, e)
	l.bytes += e.size() - old.size()
	return !found
}

func (l *large) delete(key []byte) bool {
	old, found := l.table.Delete(key)
	l.bytes -= old.size()
	return found
}

// Prefetch implements engine.Prefetcher for the types that hold a Dict.
func (d *Dict) Prefetch(lookups []engine.Lookup, _ engine.PrefetchSteps) engine.PrefetchSteps {
	if d.form != Table {
		return nil
	}
	return engine.PrefetchElements(&d.large().table, lookups)
}
