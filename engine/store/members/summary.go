package members

import (
	"bytes"
	"math"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

const (
	// MaxSummarised is the most fields that an index keeps summaries of.
	MaxSummarised = 8
	bloomWords    = 8
)

// Summarised names the fields that summaries describe. It is immutable.
type Summarised struct{ names [][]byte }

// Including returns a list that has the fields that a filter tests, and as many of the former ones as fit. It returns
// s, which may be nil, if that will do.
func (s *Summarised) Including(f *Filter) *Summarised {
	var names [][]byte
	add := func(name []byte) {
		if len(names) < MaxSummarised && indexOfName(names, name) < 0 {
			names = append(names, name)
		}
	}
	for i := range f.conditions {
		add(f.conditions[i].field)
	}
	if !slices.ContainsFunc(names, func(name []byte) bool { return s.index(name) < 0 }) {
		return s
	}
	for i := range names {
		names[i] = bytes.Clone(names[i])
	}
	if s != nil {
		for _, name := range s.names {
			add(name)
		}
	}
	return &Summarised{names}
}

func indexOfName(names [][]byte, name []byte) int {
	return slices.IndexFunc(names, func(other []byte) bool { return bytes.Equal(other, name) })
}

func (s *Summarised) index(name []byte) int {
	if s == nil {
		return -1
	}
	return indexOfName(s.names, name)
}

// SummarySize is the bytes of one summary.
func (s *Summarised) SummarySize() int {
	return int(unsafe.Sizeof(Summary{})) + len(s.names)*int(unsafe.Sizeof(fieldSummary{}))
}

// A Summary says what values some members may have in the summarised fields, so that a filter can skip them all.
//
// One goroutine at a time changes it, and any may read it meanwhile. Each word is an upper bound by itself, so a
// reader that meets a change half done still sees all that is in both the old and the new.
type Summary struct {
	of     *Summarised
	fields []fieldSummary
}

// A fieldSummary bounds the values of one field. The zero value holds none.
type fieldSummary struct {
	// highest is the greatest orderedBits of a number, and lowest the greatest of their complements.
	highest, lowest uint64
	bloom           [bloomWords]uint64
}

// orderedBits turns numbers into words that compare alike, none of which is 0 or has 0 as its complement.
func orderedBits(number float64) uint64 {
	if number < 0 {
		return ^math.Float64bits(number)
	}
	return math.Float64bits(number) | 1<<63
}

// A valueMark is what one value adds to a fieldSummary. The zero value is a missing field.
type valueMark struct {
	highest, lowest uint64
	word, bits      uint64
}

func markOf(value []byte) valueMark {
	sum := mix(textHash(value), 0)
	m := valueMark{word: sum % bloomWords, bits: 1<<(sum>>8%64) | 1<<(sum>>16%64) | 1<<(sum>>24%64)}
	if number, ok := decimal.ParseDouble(value); ok {
		m.highest = orderedBits(number)
		m.lowest = ^m.highest
	}
	return m
}

func (f *fieldSummary) covers(m *valueMark) bool {
	return atomic.LoadUint64(&f.bloom[m.word%bloomWords])&m.bits == m.bits &&
		atomic.LoadUint64(&f.highest) >= m.highest && atomic.LoadUint64(&f.lowest) >= m.lowest
}

// Marks is one member's values in the summarised fields.
type Marks [MaxSummarised]valueMark

// Mark fills marks for a member's fields.
func (s *Summarised) Mark(marks *Marks, fields Fields) {
	for i, name := range s.names {
		marks[i] = valueMark{}
		if value, found := fields.Get(name); found {
			marks[i] = markOf(value)
		}
	}
}

// NewSummary returns the summary of no members.
func (s *Summarised) NewSummary() *Summary { return &Summary{s, make([]fieldSummary, len(s.names))} }

// Describes reports whether a summary, which may be nil, is of those fields. Any other is out of date.
func (m *Summary) Describes(fields *Summarised) bool { return m != nil && m.of == fields }

// Covers reports that a member adds nothing to the summary.
func (m *Summary) Covers(marks *Marks) bool {
	for i := range m.fields {
		if !m.fields[i].covers(&marks[i]) {
			return false
		}
	}
	return true
}

// Widen adds a member.
func (m *Summary) Widen(marks *Marks) {
	for i := range m.fields {
		f, mark := &m.fields[i], &marks[i]
		setWord(&f.highest, max(f.highest, mark.highest))
		setWord(&f.lowest, max(f.lowest, mark.lowest))
		setWord(&f.bloom[mark.word%bloomWords], f.bloom[mark.word%bloomWords]|mark.bits)
	}
}

func setWord(word *uint64, to uint64) {
	if *word != to {
		atomic.StoreUint64(word, to)
	}
}

// SetToUnion makes m the summary of all the members of its parts, which describe the same fields.
func (m *Summary) SetToUnion(parts ...*Summary) {
	for i := range m.fields {
		var union fieldSummary
		for _, part := range parts {
			f := &part.fields[i]
			union.highest = max(union.highest, atomic.LoadUint64(&f.highest))
			union.lowest = max(union.lowest, atomic.LoadUint64(&f.lowest))
			for word := range union.bloom {
				union.bloom[word] |= atomic.LoadUint64(&f.bloom[word])
			}
		}
		m.fields[i].set(&union)
	}
}

func (f *fieldSummary) set(to *fieldSummary) {
	setWord(&f.highest, to.highest)
	setWord(&f.lowest, to.lowest)
	for word := range to.bloom {
		setWord(&f.bloom[word], to.bloom[word])
	}
}

// Clone returns a copy.
func (m *Summary) Clone() *Summary { return &Summary{m.of, slices.Clone(m.fields)} }

// Clear empties a summary that no other goroutine reads.
func (m *Summary) Clear() { clear(m.fields) }

// Saturate makes the summary hold every value.
func (m *Summary) Saturate() {
	all := fieldSummary{highest: math.MaxUint64, lowest: math.MaxUint64}
	for word := range all.bloom {
		all.bloom[word] = math.MaxUint64
	}
	for i := range m.fields {
		m.fields[i].set(&all)
	}
}

// A SummaryFilter is a filter's conditions as tests of summaries. The zero value excludes nothing.
type SummaryFilter struct {
	of     *Summarised
	tests  []summaryTest
	values []valueMark
	active bool
}

type summaryTest struct {
	field      int // -1 if it is not summarised
	comparison Comparison
	from, to   int    // its values in SummaryFilter.values
	number     uint64 // orderedBits
	orNext     bool
}

// Prepare sets the summary filter to a filter's conditions. Either may be nil.
func (s *SummaryFilter) Prepare(fields *Summarised, f *Filter) {
	s.of, s.tests, s.values, s.active = fields, s.tests[:0], s.values[:0], false
	if fields == nil || f == nil {
		return
	}
	for i := range f.conditions {
		c := &f.conditions[i]
		test := summaryTest{
			fields.index(c.field), c.comparison, len(s.values), len(s.values), orderedBits(c.number.Float), c.orNext,
		}
		if c.number.Integer != nil && (c.comparison == Less || c.comparison == Greater) {
			test.comparison++ // to allow equality, since a summary knows only the nearest doubles
		}
		s.active = s.active || test.field >= 0
		if c.comparison == Equal {
			for _, value := range f.values[c.from:c.to] {
				s.values = append(s.values, markOf(value))
			}
			test.to = len(s.values)
		}
		s.tests = append(s.tests, test)
	}
}

// Fields returns what the summary filter was prepared for.
func (s *SummaryFilter) Fields() *Summarised { return s.of }

// Active reports that the summary filter could exclude something.
func (s *SummaryFilter) Active() bool { return s.active }

// Excludes reports that no member of a summary, which may be nil or out of date, passes the filter.
func (s *SummaryFilter) Excludes(m *Summary) bool {
	if m.Describes(s.of) {
		mayHold := false
		for i := range s.tests {
			test := &s.tests[i]
			mayHold = mayHold || test.field < 0 || s.mayHold(test, &m.fields[test.field])
			if !mayHold && !test.orNext {
				return true
			}
			mayHold = mayHold && test.orNext
		}
	}
	return false
}

func (s *SummaryFilter) mayHold(test *summaryTest, f *fieldSummary) bool {
	switch test.comparison {
	case Equal:
		for i := test.from; i < test.to; i++ {
			if f.covers(&s.values[i]) {
				return true
			}
		}
		return false
	case Less:
		return atomic.LoadUint64(&f.lowest) > ^test.number
	case LessOrEqual:
		return atomic.LoadUint64(&f.lowest) >= ^test.number
	case Greater:
		return atomic.LoadUint64(&f.highest) > test.number
	case GreaterOrEqual:
		return atomic.LoadUint64(&f.highest) >= test.number
	}
	for word := range f.bloom { // NotEqual needs the field, whatever its value
		if atomic.LoadUint64(&f.bloom[word]) != 0 {
			return true
		}
	}
	return false
}
