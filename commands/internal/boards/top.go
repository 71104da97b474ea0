package boards

import (
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine/board"
)

// maxQueryTags bounds the TAG options of a query, each of which is tested on every member that is read.
const maxQueryTags = 64

// A rankQuery is the query of RANK.TOP. A connection has one, which keeps its memory.
type rankQuery struct {
	rankOptions
	tags    [][]byte
	filters query.Filters
	pager   query.Pager[board.Place]
}

type rankOptions struct {
	window                        query.Window
	rows                          query.RowLayout
	hasLimit, withTier, withScore bool
	hasTiers, hasCursor           bool
	low, high                     int32
	// cursor is the first place after the row that AFTER names.
	cursor board.Place
	names  board.Names
	list   board.List
	part   query.Part[board.Place]
}

func (q *rankQuery) reset() {
	q.rankOptions = rankOptions{}
	clear(q.tags)
	q.tags = q.tags[:0]
	q.filters.Reset()
	q.pager.End()
}

func (q *rankQuery) parse(c *call.Call) {
	const defaultCount = 50
	q.window.Count, q.low, q.high = defaultCount, math.MinInt32, math.MaxInt32
	for c.More() {
		switch keyword := c.Keyword(); keyword {
		case "LIMIT":
			c.Once(q.hasLimit, "LIMIT")
			q.hasLimit, q.window = true, query.ParseLimit(c)
		case "TAG":
			if len(q.tags) == maxQueryTags {
				c.Fail(call.Errorf("a query takes at most %d TAGs", maxQueryTags))
			}
			q.tags = append(q.tags, c.Operand("TAG's tag"))
		case "TIERS":
			c.Once(q.hasTiers, "TIERS")
			q.hasTiers, q.low, q.high = true, parseTier(c, "the low tier"), parseTier(c, "the high tier")
			if q.low > q.high {
				c.Fail(call.Errorf("TIERS takes the low tier first, and %d is above %d", q.low, q.high))
			}
		case "AFTER":
			c.Once(q.hasCursor, "AFTER")
			tier, score := parseTier(c, "AFTER's tier"), c.Number("AFTER's score")
			q.hasCursor, q.cursor = true, board.PlaceOf(tier, score, query.NameAfter(c.Operand("AFTER's member")))
		case "WITHTIER":
			q.rows.Ask(&q.withTier)
		case "WITHSCORE":
			q.rows.Ask(&q.withScore)
		default:
			if !q.rows.ParseJoin(c, keyword) && !q.filters.ParseWithoutFields(c, keyword) {
				c.FailUnknown()
			}
		}
	}
}

// Has implements members.Set for the members that have all of the query's tags.
func (q *rankQuery) Has(name []byte) bool {
	m, _ := q.names.Board.Get(name, q.names.Now)
	return !slices.ContainsFunc(q.tags, func(tag []byte) bool { return !m.Tags.Has(tag) })
}

// page leaves the rows in the pager. It reads the list of the rarest tag, and tests the others as a filter.
func (q *rankQuery) page(c *call.Call, b *board.Board) error {
	var tag []byte
	if len(q.tags) > 0 {
		tag = b.Rarest(q.tags)
	}
	if len(q.tags) > 1 {
		q.names = board.Names{Board: b, Now: c.Tx.Now()}
		q.filters.In(q, true)
	}
	q.list = b.List(tag, len(q.tags) > 0, c.Tx.Now())
	q.pager.Begin(c)
	if !q.hasTiers && !q.hasCursor {
		return q.pager.Page(&q.list, &q.filters.Filter, q.window)
	}
	q.part.Whole = &q.list
	q.part.From, q.part.To = q.list.Tiers(q.low, q.high)
	if q.hasCursor {
		q.part.From = max(q.part.From, q.list.Position(q.cursor))
	}
	return q.pager.Page(&q.part, &q.filters.Filter, q.window)
}

func runRankTop(c *call.Call) error {
	key, q := c.Bytes(), call.Scratch[rankQuery](c)
	defer q.reset()
	q.parse(c)
	b, err := readBoard(c, key)
	if err != nil {
		return err
	}
	if err := q.filters.Open(c); err != nil {
		return err
	}
	if err := q.page(c, b); err != nil {
		return err
	}
	c.Out.Array(len(q.pager.Rows))
	for _, place := range q.pager.Rows {
		q.rows.BeginRow(c, place.Name())
		if q.withTier {
			c.Out.Int(int64(place.Tier))
		}
		if q.withScore {
			c.Out.PlainDouble(place.Score)
		}
		q.rows.EndRow(c, place.Name())
	}
	return nil
}
