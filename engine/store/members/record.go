package members

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// Extras is what a member has besides its name and position.
type Extras struct {
	// Deadline is the last Unix millisecond of the member's life, or 0.
	Deadline int64
	// TS is the time of the newest report, if HasTS.
	TS    int64
	HasTS bool
	// Ahead is the latest time that the member's own clock has given, if that is later than TS, or else 0.
	Ahead  int64
	Fields Fields
	Holds  Holds
}

// Clone returns a copy that does not share the store's memory.
func (x *Extras) Clone() Extras {
	return Extras{x.Deadline, x.TS, x.HasTS, x.Ahead, x.Fields.Clone(), bytes.Clone(x.Holds)}
}

// None reports that there are no extras.
func (x *Extras) None() bool {
	return x.Deadline == 0 && !x.HasTS && x.Fields.Empty() && len(x.Holds) == 0
}

// A record holds a member's name and extras, and runs on to the end of its page. Text is a uvarint length and bytes.
//
//	flags (1)
//	name: 16 bytes of a UUID, or text
//	if hasFields: the number of a nameList (1), or 0 and the names as text; then the values as text
//	if hasDeadline: the deadline (6, or 8 if wideTimes)
//	if hasTS: the report time (the same)
//	if hasAhead: Ahead (the same)
//	if hasHolds: the holds as text
//
// What changes most often comes last, so that a rewrite in place never shifts what it keeps.
type record []byte

// The flags of a record. Its lowest two bits are a nameForm, so they are never 0.
const (
	nameFormMask = 3
	hasFields    = 1 << 2
	hasDeadline  = 1 << 3
	hasTS        = 1 << 4
	wideTimes    = 1 << 5
	hasAhead     = 1 << 6
	hasHolds     = 1 << 7

	narrowTimeSize = 6 // enough until the year 10889
)

func (s *Store) record(h Handle) record { return s.arena.at(h.place()) }

func (r record) nameForm() nameForm { return nameForm(r[0] & nameFormMask) }

func (r record) uuid() *[uuidSize]byte { return (*[uuidSize]byte)(r[1:]) }

func (r record) name(buf *NameBuffer) []byte {
	if form := r.nameForm(); form != textName {
		spellUUID(buf, r.uuid(), form)
		return buf[:]
	}
	name, _ := cutText(r[1:])
	return name
}

func (r record) afterName() []byte {
	if r.nameForm() != textName {
		return r[1+uuidSize:]
	}
	_, rest := cutText(r[1:])
	return rest
}

// cutFields returns the fields, without their names if those are a nameList, and the times that follow them.
func (r record) cutFields() (fields Fields, list byte, times []byte) {
	b := r.afterName()
	if r[0]&hasFields == 0 {
		return fields, 0, b
	}
	list, b = b[0], b[1:]
	if list == 0 {
		fields.names, b = cutText(b)
	}
	fields.values, b = cutText(b)
	return fields, list, b
}

func (r record) cutTime(b []byte) (time int64, rest []byte) {
	if r[0]&wideTimes != 0 {
		return int64(binary.LittleEndian.Uint64(b)), b[8:]
	}
	return int64(binary.LittleEndian.Uint32(b)) | int64(binary.LittleEndian.Uint16(b[4:]))<<32, b[narrowTimeSize:]
}

// read fills x, and returns the number of the record's nameList, or 0.
func (s *Store) read(r record, x *Extras) (list byte) {
	var times []byte
	x.Fields, list, times = r.cutFields()
	if list != 0 {
		x.Fields.names = s.large.lists.get(list)
	}
	if r[0]&hasDeadline != 0 {
		x.Deadline, times = r.cutTime(times)
	}
	if r[0]&hasTS != 0 {
		x.TS, times = r.cutTime(times)
		x.HasTS = true
	}
	if r[0]&hasAhead != 0 {
		x.Ahead, times = r.cutTime(times)
	}
	if r[0]&hasHolds != 0 {
		x.Holds, _ = cutText(times)
	}
	return list
}

