package boards_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

func TestConditionsDeadlinesAndTrimming(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Want("RANK.SET k a XX", "0")
	c.Want("EXISTS k", "0")
	c.Want("RANK.SET k a NX SCORE 9 TAGS 1 t EX 10 FALLBACK -1 5", "1")
	c.Want("RANK.SET k a NX SCORE 1", "0")
	c.Want("RANK.SET k a XX INCRBY 1", "0") // it keeps its deadline
	c.Run("RANK.SET k b SCORE 8 EX 10", "RANK.SET k b PERSIST", "RANK.SET k c SCORE 7 EX 20", "RANK.SET k d SCORE 6")
	c.Want("RANK.TOP k LIMIT 0 1 WITHSCORE", `[["a" "10"]]`)
	c = c.Reopen()
	c.Skip(10 * time.Second) // nothing has been swept
	c.Want("RANK.TOP k", `["b" "c" "d"]`)
	c.Want("RANK.TOP k IN k LIMIT 2 5", `["d"]`)
	c.Want("RANK.COUNT k TAG t", "0")
	c.Want("RANK.GET k a", "nil")
	c.Want("RANK.DEL k a", "0")
	c.Want("RANK.TRIM k 2", "1")
	c.Want("RANK.SET k a NX EX 5", "1")
	c.Want("RANK.GET k a", `["tier" 0 "score" "0" "tags" [] "position" 2]`)
	c.Want("RANK.DEL k b", "1")
	c.Skip(10 * time.Second)
	c.Want("EXISTS k", "0")
	c.Advance(0)
	c.Want("DBSIZE", "0")
	c.WantError("RANK.SET k a NX XX", "NX and XX")
	c.WantError("RANK.TOP k TIERS 2 1", "low tier first")
	c.Want("COMMAND GETKEYS RANK.TOP k AFTER 0 0 IN NOTIN s", `["k" "s"]`)
}

// Lasting members have few distinct tiers and scores, so most tie. Between pages, others come, go, move and expire.
func TestCursorsReturnEachLastingMemberOnce(t *testing.T) {
	c, random := commandtest.NewClient(t), rand.New(rand.NewPCG(22, 1))
	set := func(name string, id int, more string) {
		c.Run(fmt.Sprintf("RANK.SET k %s TIER %d SCORE %g TAGS 2 x%d y%d %s",
			name, id%4, []float64{0, 0.1, 1e300}[id%3], id%2, id%5, more))
	}
	const lasting = 300
	for id := range lasting {
		set(fmt.Sprint(id), id, "")
		if id%17 == 0 {
			c.Run(fmt.Sprint("SADD few ", id))
		}
	}
	for _, query := range []struct {
		options string
		keeps   func(id int) bool
	}{
		{"", func(int) bool { return true }},
		{"TIERS 1 2", func(id int) bool { return id%4 == 1 || id%4 == 2 }},
		{"TAG x1 TAG y2", func(id int) bool { return id%10 == 7 }},
		{"TAG x0 TIERS 2 9 NOTIN few", func(id int) bool { return id%4 == 2 && id%17 != 0 }},
		{"IN few TIERS 0 2", func(id int) bool { return id%17 == 0 && id%4 < 3 }},
	} {
		var got, want []string
		for id := range lasting {
			if query.keeps(id) {
				want = append(want, fmt.Sprint(id))
			}
		}
		for cursor := ""; ; {
			rows := c.Run(fmt.Sprintf("RANK.TOP k %s %s LIMIT 0 %d WITHTIER WITHSCORE",
				query.options, cursor, 1+random.IntN(7))).Elems
			if len(rows) == 0 {
				break
			}
			for _, row := range rows {
				name := row.Elems[0].Text
				cursor = fmt.Sprint("AFTER ", row.Elems[1].Int, " ", row.Elems[2].Text, " ", name)
				if name[len(name)-1] != 'z' {
					got = append(got, name)
				} else if random.IntN(2) == 0 {
					c.Run("RANK.DEL k " + name) // perhaps the cursor's own
				}
			}
			for range 3 {
				set(fmt.Sprint(random.IntN(100), "z"), random.IntN(60), []string{"", "EX 2", "FALLBACK 1 1"}[random.IntN(3)])
			}
			[]func(time.Duration){c.Skip, c.Skip, c.Advance}[random.IntN(3)](time.Second / 2)
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Errorf("%q gave %v, want %v", query.options, got, want)
		}
	}
}
