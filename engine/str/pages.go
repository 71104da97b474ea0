package str

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/ninegrid/ninegrid/engine/internal/cow"
)

// pageSize bounds what one write copies during a snapshot. Encode cuts at it, so digests depend on it.
const pageSize = 32 << 10

// A page holds up to pageSize bytes of a string. Those that it does not store are zero.
type page struct {
	bytes []byte
	mark  cow.Mark
}

// pages is the form of a String that is longer than one page. The list covers its whole length.
type pages struct {
	list  []page
	bytes int64 // the capacity of all pages
	clock cow.Clock
}

func (p *pages) size() int64 { return p.bytes + int64(cap(p.list))*int64(unsafe.Sizeof(page{})) }

func (p *pages) write(offset int64, b []byte) {
	if missing := int((offset+int64(len(b))+pageSize-1)/pageSize) - len(p.list); missing > 0 {
		p.list = append(p.list, make([]page, missing)...)
	}
	for len(b) > 0 {
		target, at := &p.list[offset/pageSize], int(offset%pageSize)
		n := min(len(b), pageSize-at)
		if at < len(target.bytes) || !allZero(b[:n]) {
			p.bytes -= int64(cap(target.bytes))
			if p.clock.Shared(target.mark) {
				*target = page{bytes: bytes.Clone(target.bytes), mark: p.clock.Now()}
			}
			target.bytes = extend(target.bytes, at+n)
			copy(target.bytes[at:], b[:n])
			p.bytes += int64(cap(target.bytes))
		}
		offset, b = offset+int64(n), b[n:]
	}
}

// freeze returns pages that later writes to p leave alone.
func (p *pages) freeze() *pages {
	p.clock.Advance()
	return &pages{list: slices.Clone(p.list), bytes: p.bytes}
}

func allZero(b []byte) bool { return len(b) == 0 || b[0] == 0 && bytes.Equal(b[1:], b[:len(b)-1]) }
