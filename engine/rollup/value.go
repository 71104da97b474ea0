package rollup

import (
	"math"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/internal/tree"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// The ops and their fields.
const (
	opCreate engine.Op = iota + 1 // zone, each period's keep, count of dimensions, each name
	opAdd                         // time, amount, group, periods as bits, the start of each one's bucket
	opDrop                        // period, floor, count of its oldest cells
	opCell                        // period, start, group, count, minimum, maximum, sum, carry
	opExtent                      // count of amounts, first time, last time
	opPin                         // start, end, offset
)

// Type describes statistics.
var Type = &engine.Type{
	ID: 12, Name: "stat", Class: 'd',
	New:    func() engine.Value { return new(Stat) },
	Events: []string{opCreate: "stat.create", opAdd: "stat.add"},
}

// Type implements engine.Value.
func (s *Stat) Type() *engine.Type { return Type }

// Empty implements engine.Value. A statistic that has been created stays.
func (s *Stat) Empty() bool { return s.schema.zone == nil }

// Size implements engine.Value.
func (s *Stat) Size() int64 {
	const overhead, cellBytes, keptBytes, pinBytes = 896, 80, 40, 24
	size := overhead + s.groupBytes + keptBytes*len(s.kept) + pinBytes*len(s.schema.pins)
	for p := range s.cells {
		size += cellBytes * s.cells[p].Len()
	}
	return int64(size)
}

// Encoding implements engine.Value.
func (s *Stat) Encoding() string { return "btree" }

func writeSettings(w *codec.Writer, s Settings) {
	w.String(s.Zone)
	for _, keep := range s.Keep {
		w.Int(keep)
	}
	w.Uint(uint64(len(s.Dims)))
	for _, name := range s.Dims {
		w.String(name)
	}
}

func writePin(w *codec.Writer, p pin) { w.Int(p.start).Int(p.end).Int(p.offset) }

func writeSample(w *codec.Writer, one *sample) {
	w.Int(one.at).Float(one.amount).String(one.group).Byte(one.periods)
	for p := range AllTime {
		if one.periods&(1<<p) != 0 {
			w.Int(one.at - one.starts[p])
		}
	}
}

// Encode implements engine.Value.
func (s *Stat) Encode(e *engine.Encoder) {
	writeSettings(e.Op(opCreate), s.schema.Settings)
	e.Op(opExtent).Int(s.count).Int(s.first).Int(s.last)
	for _, p := range s.schema.pins {
		writePin(e.Op(opPin), p)
	}
	for p, floor := range s.floors {
		e.Op(opDrop).Byte(byte(p)).Int(floor).Uint(0)
	}
	for p := int(AllTime); p >= 0; p-- { // all time first, whose strings the others share
		for c := range tree.Ascend(&s.cells[p], 0) {
			e.Op(opCell).Byte(byte(p)).Int(c.start).String(c.group).
				Int(c.Count).Float(c.Min).Float(c.Max).Float(c.sum).Float(c.carry)
		}
	}
}

// Freeze implements engine.Freezer.
func (s *Stat) Freeze() func(*engine.Encoder) {
	frozen := &Stat{schema: s.schema, floors: s.floors, first: s.first, last: s.last, count: s.count}
	for p := range s.cells {
		frozen.cells[p] = *s.cells[p].Freeze()
	}
	return frozen.Encode
}

// Apply implements engine.Value.
func (s *Stat) Apply(op engine.Op, r *codec.Reader) error {
	if s.Empty() != (op == opCreate) {
		return r.Fail("a statistic is created first, and once")
	}
	switch op {
	case opCreate:
		s.applyCreate(r)
	case opAdd:
		s.applyAdd(r)
	case opDrop:
		p, floor, n := Period(r.Byte()), r.Int(), r.Uint()
		if r.Err() != nil || p >= AllTime || floor > MaxTime || n > uint64(s.cells[p].Len()) {
			return r.Fail("the dropped cells are not in the statistic")
		}
		s.drop(nil, p, floor, int(n))
	case opCell:
		s.applyCell(r)
	case opExtent:
		if count, first, last := r.Int(), readTime(r), readTime(r); r.Err() == nil {
			s.count, s.first, s.last = count, first, last
		}
	case opPin:
		p := pin{span{r.Int(), r.Int()}, r.Int()}
		if r.Err() != nil || p.start < -2*MaxTime || p.start >= p.end || p.end > 2*MaxTime ||
			p.offset < -maxOffset || p.offset > maxOffset {
			return r.Fail("a statistic's time zone is out of range")
		}
		s.logged = s.logged.with(p)
		s.pin(p)
	default:
		return r.Fail("unknown statistic op")
	}
	return r.Err()
}

func (s *Stat) applyCreate(r *codec.Reader) {
	settings := Settings{Zone: string(r.Bytes())}
	for p := range settings.Keep {
		settings.Keep[p] = r.Int()
	}
	for n := r.Count(); n > 0; n-- {
		settings.Dims = append(settings.Dims, string(r.Bytes()))
	}
	if schema, err := NewSchema(settings); err != nil {
		_ = r.Fail(err.Error())
	} else if r.Err() == nil {
		s.Create(nil, schema)
	}
}

func (s *Stat) applyAdd(r *codec.Reader) {
	one := sample{at: readTime(r), amount: readFinite(r), group: s.readGroup(r), periods: r.Byte()}
	for p := range AllTime {
		if one.periods&(1<<p) != 0 {
			one.starts[p] = one.at - readTime(r)
		}
	}
	if math.Abs(one.amount) > MaxAmount {
		_ = r.Fail("an amount is too large")
	} else if r.Err() == nil {
		for p := range AllTime {
			if one.periods&(1<<p) != 0 {
				s.inferPins(p, one.starts[p])
			}
		}
		s.add(&one)
	}
}

func (s *Stat) applyCell(r *codec.Reader) {
	p, c := Period(r.Byte()), cell{start: r.Int(), group: s.readGroup(r)}
	c.Totals = Totals{Count: r.Int(), Min: readFinite(r), Max: readFinite(r), sum: readFinite(r), carry: readFinite(r)}
	if r.Err() != nil || p > AllTime || c.Count < 1 || c.start < -MaxTime || c.start > MaxTime {
		_ = r.Fail("a statistic's cell is out of range")
		return
	}
	if _, twice := tree.Get(&s.cells[p], c); twice {
		_ = r.Fail("a statistic's cell comes twice")
		return
	}
	if total, found := tree.Get(&s.cells[AllTime], cell{group: c.group}); found {
		c.group = total.group
	}
	s.inferPins(p, c.start)
	s.merge(p, c)
}

func readTime(r *codec.Reader) int64 {
	t := r.Int()
	if t < 0 || t > MaxTime {
		_ = r.Fail("a statistic's time is out of range")
	}
	return t
}

func readFinite(r *codec.Reader) float64 {
	f := r.Float()
	if math.IsNaN(f) || math.Abs(f) > MaxAmount*MaxAmount {
		_ = r.Fail("a statistic's total is out of range")
	}
	return f
}

func (s *Stat) readGroup(r *codec.Reader) string {
	group, end, values := r.Bytes(), 0, 0
	for ; end < len(group); values++ {
		end += 1 + int(group[end])
	}
	if end != len(group) || values != len(s.schema.Dims) {
		_ = r.Fail("a group does not have one value for each dimension")
	}
	return string(group)
}
