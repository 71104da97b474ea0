// Package boards has the RANK commands, which keep leaderboards.
package boards

import (
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/board"
)

// Family returns the rows of this package for the command table.
func Family() call.Family {
	return call.Family{Group: "board", Types: []*engine.Type{board.Type}, Specs: []call.Spec{
		{Name: "rank.set", Arity: -3, Flags: call.FlagWrite | call.FlagDenyOOM | call.FlagFast,
			Keys: call.FirstKey(call.Writes), Run: runRankSet,
			Syntax: "key member [TIER tier] [SCORE score|INCRBY increment] [TAGS count [tag ...]]" +
				" [FALLBACK tier seconds]",
			Summary:  "Sets a member's tier, score and tags, and the tier that it falls to unless renewed.",
			Prefetch: call.ElementAt(2)},
		{Name: "rank.top", Arity: -2, Flags: call.FlagReadOnly | call.FlagJoins, Keys: call.FirstKey(call.Reads),
			MoreKeys: query.Keys(2), Run: runRankTop,
			Syntax:  "key [TAG tag]" + query.NameFilterSyntax + query.LimitSyntax + " [WITHTIER] [WITHSCORE]" + query.JoinSyntax,
			Summary: "Lists members by tier and then score, overall or under one tag."},
		{Name: "rank.get", Arity: -3, Flags: call.FlagReadOnly | call.FlagFast, Keys: call.FirstKey(call.Reads),
			Run: runRankGet, Syntax: "key member [TAG tag]", Summary: "Returns a member's tier, score, tags and position.",
			Prefetch: call.ElementAt(2)},
		{Name: "rank.count", Arity: -2, Flags: call.FlagReadOnly | call.FlagFast, Keys: call.FirstKey(call.Reads),
			Run: runRankCount, Syntax: "key [TAG tag] [TIER tier]",
			Summary: "Counts the members of a board, a tag or a tier."},
		{Name: "rank.del", Arity: -3, Flags: call.FlagWrite | call.FlagFast, Keys: call.FirstKey(call.Writes),
			Run: runRankDel, Syntax: "key member [member ...]", Summary: "Removes members from a board and its tags.",
			Prefetch: call.ElementAt(2)},
	}}
}

func parseTier(c *call.Call, name string) int32 {
	return int32(c.Whole(name, math.MinInt32, math.MaxInt32))
}

// A rankChange is the options of RANK.SET.
type rankChange struct {
	hasTier, hasScore, adds, hasTags bool
	tier, fallbackTier               int32
	score                            float64
	tags                             [][]byte
	fallbackIn                       int64
}

func (r *rankChange) parse(c *call.Call) {
	for c.More() {
		switch keyword := c.Keyword(); keyword {
		case "TIER":
			c.Once(r.hasTier, "TIER")
			r.hasTier, r.tier = true, parseTier(c, "TIER")
		case "SCORE", "INCRBY":
			c.Once(r.hasScore, "of SCORE and INCRBY")
			r.hasScore, r.adds, r.score = true, keyword == "INCRBY", c.Number(keyword)
		case "TAGS":
			c.Once(r.hasTags, "TAGS")
			r.hasTags, r.tags = true, c.Counted("TAGS", 1)
		case "FALLBACK":
			c.Once(r.fallbackIn != 0, "FALLBACK")
			r.fallbackTier, r.fallbackIn = parseTier(c, "FALLBACK's tier"), c.Seconds("FALLBACK's seconds", 1)
		default:
			c.FailUnknown()
		}
	}
}

func (r *rankChange) applyTo(m *board.Member, now int64) {
	if r.hasTier {
		m.Tier, m.Fallback = r.tier, board.Fallback{}
	}
	if r.adds {
		m.Score += r.score
	} else if r.hasScore {
		m.Score = r.score + 0 // no negative zero
	}
	if r.hasTags {
		m.Tags = m.Tags.Replaced(r.tags)
	}
	if r.fallbackIn != 0 {
		m.Fallback = board.Fallback{At: now + r.fallbackIn, Tier: r.fallbackTier}
	}
}

func runRankSet(c *call.Call) error {
	key, name := c.Bytes(), c.Bytes()
	var change rankChange
	change.parse(c)
	if err := c.Done(); err != nil {
		return err
	}
	b, fx, err := engine.Create[*board.Board](c.Tx, key, board.Type)
	if err != nil {
		return err
	}
	m, _ := b.Get(name, c.Tx.Now())
	change.applyTo(&m, c.Tx.Now())
	if math.IsNaN(m.Score) {
		return call.Errorf("resulting score is not a number (NaN)")
	}
	c.Out.Bool(b.Put(fx, name, m))
	return nil
}

