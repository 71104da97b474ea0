package dict

import (
	"bytes"
	"cmp"
	"slices"
	"unsafe"

	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

// A packed entry is a length byte and the key, then a length byte and the value if the Dict has values. The limits
// are Redis's defaults, but for maxPackedBytes, which keeps every offset within 16 bits.
const (
	maxPackedLength = 64
	maxPackedBytes  = 32 << 10
	maxPackedPairs  = 512
	maxPackedKeys   = 128
	maxIntegers     = 512
)

func (d *Dict) packed() []byte { return unsafe.Slice((*byte)(d.data), d.room)[:d.used] }

func (d *Dict) entryAt(at int) (key, value []byte, end int) {
	b := d.packed()
	end = at + 1 + int(b[at])
	key = b[at+1 : end : end]
	if d.hasValues {
		at, end = end, end+1+int(b[end])
		value = b[at+1 : end : end]
	}
	return key, value, end
}

// find returns the offset of key's entry, or the end.
func (d *Dict) find(key []byte) (at int, found bool) { return findPacked(d.packed(), key, d.hasValues) }

func findPacked(b, key []byte, hasValues bool) (at int, found bool) {
	for at < len(b) {
		n := int(b[at])
		// Names tend to share their start, so the last byte rejects most of them.
		if n == len(key) && (n == 0 || b[at+n] == key[n-1] && string(b[at+1:at+1+n]) == string(key)) {
			return at, true
		}
		at += 1 + n
		if hasValues {
			at += 1 + int(b[at])
		}
	}
	return at, false
}

// integerPlace returns the offset of the first entry that is greater than key.
func (d *Dict) integerPlace(key []byte) (at int) {
	for at < int(d.used) {
		other, _, end := d.entryAt(at)
		if compareIntegers(other, key) > 0 {
			break
		}
		at = end
	}
	return at
}

// compareIntegers orders canonical decimals without parsing them.
func compareIntegers(a, b []byte) int {
	if (a[0] == '-') != (b[0] == '-') {
		return cmp.Compare(a[0], b[0])
	}
	order := cmp.Compare(len(a), len(b))
	if order == 0 {
		order = bytes.Compare(a, b)
	}
	if a[0] == '-' {
		return -order
	}
	return order
}

// putPacked is like Put, unless the result would not fit the packed form.
func (d *Dict) putPacked(key, value []byte) (added, fits bool) {
	if len(key) > maxPackedLength || len(value) > maxPackedLength || int(d.used)+len(key)+len(value)+2 > maxPackedBytes {
		return false, false
	}
	at, found := d.find(key)
	end := at
	switch {
	case found && !d.hasValues:
		return false, true
	case found:
		_, _, end = d.entryAt(at)
	default:
		if d.form == Integers {
			if _, isInteger := decimal.ParseInt(key); isInteger {
				at = d.integerPlace(key)
				end = at
			} else {
				d.form = Packed
			}
		}
		if int(d.count) >= d.maxCount() {
			return false, false
		}
		d.count++
	}
	size := 1 + len(key)
	if d.hasValues {
		size += 1 + len(value)
	}
	gap := d.resize(at, end, size)
	gap[0] = byte(copy(gap[1:], key))
	if d.hasValues {
		gap[1+len(key)] = byte(copy(gap[2+len(key):], value))
	}
	return !found, true
}

func (d *Dict) maxCount() int {
	switch {
	case d.hasValues:
		return maxPackedPairs
	case d.form == Integers:
		return maxIntegers
	}
	return maxPackedKeys
}

// resize gives the bytes from..to a new size, moves what follows them, and returns the gap.
func (d *Dict) resize(from, to, size int) []byte {
	old := d.packed()
	used := len(old) - (to - from) + size
	if used > int(d.room) || used > 0 && size == 0 && used < int(d.room)/4 {
		d.allocate(used)
		copy(d.packed()[:from], old)
	}
	d.used = uint16(used)
	b := d.packed()
	copy(b[from+size:], old[to:])
	return b[from : from+size]
}

// allocate replaces the bytes with at least n empty ones. The allocator's size classes are the only slack.
func (d *Dict) allocate(n int) { d.Use(slices.Grow([]byte(nil), n)) }

// Use gives an empty Dict the capacity of room to pack its entries in.
func (d *Dict) Use(room []byte) {
	d.data, d.used, d.room = unsafe.Pointer(unsafe.SliceData(room)), 0, uint16(cap(room))
}

// PackedSize is the room that these keys and values need, or 0 if they are too many or too long to be packed.
func PackedSize(items [][]byte) (size int) {
	if len(items) > maxPackedKeys {
		return 0
	}
	for _, item := range items {
		if len(item) > maxPackedLength {
			return 0
		}
		size += 1 + len(item)
	}
	return size
}

// Reserve gives an empty Dict room for a PackedSize, so that filling it allocates at most once.
func (d *Dict) Reserve(size int) {
	if d.form != Table && d.used == 0 && size > int(d.room) {
		d.allocate(size)
	}
}
