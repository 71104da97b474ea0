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

// packerChunk is how many observers whose views have the same entities as before go to one part of a packed reply.
const packerChunk = 2048

// A rowless is a word of a packed reply that stands for an entity which had no row when a packer wrote it.
type rowless struct {
	offset int
	known  int32
}

// writeMovedRows begins a packed reply, whose first part is its header and rows.
func (p *poll) writeMovedRows() {
	p.parts = resized(p.parts, 1)
	p.growRowOf()
	// These are copies, since other workers are reading what lies beside them.
	rows, rowed, rowOf := p.appendPackedHeader(p.parts[0][:0], p.dim), p.rowed, p.rowOf
	tallies := p.tallies
	for _, list := range [...][]int32{p.moved, p.edited} {
		from := len(rowed)
		for _, k := range list {
			if tallies[k].viewers > 0 && rowOf[k] == noRow {
				rowOf[k], rowed = int32(len(rowed)), append(rowed, k)
			}
		}
		rows = p.appendKnowns(rows, rowed[from:]...)
	}
	p.parts[0], p.rowed, p.movedRows = rows, rowed, uint32(len(rowed))
}

func (p *poll) growRowOf() {
	for len(p.rowOf) < len(p.knowns) {
		p.rowOf = append(p.rowOf, noRow)
	}
}

// appendKnowns appends the name, position and values of each of some entities.
func (g *Group) appendKnowns(b []byte, some ...int32) []byte {
	// A name this short, with its length, is copied in one move, and the position is written over what follows it.
	const short, room = 16, 16 + 3*8
	knowns, texts, width := g.knowns, g.texts, 8*g.dim
	for _, k := range some {
		s := &knowns[k]
		text := texts[s.text:]
		if size := 1 + int(text[0]); size <= short && len(text) > short && text[size] == 0 && cap(b)-len(b) >= room {
			row := b[len(b):][:room]
			*(*[short]byte)(row) = [short]byte(text)
			putPoint((*[3 * 8]byte)(row[size:]), &s.at)
			b = b[:len(b)+size+width]
			continue
		}
		name, values := g.textsOf(s)
		b = append(appendPoint(appendText(b, name), &s.at, g.dim), values...)
	}
	return b
}

// writePacked follows writeMovedRows. Each task writes the words of some observers to a part of its own.
func (p *poll) writePacked() {
	p.growRowOf()
	unchanged, width := p.listUnchanged(), 2+2*oneIf(len(p.knowns) > math.MaxUint16)
	tasks := len(p.viewChanges) + chunksOf(len(unchanged), packerChunk)
	p.parts, p.rowless = resized(p.parts, 1+tasks), resized(p.rowless, tasks)
	p.runWorkers(tasks, func(w *worker, task int) {
		out := packer{w, p.parts[1+task][:0], p.rowless[task][:0], width}
		if task < len(p.viewChanges) {
			out.writeViewChanges(p.viewChanges[task])
		} else {
			out.writeMoves(chunkOf(unchanged, task-len(p.viewChanges), packerChunk))
		}
		p.parts[1+task], p.rowless[task] = out.words, out.rowless
	})
	p.hasChanges = false
	for task, words := range p.parts[1:] {
		for _, word := range p.rowless[task] {
			if p.rowOf[word.known] == noRow {
				p.parts[0] = p.appendKnowns(p.parts[0], word.known)
				p.rowOf[word.known], p.rowed = int32(len(p.rowed)), append(p.rowed, word.known)
			}
			putWord(words[word.offset:], width, uint32(p.rowOf[word.known]))
		}
		p.hasChanges = p.hasChanges || len(words) > 0
		if cap(p.rowless[task]) > packerChunk { // only a full poll has so many
			p.rowless[task] = nil
		}
	}
	p.parts[0] = append(p.parts[0], byte(width))
	binary.LittleEndian.PutUint32(p.parts[0][2:], uint32(len(p.rowed)))
	for _, k := range p.rowed {
		p.rowOf[k] = noRow
	}
	p.rowed = p.rowed[:0]
}

