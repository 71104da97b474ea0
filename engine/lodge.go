package engine

import "unsafe"

const (
	// lodgerSize is the size of the values that are lodged.
	lodgerSize = 16
	// maxLodged is the most room that a value is given. One that outgrows its room moves out and leaves it unused.
	maxLodged = 64
)

// A NewInline makes an entry together with its empty value and room for size bytes of it. A small key is then one
// allocation in place of three: it is rounded up once, and a lookup waits for memory once.
type NewInline func(key string, size int) *Entry

// InlineAllocator returns the NewInline of a type whose values are *V. settle makes a zero V empty, with the capacity of room.
func InlineAllocator[V any, P interface {
	*V
	Value
}](settle func(v P, room []byte)) NewInline {
	return func(key string, size int) *Entry {
		v, e, tail := allocateLodged[V](1 + len(key) + size)
		tail[0] = byte(copy(tail[1:], key))
		var room []byte
		if used := 1 + len(key); used < len(tail) {
			room = tail[used:used]
		}
		settle(v, room)
		e.value = P(v)
		return e
	}
}

func (t *Type) newEntry(key string, size int) *Entry {
	if t.NewInline == nil || len(key) > maxInlineKey {
		return newEntry(key, t.New())
	}
	if size > maxLodged {
		size = 0
	}
	return t.NewInline(key, size)
}

// allocateLodged returns a value, an entry and at least size bytes that follow the entry. Each total fills one of the
// allocator's classes.
func allocateLodged[V any](size int) (*V, *Entry, []byte) {
	switch (size - 1) / 16 {
	case 0:
		return lodgedWith[V, [16]byte]()
	case 1:
		return lodgedWith[V, [32]byte]()
	case 2:
		return lodgedWith[V, [48]byte]()
	case 3:
		return lodgedWith[V, [64]byte]()
	case 4:
		return lodgedWith[V, [80]byte]()
	case 5:
		return lodgedWith[V, [96]byte]()
	case 6:
		return lodgedWith[V, [112]byte]()
	}
	return lodgedWith[V, [maxInlineKey + 1 + maxLodged]byte]()
}

func lodgedWith[V, Tail any]() (*V, *Entry, []byte) {
	all := new(struct {
		value V
		entry entryWith[Tail]
	})
	tail := &all.entry.key
	return &all.value, &all.entry.Entry, unsafe.Slice((*byte)(unsafe.Pointer(tail)), unsafe.Sizeof(*tail))
}
