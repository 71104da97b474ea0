package commands

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/engine/zset"
)

func zsetAlgebraSpecs() []spec {
	const (
		keys     = "numkeys key [key ...]"
		weighted = keys + " [WEIGHTS weight [weight ...]] [AGGREGATE SUM|MIN|MAX]"
		store    = flagWrite | flagDenyOOM
	)
	sources, stored := keyed(keysCountedAt(1, reads)), keyed(keyAt(1, writes), keysCountedAt(2, reads))
	return []spec{
		{name: "zunion", arity: -3, flags: flagReadOnly, keys: sources, run: zcombine((*zalgebra).union, takesWeights),
			syntax: weighted + " [WITHSCORES]", summary: "Lists the members found in any of the keys, scores combined."},
		{name: "zinter", arity: -3, flags: flagReadOnly, keys: sources, run: zcombine((*zalgebra).inter, takesWeights),
			syntax: weighted + " [WITHSCORES]", summary: "Lists the members found in all of the keys, scores combined."},
		{name: "zdiff", arity: -3, flags: flagReadOnly, keys: sources, run: zcombine((*zalgebra).diff, 0),
			syntax: keys + " [WITHSCORES]", summary: "Lists the first key's members that none of the others has."},
		{name: "zunionstore", arity: -4, flags: store, keys: stored, run: zcombineInto((*zalgebra).union, takesWeights),
			syntax: "destination " + weighted, summary: "Replaces a key with what ZUNION finds."},
		{name: "zinterstore", arity: -4, flags: store, keys: stored, run: zcombineInto((*zalgebra).inter, takesWeights),
			syntax: "destination " + weighted, summary: "Replaces a key with what ZINTER finds."},
		{name: "zdiffstore", arity: -4, flags: store, keys: stored, run: zcombineInto((*zalgebra).diff, 0),
			syntax: "destination " + keys, summary: "Replaces a key with what ZDIFF finds."},
		{name: "zintercard", arity: -3, flags: flagReadOnly, keys: sources, run: runZInterCard,
			syntax: keys + " [LIMIT limit]", summary: "Counts the members found in all of the keys."},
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
	call       *call
	sources    []weightedSource
	aggregate  func(total, score float64) float64
	withScores bool
	limit      int64
}

// parseZAlgebra opens the keys before it reads the options, as the order of Redis's errors demands.
func parseZAlgebra(c *call, accepted algebraOptions) (*zalgebra, error) {
	count := c.integer()
	if count < 1 {
		c.fail(errorf("at least 1 input key is needed for '%s' command", c.spec.name))
	}
	keys := c.take(count)
	if c.err != nil {
		return nil, c.err
	}
	a := &zalgebra{call: c, aggregate: sumOfScores}
	for _, key := range keys {
		source, err := c.readScoreSource(key)
		if err != nil {
			return nil, err
		}
		a.sources = append(a.sources, weightedSource{source, key, source.Len(), 1})
	}
	for c.more() {
		a.parseOption(c, accepted)
	}
	return a, c.done()
}

func (a *zalgebra) parseOption(c *call, accepted algebraOptions) {
	switch word := c.keyword(); {
	case word == "WEIGHTS" && accepted&takesWeights != 0 && c.remaining() >= len(a.sources):
		for i := range a.sources {
			a.sources[i].weight = c.doubleOr(replyError("ERR weight value is not a float"))
		}
	case word == "AGGREGATE" && accepted&takesWeights != 0:
		switch c.keyword() {
		case "SUM":
			a.aggregate = sumOfScores
		case "MIN":
			a.aggregate = lesserScore
		case "MAX":
			a.aggregate = greaterScore
		default:
			c.fail(errSyntax)
		}
	case word == "WITHSCORES" && accepted&takesWithScores != 0:
		a.withScores = true
	case word == "LIMIT" && accepted&takesLimit != 0:
		a.limit = c.integerIn(0, math.MaxInt64, replyError("ERR LIMIT can't be negative"))
	default:
		c.fail(errSyntax)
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

func zcombine(combine func(*zalgebra) []zset.Entry, accepted algebraOptions) func(*call) error {
	return func(c *call) error {
		a, err := parseZAlgebra(c, accepted|takesWithScores)
		if err == nil {
			result := zset.Sort(combine(a))
			c.replyEntries(result, wholeOf(result), lowestFirst, c.layoutFor(a.withScores))
		}
		return err
	}
}

func zcombineInto(combine func(*zalgebra) []zset.Entry, accepted algebraOptions) func(*call) error {
	return func(c *call) error {
		destination := c.bytes()
		a, err := parseZAlgebra(c, accepted)
		if err != nil {
			return err
		}
		result := zset.Sort(combine(a))
		return c.storeEntries(destination, result, wholeOf(result), c.spec.name)
	}
}

func runZInterCard(c *call) error {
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
	c.out.Int(count)
	return nil
}