// listUnchanged returns the observers whose views have the same entities as before, of which some may have moved.
func (p *poll) listUnchanged() []int32 {
	if p.movedRows == 0 {
		return nil
	}
	for _, changes := range p.viewChanges {
		for change := range changes.all {
			p.needs[change.index] = needsNoMore
		}
	}
	list, count := resized(p.noticed, len(p.observers)), 0
	if p.allSeeMoves {
		for index, n := range p.needs {
			list[count] = int32(index)
			count += oneIf(n != needsNoMore)
		}
	} else {
		for _, index := range p.touched {
			list[count] = index
			count += oneIf(p.needs[index] != needsNoMore)
		}
	}
	p.noticed = list
	return list[:count]
}

// A packer writes one part of a packed reply.
type packer struct {
	*worker
	words   []byte
	rowless []rowless
	width   int // of a word
}

func (w *packer) writeViewChanges(changes viewChanges) {
	w.refs = w.refs[:0]
	for change := range changes.all {
		w.refs = append(w.refs, change.index)
	}
	w.prefetchViews(w.refs)
	for change := range changes.all {
		w.writeChange(&w.poll.observers[change.index], change.entered, change.left)
	}
}

func (w *packer) writeMoves(unchanged []int32) {
	for some := range slices.Chunk(unchanged, prefetchChunk) {
		w.prefetchViews(some)
		for _, index := range some {
			w.writeChange(&w.poll.observers[index], nil, nil)
		}
	}
}

// writeChange writes an observer's words, unless it has no news.
func (w *packer) writeChange(o *observer, entered, left []int32) {
	f, width, view := w.poll.frame, w.width, w.poll.viewOf(o)
	start, most := len(w.words), (changeHeader+len(view)+len(left))*width+4
	if cap(w.words)-start < most {
		w.words = slices.Grow(w.words, most)
	}
	b, at := w.words[start:start+most], (changeHeader+len(entered))*width
	end := putMoved(b, at, width, view[:len(view)-len(entered)], f.rowOf, f.movedRows)
	moved := (end - at) >> (width / 2)
	if len(entered)+moved+len(left) == 0 {
		return
	}
	w.putHeader(b, uint64(w.rowFor(o.known, start)), uint64(len(entered)), uint64(moved), uint64(len(left)))
	for i, k := range entered {
		offset := (changeHeader + i) * width
		putWord(b[offset:], width, w.rowFor(k, start+offset))
	}
	for _, k := range left {
		putWord(b[end:], width, w.rowFor(k, start+end))
		end += width
	}
	w.words = w.words[:start+end]
}

// rowFor returns the row of an entity for the word at an offset. If it has none, it leaves the word to writePacked.
func (w *packer) rowFor(k int32, offset int) uint32 {
	row := w.poll.rowOf[k]
	if row == noRow {
		w.rowless = append(w.rowless, rowless{offset, k})
	}
	return uint32(max(row, 0))
}

// putMoved writes from an offset on the rows of the entities that have moved, and returns where they end. So that it
// needs no branch, it writes four bytes for every entity, and the next replaces what is not wanted. Inlined, its loop
// would not fit in registers.
//
//go:noinline
func putMoved(b []byte, at, width int, view, rowOf []int32, movedRows uint32) (end int) {
	for _, k := range view {
		row := uint32(rowOf[k])
		binary.LittleEndian.PutUint32(b[at:at+4:at+4], row)
		at += width & -oneIf(row < movedRows)
	}
	return at
}

func (w *packer) putHeader(words []byte, observer, entered, moved, left uint64) {
	if w.width == 2 {
		binary.LittleEndian.PutUint64(words, observer|entered<<16|moved<<32|left<<48)
	} else {
		binary.LittleEndian.PutUint64(words, observer|entered<<32)
		binary.LittleEndian.PutUint64(words[8:], moved|left<<32)
	}
}

func putWord(b []byte, width int, word uint32) {
	if width == 2 {
		binary.LittleEndian.PutUint16(b, uint16(word))
	} else {
		binary.LittleEndian.PutUint32(b, word)
	}
}
