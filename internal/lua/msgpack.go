package lua

import (
	"math"
	"math/bits"
)

func msgpackLibrary() library {
	return library{
		"pack":         msgpackPack,
		"unpack":       func(L *thread) int { return unpackValues(L, math.MaxInt, 0, false) },
		"unpack_one":   func(L *thread) int { return unpackValues(L, 1, optInt(L, 2, 0), true) },
		"unpack_limit": func(L *thread) int { return unpackValues(L, intArg(L, 2), optInt(L, 3, 0), true) },
	}
}

// MessagePack's markers. Each of those for sized items is followed by the ones for twice the width.
const (
	packFixMap, packFixArray, packFixString = 0x80, 0x90, 0xa0
	packNil, packFalse, packTrue            = 0xc0, 0xc2, 0xc3
	packFloat32, packFloat64                = 0xca, 0xcb
	packUint8, packInt8                     = 0xcc, 0xd0
	packString8, packArray16, packMap16     = 0xd9, 0xdc, 0xde
	packNegative                            = 0xe0
)

const (
	// maxPackDepth is where a table is packed as nil, which ends a cycle.
	maxPackDepth   = 16
	maxUnpackDepth = 1000
)

type packer struct{ buffer }

func msgpackPack(L *thread) int {
	if L.GetTop() == 0 {
		badArg(L, 0, "MessagePack pack needs input.")
	}
	p := packer{newBuffer(L)}
	for i := range L.GetTop() {
		p.pack(L.Get(i+1), 0)
	}
	return give(L, p.finish())
}

// word writes a marker and the low bytes of a number, the highest first.
func (p *packer) word(marker byte, n uint64, width int) {
	p.addByte(marker)
	for i := width - 1; i >= 0; i-- {
		p.addByte(byte(n >> (8 * i)))
	}
}

// sized writes a number that needs so many bits, in the narrowest width that is at least the first marker's.
func (p *packer) sized(marker byte, width int, n uint64, needed int) {
	for ; needed > 8*width; width *= 2 {
		marker++
	}
	p.word(marker, n, width)
}

func (p *packer) header(length int, fixed byte, fixedLimit int, marker byte, width int) {
	if length < fixedLimit {
		p.addByte(fixed | byte(length))
	} else {
		p.sized(marker, width, uint64(length), bits.Len(uint(length)))
	}
}

func (p *packer) pack(v value, depth int) {
	switch v := v.(type) {
	case str:
		p.header(len(v), packFixString, 32, packString8, 1)
		p.add(string(v))
	case boolean:
		if v {
			p.addByte(packTrue)
		} else {
			p.addByte(packFalse)
		}
	case number:
		p.packNumber(float64(v))
	case *table:
		p.packTable(v, depth)
	default:
		p.addByte(packNil)
	}
}

func (p *packer) packNumber(f float64) {
	switch n := toInt64(f); {
	case float64(n) != f && float64(float32(f)) == f:
		p.word(packFloat32, uint64(math.Float32bits(float32(f))), 4)
	case float64(n) != f:
		p.word(packFloat64, math.Float64bits(f), 8)
	case n >= -32 && n < 128:
		p.addByte(byte(n))
	case n > 0:
		p.sized(packUint8, 1, uint64(n), bits.Len64(uint64(n)))
	default:
		p.sized(packInt8, 1, uint64(n), bits.Len64(uint64(^n))+1)
	}
}

// shapeOf counts a table's entries. It also returns the largest key if all are positive integers, and otherwise -1.
func shapeOf(vm *VM, t *table) (entries, largest int) {
	for key, _ := next(t, null); key != null; key, _ = next(t, key) {
		vm.step()
		entries++
		if n, ok := key.(number); ok && largest >= 0 && n >= 1 && float64(n) == math.Floor(float64(n)) {
			largest = max(largest, int(min(n, math.MaxInt32)))
		} else {
			largest = -1
		}
	}
	return entries, largest
}

