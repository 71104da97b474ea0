package grid

import (
	"encoding/binary"
	"math"
	"slices"
)

const noRow = -1

// appendPackedHeader begins packed changes that have no rows so far.
func (r *Request) appendPackedHeader(b []byte, dim int) []byte {
	start := len(b)
	b = AppendHeader(b, dim, 0)
	if len(r.Fields) == 0 {
		return b
	}
	b[start] = fieldsVersion
	return r.appendFieldNames(b)
}

// A packer writes the changes of a poll in the packed form: rows to the frame's head, and words to its tail.
type packer struct {
	*poll
	width int // of a word
	// The entities that have moved or been edited have the first so many rows.
	movedRows uint32
}

func (p *poll) writePacked() {
	w := packer{poll: p, width: 2 + 2*oneIf(len(p.knowns) > math.MaxUint16)}
	p.head, p.tail = p.appendPackedHeader(p.head[:0], p.dim), append(p.tail[:0], byte(w.width))
	for len(p.rowOf) < len(p.knowns) {
		p.rowOf = append(p.rowOf, noRow)
	}
	for _, list := range [...][]int32{p.moved, p.edited} {
		for _, k := range list {
			if p.knowns[k].viewers > 0 {
				w.row(k)
			}
		}
	}
	w.movedRows = uint32(len(p.rowed))
	for change := range p.eachViewChange {
		w.writeChange(change.observer, change.entered, change.left)
		change.need = needsNoMore
	}
	if w.movedRows > 0 {
		w.writeMoves()
	}
	binary.LittleEndian.PutUint32(p.head[2:], uint32(len(p.rowed)))
	for _, k := range p.rowed {
		p.rowOf[k] = noRow
	}
	p.rowed, p.hasChanges = p.rowed[:0], len(p.tail) > 1
}

// writeMoves writes the changes of the observers whose views have the same entities as before.
func (w *packer) writeMoves() {
	write := func(o *observer) {
		if o.need != needsNoMore {
			w.writeChange(o, nil, nil)
		}
	}
	if w.allSeeMoves {
		for i := range w.observers {
			write(&w.observers[i])
		}
		return
	}
	for _, index := range w.touched {
		write(&w.observers[index])
	}
}

// row returns the row of a known entity, which it adds if need be.
func (w *packer) row(k int32) uint32 {
	if w.rowOf[k] == noRow {
		w.addRow(k)
	}
	return uint32(w.rowOf[k])
}

func (w *packer) addRow(k int32) {
	f, s := w.poll.frame, &w.knowns[k]
	name, values := w.textsOf(s)
	f.head = AppendRow(f.head, name, &s.at, w.dim)
	if len(values) > 0 {
		f.head = append(f.head, values...)
	}
	f.rowOf[k], f.rowed = int32(len(f.rowed)), append(f.rowed, k)
}

// writeChange writes an observer's words, unless it has no news.
func (w *packer) writeChange(o *observer, entered, left []int32) {
	f, width, view := w.poll.frame, w.width, w.viewOf(o)
	start, most := len(f.tail), (changeHeader+len(view)+len(left))*width+4
	f.tail = slices.Grow(f.tail, most)
	b, at := f.tail[start:start+most], (changeHeader+len(entered))*width
	end := putMoved(b, at, width, view[:len(view)-len(entered)], f.rowOf, w.movedRows)
	moved := (end - at) >> (width / 2)
	if len(entered)+moved+len(left) == 0 {
		return
	}
	w.put(b, 0, w.row(o.known))
	w.put(b, 1, uint32(len(entered)))
	w.put(b, 2, uint32(moved))
	w.put(b, 3, uint32(len(left)))
	for i, k := range entered {
		w.put(b, changeHeader+i, w.row(k))
	}
	for i, k := range left {
		w.put(b, changeHeader+len(entered)+moved+i, w.row(k))
	}
	f.tail = f.tail[:start+end+len(left)*width]
}

// putMoved writes from an offset on the rows of the entities that have moved, and returns where they end. So that it
// needs no branch, it writes four bytes for every entity, and the next replaces what is not wanted.
func putMoved(b []byte, at, width int, view, rowOf []int32, movedRows uint32) (end int) {
	for _, k := range view {
		row := uint32(rowOf[k])
		binary.LittleEndian.PutUint32(b[at:at+4:at+4], row)
		at += width & -oneIf(row < movedRows)
	}
	return at
}

func (w *packer) put(words []byte, index int, word uint32) {
	if w.width == 2 {
		binary.LittleEndian.PutUint16(words[2*index:], uint16(word))
	} else {
		binary.LittleEndian.PutUint32(words[4*index:], word)
	}
}
