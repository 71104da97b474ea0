package relations

import (
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/relation"
)

// MaxWalkSteps is the number of relations that a walk may follow.
const MaxWalkSteps = 4

// An edgeQuery is the query of REL.LIST, REL.COMMON or REL.WALK. A connection has one, which keeps its memory.
type edgeQuery struct {
	edgeOptions
	filters [MaxWalkSteps]query.Filters
	pager   query.Pager[relation.Edge]
}

type edgeOptions struct {
	steps               [MaxWalkSteps]edgeStep
	last                int // the index of the last step
	window              query.Window
	rows                query.RowLayout
	hasWindow, withTime bool
	list, other         relation.List
	// cursor is the first place after the row that AFTER names.
	cursor    relation.Edge
	hasCursor bool
	rest      query.Part[relation.Edge]
}

// An edgeStep follows one relation.
type edgeStep struct {
	key       []byte
	direction relation.Direction
	relation  *relation.Relation
}

func (q *edgeQuery) reset() {
	for i := range q.last + 1 {
		q.filters[i].Reset()
	}
	q.edgeOptions = edgeOptions{}
	q.pager.End()
}

// prepare reads the direction and the options, and opens every key. option is offered each keyword but a join's.
func (q *edgeQuery) prepare(c *call.Call, key []byte, option func(keyword string) bool) (err error) {
	const defaultCount = 100
	q.steps[0], q.window.Count = edgeStep{key: key, direction: parseDirection(c)}, defaultCount
	for c.More() {
		if keyword := c.Keyword(); !q.rows.ParseJoin(c, keyword) && !option(keyword) {
			c.FailUnknown()
		}
	}
	err = c.Done()
	for i := 0; i <= q.last && err == nil; i++ {
		q.steps[i].relation, err = engine.Read[*relation.Relation](c.Tx, q.steps[i].key)
		if err == nil {
			err = q.filters[i].Open(c)
		}
	}
	q.pager.Begin(c)
	return err
}

func (q *edgeQuery) parseCount(c *call.Call, keyword string) bool {
	if keyword == "COUNT" {
		c.Once(q.hasWindow, "COUNT")
		q.hasWindow, q.window.Count = true, int(min(c.Whole("COUNT", 1, math.MaxInt64), math.MaxInt/4))
	}
	return keyword == "COUNT"
}

// parseShared reads the options that REL.LIST and REL.WALK both have.
func (q *edgeQuery) parseShared(c *call.Call, keyword string) bool {
	switch keyword {
	case "WITHTIME":
		q.rows.Ask(&q.withTime)
	case "AFTER":
		c.Once(q.hasCursor, "AFTER")
		time := c.Whole("AFTER's time", 0, relation.MaxTime)
		q.hasCursor, q.cursor = true, relation.EdgeAt(time, query.NameAfter(c.Operand("AFTER's node")))
	default:
		return q.filters[q.last].ParseWithoutFields(c, keyword)
	}
	return true
}

// follow appends to the pager's rows a window of a node's edges in one step.
func (q *edgeQuery) follow(step int, node []byte, w query.Window) error {
	q.list = q.steps[step].relation.List(node, q.steps[step].direction)
	if q.hasCursor && step == q.last {
		q.rest = query.Part[relation.Edge]{Whole: &q.list, From: q.list.Position(q.cursor), To: q.list.Len()}
		return q.pager.Page(&q.rest, &q.filters[step].Filter, w)
	}
	return q.pager.Page(&q.list, &q.filters[step].Filter, w)
}

func (q *edgeQuery) reply(c *call.Call) {
	c.Out.Array(len(q.pager.Rows))
	for _, e := range q.pager.Rows {
		q.rows.BeginRow(c, e.Name())
		if q.withTime {
			c.Out.Int(e.Time)
		}
		q.rows.EndRow(c, e.Name())
	}
}

func runRelList(c *call.Call) error {
	key, node, q := c.Bytes(), c.Bytes(), call.Scratch[edgeQuery](c)
	defer q.reset()
	if err := q.prepare(c, key, func(keyword string) bool {
		if keyword != "LIMIT" {
			return q.parseShared(c, keyword)
		}
		c.Once(q.hasWindow, "LIMIT")
		q.hasWindow, q.window = true, query.ParseLimit(c)
		return true
	}); err != nil {
		return err
	}
	err := q.follow(0, node, q.window)
	q.reply(c)
	return err
}

// runRelCommon lists the first node's edges, filtered by the other's.
func runRelCommon(c *call.Call) error {
	key, node, other, q := c.Bytes(), c.Bytes(), c.Bytes(), call.Scratch[edgeQuery](c)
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

func runRelWalk(c *call.Call) error {
	key, node, q := c.Bytes(), c.Bytes(), call.Scratch[edgeQuery](c)
	defer q.reset()
	if err := q.prepare(c, key, func(keyword string) bool {
		switch {
		case keyword != "HOP":
			return q.parseCount(c, keyword) || q.parseShared(c, keyword)
		case q.last == MaxWalkSteps-1:
			c.Fail(call.Errorf("a walk follows at most %d relations, so it takes %d HOPs", MaxWalkSteps, MaxWalkSteps-1))
		default:
			q.last++
			q.steps[q.last] = edgeStep{key: c.Operand("HOP's key"), direction: parseDirection(c)}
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
		for _, e := range q.pager.Rows {
			frontier = append(frontier, e.Name())
		}
		q.pager.Rows = q.pager.Rows[:0]
	}
}

// advance leaves in the pager's rows the distinct nodes that one step reaches from the frontier: all of them, or in
// the last step the newest. There, a list is read only while its edges are newer than the oldest one that would stay.
func (q *edgeQuery) advance(step int, frontier [][]byte) error {
	p, wanted := &q.pager, q.window.Count
	if step < q.last {
		wanted = math.MaxInt / 4
	} else if q.hasCursor && len(frontier) > 1 {
		q.filters[step].In(newEarlierRows(q, frontier), false)
	}
	for _, node := range frontier {
		before := len(p.Rows)
		// One more than the allowance shows that it is exceeded.
		err := q.follow(step, node, query.Window{Count: min(wanted, p.Limit-p.Work+1)})
		if err == nil && q.filters[step].Empty() { // page counts only what it filters
			err = p.Spend(len(p.Rows) - before)
		}
		if err != nil {
			return err
		}
		if len(p.Rows) >= 2*wanted {
			q.keepNewest(wanted)
			if len(p.Rows) == wanted {
				p.Bounded, p.Bound = true, p.Rows[wanted-1]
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
	slices.SortFunc(q.pager.Rows, relation.Edge.Compare)
	q.keepDistinct(count)
}

// keepDistinct keeps the first row of each of the first count nodes.
func (q *edgeQuery) keepDistinct(count int) {
	seen := make(map[string]struct{}, min(count, len(q.pager.Rows)))
	q.pager.Rows = slices.DeleteFunc(q.pager.Rows, func(e relation.Edge) bool {
		_, repeated := seen[string(e.Name())]
		if repeated || len(seen) == count {
			return true
		}
		seen[string(e.Name())] = struct{}{}
		return false
	})
}
