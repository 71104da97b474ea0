package commands

import (
	"math"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/board"
)

func boardFamily() family {
	return family{group: "board", types: []*engine.Type{board.Type}, specs: []spec{
		{name: "rank.set", arity: -3, flags: flagWrite | flagDenyOOM | flagFast, keys: firstKey(writes), run: runRankSet,
			syntax: "key member [TIER tier] [SCORE score|INCRBY increment] [TAGS count [tag ...]]" +
				" [FALLBACK tier seconds]",
			summary: "Sets a member's tier, score and tags, and the tier that it falls to unless renewed."},
		{name: "rank.top", arity: -2, flags: flagReadOnly | flagJoins, keys: firstKey(reads), moreKeys: queryKeys(2),
			run:     runRankTop,
			syntax:  "key [TAG tag]" + nameFilterSyntax + limitSyntax + " [WITHTIER] [WITHSCORE]" + joinSyntax,
			summary: "Lists members by tier and then score, overall or under one tag."},
		{name: "rank.get", arity: -3, flags: flagReadOnly | flagFast, keys: firstKey(reads), run: runRankGet,
			syntax: "key member [TAG tag]", summary: "Returns a member's tier, score, tags and position."},
		{name: "rank.count", arity: -2, flags: flagReadOnly | flagFast, keys: firstKey(reads), run: runRankCount,
			syntax: "key [TAG tag] [TIER tier]", summary: "Counts the members of a board, a tag or a tier."},
		{name: "rank.del", arity: -3, flags: flagWrite | flagFast, keys: firstKey(writes), run: runRankDel,
			syntax: "key member [member ...]", summary: "Removes members from a board and its tags."},
	}}
}

func (a *cursor) tier(name string) int32 { return int32(a.whole(name, math.MinInt32, math.MaxInt32)) }

// seconds reads a duration of at least low seconds, and returns milliseconds.
func (a *cursor) seconds(name string, low int64) int64 {
	return 1000 * a.whole(name, low, maxMemberTime/1000)
}

// A rankChange is the options of RANK.SET.
type rankChange struct {
	hasTier, hasScore, adds, hasTags bool
	tier, fallbackTier               int32
	score                            float64
	tags                             [][]byte
	fallbackIn                       int64
}

