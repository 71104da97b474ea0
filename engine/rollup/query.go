package rollup

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ninegrid/ninegrid/engine/internal/tree"
)

// A Query asks for the totals of the amounts from one time up to, but not at, another.
type Query struct {
	From, To int64
	// By is the period of the rows. With AllTime they start at From.
	By    Period
	Where []Match
	// GroupBy holds distinct positions of dimensions.
	GroupBy []int
}

// A Match keeps the groups that have a value in the dimension at a position.
type Match struct {
	Dim   int
	Value string
}

// A Row is the totals of one bucket, for one combination of the values grouped by.
type Row struct {
	Start  int64
	Values []string
	Totals
}

// A piece is a run of whole buckets of one period.
type piece struct {
	period Period
	span
}

// A Plan is a query with the buckets that answer it. It is valid until the statistic changes, unless it is frozen.
type Plan struct {
	stat   *Stat
	query  Query
	pieces []piece
}

// Plan fails unless the query's range is a union of kept buckets, or differs from one only by time in which nothing was
// ever added. It takes logarithmic time.
func (s *Stat) Plan(now int64, q Query) (Plan, error) {
	pieces, err := s.plan(now, q)
	return Plan{s, q, pieces}, err
}

// Cells is the number of cells that Rows reads.
func (p *Plan) Cells() (n int) {
	for _, pc := range p.pieces {
		n += p.stat.rankOf(pc.period, pc.end) - p.stat.rankOf(pc.period, pc.start)
	}
	return n
}

// Freeze lets Rows run without the key's lock. It takes constant time, and needs the key held exclusively.
func (p *Plan) Freeze() {
	frozen := &Stat{schema: p.stat.schema}
	for period := range frozen.cells {
		frozen.cells[period] = *p.stat.cells[period].Freeze()
	}
	p.stat = frozen
}

// Rows returns the rows that have any amount, by time and then by values. Its cost follows the cells read.
func (p *Plan) Rows() []Row {
	s, q := p.stat, p.query
	var rows []Row
	var key []byte
	found, bucket := map[string]int{}, span{start: q.From} // the bucket's rows, by their values
	for _, pc := range p.pieces {
		for c := range tree.Ascend(&s.cells[pc.period], s.rankOf(pc.period, pc.start)) {
			if c.start >= pc.end {
				break
			}
			values := splitGroup(c.group)
			if slices.ContainsFunc(q.Where, func(m Match) bool { return values[m.Dim] != m.Value }) {
				continue
			}
			if q.By != AllTime && s.follow(&bucket, q.By, c.start) {
				clear(found)
			}
			key = key[:0]
			for _, dim := range q.GroupBy {
				key = append(append(key, byte(len(values[dim]))), values[dim]...)
			}
			i, known := found[string(key)]
			if !known {
				group := string(key)
				i, found[group] = len(rows), len(rows)
				own := splitGroup(group)
				rows = append(rows, Row{Start: bucket.start, Values: slices.Clone(own[:len(q.GroupBy)])})
			}
			rows[i].merge(c.Totals)
		}
	}
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), slices.Compare(a.Values, b.Values))
	})
	return rows
}

func splitGroup(group string) (values [MaxDims]string) {
	for i := 0; group != ""; i++ {
		end := 1 + int(group[0])
		values[i], group = group[1:end], group[end:]
	}
	return values
}

// plan returns, in the order of time, the fewest buckets that answer a query.
func (s *Stat) plan(now int64, q Query) ([]piece, error) {
	whole, shorter := span{q.From, q.To}, []Period{Day, Hour, Minute}
	switch {
	case q.By <= Day:
		return s.cover(now, whole, shorter[Day-q.By:])
	case q.By != AllTime:
		return s.cover(now, whole, append([]Period{q.By}, shorter...))
	case q.From <= s.first && s.last < q.To:
		return []piece{{AllTime, span{0, 1}}}, nil
	}
	if pieces, err := s.cover(now, whole, append([]Period{Month, Week}, shorter...)); err == nil {
		return pieces, nil
	}
	return s.cover(now, whole, append([]Period{Week}, shorter...)) // whole weeks need not end where months do
}

// cover fills a span with the kept buckets of the first period, and what is left on each side with the later ones.
func (s *Stat) cover(now int64, sp span, periods []Period) ([]piece, error) {
	if s.count == 0 || sp.start >= sp.end || sp.start > s.last || sp.end <= s.first {
		return nil, nil
	}
	if len(periods) == 0 {
		return nil, fmt.Errorf("the kept periods cannot answer exactly from %s to %s; use the bounds of a period "+
			"that is kept for that time", s.spell(max(sp.start, s.first)), s.spell(min(sp.end, s.last+1)))
	}
	p, inner := periods[0], sp
	if sp.start <= s.first {
		inner.start = s.schema.start(p, s.first)
		if s.cells[p].Len() > 0 { // a cell without pins may begin before its bucket does by today's data
			inner.start = min(inner.start, s.schema.start(p, tree.At(&s.cells[p], 0).start))
		}
	}
	if sp.end > s.last {
		inner.end = s.schema.end(p, s.last)
	}
	inner.start = max(inner.start, s.horizon(p, now))
	if inner.start < inner.end {
		inner = span{s.schema.end(p, inner.start-1), s.schema.start(p, inner.end)}
	}
	if inner.start >= inner.end {
		return s.cover(now, sp, periods[1:])
	}
	before, errBefore := s.cover(now, span{sp.start, inner.start}, periods[1:])
	after, errAfter := s.cover(now, span{inner.end, sp.end}, periods[1:])
	return slices.Concat(before, []piece{{p, inner}}, after), cmp.Or(errBefore, errAfter)
}

func (s *Stat) spell(t int64) string {
	zone := time.FixedZone("", int(s.schema.offsetAt(t)/1000))
	return time.UnixMilli(t).In(zone).Format("2006-01-02T15:04:05.999Z07:00")
}
