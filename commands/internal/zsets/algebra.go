package zsets

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine/zset"
)

func zsetAlgebraSpecs() []call.Spec {
	const (
		keys     = "numkeys key [key ...]"
		weighted = keys + " [WEIGHTS weight [weight ...]] [AGGREGATE SUM|MIN|MAX]"
		store    = call.FlagWrite | call.FlagDenyOOM
	)
	sources, stored := call.Keyed(call.KeysCountedAt(1, call.Reads)), call.Keyed(call.KeyAt(1, call.Writes), call.KeysCountedAt(2, call.Reads))
	return []call.Spec{
		{Name: "zunion", Arity: -3, Flags: call.FlagReadOnly, Keys: sources,
			Run: zcombine((*zalgebra).union, takesWeights), Syntax: weighted + " [WITHSCORES]",
			Summary: "Lists the members found in any of the keys, scores combined."},
		{Name: "zinter", Arity: -3, Flags: call.FlagReadOnly, Keys: sources,
			Run: zcombine((*zalgebra).inter, takesWeights), Syntax: weighted + " [WITHSCORES]",
			Summary: "Lists the members found in all of the keys, scores combined."},
		{Name: "zdiff", Arity: -3, Flags: call.FlagReadOnly, Keys: sources, Run: zcombine((*zalgebra).diff, 0),
			Syntax: keys + " [WITHSCORES]", Summary: "Lists the first key's members that none of the others has."},
		{Name: "zunionstore", Arity: -4, Flags: store, Keys: stored, Run: zcombineInto((*zalgebra).union, takesWeights),
			Syntax: "destination " + weighted, Summary: "Replaces a key with what ZUNION finds."},
		{Name: "zinterstore", Arity: -4, Flags: store, Keys: stored, Run: zcombineInto((*zalgebra).inter, takesWeights),
			Syntax: "destination " + weighted, Summary: "Replaces a key with what ZINTER finds."},
		{Name: "zdiffstore", Arity: -4, Flags: store, Keys: stored, Run: zcombineInto((*zalgebra).diff, 0),
			Syntax: "destination " + keys, Summary: "Replaces a key with what ZDIFF finds."},
		{Name: "zintercard", Arity: -3, Flags: call.FlagReadOnly, Keys: sources, Run: runZInterCard,
			Syntax: keys + " [LIMIT limit]", Summary: "Counts the members found in all of the keys."},
	}
}

// algebraOptions are the options that a command accepts.
type algebraOptions uint8

const (
	takesWeights algebraOptions = 1 << iota // and AGGREGATE
	takesWithScores
	takesLimit
)

type weightedSource struct {
	scoreSource
	key    []byte
	size   int
	weight float64
}

// weigh's conversion keeps the compiler from fusing the product with a later sum, which would round differently.
func (s *weightedSource) weigh(score float64) float64 { return float64(score * s.weight) }

// A zalgebra is the arguments of a union, an intersection or a difference.
type zalgebra struct {
	call       *call.Call
	sources    []weightedSource
	aggregate  func(total, score float64) float64
	withScores bool
	limit      int64
}

// parseZAlgebra opens the keys before it reads the options, as the order of Redis's errors demands.
func parseZAlgebra(c *call.Call, accepted algebraOptions) (*zalgebra, error) {
	count := c.Integer()
	if count < 1 {
		c.Fail(call.Errorf("at least 1 input key is needed for '%s' command", c.Spec.Name))
	}
	keys := c.Take(count)
	if c.Err != nil {
		return nil, c.Err
	}
	a := &zalgebra{call: c, aggregate: sumOfScores}
	for _, key := range keys {
		source, err := readScoreSource(c, key)
		if err != nil {
			return nil, err
		}
		a.sources = append(a.sources, weightedSource{source, key, source.Len(), 1})
	}
	for c.More() {
		a.parseOption(c, accepted)
	}
	return a, c.Done()
}

func (a *zalgebra) parseOption(c *call.Call, accepted algebraOptions) {
	switch word := c.Keyword(); {
	case word == "WEIGHTS" && accepted&takesWeights != 0 && c.Remaining() >= len(a.sources):
		for i := range a.sources {
			a.sources[i].weight = c.DoubleOr(call.Error("ERR weight value is not a float"))
		}
	case word == "AGGREGATE" && accepted&takesWeights != 0:
		switch c.Keyword() {
		case "SUM":
			a.aggregate = sumOfScores
		case "MIN":
			a.aggregate = lesserScore
		case "MAX":
			a.aggregate = greaterScore
		default:
			c.Fail(call.ErrSyntax)
		}
	case word == "WITHSCORES" && accepted&takesWithScores != 0:
		a.withScores = true
	case word == "LIMIT" && accepted&takesLimit != 0:
		a.limit = c.IntegerIn(0, math.MaxInt64, call.Error("ERR LIMIT can't be negative"))
	default:
		c.Fail(call.ErrSyntax)
	}
}