// Extras returns a member's extras. The fields are valid until the member next changes.
func (s *Store) Extras(h Handle) (x Extras) {
	if h.HasRecord() {
		s.read(s.record(h), &x)
	}
	return x
}

// Fields is like Extras for the fields alone.
func (s *Store) Fields(h Handle) Fields {
	if h&recordBit == 0 || h&signatureMask == 0 {
		return Fields{}
	}
	fields, list, _ := s.record(h).cutFields()
	if list != 0 {
		fields.names = s.large.lists.get(list)
	}
	return fields
}

// Leased reports whether any of a member's fields is held, or was until a time that the sweep has yet to reach.
func (s *Store) Leased(h Handle) bool { return h.HasRecord() && s.record(h)[0]&hasHolds != 0 }

// FieldsAt is like Fields, but with the leases that ended before now undone.
func (s *Store) FieldsAt(h Handle, now int64) Fields {
	if now == 0 || !s.Leased(h) {
		return s.Fields(h)
	}
	x := s.Extras(h)
	x.EndLeases(now)
	return x.Fields
}

// Deadline is like Extras for the deadline alone.
func (s *Store) Deadline(h Handle) int64 {
	if !h.Timed() {
		return 0
	}
	r := s.record(h)
	_, _, times := r.cutFields()
	deadline, _ := r.cutTime(times)
	return deadline
}

// extrasFlags returns the flags that extras set, and the bytes that they take after the name.
func extrasFlags(x *Extras, list byte) (flags byte, size int) {
	timeSize := narrowTimeSize
	if uint64(x.Deadline|x.TS|x.Ahead)>>(8*narrowTimeSize) != 0 {
		flags, timeSize = wideTimes, 8
	}
	if !x.Fields.Empty() {
		flags, size = flags|hasFields, 1+textSize(x.Fields.values)
		if list == 0 {
			size += textSize(x.Fields.names)
		}
	}
	if x.Deadline != 0 {
		flags, size = flags|hasDeadline, size+timeSize
	}
	if x.HasTS {
		flags, size = flags|hasTS, size+timeSize
	}
	if x.Ahead != 0 {
		flags, size = flags|hasAhead, size+timeSize
	}
	if len(x.Holds) > 0 {
		flags, size = flags|hasHolds, size+textSize(x.Holds)
	}
	return flags, size
}

// writeExtras completes a record that has its name and room for the rest. The fields may be the record's own.
func (r record) writeExtras(x *Extras, flags, list byte) {
	r[0] = r[0]&nameFormMask | flags
	b := r.afterName()[:0]
	if flags&hasFields != 0 {
		b = append(b, list)
		if list == 0 {
			b = appendText(b, x.Fields.names)
		}
		b = appendText(b, x.Fields.values)
	}
	if flags&hasDeadline != 0 {
		b = r.appendTime(b, x.Deadline)
	}
	if flags&hasTS != 0 {
		b = r.appendTime(b, x.TS)
	}
	if flags&hasAhead != 0 {
		b = r.appendTime(b, x.Ahead)
	}
	if flags&hasHolds != 0 {
		appendText(b, x.Holds)
	}
}

func (r record) appendTime(b []byte, time int64) []byte {
	if r[0]&wideTimes != 0 {
		return binary.LittleEndian.AppendUint64(b, uint64(time))
	}
	return binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint32(b, uint32(time)), uint16(time>>32))
}

func textSize(text []byte) int { return (bits.Len(uint(len(text)|1))+6)/7 + len(text) }

func appendText(b, text []byte) []byte {
	if len(text) < 0x80 {
		return append(append(b, byte(len(text))), text...)
	}
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func cutText(b []byte) (text, rest []byte) {
	n, at := int(b[0]&0x7F), 1
	for ; b[at-1] >= 0x80; at++ {
		n |= int(b[at]&0x7F) << (7 * at)
	}
	return b[at : at+n : at+n], b[at+n:]
}
