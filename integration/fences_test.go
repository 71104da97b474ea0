package integration

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// Members stay within a square of 2 by 2 degrees, where a degree is 111 km.
var everyKindOfFence = []string{
	"plain BYBOUNDS 0 0 1 1 DWELL 3600",
	"margin BYBOUNDS 0 0 1 1 MARGIN 40 km MOVES",
	"road BYPATH 2 0 0 2 2 20 km CROSSINGS MARGIN 10 km WITHFIELDS",
	"follower FROMMEMBER 0 BYRADIUS 60 km MARGIN 30 km",
	"brief BYBOUNDS 1 1 2 2 MARGIN 20 km PX 30",
}

// writeAmongFences sends a pipeline, and returns before the server has done the last of it.
func writeAmongFences(t *testing.T, c *resp.Client, random *rand.Rand) {
	const sent, awaited = 3000, 2500
	for i := range sent {
		line := fmt.Sprint("GEOUPDATE k ", 2*random.Float64(), " ", 2*random.Float64(), " ", random.IntN(300))
		switch n := random.IntN(100); {
		case i == 1000:
			line = "DEL k"
		case n < 3:
			line = "FENCE.SET k " + pickOne(random, everyKindOfFence) + " STREAM s"
		case n < 6:
			line = fmt.Sprint("ZREM k ", random.IntN(300))
		case n < 16:
			line += " PX 20"
		}
		c.Send(strings.Fields(line)...)
	}
	if err := c.Flush(); err != nil {
		t.Fatal(err)
	}
	for range awaited {
		if reply, err := c.Receive(); err != nil || reply.Kind != resp.KindInt {
			t.Fatal(reply, err)
		}
	}
}

// visitsLeftOpen checks that the events come in their turns, and returns the members that they leave in each fence.
func visitsLeftOpen(t *testing.T, events []resp.Value) map[string]map[string]bool {
	inside := map[string]map[string]bool{}
	for _, entry := range events {
		f := entry.Elems[1].Strings()
		event, fence, member := f[1], f[3], f[5]
		if inside[fence] == nil || event == "end" {
			inside[fence] = map[string]bool{}
		}
		if inside[fence][member] != (event == "exit" || event == "move") {
			t.Fatalf("%v is out of turn", f)
		}
		switch event {
		case "enter":
			inside[fence][member] = true
		case "exit":
			delete(inside[fence], member)
		}
	}
	return inside
}

// auditFences waits for the sweep, since events lag behind deadlines until then.
func auditFences(t *testing.T, c *resp.Client) {
	eventually(t, "the events agree with FENCE.MEMBERS", func() bool {
		inside, visits := visitsLeftOpen(t, mustDo(t, c, "XRANGE", "s", "-", "+").Elems), 0
		for _, definition := range everyKindOfFence {
			name := strings.Fields(definition)[0]
			listed := mustDo(t, c, "FENCE.MEMBERS", "k", name).Strings()
			if !slices.Equal(listed, slices.Sorted(maps.Keys(inside[name]))) {
				return false
			}
			visits += len(listed)
		}
		return visits > 100
	})
}

// The server is killed in the middle of a pipeline, once with only a log and then with a snapshot before it.
func TestFenceEventsAlternateAcrossCrashes(t *testing.T) {
	t.Parallel()
	server, random := startNinegrid(t), rand.New(rand.NewPCG(1, 1))
	c := dial(t, server.Addr)
	for range 2 {
		writeAmongFences(t, c, random)
		if err := server.Restart(); err != nil {
			t.Fatal(err)
		}
		c = dial(t, server.Addr)
		auditFences(t, c)
		mustDo(t, c, "SAVE")
	}
}

// The second replica starts from a snapshot that has members in margins, and fences that follow others.
func TestFenceEventsAlternateAcrossFailovers(t *testing.T) {
	t.Parallel()
	primary, random := startNinegrid(t), rand.New(rand.NewPCG(2, 2))
	for range 2 {
		replica := startNinegrid(t)
		c := dial(t, replica.Addr)
		mustDo(t, c, "REPLICAOF", "127.0.0.1", strconv.Itoa(primary.Port))
		eventually(t, "the replica follows", func() bool { return infoField(t, c, "master_link_status") == "up" })
		writer := dial(t, primary.Addr)
		before := mustDo(t, c, "XLEN", "s").Int
		writeAmongFences(t, writer, random)
		written := mustDo(t, dial(t, primary.Addr), "XLEN", "s").Int
		eventually(t, "the replica has most", func() bool { return mustDo(t, c, "XLEN", "s").Int > written-(written-before)/10 })
		primary.Kill()
		mustDo(t, c, "REPLICAOF", "NO", "ONE")
		auditFences(t, c)
		primary = replica
	}
}
