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
				" [FALLBACK tier seconds] [NX|XX] [EX seconds|PERSIST]",
			Summary:  "Sets a member's tier, score and tags, and the tier that it falls to unless renewed.",
			Prefetch: call.ElementAt(2)},
		{Name: "rank.top", Arity: -2, Flags: call.FlagReadOnly | call.FlagJoins, Keys: call.FirstKey(call.Reads),
			MoreKeys: query.KeysWithCursor(2, 3), Run: runRankTop,
			Syntax: "key [TAG tag]... [TIERS low high]" + query.NameFilterSyntax + query.LimitSyntax +
				" [AFTER tier score member] [WITHTIER] [WITHSCORE]" + query.JoinSyntax,
			Summary: "Lists members by tier and then score, overall or those with some tags."},
		{Name: "rank.get", Arity: -3, Flags: call.FlagReadOnly | call.FlagFast, Keys: call.FirstKey(call.Reads),
			Run: runRankGet, Syntax: "key member [TAG tag]", Summary: "Returns a member's tier, score, tags and position.",
			Prefetch: call.ElementAt(2)},
		{Name: "rank.count", Arity: -2, Flags: call.FlagReadOnly | call.FlagFast, Keys: call.FirstKey(call.Reads),
			Run: runRankCount, Syntax: "key [TAG tag] [TIER tier]",
			Summary: "Counts the members of a board, a tag or a tier."},
		{Name: "rank.trim", Arity: 3, Flags: call.FlagWrite, Keys: call.FirstKey(call.Writes), Run: runRankTrim,
			Syntax: "key count", Summary: "Keeps the first members of a board, and counts those removed."},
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
	fallbackIn, expiresIn            int64
	onlyNew, onlyExisting, hasExpiry bool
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
		case "NX", "XX":
			c.Once(r.onlyNew || r.onlyExisting, "of NX and XX")
			r.onlyNew, r.onlyExisting = keyword == "NX", keyword == "XX"
		case "EX", "PERSIST":
			c.Once(r.hasExpiry, "of EX and PERSIST")
			r.hasExpiry = true
			if keyword == "EX" {
				r.expiresIn = c.Seconds("EX", 1)
			}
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
	if r.expiresIn != 0 {
		m.Deadline = now + r.expiresIn
	} else if r.hasExpiry {
		m.Deadline = 0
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
	m, found := b.Get(name, c.Tx.Now())
	if change.onlyNew && found || change.onlyExisting && !found {
		c.Out.Int(0)
		return nil
	}
	change.applyTo(&m, c.Tx.Now())
	if math.IsNaN(m.Score) {
		return call.Errorf("resulting score is not a number (NaN)")
	}
	b.Put(fx, name, m)
	c.Out.Bool(!found)
	return nil
}

func runRankDel(c *call.Call) error {
	b, fx, err := engine.Write[*board.Board](c.Tx, c.Bytes())
	var removed int64
	for b != nil && c.More() {
		name := c.Bytes()
		if _, found := b.Get(name, c.Tx.Now()); found {
			b.Remove(fx, name)
			removed++
		}
	}
	c.Out.Int(removed)
	return err
}

func runRankTrim(c *call.Call) error {
	key, count := c.Bytes(), c.Whole("count", 0, math.MaxInt64)
	if err := c.Done(); err != nil {
		return err
	}
	b, fx, err := engine.Write[*board.Board](c.Tx, key)
	if b == nil {
		c.Out.Int(0)
		return err
	}
	var surplus []board.Place
	list := b.List(nil, false, c.Tx.Now())
	list.Each(int(min(count, int64(list.Len()))), func(p board.Place) bool {
		surplus = append(surplus, p)
		return true
	})
	for _, p := range surplus {
		b.Remove(fx.Named("rank.trim"), p.Name())
	}
	c.Out.Int(int64(len(surplus)))
	return nil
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

// open ends the parsing and returns the list.
func (t *tagOption) open(c *call.Call, key []byte) (*board.Board, board.List, error) {
	b, err := readBoard(c, key)
	if err != nil {
		return nil, board.List{}, err
	}
	return b, b.List(t.tag, t.given, c.Tx.Now()), nil
}

// readBoard ends the parsing. A missing key reads as an empty board.
func readBoard(c *call.Call, key []byte) (*board.Board, error) {
	if err := c.Done(); err != nil {
		return nil, err
	}
	b, err := engine.Read[*board.Board](c.Tx, key)
	if b == nil {
		b = new(board.Board)
	}
	return b, err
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
		from, to := list.Tiers(tier, tier)
		c.Out.Int(int64(to - from))
	default:
		c.Out.Int(int64(list.Len()))
	}
	return err
}
