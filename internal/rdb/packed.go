package rdb

import "math/bits"

// A packing is one of the three ways in which Redis keeps several elements in one string.
type packing struct {
	name string
	read func(packed *decoder, add func(element []byte))
}

const endOfPack = 0xff

// unpack reads a string and appends the elements that are packed in it.
func (d *decoder) unpack(elements [][]byte, as packing) [][]byte {
	packed := decoder{buf: d.string()}
	as.read(&packed, func(element []byte) {
		elements = append(elements, element)
		d.spend(elementCost)
		if d.err != nil {
			packed.err = d.err
		}
	})
	if packed.err != nil || packed.next != len(packed.buf) {
		d.fail("%s is damaged", as.name)
	}
	return elements
}

func listpack() packing { return packing{"a listpack", readListpack} }
func ziplist() packing  { return packing{"a ziplist", readZiplist} }
func intset() packing   { return packing{"an intset", readIntset} }

// checkPackHeader compares what a listpack or ziplist said of itself with what it held.
func (d *decoder) checkPackHeader(size, declared, found uint64) {
	const tooManyToCount = 0xffff
	if size != uint64(len(d.buf)) || declared != found && declared != tooManyToCount {
		d.fail("the header is wrong")
	}
}

func readListpack(d *decoder, add func([]byte)) {
	size, declared, found := d.unsigned(4), d.unsigned(2), uint64(0)
	for first := d.byte(); first != endOfPack && d.err == nil; first = d.byte() {
		start := d.next - 1
		add(d.listpackElement(first))
		d.skipBackLength(d.next - start)
		found++
	}
	d.checkPackHeader(size, declared, found)
}

func (d *decoder) listpackElement(first byte) []byte {
	switch {
	case first < 0x80:
		return digits(int64(first))
	case first < 0xc0:
		return d.take(uint64(first & 0x3f))
	case first < 0xe0:
		return digits(signExtend(uint64(first&0x1f)<<8|d.unsigned(1), 13))
	case first < 0xf0:
		return d.take(uint64(first&0x0f)<<8 | d.unsigned(1))
	case first == 0xf0:
		return d.take(d.unsigned(4))
	case first < 0xf4:
		return digits(d.signed(int(first-0xf0) + 1))
	case first == 0xf4:
		return digits(d.signed(8))
	}
	d.fail("unknown element")
	return nil
}

// skipBackLength passes the bytes in which a listpack repeats an element's size, seven bits to a byte. For the largest
// size that fits two or more bytes, such as 16,383, some releases put a zero byte in front.
func (d *decoder) skipBackLength(size int) {
	width := uint64(bits.Len(uint(size))+6) / 7
	if d.byte() != 0 {
		width--
	}
	d.take(width)
}

func readZiplist(d *decoder, add func([]byte)) {
	const longPrevious = 0xfe
	size, _, declared, found := d.unsigned(4), d.unsigned(4), d.unsigned(2), uint64(0)
	for previous := d.byte(); previous != endOfPack && d.err == nil; previous = d.byte() {
		if previous == longPrevious {
			d.take(4)
		}
		add(d.ziplistElement(d.byte()))
		found++
	}
	d.checkPackHeader(size, declared, found)
}

func (d *decoder) ziplistElement(first byte) []byte {
	switch {
	case first <= 0x80:
		return d.take(d.lengthAfter(first))
	case first == 0xc0, first == 0xd0, first == 0xe0:
		return digits(d.signed(2 << (first >> 4 & 3)))
	case first == 0xf0:
		return digits(d.signed(3))
	case first == 0xfe:
		return digits(d.signed(1))
	case first > 0xf0 && first < 0xfe:
		return digits(int64(first - 0xf1))
	}
	d.fail("unknown element")
	return nil
}

func readIntset(d *decoder, add func([]byte)) {
	width, count := d.unsigned(4), d.unsigned(4)
	if width != 2 && width != 4 && width != 8 {
		d.fail("unknown width")
	}
	for ; count > 0 && d.err == nil; count-- {
		add(digits(d.signed(int(width))))
	}
}
