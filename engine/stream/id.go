package stream

import (
	"cmp"
	"math"
	"strconv"
)

// An ID names an entry: a time in Unix milliseconds, and a number within it. No entry has the zero ID.
type ID struct{ Ms, Seq uint64 }

// MaxID returns the greatest ID.
func MaxID() ID { return ID{math.MaxUint64, math.MaxUint64} }

// Compare orders IDs as cmp.Compare does.
func (id ID) Compare(other ID) int {
	if id.Ms != other.Ms {
		return cmp.Compare(id.Ms, other.Ms)
	}
	return cmp.Compare(id.Seq, other.Seq)
}

// Less reports that id comes before other.
func (id ID) Less(other ID) bool { return id.Ms < other.Ms || id.Ms == other.Ms && id.Seq < other.Seq }

// Next returns the following ID, unless id is the greatest.
func (id ID) Next() (next ID, ok bool) {
	if id.Seq < math.MaxUint64 {
		return ID{id.Ms, id.Seq + 1}, true
	}
	return ID{Ms: id.Ms + 1}, id.Ms < math.MaxUint64
}

// Previous returns the preceding ID, unless id is zero.
func (id ID) Previous() (previous ID, ok bool) {
	if id.Seq > 0 {
		return ID{id.Ms, id.Seq - 1}, true
	}
	return ID{id.Ms - 1, math.MaxUint64}, id.Ms > 0
}

// Append appends the ID's text, such as 1700000000000-0.
func (id ID) Append(b []byte) []byte {
	return strconv.AppendUint(append(strconv.AppendUint(b, id.Ms, 10), '-'), id.Seq, 10)
}

func (id ID) String() string { return string(id.Append(nil)) }
