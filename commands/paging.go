package commands

import (
	"iter"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/engine/store/members"
)

const limitSyntax = " [LIMIT offset count]"

// An orderedMember is a member with what orders it.
type orderedMember[T any] interface {
	Name() []byte
	Compare(T) int
}

// A ranking is members in order: a board's list, or a node's edges.
type ranking[T any] interface {
	Len() int
	Find(name []byte) (T, bool)
	Each(position int, yield func(T) bool)
}

// A window is the rows that a query wants, counted after its filters.
type window struct{ offset, count int }

// limit reads the operands of LIMIT. As in Redis, a negative count is all the rest.
func (a *cursor) limit() window {
	const most = math.MaxInt / 2
	offset, count := a.whole("LIMIT's offset", 0, math.MaxInt64), a.whole("LIMIT's count", -1, math.MaxInt64)
	if count < 0 {
		count = most
	}
	return window{int(min(offset, most)), int(min(count, most))}
}

// A pager cuts windows out of rankings, within one allowance of work. It keeps its memory.
type pager[T orderedMember[T]] struct {
	// rows has what page has appended.
	rows []T
	// bounded makes page stop at the first member that does not come before bound.
	bounded bool
	bound   T

	limit, work int
}

// begin empties the pager for a new query.
func (p *pager[T]) begin(c *call) { p.end(); p.limit = c.inst.Settings().QueryMaxWork }

// end lets go of the rows.
func (p *pager[T]) end() {
	const maxKeptRows = 4096
	clear(p.rows)
	if cap(p.rows) > maxKeptRows {
		p.rows = nil
	}
	*p = pager[T]{rows: p.rows[:0]}
}

// spend counts members that were examined.
func (p *pager[T]) spend(n int) error {
	p.work += n
	if p.work > p.limit {
		return errorf("the query examines more than query-max-work (%d) members or edges; narrow it", p.limit)
	}
	return nil
}

// page appends to rows a window of the members that pass the filter. Without a filter that costs only the window.
// With one it reads the ranking in order, unless the names that members must be among are fewer than that would read.
func (p *pager[T]) page(list ranking[T], filter *members.Filter, w window) error {
	size := list.Len()
	if w.count == 0 || w.offset >= size {
		return nil
	}
	if filter.Empty() {
		list.Each(w.offset, func(m T) bool { return p.within(m) && p.take(m, &w) })
		return nil
	}
	budget, driver := p.limit-p.work, filter.Driver()
	if driver != nil {
		names := driver.Len()
		if wanted := min(w.offset+w.count, names); float64(wanted)*float64(size) > float64(names)*float64(names) &&
			names <= budget {
			return p.drive(list, driver, filter, w)
		} else if names <= budget/2 {
			budget = min(4*names, budget-names) // in case they all lie at the far end
		}
	}
	start := len(p.rows)
	examined := p.scan(list, filter, w, budget)
	if examined > budget && driver != nil {
		p.rows, p.work = p.rows[:start], p.work+budget
		return p.drive(list, driver, filter, w)
	}
	return p.spend(examined)
}

func (p *pager[T]) within(m T) bool { return !p.bounded || m.Compare(p.bound) < 0 }

// take appends a row, and reports whether the window has room for another.
func (p *pager[T]) take(m T, w *window) bool {
	p.rows = append(p.rows, m)
	w.count--
	return w.count > 0
}

// scan reads in order, and returns how many members it examined: more than budget if it gave up.
func (p *pager[T]) scan(list ranking[T], filter *members.Filter, w window, budget int) (examined int) {
	list.Each(0, func(m T) bool {
		examined++
		if examined > budget || !p.within(m) {
			return false
		}
		if !filter.KeepsName(m.Name()) {
			return true
		}
		w.offset--
		return w.offset >= 0 || p.take(m, &w)
	})
	return examined
}

// drive looks each of the names up in the ranking.
func (p *pager[T]) drive(list ranking[T], names members.Listable, filter *members.Filter, w window) error {
	if err := p.spend(names.Len()); err != nil {
		return err
	}
	const maxWarmed = 2048 // more would push one another out of the cache
	if edges, ok := list.(interface{ Warm(iter.Seq[[]byte]) }); ok && names.Len() <= maxWarmed {
		edges.Warm(names.Names())
	}
	start := len(p.rows)
	for name := range names.Names() {
		if m, found := list.Find(name); found && p.within(m) && filter.KeepsDriven(names, name) {
			p.rows = append(p.rows, m)
		}
	}
	found := p.rows[start:]
	slices.SortFunc(found, func(a, b T) int { return a.Compare(b) })
	kept := copy(found, found[min(w.offset, len(found)):min(w.offset+w.count, len(found))])
	p.rows = slices.Delete(p.rows, start+kept, len(p.rows))
	return nil
}
