package engine

import (
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// The bits of Entry.stamp. The rest hold the last access in seconds, modulo 2^30.
const (
	markBit        = 1 << iota // the one-bit cow.Mark, which tells whether a running snapshot has yet to save the entry
	provisionalBit             // created by the running command, which has recorded nothing of it yet
	accessFrom     = iota
	flagBits       = 1<<accessFrom - 1
)

const (
	sizeUnit      = 16
	entryOverhead = 40 + 16 // an Entry with the slack after its key, and its share of a table
)

// An Entry is a key with its value. It is valid while the key is locked. There is one for each key, so it is kept
// to 32 bytes, and the key follows it in the same allocation: see newEntry.
type Entry struct {
	value    Value
	deadline int64
	size     atomic.Uint32 // in sizeUnits, as counted in the shard
	stamp    atomic.Uint32
}

// An entryWith is an Entry followed by its key: a byte of length and the text, or a longKey.
type entryWith[K any] struct {
	Entry
	key K
}

type longKey struct {
	length byte // longKeyMark
	text   string
}

const (
	maxInlineKey = 79
	longKeyMark  = 0xff
)

// newEntry copies the key. Each size fills one of the allocator's classes.
func newEntry(key string, value Value) (e *Entry) {
	switch len(key) / 16 {
	case 0:
		e = &new(entryWith[[16]byte]).Entry
	case 1:
		e = &new(entryWith[[32]byte]).Entry
	case 2:
		e = &new(entryWith[[48]byte]).Entry
	case 3:
		e = &new(entryWith[[64]byte]).Entry
	case 4:
		e = &new(entryWith[[80]byte]).Entry
	default: // above maxInlineKey
		return &(&entryWith[longKey]{Entry{value: value}, longKey{longKeyMark, strings.Clone(key)}}).Entry
	}
	held := unsafe.Slice((*byte)(e.afterFields()), 1+len(key))
	e.value, held[0] = value, byte(copy(held[1:], key))
	return e
}

// Prefetch implements table.Element. It includes an inline value, which lies before the entry.
func (e *Entry) Prefetch() { raw.PrefetchRange(e, -inlineValueSize, int(unsafe.Sizeof(*e))+32) }

func (e *Entry) afterFields() unsafe.Pointer { return unsafe.Add(unsafe.Pointer(e), unsafe.Sizeof(*e)) }

// Key is the key's name. It never changes.
func (e *Entry) Key() string {
	at := e.afterFields()
	if length := *(*byte)(at); length != longKeyMark {
		return unsafe.String((*byte)(unsafe.Add(at, 1)), length)
	}
	return (*longKey)(at).text
}

// Type is the type of the key's value.
func (e *Entry) Type() *Type { return e.value.Type() }

// Value is the key's value. If its type is Concurrent, others may be writing it; Tx.Read excludes them.
func (e *Entry) Value() Value { return e.value }

// Deadline is the Unix millisecond at which the key expires, or 0.
func (e *Entry) Deadline() int64 { return e.deadline }

// Size estimates the bytes that the key and its value take.
func (e *Entry) Size() int64 { return entryOverhead + int64(len(e.Key())) + e.value.Size() }

// Idle is the number of seconds from the last access to now.
func (e *Entry) Idle(now int64) int64 {
	elapsed := uint32(now/1000)<<accessFrom - e.stamp.Load()&^flagBits
	return int64(max(int32(elapsed), 0) >> accessFrom)
}

// SetAccess sets the last access, in Unix milliseconds.
func (e *Entry) SetAccess(at int64) { e.touch(uint32(at / 1000)) }

// touch records an access. Holders of the shared lock may call it at the same time, which is safe because the flags
// that it writes back change only under the exclusive lock.
func (e *Entry) touch(seconds uint32) {
	old := e.stamp.Load()
	if stamp := seconds<<accessFrom | old&flagBits; stamp != old {
		e.stamp.Store(stamp)
	}
}

// recount brings the shard's total up to date with the entry's size.
func (ks *Keyspace) recount(sh *shard, e *Entry, size int64) {
	units := uint32(min((size+sizeUnit-1)/sizeUnit, 1<<32-1))
	if units != e.size.Load() {
		change := (int64(units) - int64(e.size.Swap(units))) * sizeUnit
		sh.bytes.Add(change)
		if ks.metered {
			ks.bytes.Add(change)
		}
		if size >= largeKey {
			ks.noteLarge(e)
		}
	}
}
