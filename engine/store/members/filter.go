package members

import (
	"bytes"
	"iter"
	"slices"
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
	number     Number
	orNext     bool // it is enough that this or the next holds
}

// A Set is a collection of names that does not change during a query.
type Set interface {
	Has(name []byte) bool
}

// A Listable set can list its names, so a query that it filters can look those up in place of searching by position.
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
	conditions      []condition
	values          [][]byte
	memberships     []membership
	signature       Handle
	signatureBefore Handle // the last condition
	// With hasSince, a member needs a report time of at least since.
	since    int64
	hasSince bool
}

// Reset removes the conditions and keeps the memory.
func (f *Filter) Reset() {
	clear(f.conditions)
	clear(f.values)
	clear(f.memberships)
	*f = Filter{conditions: f.conditions[:0], values: f.values[:0], memberships: f.memberships[:0]}
}

// Empty reports that there are no conditions.
func (f *Filter) Empty() bool { return len(f.conditions)+len(f.memberships) == 0 && !f.hasSince }

// WhereBytes requires a field to be Equal to one of the values, or NotEqual to all.
func (f *Filter) WhereBytes(field []byte, comparison Comparison, values ...[]byte) {
	from := len(f.values)
	f.signatureBefore = f.signature
	f.values = append(f.values, values...)
	slices.SortFunc(f.values[from:], bytes.Compare)
	f.conditions = append(f.conditions, condition{field: field, comparison: comparison, from: from, to: len(f.values)})
	f.sign()
}

// WhereNumber requires a field to be a number that is Less, LessOrEqual, Greater or GreaterOrEqual.
func (f *Filter) WhereNumber(field []byte, comparison Comparison, number float64) {
	f.signatureBefore = f.signature
	f.conditions = append(f.conditions, condition{field: field, comparison: comparison, number: Number{Float: number}})
}

// Exactly gives the last condition, which is on a number, the text of that number, so that integers compare exactly.
func (f *Filter) Exactly(text []byte) {
	if n, ok := ParseNumber(text); ok {
		f.conditions[len(f.conditions)-1].number = n
	}
}

// OrNext makes the last condition and the one to come alternatives.
func (f *Filter) OrNext() {
	last := &f.conditions[len(f.conditions)-1]
	last.orNext, f.signature = true, f.signatureBefore
}

// sign adds the last condition to the signature, if every member that passes must have its one value.
func (f *Filter) sign() {
	n := len(f.conditions)
	if c := &f.conditions[n-1]; c.comparison == Equal && c.to-c.from == 1 && (n == 1 || !f.conditions[n-2].orNext) {
		f.signature |= recordBit | sign(c.field, f.values[c.from])
	}
}

// ReportedSince requires a report time of at least that.
func (f *Filter) ReportedSince(time int64) { f.since, f.hasSince = time, true }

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
	// Integer is as in Number, and OrNext says that the clause is an alternative to the next.
	Integer []byte
	OrNext  bool
}

// Clauses yields the conditions on fields, in the order given.
func (f *Filter) Clauses(yield func(Clause) bool) {
	for _, c := range f.conditions {
		if !yield(Clause{c.field, c.comparison, f.values[c.from:c.to], c.number.Float, c.number.Integer, c.orNext}) {
			return
		}
	}
}

// Signature is what Handle.Signed asks of every member that passes.
func (f *Filter) Signature() Handle { return f.signature }

// Driver returns the smallest Listable set that members must be in, or nil. A query may start from its names.
func (f *Filter) Driver() (smallest Listable) {
	for _, m := range f.memberships {
		if set, ok := m.set.(Listable); ok && m.wanted && (smallest == nil || set.Len() < smallest.Len()) {
			smallest = set
		}
	}
	return smallest
}

// Keeps tests a member of a store, whatever its leases.
func (f *Filter) Keeps(s *Store, h Handle, buf *NameBuffer) bool { return f.KeepsAt(s, h, buf, 0) }

// KeepsAt is like Keeps with the fields of FieldsAt.
func (f *Filter) KeepsAt(s *Store, h Handle, buf *NameBuffer, now int64) bool {
	if !h.Signed(f.signature) || len(f.conditions) > 0 && !f.KeepsFields(s.FieldsAt(h, now)) {
		return false
	}
	if f.hasSince {
		if x := s.Extras(h); !x.HasTS || x.TS < f.since {
			return false
		}
	}
	return len(f.memberships) == 0 || f.KeepsName(s.Name(h, buf))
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

// KeepsDriven is like KeepsName for a name that came from the Driver, in which it is not looked up again.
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
	held := false // by an alternative before this one
	for i := range f.conditions {
		c := &f.conditions[i]
		if !held {
			value, found := fields.Get(c.field)
			held = found && f.holds(c, value)
		}
		if !held && !c.orNext {
			return false
		}
		held = held && c.orNext
	}
	return true
}

func (f *Filter) holds(c *condition, value []byte) bool {
	if c.comparison <= NotEqual {
		_, found := slices.BinarySearchFunc(f.values[c.from:c.to], value, bytes.Compare)
		return found == (c.comparison == Equal)
	}
	number, ok := ParseNumber(value)
	if c.number.Integer == nil { // it stands for every number that rounds to it
		number.Integer = nil
	}
	switch order := number.Compare(c.number); c.comparison {
	case Less:
		return ok && order < 0
	case LessOrEqual:
		return ok && order <= 0
	case Greater:
		return ok && order > 0
	default:
		return ok && order >= 0
	}
}
