package boards_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

type modelRank struct {
	name                           string
	tier, score, fallsAt, fallTier int64
	tags                           []string
}

type modelBoard map[string]*modelRank

// list carries out the fallbacks that are due and sorts. An empty tag stands for the whole board.
func (b modelBoard) list(tag string, now int64) (list []*modelRank) {
	for _, m := range b {
		if m.fallsAt != 0 && m.fallsAt <= now {
			m.tier, m.fallsAt = m.fallTier, 0
		}
		if tag == "" || slices.Contains(m.tags, tag) {
			list = append(list, m)
		}
	}
	slices.SortFunc(list, func(a, b *modelRank) int {
		return cmp.Or(cmp.Compare(b.tier, a.tier), cmp.Compare(b.score, a.score), cmp.Compare(a.name, b.name))
	})
	return list
}

// set changes a member at random, and returns the options that do the same.
func (m *modelRank) set(random *rand.Rand, now int64) (options string) {
	if random.IntN(2) == 0 {
		m.tier, m.fallsAt = random.Int64N(4)-1, 0
		options += fmt.Sprint(" TIER ", m.tier)
	}
	if n := random.Int64N(9) - 4; random.IntN(3) == 0 {
		m.score, options = n, fmt.Sprint(options, " SCORE ", n)
	} else if random.IntN(2) == 0 {
		m.score, options = m.score+n, fmt.Sprint(options, " INCRBY ", n)
	}
	if random.IntN(3) == 0 {
		m.tags = nil
		for range random.IntN(4) {
			m.tags = append(m.tags, string(rune('a'+random.IntN(3))))
		}
		options += fmt.Sprint(" TAGS ", len(m.tags), " ", strings.Join(m.tags, " "))
		slices.Sort(m.tags)
		m.tags = slices.Compact(m.tags)
	}
	if seconds := 1 + random.Int64N(20); random.IntN(2) == 0 {
		m.fallTier, m.fallsAt = random.Int64N(4)-1, now+1000*seconds
		options += fmt.Sprint(" FALLBACK ", m.fallTier, " ", seconds)
	}
	return options
}

// The clock moves with and without a sweep, so that fallbacks are read both before and after they are carried out.
func TestBoardAgainstAModel(t *testing.T) {
	c, random, model := commandtest.NewClient(t), rand.New(rand.NewPCG(8, 1)), modelBoard{}
	const size = 200
	sets := map[string]func(id int) bool{
		"few": func(id int) bool { return id%29 == 0 }, "most": func(id int) bool { return id%5 != 0 },
	}
	for id := range size {
		for key, has := range sets {
			if has(id) {
				c.Run(fmt.Sprint("SADD ", key, " ", id))
			}
		}
	}
	for step := 0; step < 4000 && !t.Failed(); step++ {
		name, tag := fmt.Sprint(random.IntN(size)), []string{"", "a", "b", "c"}[random.IntN(4)]
		list, m, tagged := model.list(tag, c.Now.Load()), model[name], ""
		if tag != "" {
			tagged = " TAG " + tag
		}
		switch choice := random.IntN(40); {
		case choice == 0:
			[]func(time.Duration){c.Skip, c.Skip, c.Advance}[random.IntN(3)](time.Duration(random.IntN(8)) * time.Second)
		case choice < 3:
			c.Want("RANK.DEL k "+name+" "+name, commandtest.OneIf(m != nil))
			delete(model, name)
		case choice < 22:
			model[name] = cmp.Or(m, &modelRank{name: name})
			c.Want("RANK.SET k "+name+model[name].set(random, c.Now.Load()), commandtest.OneIf(m == nil))
		case choice < 26:
			want := "nil"
			if at := slices.Index(list, m); at >= 0 {
				want = fmt.Sprintf(`["tier" %d "score" "%d" "tags" %q "position" %d]`, m.tier, m.score, m.tags, at)
			}
			c.Want("RANK.GET k "+name+tagged, want)
		case choice < 29:
			c.Want("RANK.COUNT k"+tagged, fmt.Sprint(len(list)))
			tier := random.Int64N(4) - 1
			inTier := slices.DeleteFunc(list, func(m *modelRank) bool { return m.tier != tier })
			c.Want(fmt.Sprint("RANK.COUNT k TIER ", tier, tagged), fmt.Sprint(len(inTier)))
		default:
			filter := []string{"", "", "IN few", "IN most", "NOTIN few", "IN few IN most", "IN few NOTIN few"}[random.IntN(7)]
			var rows []string
			for _, m := range list {
				var id int
				_, _ = fmt.Sscan(m.name, &id)
				keeps := true
				for clause := range slices.Chunk(strings.Fields(filter), 2) {
					keeps = keeps && sets[clause[1]](id) == (clause[0] == "IN")
				}
				if keeps {
					rows = append(rows, fmt.Sprintf(`[%q %d "%d"]`, m.name, m.tier, m.score))
				}
			}
			offset, count := random.IntN(len(rows)+2), random.IntN(30)
			c.Want(fmt.Sprint("RANK.TOP k WITHSCORE ", filter, tagged, " WITHTIER LIMIT ", offset, " ", count),
				commandtest.PageOfModel(rows, offset, count))
		}
	}
}

