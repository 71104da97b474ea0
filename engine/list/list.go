// Package list is Redis's list type: a sequence of byte strings that is fast at both ends.
package list

import (
	"bytes"
	"iter"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/internal/cow"
)

// An End is one end of a list.
type End byte

// Left is the end at index 0.
const (
	Left End = iota
	Right
)

// A List is a sequence of byte strings, packed into pages. No page is empty. Its key's lock guards it.
//
// Work at either end takes constant time. Reaching an index costs a step for each page from the nearer end, then a walk
// within one page. A snapshot keeps the pages that it saw: a writer copies such a page before its first change.
//
// Elements that a List returns are valid until its next change, and must not be passed back to its mutators.
type List struct {
	pages  deque[*page]
	length int
	packed int // bytes in all pages
	clock  cow.Clock
}

// Len is the number of elements.
func (l *List) Len() int { return l.length }

// At returns the element at an index below Len.
func (l *List) At(index int) []byte {
	at, i := l.locate(index)
	p := l.pages.items()[at]
	element, _ := cut(p.items()[p.offset(i):], Left)
	return element
}

// Peek returns the element at one end of a list that is not empty.
func (l *List) Peek(end End) []byte {
	element, _ := cut(l.pages.items()[l.edge(end)].items(), end)
	return element
}

// Walk yields the elements from one end towards the other, after skipping some.
func (l *List) Walk(from End, skip int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) { l.walk(from, skip, yield) }
}

func (l *List) walk(from End, skip int, yield func([]byte) bool) {
	if skip >= l.length {
		return
	}
	pages := l.pages.items()
	at, run, step := l.start(from, skip)
	for {
		for len(run) > 0 {
			var element []byte
			element, run = cut(run, from)
			if !yield(element) {
				return
			}
		}
		at += step
		if at < 0 || at == len(pages) {
			return
		}
		run = pages[at].items()
	}
}

// start returns a walk's first page, the part of it to read, and the step to the next page.
func (l *List) start(from End, skip int) (at int, run []byte, step int) {
	if from == Left {
		at, i := l.locate(skip)
		p := l.pages.items()[at]
		return at, p.items()[p.offset(i):], 1
	}
	at, i := l.locate(l.length - 1 - skip)
	p := l.pages.items()[at]
	return at, p.items()[:p.offset(i+1)], -1
}

// locate returns the page that holds an index below Len, and the index within it.
func (l *List) locate(index int) (at, i int) {
	pages := l.pages.items()
	if index < l.length/2 {
		for ; index >= pages[at].count; at++ {
			index -= pages[at].count
		}
		return at, index
	}
	at = len(pages)
	for index -= l.length; index < 0; index += pages[at].count {
		at--
	}
	return at, index
}

// Push adds the elements at one end, one after another.
func (l *List) Push(fx *engine.Effects, end End, elements ...[]byte) {
	w := fx.Op(opPushLeft + engine.Op(end)).Uint(uint64(len(elements)))
	for _, element := range elements {
		w.Bytes(element)
		l.push(end, element)
	}
}

func (l *List) push(end End, element []byte) {
	size := packedLen(element)
	at := l.edge(end)
	if l.length == 0 || l.pages.items()[at].len()+size > pageBytes {
		at = l.addPage(end, size)
	}
	p := l.own(at)
	p.put(int(end)*p.len(), element)
	l.length++
	l.packed += size
}

// edge returns the position of the page at one end.
func (l *List) edge(end End) int { return int(end) * (l.pages.len() - 1) }

// addPage adds a page for an element of a packed size. A list that has filled a page gets whole pages at once.
func (l *List) addPage(end End, size int) int {
	p := &page{mark: l.clock.Now()}
	if l.length > 0 && size <= pageBytes/2 {
		p.head = int(Right-end) * pageBytes
		p.buf = make([]byte, p.head, pageBytes)
	}
	at := int(end) * l.pages.len()
	l.pages.open(at, 1, math.MaxInt)[0] = p
	return at
}

// own returns a page for writing, which is a copy if a snapshot shares the page.
func (l *List) own(at int) *page {
	p := l.pages.items()[at]
	if l.clock.Shared(p.mark) {
		p = l.newPage(p.items(), p.count)
		l.pages.items()[at] = p
	}
	return p
}

func (l *List) newPage(run []byte, count int) *page {
	return &page{deque: deque[byte]{buf: slices.Clone(run)}, count: count, mark: l.clock.Now()}
}

// Pop removes n elements, at most Len, from one end.
func (l *List) Pop(fx *engine.Effects, end End, n int) {
	if n > 0 {
		fx.Op(opPopLeft + engine.Op(end)).Uint(uint64(n))
		l.drop(end, n)
	}
}

// Trim removes elements from both ends, at most Len in all. As in Redis, it counts as a change even if both are 0.
func (l *List) Trim(fx *engine.Effects, left, right int) {
	fx.Op(opTrim).Uint(uint64(left)).Uint(uint64(right))
	l.drop(Left, left)
	l.drop(Right, right)
}

