package integration

import (
	"fmt"
	"testing"
)

func TestGridSurvivesKillWithAndWithoutASnapshot(t *testing.T) {
	t.Parallel()
	server := startNinegrid(t)
	c := dial(t, server.Addr)
	mustDo(t, c, "GRID.CREATE", "w", "30", "DIM", "3")
	everything := []string{"GRID.VIEW", "w", "FROMPOS", "0", "0", "0", "RADIUS", "1e9", "WITHCOORD", "WITHFIELDS"}
	for round, save := range []string{"PING", "SAVE", "BGSAVE"} {
		for batch := range 20 {
			moves := []string{"GRID.MMOVE", "w", "3"}
			for i := range 500 {
				moves = append(moves, fmt.Sprint("p", (batch*500+i*7)%4000), fmt.Sprint(i-batch), fmt.Sprint(round), "-0.1")
			}
			mustDo(t, c, moves...)
			mustDo(t, c, "GRID.MOVE", "w", fmt.Sprint("p", batch), "1", "2", "3", "EX", "900", "FIELDS", "1", save, "1")
			mustDo(t, c, "GRID.DEL", "w", fmt.Sprint("p", 100+batch))
			if batch == 10 {
				mustDo(t, c, save)
			}
		}
		want := mustDo(t, c, everything...)
		if err := server.Restart(); err != nil {
			t.Fatal(err)
		}
		c = dial(t, server.Addr)
		if got := mustDo(t, c, everything...); spell(got) != spell(want) || len(got.Elems) < 3000 {
			t.Fatalf("after %s and a kill, the %d entities differ from the %d before", save, len(got.Elems), len(want.Elems))
		}
		if pttl := mustDo(t, c, "GRID.GET", "w", "p19").Elems[5].Int; pttl <= 0 {
			t.Errorf("after %s and a kill, a deadline is gone: %d", save, pttl)
		}
	}
}
