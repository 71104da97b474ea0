// Package str is Redis's string type, and the bitmaps and HyperLogLogs that strings hold.
package str

import (
	"iter"
	"slices"
	"unsafe"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

// MaxLength is the length of the longest string that can be stored, whatever the settings.
const MaxLength = 1<<32 - 1

// maxEmbedded is the longest string that Redis calls embstr.
const maxEmbedded = 44

type form uint8

const (
	whole  form = iota // flat, and last written as a whole
	edited             // flat, and since changed in part
	paged
)

// A String is a run of bytes. Up to a page it is flat, and a write that fits reuses its memory. A longer one is cut
// into pages that are copied on write while a snapshot holds them, and that take no memory until written.
//
// Readers may share a String and a writer needs it alone. The slices that it returns are its own: read-only, and
// valid until it changes. The zero value is empty.
type String struct {
	// data is the first of room flat bytes, or a *pages. One pointer for both keeps a String at 16 bytes.
	data   unsafe.Pointer
	length uint32
	room   uint16
	form   form
}

func (s *String) flat() []byte { return unsafe.Slice((*byte)(s.data), s.room)[:s.length] }

func (s *String) pages() *pages { return (*pages)(s.data) }

func (s *String) setPages(p *pages) { s.data, s.room, s.form = unsafe.Pointer(p), 0, paged }

func (s *String) setFlat(b []byte) {
	s.data, s.length, s.room = unsafe.Pointer(unsafe.SliceData(b)), uint32(len(b)), uint16(cap(b))
}

// Len is the number of bytes. A nil String is empty.
func (s *String) Len() int64 {
	if s == nil {
		return 0
	}
	return int64(s.length)
}

// Bytes returns the whole string, which is a copy if it is longer than a page.
func (s *String) Bytes() []byte {
	if s.form == paged {
		return s.AppendRange(nil, 0, s.Len())
	}
	return s.flat()
}

// Short returns the whole string unless it is longer than a page, as no number is.
func (s *String) Short() (text []byte, ok bool) {
	if s.form == paged {
		return nil, false
	}
	return s.flat(), true
}

// AppendRange appends the bytes from..to to dst. Both lie within the string.
func (s *String) AppendRange(dst []byte, from, to int64) []byte {
	if s.form != paged {
		return append(dst, s.flat()[from:to]...)
	}
	start := len(dst)
	dst = slices.Grow(dst, int(to-from))[:start+int(to-from)]
	s.read(dst[start:], from)
	return dst
}

// read fills dst from offset on. Past its end a string reads as zeros.
func (s *String) read(dst []byte, offset int64) {
	clear(dst)
	for at, run := range s.runs(offset, offset+int64(len(dst))) {
		copy(dst[at-offset:], run)
	}
}

// runs yields the stored parts of from..to with their offsets, in order. What lies between them is zero.
func (s *String) runs(from, to int64) iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		for at, end := from, min(to, s.Len()); at < end; at += pageSize - at%pageSize {
			stored := s.page(at / pageSize)
			first, last := at%pageSize, min(int64(len(stored)), at%pageSize+end-at)
			if first < last && !yield(at, stored[first:last]) {
				return
			}
		}
	}
}

// page returns the stored start of a page that lies within the string.
func (s *String) page(index int64) []byte {
	if s.form == paged {
		return s.pages().list[index].bytes
	}
	return s.flat()
}

// assign replaces the contents with a copy of value.
func (s *String) assign(value []byte) {
	// Memory is reused unless most of it would lie idle.
	if s.form != paged && len(value) <= int(s.room) && int(s.room) <= max(2*len(value), 64) {
		s.length, s.form = uint32(len(value)), whole
		copy(s.flat(), value)
		return
	}
	*s = String{}
	if len(value) > pageSize {
		s.write(0, value)
	} else {
		s.setFlat(append([]byte(nil), value...))
	}
}

// write copies b to offset, and first extends the string with zeros to reach offset+len(b).
func (s *String) write(offset int64, b []byte) {
	length := max(s.Len(), offset+int64(len(b)))
	if length <= pageSize {
		s.setFlat(extend(s.flat(), int(length)))
		s.form = edited
		copy(s.flat()[offset:], b)
		return
	}
	if s.form != paged {
		first := s.flat()
		s.setPages(&pages{list: []page{{bytes: first}}, bytes: int64(cap(first))})
	}
	s.length = uint32(length)
	s.pages().write(offset, b)
}

// extend pads b with zeros to a length of at most a page. Its capacity doubles, but not beyond a page.
func extend(b []byte, length int) []byte {
	if length <= len(b) {
		return b
	}
	if length > cap(b) {
		b = append(slices.Grow([]byte(nil), min(max(length, 2*len(b)), pageSize)), b...)
	}
	clear(b[len(b):length])
	return b[:length]
}

// Type implements engine.Value.
func (s *String) Type() *engine.Type { return Type }

// Empty is false: a key may hold a string of no bytes.
func (s *String) Empty() bool { return false }

// Size implements engine.Value.
func (s *String) Size() int64 {
	if s.form == paged {
		return int64(unsafe.Sizeof(*s)) + s.pages().size()
	}
	return int64(unsafe.Sizeof(*s)) + int64(s.room)
}

// Encoding gives the name that Redis has for such a string.
func (s *String) Encoding() string {
	if s.form != whole || s.length > maxEmbedded {
		return "raw"
	}
	if _, ok := decimal.ParseInt(s.flat()); ok {
		return "int"
	}
	return "embstr"
}
