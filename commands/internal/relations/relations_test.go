package relations_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/commands/internal/relations"
)

// modelGraph maps a relation's key, from and to to the edge's time.
type modelGraph map[[3]string]int64

// step returns where the frontier's edges lead, each with the time of the newest.
func (g modelGraph) step(key, direction string, frontier map[string]int64, keeps func(string) bool) map[string]int64 {
	reached := map[string]int64{}
	for edge, at := range g {
		near, far := edge[1], edge[2]
		if direction == "IN" {
			near, far = far, near
		}
		if _, from := frontier[near]; from && edge[0] == key && keeps(far) {
			reached[far] = max(reached[far], at)
		}
	}
	return reached
}

// filter returns random clauses and what they keep.
func (g modelGraph) filter(random *rand.Rand, node func() string) (clauses string, keeps func(string) bool) {
	type clause struct {
		key, node string
		wanted    bool
	}
	var all []clause
	for range random.IntN(4) / 2 * (1 + random.IntN(2)) {
		c := clause{[]string{"a", "b"}[random.IntN(2)], node(), random.IntN(3) > 0}
		all = append(all, c)
		clauses += map[bool]string{true: " INREL ", false: " NOTINREL "}[c.wanted] + c.key + " " + c.node
	}
	return clauses, func(name string) bool {
		return !slices.ContainsFunc(all, func(c clause) bool {
			_, exists := g[[3]string{c.key, c.node, name}]
			return exists != c.wanted
		})
	}
}

func newestFirst(times map[string]int64, format string) (rows []string) {
	for _, name := range slices.SortedFunc(maps.Keys(times), func(a, b string) int {
		return cmp.Or(cmp.Compare(times[b], times[a]), cmp.Compare(a, b))
	}) {
		rows = append(rows, fmt.Sprintf(format, name, times[name]))
	}
	return rows
}

func (g modelGraph) change(c *commandtest.Client, random *rand.Rand, key, from, to string) {
	edges, mutual, changed := [][3]string{{key, from, to}}, "", 0
	if random.IntN(3) == 0 {
		edges, mutual = append(edges, [3]string{key, to, from}), " MUTUAL"
	}
	add := func(at int64) string {
		for _, edge := range edges {
			if _, exists := g[edge]; !exists {
				g[edge], changed = at, changed+1
			}
		}
		return fmt.Sprint(changed)
	}
	remove := func(doomed func([3]string) bool) string {
		before := len(g)
		maps.DeleteFunc(g, func(edge [3]string, _ int64) bool { return doomed(edge) })
		return fmt.Sprint(before - len(g))
	}
	switch choice, at := random.IntN(300), random.Int64N(30); {
	case choice == 0:
		c.Want("REL.DROP "+key+" "+from, remove(func(e [3]string) bool { return e[0] == key && slices.Contains(e[1:], from) }))
	case choice < 30:
		c.Want("REL.DEL "+key+" "+from+" "+to+mutual, remove(func(e [3]string) bool { return slices.Contains(edges, e) }))
	case choice < 60:
		c.Skip(time.Millisecond)
		edges = [][3]string{{key, from, to}, {key, to, to}}
		c.Want(strings.Join([]string{"REL.MADD", key, from, to, to, to, from, to}, " "), add(c.Now.Load()))
	default:
		c.Want(fmt.Sprint("REL.ADD ", key, " ", from, " ", to, " AT ", at, mutual), add(at))
	}
}

func TestRelationsAgainstAModel(t *testing.T) {
	c, random, g := commandtest.NewClient(t), rand.New(rand.NewPCG(8, 3)), modelGraph{}
	node := func() string { // the first few are hubs
		return fmt.Sprintf("%040d", random.IntN([]int{3, 150}[random.IntN(2)]))
	}
	anyKey := func() string { return []string{"a", "b"}[random.IntN(2)] }
	anyDirection := func() string { return []string{"OUT", "IN"}[random.IntN(2)] }
	everything := func(string) bool { return true }
	for step := 0; step < 5000 && !t.Failed(); step++ {
		key, from, to, direction, count := anyKey(), node(), node(), anyDirection(), 1+random.IntN(20)
		start, head := map[string]int64{from: 0}, key+" "+from+" "
		clauses, keeps := g.filter(random, node)
		switch random.IntN(12) {
		case 0:
			_, exists := g[[3]string{key, from, to}]
			_, back := g[[3]string{key, to, from}]
			c.Want("REL.HAS "+head+to+" "+to+" "+from, "["+commandtest.OneIf(exists)+" "+commandtest.OneIf(back)+"]")
			c.Want("REL.COUNT "+head+direction, fmt.Sprint(len(g.step(key, direction, start, everything))))
		case 1:
			rows := newestFirst(g.step(key, direction, start, keeps), "[%q %d]")
			offset := random.IntN(len(rows) + 2)
			c.Want(fmt.Sprint("REL.LIST ", head, direction, clauses, " WITHTIME LIMIT ", offset, " ", count),
				commandtest.PageOfModel(rows, offset, count))
		case 2:
			other := g.step(key, direction, map[string]int64{to: 0}, everything)
			shared := g.step(key, direction, start, func(name string) bool { _, has := other[name]; return has })
			c.Want(fmt.Sprint("REL.COMMON ", head, to, " ", direction, " COUNT ", count),
				commandtest.PageOfModel(newestFirst(shared, "%[1]q"), 0, count))
		case 3:
			line, reached := "REL.WALK "+head+direction+clauses, g.step(key, direction, start, keeps)
			for range random.IntN(relations.MaxWalkSteps) {
				key, direction = anyKey(), anyDirection()
				clauses, keeps = g.filter(random, node)
				line, reached = line+" HOP "+key+" "+direction+clauses, g.step(key, direction, reached, keeps)
			}
			c.Want(fmt.Sprint(line, " WITHTIME COUNT ", count), commandtest.PageOfModel(newestFirst(reached, "[%q %d]"), 0, count))
		default:
			g.change(c, random, key, from, to)
		}
	}
}

