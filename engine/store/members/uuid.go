package members

import (
	"encoding/binary"
	"encoding/hex"
)

const (
	uuidSize     = 16
	uuidTextSize = 36
)

// A nameForm is how a record holds its name. A UUID in the usual spelling, with letters of one case, is held as its
// 16 bytes, which sort as its text does.
type nameForm byte

const (
	textName nameForm = iota + 1
	lowerUUID
	upperUUID
)

// parseUUID returns the form that a name takes, and its bytes unless that is textName.
func parseUUID(name []byte) (id [uuidSize]byte, form nameForm) {
	if len(name) != uuidTextSize {
		return id, textName
	}
	var digits [2 * uuidSize]byte
	copy(digits[0:], name[:8])
	copy(digits[8:], name[9:13])
	copy(digits[12:], name[14:18])
	copy(digits[16:], name[19:23])
	copy(digits[20:], name[24:])
	if _, err := hex.Decode(id[:], digits[:]); err != nil {
		return id, textName
	}
	var spelled NameBuffer
	for form = lowerUUID; form <= upperUUID; form++ {
		spellUUID(&spelled, &id, form)
		if spelled == NameBuffer(name) {
			return id, form
		}
	}
	return id, textName
}

// spellUUID runs for every row of a reply, so it spells eight digits at a time.
func spellUUID(text *NameBuffer, id *[uuidSize]byte, form nameForm) {
	toLetter := uint64('a' - '0' - 10)
	if form == upperUUID {
		toLetter = 'A' - '0' - 10
	}
	le := binary.LittleEndian
	second, third := hexDigits(le.Uint32(id[4:]), toLetter), hexDigits(le.Uint32(id[8:]), toLetter)
	le.PutUint64(text[0:], hexDigits(le.Uint32(id[0:]), toLetter))
	le.PutUint64(text[8:], '-'|second&0xFFFFFFFF<<8|'-'<<40|second>>32<<48)
	le.PutUint64(text[16:], second>>48|'-'<<16|third&0xFFFFFFFF<<24|'-'<<56)
	le.PutUint32(text[24:], uint32(third>>32))
	le.PutUint64(text[28:], hexDigits(le.Uint32(id[12:]), toLetter))
}

// hexDigits spells four bytes, the first lowest in both words.
func hexDigits(four uint32, toLetter uint64) uint64 {
	const ones = 0x0101010101010101
	x := uint64(four)
	x = (x | x<<16) & 0x0000FFFF0000FFFF
	x = (x | x<<8) & 0x00FF00FF00FF00FF
	x = (x>>4 | x<<8) & (0x0F * ones)
	return x + '0'*ones + (x+6*ones)>>4&ones*toLetter
}
