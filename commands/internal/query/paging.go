package query

import (
	"iter"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine/store/members"
)

const LimitSyntax = " [LIMIT offset count]"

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

// A Window is the rows that a query wants, counted after its filters.
type Window struct{ offset, Count int }

// ParseLimit reads the operands of LIMIT. As in Redis, a negative count is all the rest.
func ParseLimit(c *call.Call) Window {
	const most = math.MaxInt / 2
	offset, count := c.Whole("LIMIT's offset", 0, math.MaxInt64), c.Whole("LIMIT's count", -1, math.MaxInt64)
	if count < 0 {
		count = most
	}
	return Window{int(min(offset, most)), int(min(count, most))}
}

// A Pager cuts windows out of rankings, within one allowance of work. It keeps its memory.
type Pager[T orderedMember[T]] struct {
	// Rows has what Page has appended.
	Rows []T
	// Bounded makes Page stop at the first member that does not come before Bound.
	Bounded bool
	Bound   T

	Limit, Work int
}

// Begin empties the pager for a new query.
func (p *Pager[T]) Begin(c *call.Call) { p.End(); p.Limit = c.Server.Settings().QueryMaxWork }

// End lets go of the rows.
func (p *Pager[T]) End() {
	const maxKeptRows = 4096
	clear(p.Rows)
	if cap(p.Rows) > maxKeptRows {
		p.Rows = nil
	}
	*p = Pager[T]{Rows: p.Rows[:0]}
}

// Spend counts members that were examined.
func (p *Pager[T]) Spend(n int) error {
	p.Work += n
	if p.Work > p.Limit {
		return call.Errorf("the query examines more than query-max-work (%d) members or edges; narrow it", p.Limit)
	}
	return nil
}

// Page appends to Rows a window of the members that pass the filter. Without a filter that costs only the window.
// With one it reads the ranking in order, unless the names that members must be among are fewer than that would read.
func (p *Pager[T]) Page(list ranking[T], filter *members.Filter, w Window) error {
	size := list.Len()
	if w.Count == 0 || w.offset >= size {
		return nil
	}
	if filter.Empty() {
		list.Each(w.offset, func(m T) bool { return p.within(m) && p.take(m, &w) })
		return nil
	}
	budget, driver := p.Limit-p.Work, filter.Driver()
	if driver != nil {
		names := driver.Len()
		if wanted := min(w.offset+w.Count, names); float64(wanted)*float64(size) > float64(names)*float64(names) &&
			names <= budget {
			return p.drive(list, driver, filter, w)
		} else if names <= budget/2 {
			budget = min(4*names, budget-names) // in case they all lie at the far end
		}
	}
	start := len(p.Rows)
	examined := p.scan(list, filter, w, budget)
	if examined > budget && driver != nil {
		p.Rows, p.Work = p.Rows[:start], p.Work+budget
		return p.drive(list, driver, filter, w)
	}
	return p.Spend(examined)
}

func (p *Pager[T]) within(m T) bool { return !p.Bounded || m.Compare(p.Bound) < 0 }

// take appends a row, and reports whether the window has room for another.
func (p *Pager[T]) take(m T, w *Window) bool {
	p.Rows = append(p.Rows, m)
	w.Count--
	return w.Count > 0
}

// scan reads in order, and returns how many members it examined: more than budget if it gave up.
func (p *Pager[T]) scan(list ranking[T], filter *members.Filter, w Window, budget int) (examined int) {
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
func (p *Pager[T]) drive(list ranking[T], names members.Listable, filter *members.Filter, w Window) error {
	if err := p.Spend(names.Len()); err != nil {
		return err
	}
	const maxPrefetched = 2048 // more would push one another out of the cache
	if edges, ok := list.(interface{ PrefetchNames(iter.Seq[[]byte]) }); ok && names.Len() <= maxPrefetched {
		edges.PrefetchNames(names.Names())
	}
	start := len(p.Rows)
	for name := range names.Names() {
		if m, found := list.Find(name); found && p.within(m) && filter.KeepsDriven(names, name) {
			p.Rows = append(p.Rows, m)
		}
	}
	found := p.Rows[start:]
	slices.SortFunc(found, func(a, b T) int { return a.Compare(b) })
	kept := copy(found, found[min(w.offset, len(found)):min(w.offset+w.Count, len(found))])
	p.Rows = slices.Delete(p.Rows, start+kept, len(p.Rows))
	return nil
}