func TestBothDirectionsAgreeUnderConcurrentWriters(t *testing.T) {
	srv := commandtest.NewServer(t)
	var writers sync.WaitGroup
	for seed := range uint64(4) {
		c, random := srv.Connect(), rand.New(rand.NewPCG(seed, 4))
		writers.Go(func() {
			for range 1000 {
				a, b := random.IntN(8), random.IntN(8)
				c.Run(fmt.Sprintf([]string{"REL.ADD k %d %d MUTUAL", "REL.DEL k %d %d MUTUAL", "REL.DROP k %[1]d",
					"REL.MADD k %d %d %[2]d %[1]d"}[random.IntN(4)], a, b))
				has := c.Run(fmt.Sprintf("REL.HAS k %d %d %[2]d %[1]d", b, a)).Elems
				lists := c.Run("MULTI", fmt.Sprint("REL.LIST k ", b, " OUT"), fmt.Sprint("REL.LIST k ", b, " IN"), "EXEC").Elems
				if has[0].Int != has[1].Int || lists[0].String() != lists[1].String() {
					t.Errorf("mutual edges disagree: %v, %v", has, lists)
					return
				}
			}
		})
	}
	writers.Wait()
}

// The limit on work also shows what a query costs: those that stay under it never read the large list.
func TestWorkIsLimitedAndSmallListsDrive(t *testing.T) {
	c := commandtest.NewClient(t)
	c.AddSample([]string{"REL.ADD follows # star AT #", "REL.ADD posted # p# AT #", "RANK.SET board # SCORE #"}, 1, 2000)
	c.Run("REL.MADD follows 3 me 4 me nobody me", "SADD two 5 6", "CONFIG SET query-max-work 100")
	c.Want("REL.LIST follows star IN LIMIT 1998 5", `["2" "1"]`)
	c.Want("REL.LIST follows star IN IN two LIMIT 0 1", `["6"]`)
	c.Want("RANK.TOP board IN two", `["6" "5"]`)
	c.Want("REL.COMMON follows star me IN", `["4" "3"]`)
	c.Want("REL.COMMON follows me star IN", `["3" "4"]`)
	c.Want("REL.WALK follows me IN HOP follows OUT HOP follows IN COUNT 2", `["3" "4"]`)
	c.Want("REL.WALK follows star IN IN two HOP posted OUT", `["p6" "p5"]`)
	for _, line := range []string{
		"REL.WALK follows star IN HOP posted OUT COUNT 1", "REL.WALK follows star IN COUNT 101",
		"REL.LIST follows star IN NOTIN board", "RANK.TOP board NOTIN board", "REL.COMMON follows star star IN COUNT 500",
		"RANK.TOP board GET a:* THEN b:* GET c:*", "REL.LIST follows star IN LIMIT 0 101 GET a:*",
	} {
		c.WantError(line, "query-max-work (100)")
	}
}

func TestRelationRefusals(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("SET text x", "REL.ADD k IN HOP")
	for line, part := range map[string]string{
		"REL.ADD new a b AT -1":              "AT '-1'",
		"REL.ADD new a b AT 281474976710656": "AT '281474976710656'",
		"REL.ADD new a b BOTH":               "syntax error at 'BOTH'",
		"REL.DEL k IN HOP BOTH":              "syntax error at 'BOTH'",
		"REL.MADD new a b c":                 "wrong number of arguments",
		"REL.HAS k a b c":                    "wrong number of arguments",
		"REL.COUNT k a UP":                   "neither OUT nor IN",
		"REL.LIST k a OUT INREL k":           "node is missing",
		"REL.LIST k a OUT COUNT 1":           "syntax error at 'COUNT'",
		"REL.WALK k a OUT COUNT 0":           "COUNT '0'",
		"REL.WALK k a OUT HOP k":             "OUT or IN is missing",
		"REL.WALK k nobody OUT HOP text OUT": "WRONGTYPE",
		"REL.LIST k a OUT IN k":              "WRONGTYPE",
		"REL.DROP text a":                    "WRONGTYPE",
		"REL.HAS text a b":                   "WRONGTYPE",

		"REL.WALK k a OUT HOP k IN HOP k IN HOP k IN HOP k IN": "at most 4 relations",
	} {
		c.WantError(line, part)
	}
	c.Want("COMMAND GETKEYS REL.WALK k IN IN INREL r IN HOP p IN NOTIN s GET IN", `["k" "r" "p" "s"]`)
	c.Want("REL.WALK k HOP IN HOP k OUT COUNT 9223372036854775807", `["HOP"]`)
	c.Want("REL.DROP k HOP", "1")
	c.Want("DBSIZE", "1")
}
