package integration

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// gatewayViews applies a group's deltas, as a gateway would.
type gatewayViews struct {
	frame string
	seen  map[string]string // by observer and entity, the position
}

func (s *gatewayViews) apply(reply resp.Value) {
	s.frame = reply.Elems[0].Text
	if reply.Elems[1].Int == 1 {
		s.seen = map[string]string{}
	}
	for _, change := range reply.Elems[2].Elems {
		observer := change.Elems[0].Text + " sees "
		for _, entity := range slices.Concat(change.Elems[1].Elems, change.Elems[2].Elems) {
			s.seen[observer+entity.Elems[0].Text] = entity.String()
		}
		for _, name := range change.Elems[3].Strings() {
			delete(s.seen, observer+name)
		}
	}
}

func TestPhasesOnThreeNodesLookLikeOneKey(t *testing.T) {
	t.Parallel()
	cluster, single := startCluster(t, 3, 1), dial(t, startNinegrid(t).Addr)
	r, random := cluster.router(), rand.New(rand.NewPCG(5, 6))
	phases := []string{keyIn("world", 0, 3), keyIn("world", 1, 3), keyIn("world", 32, 48)}
	merged, watchers := "PHASES 2 "+phases[1]+" "+phases[2], "ENTITIES 4 p0 p1 p2 p3"
	ours := func(format string, args ...any) resp.Value {
		return r.must(t, strings.Fields(fmt.Sprintf(format, args...))...)
	}
	theirs := func(format string, args ...any) resp.Value {
		return mustDo(t, single, strings.Fields(fmt.Sprintf(format, args...))...)
	}
	theirs("GRID.CREATE world 30")
	for _, key := range phases {
		ours("GRID.CREATE %s 30", key)
	}
	theirs("GRID.WATCH world gate %s", watchers)
	ours("GRID.WATCH %s gate %s %s", phases[0], merged, watchers)
	got, want := gatewayViews{frame: "0"}, gatewayViews{frame: "0"}
	moveAndCompare := func() {
		t.Helper()
		for player := range 60 {
			verb, rest := "GRID.MOVE", fmt.Sprintf("p%d %d %d", player, random.IntN(120)-60, random.IntN(120)-60)
			if player > 3 && random.IntN(8) == 0 {
				verb, rest = "GRID.DEL", fmt.Sprint("p", player)
			}
			ours("%s %s %s", verb, phases[player%3], rest)
			theirs("%s world %s", verb, rest)
		}
		want.apply(theirs("GRID.POLL world gate %s", want.frame))
		view := theirs("GRID.VIEW world FROMMEMBER p2 WITHCOORD").String()
		eventually(t, "the phases show what one key does", func() bool {
			got.apply(ours("GRID.POLL %s gate %s BLOCK 100", phases[0], got.frame))
			return len(want.seen) > 0 && fmt.Sprint(got.seen) == fmt.Sprint(want.seen) &&
				ours("GRID.VIEW %s FROMMEMBER p2 %s WITHCOORD", phases[0], merged).String() == view
		})
	}
	moveAndCompare()
	moveAndCompare()

	waiting := dial(t, cluster.nodes[0].Addr)
	waiting.Send("GRID.POLL", phases[0], "gate", got.frame, "BLOCK", "0")
	if err := waiting.Flush(); err != nil {
		t.Fatal(err)
	}
	ours("GRID.MOVE %s p1 0 0", phases[1])
	reply, err := waiting.Receive()
	if err != nil || len(reply.Elems) != 3 {
		t.Fatalf("a blocked poll got %s %v for a move on another node", reply, err)
	}
	got.apply(reply)

	cluster.awaitInSync()
	cluster.nodes[1].Kill()
	moveAndCompare()

	added := startNodes(t, 1).nodes[0]
	cluster.admin("add", cluster.nodes[0].Addr, added.Addr)
	cluster.admin("rebalance", cluster.nodes[0].Addr)
	ours("EXISTS %s", phases[2])
	if r.last != added.Addr {
		t.Fatal("the third phase has not moved")
	}
	ours("GRID.WATCH %s gate %s %s", phases[0], merged, watchers) // a group stays with its node
	moveAndCompare()

	added.Kill()
	eventually(t, "a phase that is down is an error", func() bool {
		_, err := r.try(strings.Fields("GRID.VIEW " + phases[1] + " FROMPOS 0 0 PHASES 1 " + phases[2])...)
		return err != nil && strings.Contains(err.Error(), "cannot be read within cluster-mirror-max-lag")
	})
}