func runRankDel(c *call.Call) error {
	b, fx, err := engine.Write[*board.Board](c.Tx, c.Bytes())
	var removed int64
	for _, name := range c.Rest() {
		if b != nil && b.Remove(fx, name) {
			removed++
		}
	}
	c.Out.Int(removed)
	return err
}

// A tagOption picks one of a board's lists.
type tagOption struct {
	given bool
	tag   []byte
}

func (t *tagOption) parse(c *call.Call, keyword string) bool {
	if keyword == "TAG" {
		c.Once(t.given, "TAG")
		t.given, t.tag = true, c.Operand("TAG's tag")
	}
	return keyword == "TAG"
}

// open ends the parsing and returns the list. A missing key reads as an empty board.
func (t *tagOption) open(c *call.Call, key []byte) (*board.Board, board.List, error) {
	if err := c.Done(); err != nil {
		return nil, board.List{}, err
	}
	b, err := engine.Read[*board.Board](c.Tx, key)
	if b == nil {
		b = new(board.Board)
	}
	return b, b.List(t.tag, t.given, c.Tx.Now()), err
}

func runRankGet(c *call.Call) error {
	key, name := c.Bytes(), c.Bytes()
	var tag tagOption
	for c.More() {
		if !tag.parse(c, c.Keyword()) {
			c.FailUnknown()
		}
	}
	b, list, err := tag.open(c, key)
	if err != nil {
		return err
	}
	if _, listed := list.Find(name); !listed {
		c.Out.Null()
		return nil
	}
	m, _ := b.Get(name, c.Tx.Now())
	c.Out.Map(4)
	c.Out.BulkString("tier")
	c.Out.Int(int64(m.Tier))
	c.Out.BulkString("score")
	c.Out.PlainDouble(m.Score)
	c.Out.BulkString("tags")
	c.Out.Array(m.Tags.Len())
	for tag := range m.Tags.All() {
		c.Out.BulkString(tag)
	}
	c.Out.BulkString("position")
	c.Out.Int(int64(list.Position(m.Place)))
	return nil
}

func runRankCount(c *call.Call) error {
	key := c.Bytes()
	var tag tagOption
	var tier int32
	hasTier := false
	for c.More() {
		if keyword := c.Keyword(); keyword == "TIER" {
			c.Once(hasTier, "TIER")
			hasTier, tier = true, parseTier(c, "TIER")
		} else if !tag.parse(c, keyword) {
			c.FailUnknown()
		}
	}
	_, list, err := tag.open(c, key)
	switch {
	case err != nil:
	case hasTier:
		c.Out.Int(int64(list.CountTier(tier)))
	default:
		c.Out.Int(int64(list.Len()))
	}
	return err
}

// A rankQuery is the query of RANK.TOP. A connection has one, which keeps its memory.
type rankQuery struct {
	rankOptions
	filters query.Filters
	pager   query.Pager[board.Place]
}

type rankOptions struct {
	tag                           tagOption
	window                        query.Window
	rows                          query.RowLayout
	hasLimit, withTier, withScore bool
	list                          board.List
}

func (q *rankQuery) reset() {
	q.rankOptions = rankOptions{}
	q.filters.Reset()
	q.pager.End()
}

func (q *rankQuery) parse(c *call.Call) {
	const defaultCount = 50
	for q.window.Count = defaultCount; c.More(); {
		switch keyword := c.Keyword(); keyword {
		case "LIMIT":
			c.Once(q.hasLimit, "LIMIT")
			q.hasLimit, q.window = true, query.ParseLimit(c)
		case "WITHTIER":
			q.rows.Ask(&q.withTier)
		case "WITHSCORE":
			q.rows.Ask(&q.withScore)
		default:
			if !q.tag.parse(c, keyword) && !q.rows.ParseJoin(c, keyword) && !q.filters.ParseWithoutFields(c, keyword) {
				c.FailUnknown()
			}
		}
	}
}

func runRankTop(c *call.Call) (err error) {
	key, q := c.Bytes(), call.Scratch[rankQuery](c)
	defer q.reset()
	q.parse(c)
	_, q.list, err = q.tag.open(c, key)
	if err != nil {
		return err
	}
	if err := q.filters.Open(c); err != nil {
		return err
	}
	q.pager.Begin(c)
	if err := q.pager.Page(&q.list, &q.filters.Filter, q.window); err != nil {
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