func zeroIfNaN(score float64) float64 {
	if math.IsNaN(score) {
		return 0
	}
	return score
}

func sumOfScores(total, score float64) float64 { return zeroIfNaN(total + score) }

// lesserScore and greaterScore ignore a NaN, which min and max would not.
func lesserScore(total, score float64) float64 {
	if score < total {
		return score
	}
	return total
}

func greaterScore(total, score float64) float64 {
	if score > total {
		return score
	}
	return total
}

// smallestFirst also fixes the order in which scores are summed, and so their rounding, as Redis's.
func (a *zalgebra) smallestFirst() {
	slices.SortStableFunc(a.sources, func(x, y weightedSource) int { return cmp.Compare(x.size, y.size) })
}

func (a *zalgebra) union() []zset.Entry {
	a.smallestFirst()
	a.detachLargest(a.sources)
	largest := a.sources[len(a.sources)-1].size
	entries, positions := make([]zset.Entry, 0, largest), make(map[string]int, largest)
	for _, source := range a.sources {
		for e := range source.All() {
			e.Score = zeroIfNaN(source.weigh(e.Score))
			if at, seen := positions[string(e.Member)]; seen {
				entries[at].Score = a.aggregate(entries[at].Score, e.Score)
			} else {
				positions[string(e.Member)] = len(entries)
				entries = append(entries, e)
			}
		}
	}
	return entries
}

func (a *zalgebra) inter() []zset.Entry { return slices.Collect(a.common()) }

func (a *zalgebra) common() iter.Seq[zset.Entry] {
	a.smallestFirst()
	a.detachLargest(a.sources[:1])
	return func(yield func(zset.Entry) bool) {
	members:
		for e := range a.sources[0].All() {
			e.Score = zeroIfNaN(a.sources[0].weigh(e.Score))
			for _, other := range a.sources[1:] {
				score, found := other.Score(e.Member)
				if !found {
					continue members
				}
				e.Score = a.aggregate(e.Score, other.weigh(score))
			}
			if !yield(e) {
				return
			}
		}
	}
}

// diff walks whichever side is smaller for each key, so many small keys do not multiply the cost of a large first one.
func (a *zalgebra) diff() (entries []zset.Entry) {
	a.detachLargest(a.sources[:1])
	excluded := map[string]bool{}
	var large []weightedSource
	for _, other := range a.sources[1:] {
		if other.size >= a.sources[0].size {
			large = append(large, other)
			continue
		}
		for e := range other.All() {
			excluded[string(e.Member)] = true
		}
	}
	for e := range a.sources[0].All() {
		has := func(other weightedSource) bool {
			_, found := other.Score(e.Member)
			return found
		}
		if !excluded[string(e.Member)] && !slices.ContainsFunc(large, has) {
			entries = append(entries, e)
		}
	}
	return entries
}

func zcombine(combine func(*zalgebra) []zset.Entry, accepted algebraOptions) func(*call.Call) error {
	return func(c *call.Call) error {
		a, err := parseZAlgebra(c, accepted|takesWithScores)
		if err == nil {
			result := zset.Sort(combine(a))
			replyEntries(c, result, WholeOf(result), LowestFirst, layoutFor(c, a.withScores))
		}
		return err
	}
}

func zcombineInto(combine func(*zalgebra) []zset.Entry, accepted algebraOptions) func(*call.Call) error {
	return func(c *call.Call) error {
		destination := c.Bytes()
		a, err := parseZAlgebra(c, accepted)
		if err != nil {
			return err
		}
		result := zset.Sort(combine(a))
		return storeEntries(c, destination, result, WholeOf(result), c.Spec.Name)
	}
}

func runZInterCard(c *call.Call) error {
	a, err := parseZAlgebra(c, takesLimit)
	if err != nil {
		return err
	}
	var count int64
	for range a.common() {
		count++
		if count == a.limit {
			break
		}
	}
	c.Out.Int(count)
	return nil
}
