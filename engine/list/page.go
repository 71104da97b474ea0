package list

import (
	"encoding/binary"
	"math/bits"

	"github.com/ninegrid/ninegrid/engine/internal/cow"
)

// pageBytes bounds a page, unless it holds a single longer element.
const pageBytes = 8192

// A page is a run of packed elements. Each is its length as a varint, its bytes, and the varint again in reverse, so
// a run reads from either end and two runs join by concatenation.
type page struct {
	deque[byte]
	count int
	mark  cow.Mark
}

func varintLen(n int) int { return (bits.Len(uint(n)|1) + 6) / 7 }

func packedLen(element []byte) int { return len(element) + 2*varintLen(len(element)) }

// pack fills dst, which has packedLen(element) bytes.
func pack(dst, element []byte) {
	width := binary.PutUvarint(dst, uint64(len(element)))
	copy(dst[width:], element)
	for i := range width {
		dst[len(dst)-1-i] = dst[i]
	}
}

// cut splits the element at one end from a run.
func cut(run []byte, end End) (element, rest []byte) {
	if end == Left {
		n, width := binary.Uvarint(run)
		stop := width + int(n)
		return run[width:stop:stop], run[stop+width:]
	}
	n, width := 0, 0
	for more := true; more; width++ {
		b := run[len(run)-1-width]
		n |= int(b&0x7f) << (7 * width)
		more = b >= 0x80
	}
	stop := len(run) - width
	return run[stop-n : stop : stop], run[:stop-n-width]
}

// offset returns where element i starts, or the page's length if i is its count.
func (p *page) offset(i int) int {
	run := p.items()
	if i <= p.count/2 {
		for range i {
			_, run = cut(run, Left)
		}
		return p.len() - len(run)
	}
	for range p.count - i {
		_, run = cut(run, Right)
	}
	return len(run)
}

// put inserts an element at a byte offset.
func (p *page) put(offset int, element []byte) {
	pack(p.open(offset, packedLen(element), pageBytes), element)
	p.count++
}

// join appends a run of count elements.
func (p *page) join(run []byte, count int) {
	copy(p.open(p.len(), len(run), pageBytes), run)
	p.count += count
}