func (l *List) drop(end End, n int) {
	l.length -= n
	for n > 0 {
		at := l.edge(end)
		if p := l.pages.items()[at]; p.count <= n {
			n -= p.count
			l.packed -= p.len()
			l.closePages(at, 1)
			continue
		}
		p := l.own(at)
		l.dropWithin(p, int(end)*(p.count-n), n)
		return
	}
}

// dropWithin removes n elements of an owned page, from its element i on.
func (l *List) dropWithin(p *page, i, n int) {
	start := p.offset(i)
	size := p.offset(i+n) - start
	p.close(start, size)
	p.count -= n
	l.packed -= size
}

func (l *List) closePages(at, n int) {
	l.pages.close(at, n)
	if room := cap(l.pages.buf); room > 64 && l.pages.len() < room/8 {
		l.pages = deque[*page]{buf: slices.Clone(l.pages.items())}
	}
}

// Set replaces the element at an index below Len.
func (l *List) Set(fx *engine.Effects, index int, element []byte) {
	fx.Op(opSet).Uint(uint64(index)).Bytes(element)
	at, i := l.locate(index)
	if p := l.pages.items()[at]; p.count == 1 {
		l.packed -= p.len()
		l.pages.items()[at] = l.newPage(nil, 0)
	} else {
		l.dropWithin(l.own(at), i, 1)
	}
	l.insertWithin(at, i, element)
}

// Insert adds an element at an index of at most Len.
func (l *List) Insert(fx *engine.Effects, index int, element []byte) {
	fx.Op(opInsert).Uint(uint64(index)).Bytes(element)
	if index == l.length {
		l.push(Right, element)
		return
	}
	at, i := l.locate(index)
	l.insertWithin(at, i, element)
	l.length++
}

// insertWithin adds an element to a page, which it splits around the element if that does not fit.
func (l *List) insertWithin(at, i int, element []byte) {
	p := l.pages.items()[at]
	offset, size := p.offset(i), packedLen(element)
	l.packed += size
	if p.count == 0 || p.len()+size <= pageBytes {
		l.own(at).put(offset, element)
		return
	}
	alone := l.newPage(nil, 0)
	alone.put(0, element)
	parts := []*page{p, alone}
	if i == 0 {
		parts = []*page{alone, p}
	} else if i < p.count {
		parts = []*page{l.newPage(p.items()[:offset], i), alone, l.newPage(p.items()[offset:], p.count-i)}
	}
	l.pages.open(at, len(parts)-1, math.MaxInt)
	copy(l.pages.items()[at:], parts)
	l.compact(at, at+len(parts)-1)
}

// compact drops the empty pages between two positions, and joins pages there and on either side that fit in one.
func (l *List) compact(first, last int) {
	pages := l.pages.items()
	first, last = max(first-1, 0), min(last+1, len(pages)-1)
	next := first
	for _, p := range pages[first : last+1] {
		switch {
		case p.count == 0:
		case next > first && pages[next-1].len()+p.len() <= pageBytes:
			l.own(next-1).join(p.items(), p.count)
		default:
			pages[next] = p
			next++
		}
	}
	l.closePages(next, last+1-next)
}

// Remove removes up to limit elements that equal element, looking from one end, and returns how many.
func (l *List) Remove(fx *engine.Effects, from End, limit int, element []byte) int {
	removed, first, last := 0, math.MaxInt, 0
	step := 1 - 2*int(from)
	for at := l.edge(from); at >= 0 && at < l.pages.len() && removed < limit; at += step {
		if n := l.removeWithin(at, from, limit-removed, element); n > 0 {
			removed, first, last = removed+n, min(first, at), max(last, at)
		}
	}
	if removed > 0 {
		fx.Op(opRemove).Bool(from == Right).Uint(uint64(removed)).Bytes(element)
		l.length -= removed
		l.compact(first, last)
	}
	return removed
}

// removeWithin does Remove's work on one page, which it may leave empty.
func (l *List) removeWithin(at int, from End, limit int, element []byte) int {
	p := l.pages.items()[at]
	matches := 0
	for run := p.items(); len(run) > 0; {
		var candidate []byte
		candidate, run = cut(run, Left)
		if bytes.Equal(candidate, element) {
			matches++
		}
	}
	removed := min(matches, limit)
	if removed == 0 {
		return 0
	}
	spared := int(from) * (matches - removed) // matches to the left of the first that goes
	size := removed * packedLen(element)
	kept := make([]byte, 0, p.len()-size)
	for run, seen := p.items(), 0; len(run) > 0; {
		candidate, rest := cut(run, Left)
		match := bytes.Equal(candidate, element)
		if match {
			seen++
		}
		if !match || seen <= spared || seen > spared+removed {
			kept = append(kept, run[:len(run)-len(rest)]...)
		}
		run = rest
	}
	l.pages.items()[at] = &page{deque: deque[byte]{buf: kept}, count: p.count - removed, mark: l.clock.Now()}
	l.packed -= size
	return removed
}
