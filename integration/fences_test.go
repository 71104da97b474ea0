package integration

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// The server is killed in the middle of a pipeline, once with only a log and then with a snapshot before it.
func TestFenceEventsAlternateAcrossCrashes(t *testing.T) {
	server, random := startNinegrid(t), rand.New(rand.NewPCG(1, 1))
	c := dial(t, server.Addr)
	mustDo(t, c, strings.Fields("FENCE.SET k f BYBOUNDS 0 0 1 1 DWELL 3600 STREAM s")...)
	for range 2 {
		for range 3000 {
			c.Send("GEOUPDATE", "k", fmt.Sprint(2*random.Float64()), "0.5", fmt.Sprint(random.IntN(2000)))
		}
		if err := c.Flush(); err != nil {
			t.Fatal(err)
		}
		for range 2500 {
			if reply, err := c.Receive(); err != nil || reply.Kind != resp.KindInt {
				t.Fatal(reply, err)
			}
		}
		if err := server.Restart(); err != nil {
			t.Fatal(err)
		}
		c = dial(t, server.Addr)
		inside := map[string]bool{}
		for _, entry := range mustDo(t, c, "XRANGE", "s", "-", "+").Elems {
			f := entry.Elems[1].Strings()
			event, member := f[1], f[5]
			if inside[member] == (event == "enter") {
				t.Fatalf("%v is out of turn", f)
			}
			inside[member] = true
			if event == "exit" {
				delete(inside, member)
			}
		}
		listed := mustDo(t, c, "FENCE.MEMBERS", "k", "f").Strings()
		if len(listed) < 500 || !slices.Equal(listed, slices.Sorted(maps.Keys(inside))) {
			t.Fatalf("%d members are inside, and the events say %d, or others", len(listed), len(inside))
		}
		mustDo(t, c, "SAVE")
	}
}
