package grid

import (
	"encoding/binary"
	"slices"
)

// The compact form, which docs/game-formats.md draws byte by byte. It names an entity once, and from then on gives
// its id.
//
//	version (1) | dimensions (1) | number of fields (1) | their names | five sections
//
// A section is a count (4) and that many items. In order, they are:
//
//	introduced:  id | name | position | values
//	moved:       id | position
//	edited:      id | values
//	views:       the observer's id | how many entered | how many left | their ids
//	forgotten:   id
const (
	compactVersion  = 3
	compactSections = 5
)

// A section is items of the compact form, after any other bytes.
type section struct {
	bytes []byte
	count int
}

func (r *Request) appendCompactHeader(b []byte, dim int) []byte {
	return r.appendFieldNames(append(b, compactVersion, byte(dim)))
}

func appendWord(b []byte, word int32) []byte {
	return binary.LittleEndian.AppendUint32(b, uint32(word))
}

// The parts of a compact reply.
const (
	beforeMoves = iota
	theMoves
	afterMoves
	compactParts
)

// writeCompact follows writeMoved.
func (p *poll) writeCompact() {
	p.parts[beforeMoves] = p.appendSections(p.appendCompactHeader(p.parts[beforeMoves][:0], p.dim), p.writeIntroduced)
	p.parts[afterMoves] = p.appendSections(p.parts[afterMoves][:0], p.writeEdited, p.writeViews, p.writeForgotten)
}

func (p *poll) appendSections(b []byte, writers ...func(*section)) []byte {
	for _, write := range writers {
		start, out := len(b), section{bytes: appendWord(b, 0)}
		write(&out)
		binary.LittleEndian.PutUint32(out.bytes[start:], uint32(out.count))
		b, p.hasChanges = out.bytes, p.hasChanges || out.count > 0
	}
	return b
}

// writeMoved leaves out the new position of an entity that has ceased to pass the filter, unless it is an observer.
func (p *poll) writeMoved() {
	p.parts, p.hasChanges = resized(p.parts, compactParts), false
	p.parts[theMoves] = p.appendSections(p.parts[theMoves][:0], func(out *section) {
		const room = 4 + 3*8
		b, count, knowns, tallies, size := slices.Grow(out.bytes, len(p.moved)*(4+8*p.dim)+room), 0, p.knowns, p.tallies, 4+8*p.dim
		for _, k := range p.moved {
			if s := &knowns[k]; s.passes || s.observer != noObserver {
				item := b[len(b):][:room]
				binary.LittleEndian.PutUint32(item, uint32(tallies[k].id))
				putPoint((*[3 * 8]byte)(item[4:]), &s.at)
				b, count = b[:len(b)+size], count+1
			}
		}
		*out = section{b, count}
	})
}

func (p *poll) writeIntroduced(out *section) {
	for _, k := range p.introduced {
		out.bytes = p.appendKnowns(appendWord(out.bytes, p.tallies[k].id), k)
	}
	out.count = len(p.introduced)
}

func (p *poll) writeEdited(out *section) {
	for _, k := range p.edited {
		if p.wanted(k) {
			_, values := p.textsOf(&p.knowns[k])
			out.bytes = append(appendWord(out.bytes, p.tallies[k].id), values...)
			out.count++
		}
	}
}

func (p *poll) writeViews(out *section) {
	*out, p.unwatched = section{append(out.bytes, p.unwatched.bytes...), p.unwatched.count}, section{}
	for _, changes := range p.viewChanges {
		for change := range changes.all {
			p.writeViewChange(out, change)
		}
	}
}

func (g *Group) writeViewChange(out *section, c viewChange) {
	b := appendWord(out.bytes, g.tallies[c.own].id)
	b = appendWord(appendWord(b, int32(len(c.entered))), int32(len(c.left)))
	for _, k := range c.entered {
		b = appendWord(b, g.tallies[k].id)
	}
	for _, k := range c.left {
		b = appendWord(b, g.tallies[k].id)
	}
	*out = section{b, out.count + 1}
}

func (p *poll) writeForgotten(out *section) {
	p.forgetUnwanted()
	for _, id := range p.goneIDs {
		out.bytes = appendWord(out.bytes, id)
	}
	out.count = len(p.goneIDs)
}
