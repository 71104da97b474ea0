package grid

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// The packed forms, which docs/games.md draws byte by byte. Numbers are little-endian.
//
//	row:      uvarint length | name | a double for each dimension
//	moves:    version (1) | dimensions (1) | number of rows (4) | rows
//	changes:  version (1) | dimensions (1) | number of rows (4) | rows | width of a word (1) | words
//
// The words of one observer are its row, the numbers of entered, moved and left entities, and the rows of those.
const (
	packedVersion = 1
	headerBytes   = 6
	changeHeader  = 4 // words
)

// AppendHeader begins a packed form that has so many rows.
func AppendHeader(b []byte, dim, rows int) []byte {
	return binary.LittleEndian.AppendUint32(append(b, packedVersion, byte(dim)), uint32(rows))
}

// AppendRow appends an entity to a packed form.
func AppendRow[T string | []byte](b []byte, name T, at *Point, dim int) []byte {
	b = append(binary.AppendUvarint(b, uint64(len(name))), name...)
	b = binary.LittleEndian.AppendUint64(b, math.Float64bits(at[0]))
	b = binary.LittleEndian.AppendUint64(b, math.Float64bits(at[1]))
	if dim == 3 {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(at[2]))
	}
	return b
}

func cutRow(b []byte, dim int, at *Point) (name, rest []byte, ok bool) {
	length, size := binary.Uvarint(b)
	if size <= 0 || length > uint64(len(b)) || size+int(length)+8*dim > len(b) {
		return nil, nil, false
	}
	name, b = b[size:size+int(length)], b[size+int(length):]
	at[0] = math.Float64frombits(binary.LittleEndian.Uint64(b))
	at[1] = math.Float64frombits(binary.LittleEndian.Uint64(b[8:]))
	if dim == 3 {
		at[2] = math.Float64frombits(binary.LittleEndian.Uint64(b[16:]))
	}
	return name, b[8*dim:], true
}

func cutHeader(b []byte) (dim, rows int, rest []byte, err error) {
	switch {
	case len(b) < headerBytes:
		return 0, 0, nil, fmt.Errorf("the blob is shorter than its header of %d bytes", headerBytes)
	case b[0] != packedVersion:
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
	dim, declared, rows, err := cutHeader(blob)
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
	var at Point
	surelyHeld := s.Size * (1 << 30)
	for rest := rows; len(rest) > 0; count++ {
		name, after, ok := cutRow(rest, s.Dim, &at)
		rest = after
		if !ok {
			return Batch{}, 0, fmt.Errorf("the blob ends inside its entity number %d", count+1)
		}
		if math.Abs(at[0])+math.Abs(at[1])+math.Abs(at[2]) < surelyHeld {
			continue
		}
		if err := s.Check(at[:s.Dim]); err != nil {
			return Batch{}, 0, fmt.Errorf("entity '%.64s': %w", name, err)
		}
	}
	return Batch{rows}, count, nil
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
	Dim   int
	Rows  []Row
	words []int32
}

var errDamagedChanges = errors.New("the packed changes are damaged")

// Decode reads what Group.AppendChanges wrote.
func (c *Changes) Decode(packed []byte) error {
	dim, rows, rest, err := cutHeader(packed)
	if err != nil || rows > len(rest) {
		return errors.Join(errDamagedChanges, err)
	}
	c.Dim, c.Rows = dim, resized(c.Rows, rows)
	var ok bool
	for i := range c.Rows {
		row := &c.Rows[i]
		row.At[2] = 0
		row.Name, rest, ok = cutRow(rest, dim, &row.At)
		if !ok {
			return errDamagedChanges
		}
	}
	if len(rest) == 0 || rest[0] != 2 && rest[0] != 4 || (len(rest)-1)%int(rest[0]) != 0 {
		return errDamagedChanges
	}
	c.words = resized(c.words, (len(rest)-1)/int(rest[0]))
	readWords(c.words, rest[1:], int(rest[0]))
	return nil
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

func writeWords(b []byte, words []int32, width int) {
	if width == 4 {
		for i, word := range words {
			binary.LittleEndian.PutUint32(b[4*i:4*i+4], uint32(word))
		}
		return
	}
	for ; len(words) >= 4 && len(b) >= 8; words, b = words[4:], b[8:] {
		binary.LittleEndian.PutUint64(b, uint64(words[0])|uint64(words[1])<<16|uint64(words[2])<<32|uint64(words[3])<<48)
	}
	for i, word := range words {
		binary.LittleEndian.PutUint16(b[2*i:], uint16(word))
	}
}

// resized returns a slice of n elements that keeps those of s, and its memory if that is enough.
func resized[T any](s []T, n int) []T {
	if n > cap(s) {
		s = append(s[:cap(s)], make([]T, n-cap(s))...)
	}
	return s[:n]
}
