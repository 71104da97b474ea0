package grid

import (
	"encoding/binary"
	"fmt"
	"math"
)

// The packed forms, which docs/game-formats.md draws byte by byte. Numbers are little-endian.
//
//	row:      uvarint length | name | a double for each dimension
//	moves:    version (1) | dimensions (1) | number of rows (4) | rows
//	changes:  version (1) | dimensions (1) | number of rows (4) | rows | width of a word (1) | words
//
// The changes of a group with fields have version 2. The names of the fields come before the rows, and each row ends
// with their values.
//
// The words of one observer are its row, the numbers of entered, moved and left entities, and the rows of those.
const (
	packedVersion = 1
	fieldsVersion = 2
	headerBytes   = 6
	changeHeader  = 4 // words
)

// AppendHeader begins a packed form that has so many rows.
func AppendHeader(b []byte, dim, rows int) []byte {
	return binary.LittleEndian.AppendUint32(append(b, packedVersion, byte(dim)), uint32(rows))
}

// AppendRow appends an entity to a packed form.
func AppendRow[T string | []byte](b []byte, name T, at *Point, dim int) []byte {
	return appendPoint(appendText(b, name), at, dim)
}

func appendText[T string | []byte](b []byte, text T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

// cutText reads what appendText wrote.
func cutText(b []byte) (text, rest []byte) {
	length, size := uint64(b[0]), 1
	if length >= 0x80 {
		length, size = binary.Uvarint(b)
	}
	return b[size:][:length], b[size+int(length):]
}

func appendPoint(b []byte, at *Point, dim int) []byte {
	b = binary.LittleEndian.AppendUint64(b, math.Float64bits(at[0]))
	b = binary.LittleEndian.AppendUint64(b, math.Float64bits(at[1]))
	if dim == 3 {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(at[2]))
	}
	return b
}

// putPoint writes three coordinates. In two dimensions the caller leaves out the last.
func putPoint(b *[3 * 8]byte, at *Point) {
	binary.LittleEndian.PutUint64(b[0:], math.Float64bits(at[0]))
	binary.LittleEndian.PutUint64(b[8:], math.Float64bits(at[1]))
	binary.LittleEndian.PutUint64(b[16:], math.Float64bits(at[2]))
}

func floatAt(b []byte) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(b)) }

// cutRow reads a row from bytes that are not empty.
func cutRow(b []byte, dim int, at *Point) (name, rest []byte, ok bool) {
	length, size := uint64(b[0]), 1
	if length >= 0x80 {
		length, size = binary.Uvarint(b)
	}
	if size <= 0 || length > uint64(len(b)) || size+int(length)+8*dim > len(b) {
		return nil, nil, false
	}
	name, b = b[size:size+int(length)], b[size+int(length):]
	at[0], at[1] = floatAt(b), floatAt(b[8:])
	if dim == 3 {
		at[2] = floatAt(b[16:])
	}
	return name, b[8*dim:], true
}

func cutHeader(b []byte, newest byte) (dim, rows int, rest []byte, err error) {
	switch {
	case len(b) < headerBytes:
		return 0, 0, nil, fmt.Errorf("the blob is shorter than its header of %d bytes", headerBytes)
	case b[0] < packedVersion || b[0] > newest:
		return 0, 0, nil, fmt.Errorf("the blob has version %d, not %d", b[0], packedVersion)
	case b[1] != 2 && b[1] != 3:
		return 0, 0, nil, fmt.Errorf("the blob has %d dimensions, not 2 or 3", b[1])
	}
	return int(b[1]), int(binary.LittleEndian.Uint32(b[2:])), b[headerBytes:], nil
}

// A Batch is moves that a space has checked. It aliases the bytes that it was read from.
type Batch struct{ rows []byte }

// ReadMoves checks packed moves.
func (s Space) ReadMoves(blob []byte) (Batch, error) {
	dim, declared, rows, err := cutHeader(blob, packedVersion)
	if err != nil {
		return Batch{}, err
	}
	if err := s.CheckDim(dim); err != nil {
		return Batch{}, err
	}
	batch, count, err := s.checkRows(rows)
	if err == nil && count != declared {
		return Batch{}, fmt.Errorf("the blob declares %d entities and holds %d", declared, count)
	}
	return batch, err
}

func (s Space) checkRows(rows []byte) (batch Batch, count int, err error) {
	for rest := rows; ; count++ {
		rest, count = s.skipSoundRows(rest, count)
		if len(rest) == 0 {
			return Batch{rows}, count, nil
		}
		var at Point
		name, after, ok := cutRow(rest, s.Dim, &at)
		rest = after
		if !ok {
			return Batch{}, 0, fmt.Errorf("the blob ends inside its entity number %d", count+1)
		}
		if err := s.Check(at[:s.Dim]); err != nil {
			return Batch{}, 0, fmt.Errorf("entity '%.64s': %w", name, err)
		}
	}
}

// skipSoundRows passes and counts the leading rows that are whole, have a name of under 128 bytes, and lie far inside the
// space. Without its sign, a double's bits are in the order of its size, with infinities and NaNs last.
func (s Space) skipSoundRows(rows []byte, count int) (rest []byte, counted int) {
	limit, width := math.Float64bits(s.Size*(1<<30))<<1, 8*s.Dim
	for len(rows) > 0 && rows[0] < 0x80 && 1+int(rows[0])+width <= len(rows) {
		at := rows[1+int(rows[0]):][:width]
		first, second, last := binary.LittleEndian.Uint64(at), binary.LittleEndian.Uint64(at[8:]), binary.LittleEndian.Uint64(at[width-8:])
		if max(first<<1, second<<1, last<<1) >= limit {
			break
		}
		rows, count = rows[1+int(rows[0])+width:], count+1
	}
	return rows, count
}

// CheckDim refuses positions with another number of coordinates than the space has.
func (s Space) CheckDim(dim int) error {
	if dim != s.Dim {
		return fmt.Errorf("the grid has %d dimensions, but %d coordinates were given", s.Dim, dim)
	}
	return nil
}

// Check says why coordinates are no point of the space.
func (s Space) Check(coordinates []float64) error {
	if err := s.CheckDim(len(coordinates)); err != nil {
		return err
	}
	for axis, coordinate := range coordinates {
		switch {
		case math.IsNaN(coordinate) || math.IsInf(coordinate, 0):
			return fmt.Errorf("%c %v is not finite", "xyz"[axis], coordinate)
		case !s.Holds(coordinate):
			return fmt.Errorf("%c %v is outside the grid, which ends 2147483648 cells of %v from 0",
				"xyz"[axis], coordinate, s.Size)
		}
	}
	return nil
}

// resized returns a slice of n elements that keeps those of s, and its memory if that is enough.
func resized[T any](s []T, n int) []T {
	if n > cap(s) {
		s = append(s[:cap(s)], make([]T, n-cap(s))...)
	}
	return s[:n]
}
