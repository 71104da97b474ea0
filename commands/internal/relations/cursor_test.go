package relations_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

// Edges have few distinct times, so most tie, and a walk reaches most nodes by several. Between pages, the edges to other
// nodes, whose names end in z, come and go.
func TestCursorsReturnEachLastingNodeOnce(t *testing.T) {
	c, random := commandtest.NewClient(t), rand.New(rand.NewPCG(22, 2))
	add := func(from int, to string) { c.Run(fmt.Sprintf("REL.ADD r f%d %s AT %d", from, to, random.IntN(6))) }
	for id := range 400 {
		add(0, fmt.Sprint(id))
		for range id % 9 {
			add(random.IntN(9), fmt.Sprint(id))
		}
		if id%13 == 0 {
			c.Run(fmt.Sprint("SADD few ", id))
		}
	}
	c.Run("REL.MADD friends me f0 me f1 me f2")
	lasting := func(name string) bool { return !strings.HasSuffix(name, "z") }
	for _, query := range []string{
		"REL.LIST r f0 OUT LIMIT 0", "REL.LIST r f1 OUT LIMIT 0", "REL.LIST r f0 OUT IN few LIMIT 0",
		"REL.WALK friends me OUT HOP r OUT COUNT", "REL.WALK friends me OUT HOP r OUT IN few COUNT",
	} {
		var got []string
		want := slices.DeleteFunc(c.Run(query+" 10000").Strings(), func(name string) bool { return !lasting(name) })
		for cursor := ""; ; {
			rows := c.Run(fmt.Sprintf("%s %d %s WITHTIME", query, 1+random.IntN(9), cursor)).Elems
			if len(rows) == 0 {
				break
			}
			for _, row := range rows {
				name := row.Elems[0].Text
				cursor = fmt.Sprint("AFTER ", row.Elems[1].Int, " ", name)
				if lasting(name) {
					got = append(got, name)
				} else {
					c.Run("REL.DROP r " + name) // perhaps the cursor's own
				}
			}
			add(random.IntN(3), fmt.Sprint(random.IntN(400), "z"))
			add(random.IntN(3), fmt.Sprint(random.IntN(400), "z"))
		}
		if len(want) < 20 || !slices.Equal(got, want) {
			t.Errorf("%s gave %v, want %v", query, got, want)
		}
	}
}

func TestADroppedStarIsGoneBeforeItsMemoryIs(t *testing.T) {
	c := commandtest.NewClient(t)
	for id := range 3000 {
		c.Run(fmt.Sprintf("REL.ADD r fan%d star MUTUAL", id))
	}
	c.Run("REL.ADD r fan1 fan2")
	c.Want("REL.DROP r star", "6000")
	c.Want("REL.LIST r fan1 OUT", `["fan2"]`)
	c.Want("REL.COUNT r fan3 IN", "0")
	c.Want("REL.DEL r fan3 star", "0")
	c.Want("REL.ADD r fan4 star", "1")
	c.CheckReplay()
	before := c.Run("MEMORY USAGE r").Int
	c.Advance(0)
	if after := c.Run("MEMORY USAGE r").Int; after > before/4 {
		t.Errorf("a sweep left %d of %d bytes", after, before)
	}
	c.Want("REL.LIST r star IN", `["fan4"]`)
}
