package grid

import "encoding/binary"

// The compact form, which docs/game-formats.md draws byte by byte. It names an entity once, and from then on gives its id.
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

func (p *poll) writeCompact() {
	p.head, p.hasChanges = p.appendCompactHeader(p.head[:0], p.dim), false
	for _, write := range [compactSections]func(*section){
		p.writeIntroduced, p.writeMoved, p.writeEdited, p.writeViews, p.writeForgotten,
	} {
		start, out := len(p.head), section{bytes: appendWord(p.head, 0)}
		write(&out)
		binary.LittleEndian.PutUint32(out.bytes[start:], uint32(out.count))
		p.head, p.hasChanges = out.bytes, p.hasChanges || out.count > 0
	}
}

func (p *poll) writeIntroduced(out *section) {
	for _, k := range p.introduced {
		s := &p.knowns[k]
		name, values := p.textsOf(s)
		out.bytes = append(AppendRow(appendWord(out.bytes, s.id), name, &s.at, p.dim), values...)
	}
	out.count = len(p.introduced)
}

func (p *poll) writeMoved(out *section) {
	b, count, knowns, dim := out.bytes, 0, p.knowns, p.dim
	for _, k := range p.moved {
		if s := &knowns[k]; s.wanted() {
			b = appendPoint(appendWord(b, s.id), &s.at, dim)
			count++
		}
	}
	*out = section{b, count}
}

func (p *poll) writeEdited(out *section) {
	for _, k := range p.edited {
		if s := &p.knowns[k]; s.wanted() {
			_, values := p.textsOf(s)
			out.bytes = append(appendWord(out.bytes, s.id), values...)
			out.count++
		}
	}
}

func (p *poll) writeViews(out *section) {
	*out, p.unwatched = section{append(out.bytes, p.unwatched.bytes...), p.unwatched.count}, section{}
	for change := range p.eachViewChange {
		p.writeViewChange(out, change.observer, change.entered, change.left)
	}
}

func (g *Group) writeViewChange(out *section, o *observer, entered, left []int32) {
	b := appendWord(appendWord(appendWord(out.bytes, g.knowns[o.known].id), int32(len(entered))), int32(len(left)))
	for _, k := range entered {
		b = appendWord(b, g.knowns[k].id)
	}
	for _, k := range left {
		b = appendWord(b, g.knowns[k].id)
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