func (p *packer) packTable(t *table, depth int) {
	if depth == maxPackDepth {
		p.addByte(packNil)
		return
	}
	entries, largest := shapeOf(p.vm, t)
	if entries == largest {
		p.header(entries, packFixArray, 16, packArray16, 2)
		for i := range entries {
			p.pack(item(t, i+1), depth+1)
		}
		return
	}
	p.header(entries, packFixMap, 16, packMap16, 2)
	for key, v := next(t, null); key != null; key, v = next(t, key) {
		p.pack(key, depth+1)
		p.pack(v, depth+1)
	}
}

// An unpacker allocates as it reads, never from a declared length. A table stays on the stack while it is filled, where
// the measure of memory finds it.
type unpacker struct {
	L    *thread
	rest string
}

// unpackValues gives at most limit values. With resumable, the offset of the next comes first, or -1 at the end.
func unpackValues(L *thread, limit, offset int, resumable bool) int {
	data := textArg(L, 1)
	if offset < 0 || limit < 0 {
		fail(L, "Invalid request to unpack with offset of %d and limit of %d.", offset, len(data))
	} else if offset > len(data) {
		fail(L, "Start offset %d greater than input length %d.", offset, len(data))
	}
	if limit == 0 && offset == 0 {
		limit, resumable = math.MaxInt, false
	}
	L.SetTop(1)
	u, count := unpacker{L, data[offset:]}, 0
	for ; u.rest != "" && count < limit; count++ {
		if count == maxResults {
			fail(L, "stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)")
		}
		L.Push(u.unpack(0))
	}
	if !resumable {
		return count
	}
	L.Replace(1, number(len(data)-len(u.rest)))
	if u.rest == "" {
		L.Replace(1, number(-1))
	}
	return count + 1
}

func (u *unpacker) take(n uint64) string {
	if n > uint64(len(u.rest)) {
		fail(u.L, "Missing bytes in input.")
	}
	taken := u.rest[:n]
	u.rest = u.rest[n:]
	return taken
}

func (u *unpacker) word(width uint64) (n uint64) {
	for _, c := range []byte(u.take(width)) {
		n = n<<8 | uint64(c)
	}
	return n
}

func (u *unpacker) unpack(depth int) value {
	vm := vmOf(u.L)
	vm.step()
	switch m := u.word(1); {
	case m < packFixMap || m >= packNegative:
		return number(int8(m))
	case m < packFixArray:
		return u.unpackTable(m-packFixMap, true, depth)
	case m < packFixString:
		return u.unpackTable(m-packFixArray, false, depth)
	case m < packNil:
		return vm.copyOf(u.take(m - packFixString))
	case m == packNil:
		return null
	case m == packFalse || m == packTrue:
		return boolean(m == packTrue)
	case m == packFloat32:
		return number(math.Float32frombits(uint32(u.word(4))))
	case m == packFloat64:
		return number(math.Float64frombits(u.word(8)))
	case m >= packUint8 && m < packInt8:
		return number(u.word(1 << (m - packUint8)))
	case m >= packInt8 && m < packInt8+4:
		width := uint64(1) << (m - packInt8)
		return number(int64(u.word(width)<<(64-8*width)) >> (64 - 8*width))
	case m >= packMap16:
		return u.unpackTable(u.word(2<<(m-packMap16)), true, depth)
	case m >= packArray16:
		return u.unpackTable(u.word(2<<(m-packArray16)), false, depth)
	case m >= packString8:
		return vm.copyOf(u.take(u.word(1 << (m - packString8))))
	}
	fail(u.L, "Bad data format in input.")
	return null
}

func (u *unpacker) unpackTable(length uint64, isMap bool, depth int) value {
	if depth == maxUnpackDepth {
		fail(u.L, "stack overflow (the input is nested too deeply)")
	}
	const firstRoom = 8
	var t *table
	if room := int(min(length, firstRoom)); isMap {
		t = newTable(u.L, 0, room)
	} else {
		t = newTable(u.L, room, 0)
	}
	u.L.Push(t)
	for i := range length {
		if isMap {
			u.L.Push(u.unpack(depth + 1))
			v := u.unpack(depth + 1)
			checkKey(u.L, u.L.Get(-1))
			rawSet(t, u.L.Get(-1), v)
			u.L.Pop(1)
		} else {
			t.RawSetInt(int(i)+1, u.unpack(depth+1))
		}
	}
	u.L.Pop(1)
	return t
}
