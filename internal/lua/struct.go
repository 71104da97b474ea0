package lua

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
)

func structLibrary() library {
	return library{"pack": structPack, "unpack": structUnpack, "size": structSize}
}

// A layout reads the format of struct.pack, a field at a time. Sizes are those of a 64-bit little-endian machine.
type layout struct {
	L         *thread
	format    string
	bigEndian bool
	alignment int

	kind byte // the field's letter
	size int
}

func newLayout(L *thread) layout { return layout{L: L, format: textArg(L, 1), alignment: 1} }

func (l *layout) count(otherwise int) int {
	if l.format == "" || !isDigit(l.format[0]) {
		return otherwise
	}
	n := int64(0)
	for ; l.format != "" && isDigit(l.format[0]); l.format = l.format[1:] {
		n = n*10 + int64(l.format[0]-'0')
		if n > math.MaxInt32 {
			fail(l.L, "integral size overflow")
		}
	}
	return int(n)
}

// nextField reports whether there is one.
func (l *layout) nextField() bool {
	const maxIntegerSize = 32
	for l.format != "" {
		vmOf(l.L).step()
		l.kind, l.format = l.format[0], l.format[1:]
		switch l.kind {
		case 'b', 'B', 'x':
			l.size = 1
		case 'h', 'H':
			l.size = 2
		case 'f':
			l.size = 4
		case 'l', 'L', 'T', 'd':
			l.size = 8
		case 's':
			l.size = 0
		case 'c':
			l.size = l.count(1)
		case 'i', 'I':
			l.size = l.count(4)
			if l.size > maxIntegerSize {
				fail(l.L, "integral size %d is larger than limit of %d", l.size, maxIntegerSize)
			}
		default:
			l.control()
			continue
		}
		return true
	}
	return false
}

func (l *layout) control() {
	switch l.kind {
	case ' ':
	case '>', '<':
		l.bigEndian = l.kind == '>'
	case '!':
		l.alignment = l.count(8)
		if l.alignment == 0 || l.alignment&(l.alignment-1) != 0 {
			fail(l.L, "alignment %d is not a power of 2", l.alignment)
		}
	default:
		badArg(l.L, 1, "invalid format option '"+string(rune(l.kind))+"'")
	}
}

// padding is what comes before the field, if that would start at an offset.
func (l *layout) padding(offset int) int {
	if l.size == 0 || l.kind == 'c' {
		return 0
	}
	unit := min(l.size, l.alignment)
	return (unit - offset&(unit-1)) & (unit - 1)
}

func structPack(L *thread) int {
	l, out, arg := newLayout(L), newBuffer(L), 1
	for l.nextField() {
		out.add(strings.Repeat("\x00", l.padding(len(out.bytes))))
		if l.kind == 'x' {
			out.addByte(0)
			continue
		}
		arg++
		switch l.kind {
		case 's':
			out.add(textArg(L, arg))
			out.addByte(0)
		case 'c':
			text := textArg(L, arg)
			if len(text) < l.size {
				badArg(L, arg+1, "string too short")
			} else if l.size > 0 {
				text = text[:l.size]
			}
			out.add(text)
		default:
			out.add(string(l.encode(numberArg(L, arg))))
		}
	}
	return give(L, out.finish())
}

func (l *layout) encode(f float64) []byte {
	word := toUint64(f)
	switch l.kind {
	case 'f':
		word = uint64(math.Float32bits(float32(f)))
	case 'd':
		word = math.Float64bits(f)
	}
	field := make([]byte, max(l.size, 8))
	binary.LittleEndian.PutUint64(field, word)
	if l.bigEndian {
		slices.Reverse(field[:l.size])
	}
	return field[:l.size]
}

func (l *layout) decode(data string) number {
	field := append([]byte(data), make([]byte, 8)...)
	if l.bigEndian {
		slices.Reverse(field[:l.size])
	}
	word, unused := binary.LittleEndian.Uint64(field), 64-8*min(l.size, 8)
	switch {
	case l.kind == 'f':
		return number(math.Float32frombits(uint32(word)))
	case l.kind == 'd':
		return number(math.Float64frombits(word))
	case l.kind >= 'a':
		return number(int64(word<<unused) >> unused)
	}
	return number(word)
}

func structUnpack(L *thread) int {
	l, data, at := newLayout(L), textArg(L, 2), optInt(L, 3, 1)-1
	if at < 0 {
		badArg(L, 3, "offset must be 1 or greater")
	}
	L.SetTop(2)
	for l.nextField() {
		at += l.padding(at)
		if l.kind == 'c' && l.size == 0 { // the value before it is its length
			if _, ok := toNumber(L.Get(-1)); !ok || L.GetTop() == 2 {
				fail(L, "format 'c0' needs a previous size")
			}
			l.size = intArg(L, L.GetTop())
			L.Pop(1)
		}
		if l.size < 0 || at+l.size > len(data) {
			badArg(L, 2, "data string too short")
		} else if L.GetTop() > maxResults {
			fail(L, "stack overflow (too many results)")
		}
		switch l.kind {
		case 'x':
		case 'c':
			L.Push(vmOf(L).copyOf(data[at : at+l.size]))
		case 's':
			text, _, ended := strings.Cut(data[at:], "\x00")
			if !ended {
				fail(L, "unfinished string in data")
			}
			L.Push(vmOf(L).copyOf(text))
			l.size = len(text) + 1
		default:
			L.Push(l.decode(data[at : at+l.size]))
		}
		at += l.size
	}
	L.Push(number(at + 1))
	return L.GetTop() - 2
}

func structSize(L *thread) int {
	l, size := newLayout(L), 0
	for l.nextField() {
		if l.kind == 's' {
			badArg(L, 1, "option 's' has no fixed size")
		} else if l.kind == 'c' && l.size == 0 {
			badArg(L, 1, "option 'c0' has no fixed size")
		}
		size += l.padding(size) + l.size
	}
	return give(L, number(size))
}
