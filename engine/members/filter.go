package members

import (
	"bytes"
	"iter"
	"slices"

	"github.com/ninegrid/ninegrid/engine/decimal"
)

// A Comparison is how a condition tests a field.
type Comparison uint8

// The first two compare bytes and the others numbers.
const (
	Equal Comparison = iota
	NotEqual
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
)

type condition struct {
	field      []byte
	comparison Comparison
	from, to   int // its sorted values in Filter.values
	number     float64
}

// A Set is a collection of names that holds still for the length of a query.
type Set interface {
	Has(name []byte) bool
}

// A Listable set can drive a query that it filters.
type Listable interface {
	Set
	Len() int
	// Names yields each name once. The bytes are valid only until the next.
	Names() iter.Seq[[]byte]
}

type membership struct {
	set    Set
	wanted bool
}

// A Filter is the conditions that a query puts on members; all must hold. The zero value keeps everything. It keeps
// the bytes that it is given, without a copy.
type Filter struct {
	conditions  []condition
	values      [][]byte
	memberships []membership
	signature   Handle
}

// Reset removes the conditions and keeps the memory.
func (f *Filter) Reset() {
	clear(f.conditions)
	clear(f.values)
	clear(f.memberships)
	*f = Filter{conditions: f.conditions[:0], values: f.values[:0], memberships: f.memberships[:0]}
}

// Empty reports that there are no conditions.
func (f *Filter) Empty() bool { return len(f.conditions)+len(f.memberships) == 0 }

// WhereBytes requires a field to be Equal to one of the values, or NotEqual to all.
func (f *Filter) WhereBytes(field []byte, comparison Comparison, values ...[]byte) {
	from := len(f.values)
	f.values = append(f.values, values...)
	slices.SortFunc(f.values[from:], bytes.Compare)
	f.conditions = append(f.conditions, condition{field: field, comparison: comparison, from: from, to: len(f.values)})
	if comparison == Equal && len(values) == 1 {
		f.signature |= recordBit | sign(field, values[0])
	}
}

// WhereNumber requires a field to be a number that is Less, LessOrEqual, Greater or GreaterOrEqual.
func (f *Filter) WhereNumber(field []byte, comparison Comparison, number float64) {
	f.conditions = append(f.conditions, condition{field: field, comparison: comparison, number: number})
}

// In requires a member to be in a set, or not to be.
func (f *Filter) In(set Set, wanted bool) {
	f.memberships = append(f.memberships, membership{set, wanted})
}

// A Clause is a condition on a field: on its bytes, with Values in order, or on its Number.
type Clause struct {
	Field      []byte
	Comparison Comparison
	Values     [][]byte
	Number     float64
}

// Clauses yields the conditions on fields, in the order given.
func (f *Filter) Clauses(yield func(Clause) bool) {
	for _, c := range f.conditions {
		if !yield(Clause{c.field, c.comparison, f.values[c.from:c.to], c.number}) {
			return
		}
	}
}

// Signature is what Handle.Signed asks of every member that passes.
func (f *Filter) Signature() Handle { return f.signature }

// Driver returns the smallest set that members must be in, or nil.
func (f *Filter) Driver() (smallest Listable) {
	for _, m := range f.memberships {
		if set, ok := m.set.(Listable); ok && m.wanted && (smallest == nil || set.Len() < smallest.Len()) {
			smallest = set
		}
	}
	return smallest
}

// Keeps tests a member of a store.
func (f *Filter) Keeps(s *Store, h Handle, buf *NameBuffer) bool {
	return h.Signed(f.signature) && (len(f.conditions) == 0 || f.KeepsFields(s.Fields(h))) &&
		(len(f.memberships) == 0 || f.KeepsName(s.Name(h, buf)))
}

// KeepsName tests the conditions on names.
func (f *Filter) KeepsName(name []byte) bool {
	for _, m := range f.memberships {
		if m.set.Has(name) != m.wanted {
			return false
		}
	}
	return true
}

// KeepsDriven is KeepsName for one of the Driver's own names, which it does not look up there again.
func (f *Filter) KeepsDriven(driver Set, name []byte) bool {
	for _, m := range f.memberships {
		if (!m.wanted || m.set != driver) && m.set.Has(name) != m.wanted {
			return false
		}
	}
	return true
}

// KeepsFields tests the conditions on fields. A missing field fails every one.
func (f *Filter) KeepsFields(fields Fields) bool {
	for i := range f.conditions {
		c := &f.conditions[i]
		if value, ok := fields.Get(c.field); !ok || !f.holds(c, value) {
			return false
		}
	}
	return true
}

func (f *Filter) holds(c *condition, value []byte) bool {
	if c.comparison <= NotEqual {
		_, found := slices.BinarySearchFunc(f.values[c.from:c.to], value, bytes.Compare)
		return found == (c.comparison == Equal)
	}
	number, ok := decimal.ParseDouble(value)
	switch c.comparison {
	case Less:
		return ok && number < c.number
	case LessOrEqual:
		return ok && number <= c.number
	case Greater:
		return ok && number > c.number
	}
	return ok && number >= c.number
}