func TestBoardAndTagsAgreeUnderConcurrentWriters(t *testing.T) {
	srv := commandtest.NewServer(t)
	var writers sync.WaitGroup
	for seed := range uint64(4) {
		c, random := srv.Connect(), rand.New(rand.NewPCG(seed, 2))
		writers.Go(func() {
			for step := range 1000 {
				c.Run(fmt.Sprintf("RANK.SET k m%d TIER %d INCRBY 1 TAGS 2 all half%d FALLBACK 0 1",
					random.IntN(40), random.IntN(3), random.IntN(2)), fmt.Sprint("RANK.DEL k m", random.IntN(200)))
				if step%10 != 0 {
					continue
				}
				c.Advance(100 * time.Millisecond)
				got := c.Run("MULTI", "RANK.TOP k WITHTIER WITHSCORE", "RANK.TOP k TAG all WITHTIER WITHSCORE",
					"RANK.COUNT k TAG half0", "RANK.COUNT k TAG half1", "EXEC").Elems
				if got[0].String() != got[1].String() || int(got[2].Int+got[3].Int) != len(got[0].Elems) {
					t.Errorf("the board and its tags disagree: %v", got)
					return
				}
			}
		})
	}
	writers.Wait()
}

func TestFallbackSurvivesReplay(t *testing.T) {
	first := commandtest.NewClient(t)
	first.Run("RANK.SET k away TIER 3 TAGS 1 t FALLBACK 0 30", "RANK.SET k here TIER 1", "RENAME k board")
	first.Advance(29 * time.Second)
	c := first.Reopen()
	c.Want("RANK.TOP board TAG t WITHTIER", `[["away" 3]]`)
	c.Skip(time.Second)
	c.Want("RANK.TOP board", `["here" "away"]`)
	logged := len(c.Log.Records)
	c.Advance(0)
	if len(c.Log.Records) == logged {
		t.Error("the fallback was not carried out")
	}
	c.Now.Store(commandtest.Epoch) // so only the log can have dropped it
	c.Reopen().Want("RANK.TOP board WITHTIER", `[["here" 1] ["away" 0]]`)
}

func TestManyFallbacksAreAllCarriedOut(t *testing.T) {
	c := commandtest.NewClient(t)
	c.AddSample([]string{"RANK.SET k # TIER 1 FALLBACK 0 5"}, 1, 1000)
	c.Advance(5 * time.Second)
	c.Now.Store(commandtest.Epoch)
	c.Want("RANK.COUNT k TIER 0", "1000")
}

func TestBoardRefusals(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("RANK.SET k m SCORE inf TAGS 1 t", "SET text x", "RANK.SET k low TIER -2147483648 SCORE -0")
	before := c.Keyspace.Digest()
	for line, part := range map[string]string{
		"RANK.SET k m TIER 1 INCRBY -inf":  "NaN",
		"RANK.SET k m SCORE 1 INCRBY 1":    "more than one of SCORE and INCRBY",
		"RANK.SET k m TIER 1.5":            "TIER '1.5' is not an integer",
		"RANK.SET new m TAGS 3 a":          "TAGS 3 needs more arguments",
		"RANK.SET new m FALLBACK 0 0":      "FALLBACK's seconds '0'",
		"RANK.SET new m FALLBACK 0":        "FALLBACK's seconds is missing",
		"RANK.TOP k LIMIT -1 5":            "LIMIT's offset '-1'",
		"RANK.TOP k WHERE a = b":           "only geo and grid members",
		"RANK.TOP k IN text":               "WRONGTYPE",
		"RANK.TOP k INREL text me":         "WRONGTYPE",
		"RANK.TOP text":                    "WRONGTYPE",
		"RANK.SET text m":                  "WRONGTYPE",
		"RANK.DEL text m":                  "WRONGTYPE",
		"RANK.GET k m TAG":                 "TAG's tag is missing",
		"RANK.COUNT k TIER 99999999999999": "is not an integer from",
	} {
		c.WantError(line, part)
	}
	if c.Keyspace.Digest() != before {
		t.Error("a refused command changed something")
	}
	c.Want("RANK.TOP k WITHSCORE LIMIT 1 9223372036854775807", `[["low" "0"]]`)
	c.Want("RANK.TOP k IN k LIMIT 9223372036854775807 -1", "[]")
	c.Want("RANK.COUNT k TIER -2147483648", "1")
	c.Want("RANK.TOP none", "[]")
	c.Want("RANK.DEL k m low", "2")
	c.Want("EXISTS k", "0")
}

func TestSocialWritesDuringASnapshotCopyLittle(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Do("CACHE.SET", "page", strings.Repeat("x", 1<<20), "FRESH", "0", "STALE", "9")
	for i := range 20000 {
		name := fmt.Sprintf("%020d", i)
		c.SendArgs("RANK.SET", "board", name, "TAGS", "1", "t")
		c.SendArgs("REL.ADD", "follows", name, "star", "MUTUAL")
		c.Session.Out.Buf = c.Session.Out.Buf[:0]
	}
	c.WantCheapDuringSnapshot("RANK.SET board m TAGS 1 t", "REL.ADD follows star m", "CACHE.SET page x FRESH 1")
}
