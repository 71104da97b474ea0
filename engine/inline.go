package engine

import "unsafe"

const (
	// inlineValueSize is the size of a value that can be inline, that is, allocated together with its key's Entry.
	inlineValueSize = 16
	// maxInlineValue is the most room for contents that an inline value is given. Contents that outgrow their room move
	// out and leave it unused.
	maxInlineValue = 64
)

// A NewInline makes an entry together with its empty value and room for size bytes of it. A small key is then one
// allocation in place of three: it is rounded up once, and a lookup waits for memory once.
type NewInline func(key string, size int) *Entry

// InlineAllocator returns the NewInline of a type whose values are *V. setUp turns a zero V into an empty value that
// keeps its contents in the capacity of room.
func InlineAllocator[V any, P interface {
	*V
	Value
}](setUp func(v P, room []byte)) NewInline {
	return func(key string, size int) *Entry {
		v, e, tail := allocateInline[V](1 + len(key) + size)
		tail[0] = byte(copy(tail[1:], key))
		var room []byte
		if used := 1 + len(key); used < len(tail) {
			room = tail[used:used]
		}
		setUp(v, room)
		e.value = P(v)
		return e
	}
}

func (t *Type) newEntry(key string, size int) *Entry {
	if t.NewInline == nil || len(key) > maxInlineKey {
		return newEntry(key, t.New())
	}
	if size > maxInlineValue {
		size = 0
	}
	return t.NewInline(key, size)
}

// allocateInline returns a value, an entry and at least size bytes that follow the entry. Each total fills one of the
// allocator's classes.
func allocateInline[V any](size int) (*V, *Entry, []byte) {
	switch (size - 1) / 16 {
	case 0:
		return inlineWith[V, [16]byte]()
	case 1:
		return inlineWith[V, [32]byte]()
	case 2:
		return inlineWith[V, [48]byte]()
	case 3:
		return inlineWith[V, [64]byte]()
	case 4:
		return inlineWith[V, [80]byte]()
	case 5:
		return inlineWith[V, [96]byte]()
	case 6:
		return inlineWith[V, [112]byte]()
	}
	return inlineWith[V, [maxInlineKey + 1 + maxInlineValue]byte]()
}

func inlineWith[V, Tail any]() (*V, *Entry, []byte) {
	all := new(struct {
		value V
		entry entryWith[Tail]
	})
	tail := &all.entry.key
	return &all.value, &all.entry.Entry, unsafe.Slice((*byte)(unsafe.Pointer(tail)), unsafe.Sizeof(*tail))
}