func (r *rankChange) parse(c *call) {
	for c.more() {
		switch keyword := c.keyword(); keyword {
		case "TIER":
			c.once(r.hasTier, "TIER")
			r.hasTier, r.tier = true, c.tier("TIER")
		case "SCORE", "INCRBY":
			c.once(r.hasScore, "of SCORE and INCRBY")
			r.hasScore, r.adds, r.score = true, keyword == "INCRBY", c.number(keyword)
		case "TAGS":
			c.once(r.hasTags, "TAGS")
			r.hasTags, r.tags = true, c.counted("TAGS", 1)
		case "FALLBACK":
			c.once(r.fallbackIn != 0, "FALLBACK")
			r.fallbackTier, r.fallbackIn = c.tier("FALLBACK's tier"), c.seconds("FALLBACK's seconds", 1)
		default:
			c.failUnknown()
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

func runRankSet(c *call) error {
	key, name := c.bytes(), c.bytes()
	var change rankChange
	change.parse(c)
	if err := c.done(); err != nil {
		return err
	}
	b, fx, err := engine.Create[*board.Board](c.tx, key, board.Type)
	if err != nil {
		return err
	}
	m, _ := b.Get(name, c.tx.Now())
	change.applyTo(&m, c.tx.Now())
	if math.IsNaN(m.Score) {
		return errorf("resulting score is not a number (NaN)")
	}
	c.out.Bool(b.Put(fx, name, m))
	return nil
}

func runRankDel(c *call) error {
	b, fx, err := engine.Write[*board.Board](c.tx, c.bytes())
	var removed int64
	for _, name := range c.rest() {
		if b != nil && b.Remove(fx, name) {
			removed++
		}
	}
	c.out.Int(removed)
	return err
}

// A tagOption picks one of a board's lists.
type tagOption struct {
	given bool
	tag   []byte
}

func (t *tagOption) parse(c *call, keyword string) bool {
	if keyword == "TAG" {
		c.once(t.given, "TAG")
		t.given, t.tag = true, c.operand("TAG's tag")
	}
	return keyword == "TAG"
}

// open ends the parsing and returns the list. A missing key reads as an empty board.
func (t *tagOption) open(c *call, key []byte) (*board.Board, board.List, error) {
	if err := c.done(); err != nil {
		return nil, board.List{}, err
	}
	b, err := engine.Read[*board.Board](c.tx, key)
	if b == nil {
		b = new(board.Board)
	}
	return b, b.List(t.tag, t.given, c.tx.Now()), err
}

func runRankGet(c *call) error {
	key, name := c.bytes(), c.bytes()
	var tag tagOption
	for c.more() {
		if !tag.parse(c, c.keyword()) {
			c.failUnknown()
		}
	}
	b, list, err := tag.open(c, key)
	if err != nil {
		return err
	}
	if _, listed := list.Find(name); !listed {
		c.out.Null()
		return nil
	}
	m, _ := b.Get(name, c.tx.Now())
	c.out.Map(4)
	c.out.BulkString("tier")
	c.out.Int(int64(m.Tier))
	c.out.BulkString("score")
	c.out.PlainDouble(m.Score)
	c.out.BulkString("tags")
	c.out.Array(m.Tags.Len())
	for tag := range m.Tags.All() {
		c.out.BulkString(tag)
	}
	c.out.BulkString("position")
	c.out.Int(int64(list.Position(m.Place)))
	return nil
}

func runRankCount(c *call) error {
	key := c.bytes()
	var tag tagOption
	var tier int32
	hasTier := false
	for c.more() {
		if keyword := c.keyword(); keyword == "TIER" {
			c.once(hasTier, "TIER")
			hasTier, tier = true, c.tier("TIER")
		} else if !tag.parse(c, keyword) {
			c.failUnknown()
		}
	}
	_, list, err := tag.open(c, key)
	switch {
	case err != nil:
	case hasTier:
		c.out.Int(int64(list.CountTier(tier)))
	default:
		c.out.Int(int64(list.Len()))
	}
	return err
}

// A rankQuery is the query of RANK.TOP. A connection has one, which keeps its memory.
type rankQuery struct {
	rankOptions
	filters filters
	pager   pager[board.Place]
}

type rankOptions struct {
	tag                           tagOption
	window                        window
	rows                          rowLayout
	hasLimit, withTier, withScore bool
	list                          board.List
}

func (q *rankQuery) reset() {
	q.rankOptions = rankOptions{}
	q.filters.reset()
	q.pager.end()
}

func (q *rankQuery) parse(c *call) {
	const defaultCount = 50
	for q.window.count = defaultCount; c.more(); {
		switch keyword := c.keyword(); keyword {
		case "LIMIT":
			c.once(q.hasLimit, "LIMIT")
			q.hasLimit, q.window = true, c.limit()
		case "WITHTIER":
			q.rows.ask(&q.withTier)
		case "WITHSCORE":
			q.rows.ask(&q.withScore)
		default:
			if !q.tag.parse(c, keyword) && !q.rows.parseJoin(c, keyword) && !q.filters.parseWithoutFields(c, keyword) {
				c.failUnknown()
			}
		}
	}
}

func runRankTop(c *call) (err error) {
	key, q := c.bytes(), scratch[rankQuery](c)
	defer q.reset()
	q.parse(c)
	_, q.list, err = q.tag.open(c, key)
	if err != nil {
		return err
	}
	if err := q.filters.open(c); err != nil {
		return err
	}
	q.pager.begin(c)
	if err := q.pager.page(&q.list, &q.filters.Filter, q.window); err != nil {
		return err
	}
	c.out.Array(len(q.pager.rows))
	for _, place := range q.pager.rows {
		q.rows.beginRow(c, place.Name())
		if q.withTier {
			c.out.Int(int64(place.Tier))
		}
		if q.withScore {
			c.out.PlainDouble(place.Score)
		}
		q.rows.endRow(c, place.Name())
	}
	return nil
}
