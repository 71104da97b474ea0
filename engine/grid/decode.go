package grid

import (
	"encoding/binary"
	"errors"

	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// A Row is an entity in packed changes.
type Row struct {
	Name []byte
	At   Point
}

// A Change is one observer's changes, as indexes of rows.
type Change struct {
	Observer             int32
	Entered, Moved, Left []int32
}

// Changes is packed changes, decoded. It aliases their bytes, and keeps its memory from one Decode to the next.
type Changes struct {
	Dim  int
	Rows []Row
	// Values has the value of each of Fields for one row after another, and nil for a missing one.
	Fields, Values [][]byte
	words          []int32
}

var errDamagedChanges = errors.New("the packed changes are damaged")

// Decode reads what Group.AppendChanges wrote.
func (c *Changes) Decode(packed []byte) error {
	dim, rows, rest, err := cutHeader(packed, fieldsVersion)
	if err != nil || rows > len(rest) {
		return errors.Join(errDamagedChanges, err)
	}
	c.Dim, c.Rows = dim, resized(c.Rows, rows)
	c.Fields, c.Values = c.Fields[:0], c.Values[:0]
	if packed[0] == fieldsVersion {
		rest = c.cutFields(rest)
	}
	var ok bool
	for i := range c.Rows {
		if len(rest) == 0 {
			return errDamagedChanges
		}
		row := &c.Rows[i]
		row.At[2] = 0
		row.Name, rest, ok = cutRow(rest, dim, &row.At)
		if !ok {
			return errDamagedChanges
		}
		if len(c.Fields) > 0 {
			rest = c.cutValues(rest)
		}
	}
	if len(rest) == 0 || rest[0] != 2 && rest[0] != 4 || (len(rest)-1)%int(rest[0]) != 0 {
		return errDamagedChanges
	}
	c.words = resized(c.words, (len(rest)-1)/int(rest[0]))
	readWords(c.words, rest[1:], int(rest[0]))
	return nil
}

// cutFields reads the names of the fields. It returns nil if they are damaged.
func (c *Changes) cutFields(b []byte) (rest []byte) {
	var r codec.Reader
	r.Reset(b)
	for range r.Byte() {
		c.Fields = append(c.Fields, r.Bytes())
	}
	if r.Err() != nil {
		return nil
	}
	return b[len(b)-r.Len():]
}

// cutValues reads the values of one row. It returns nil if they are damaged.
func (c *Changes) cutValues(b []byte) (rest []byte) {
	for range c.Fields {
		lengthAndOne, size := binary.Uvarint(b)
		if size <= 0 || lengthAndOne > uint64(len(b)-size+1) {
			return nil
		}
		var value []byte
		if lengthAndOne > 0 {
			value = b[size:][:lengthAndOne-1]
		}
		c.Values, b = append(c.Values, value), b[size+len(value):]
	}
	return b
}

// All yields the change of each observer that has changes. It trusts the words.
func (c *Changes) All(yield func(Change) bool) {
	for w := c.words; len(w) > 0; {
		moved := changeHeader + w[1]
		left := moved + w[2]
		end := left + w[3]
		if !yield(Change{w[0], w[changeHeader:moved], w[moved:left], w[left:end]}) {
			return
		}
		w = w[end:]
	}
}

func readWords(words []int32, b []byte, width int) {
	if width == 4 {
		for i := range words {
			words[i] = int32(binary.LittleEndian.Uint32(b[4*i : 4*i+4]))
		}
		return
	}
	for ; len(words) >= 4 && len(b) >= 8; words, b = words[4:], b[8:] {
		four := binary.LittleEndian.Uint64(b)
		words[0], words[1] = int32(uint16(four)), int32(uint16(four>>16))
		words[2], words[3] = int32(uint16(four>>32)), int32(four>>48)
	}
	for i := range words {
		words[i] = int32(binary.LittleEndian.Uint16(b[2*i:]))
	}
}
