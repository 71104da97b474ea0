package commands

import (
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/relation"
)

// maxWalkSteps is the number of relations that a walk may follow.
const maxWalkSteps = 4

// An edgeQuery is the query of REL.LIST, REL.COMMON or REL.WALK. A connection has one, which keeps its memory.
type edgeQuery struct {
	edgeOptions
	filters [maxWalkSteps]filters
	pager   pager[relation.Edge]
}

type edgeOptions struct {
	steps               [maxWalkSteps]edgeStep
	last                int // the index of the last step
	window              window
	rows                rowLayout
	hasWindow, withTime bool
	list, other         relation.List
}

// An edgeStep follows one relation.
type edgeStep struct {
	key       []byte
	direction relation.Direction
	relation  *relation.Relation
}

func (q *edgeQuery) reset() {
	for i := range q.last + 1 {
		q.filters[i].reset()
	}
	q.edgeOptions = edgeOptions{}
	q.pager.end()
}

// prepare reads the direction and the options, and opens every key. option is offered each keyword but a join's.
func (q *edgeQuery) prepare(c *call, key []byte, option func(keyword string) bool) (err error) {
	const defaultCount = 100
	q.steps[0], q.window.count = edgeStep{key: key, direction: c.direction()}, defaultCount
	for c.more() {
		if keyword := c.keyword(); !q.rows.parseJoin(c, keyword) && !option(keyword) {
			c.failUnknown()
		}
	}
	err = c.done()
	for i := 0; i <= q.last && err == nil; i++ {
		q.steps[i].relation, err = engine.Read[*relation.Relation](c.tx, q.steps[i].key)
		if err == nil {
			err = q.filters[i].open(c)
		}
	}
	q.pager.begin(c)
	return err
}

func (q *edgeQuery) parseCount(c *call, keyword string) bool {
	if keyword == "COUNT" {
		c.once(q.hasWindow, "COUNT")
		q.hasWindow, q.window.count = true, int(min(c.whole("COUNT", 1, math.MaxInt64), math.MaxInt/4))
	}
	return keyword == "COUNT"
}

// parseShared reads the options that REL.LIST and REL.WALK both have.
func (q *edgeQuery) parseShared(c *call, keyword string) bool {
	if keyword == "WITHTIME" {
		q.rows.ask(&q.withTime)
		return true
	}
	return q.filters[q.last].parseWithoutFields(c, keyword)
}

// follow appends to the pager's rows a window of a node's edges in one step.
func (q *edgeQuery) follow(step int, node []byte, w window) error {
	q.list = q.steps[step].relation.List(node, q.steps[step].direction)
	return q.pager.page(&q.list, &q.filters[step].Filter, w)
}

func (q *edgeQuery) reply(c *call) {
	c.out.Array(len(q.pager.rows))
	for _, e := range q.pager.rows {
		q.rows.beginRow(c, e.Name())
		if q.withTime {
			c.out.Int(e.Time)
		}
		q.rows.endRow(c, e.Name())
	}
}

func runRelList(c *call) error {
	key, node, q := c.bytes(), c.bytes(), scratch[edgeQuery](c)
	defer q.reset()
	if err := q.prepare(c, key, func(keyword string) bool {
		if keyword != "LIMIT" {
			return q.parseShared(c, keyword)
		}
		c.once(q.hasWindow, "LIMIT")
		q.hasWindow, q.window = true, c.limit()
		return true
	}); err != nil {
		return err
	}
	err := q.follow(0, node, q.window)
	q.reply(c)
	return err
}

// runRelCommon lists the first node's edges, filtered by the other's.
func runRelCommon(c *call) error {
	key, node, other, q := c.bytes(), c.bytes(), c.bytes(), scratch[edgeQuery](c)
	defer q.reset()
	if err := q.prepare(c, key, func(keyword string) bool { return q.parseCount(c, keyword) }); err != nil {
		return err
	}
	q.other = q.steps[0].relation.List(other, q.steps[0].direction)
	q.filters[0].In(&q.other, true)
	err := q.follow(0, node, q.window)
	q.reply(c)
	return err
}

func runRelWalk(c *call) error {
	key, node, q := c.bytes(), c.bytes(), scratch[edgeQuery](c)
	defer q.reset()
	if err := q.prepare(c, key, func(keyword string) bool {
		switch {
		case keyword != "HOP":
			return q.parseCount(c, keyword) || q.parseShared(c, keyword)
		case q.last == maxWalkSteps-1:
			c.fail(errorf("a walk follows at most %d relations, so it takes %d HOPs", maxWalkSteps, maxWalkSteps-1))
		default:
			q.last++
			q.steps[q.last] = edgeStep{key: c.operand("HOP's key"), direction: c.direction()}
		}
		return true
	}); err != nil {
		return err
	}
	frontier := [][]byte{node}
	for step := 0; ; step++ {
		if err := q.advance(step, frontier); err != nil {
			return err
		}
		if step == q.last {
			q.reply(c)
			return nil
		}
		frontier = frontier[:0]
		for _, e := range q.pager.rows {
			frontier = append(frontier, e.Name())
		}
		q.pager.rows = q.pager.rows[:0]
	}
}

// advance leaves in the pager's rows the distinct nodes that one step reaches from the frontier: all of them, or in
// the last step the newest. There, a list is read only while its edges are newer than the oldest one that would stay.
func (q *edgeQuery) advance(step int, frontier [][]byte) error {
	p, wanted := &q.pager, q.window.count
	if step < q.last {
		wanted = math.MaxInt / 4
	}
	for _, node := range frontier {
		before := len(p.rows)
		// One more than the allowance shows that it is exceeded.
		err := q.follow(step, node, window{count: min(wanted, p.limit-p.work+1)})
		if err == nil && q.filters[step].Empty() { // page counts only what it filters
			err = p.spend(len(p.rows) - before)
		}
		if err != nil {
			return err
		}
		if len(p.rows) >= 2*wanted {
			q.keepNewest(wanted)
			if len(p.rows) == wanted {
				p.bounded, p.bound = true, p.rows[wanted-1]
			}
		}
	}
	if step == q.last {
		q.keepNewest(wanted)
	} else if len(frontier) > 1 {
		q.keepDistinct(wanted)
	}
	return nil
}

func (q *edgeQuery) keepNewest(count int) {
	slices.SortFunc(q.pager.rows, relation.Edge.Compare)
	q.keepDistinct(count)
}

// keepDistinct keeps the first row of each of the first count nodes.
func (q *edgeQuery) keepDistinct(count int) {
	seen := make(map[string]struct{}, min(count, len(q.pager.rows)))
	q.pager.rows = slices.DeleteFunc(q.pager.rows, func(e relation.Edge) bool {
		_, repeated := seen[string(e.Name())]
		if repeated || len(seen) == count {
			return true
		}
		seen[string(e.Name())] = struct{}{}
		return false
	})
}
