package fences_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/commands/internal/geotest"
)

func wantReplies(c *commandtest.Client, linesAndReplies ...string) {
	c.T.Helper()
	for i := 0; i < len(linesAndReplies); i += 2 {
		geotest.WantBare(c, linesAndReplies[i], linesAndReplies[i+1])
	}
}

func TestZonesAreFoundByPlaceAndByTheirOwnFields(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("FENCE.SET k big BYBOUNDS 0 0 4 4 FIELDS 2 fee 5 kind pizza", "FENCE.SET k small BYPOLYGON 3 1 1 2 1 2 2 FIELDS 1 fee 2",
		"FENCE.SET k east 6 0 1 km", "FENCE.SET k road BYPATH 2 0 5 9 5 0 m",
		`FENCE.SET k shop BYGEOJSON '{"type":"Point","coordinates":[4,0]}'`, "GEOUPDATE k 5 0 ann", "SADD open big east", "SET logo:big B")
	wantReplies(c,
		"FENCE.AT k 2 1", "[big small]",
		"FENCE.AT k 2 1 WHERE fee < 3 WITHFIELDS", "[[small [fee 2]]]",
		"FENCE.AT k 2 1 IN open GET logo:*", "[[big B]]",
		"FENCE.AT k 3 5", "[road]",
		"FENCE.NEARBY k 5 0 COUNT 3 WITHDIST UNIT km", "[[east 110.2263027] [big 111.2263027] [shop 111.2263027]]",
		"FENCE.NEARBY k FROMMEMBER ann AFTER 111.2263027 big UNIT km", "[shop small road]",
		"FENCE.NEARBY k 5 0 111 km", "[east]",
		"FENCE.NEARBY k 5 0 NOTIN open COUNT 1", "[shop]",
		"FENCE.NEARBY k 5 0 IN open", "[east big]",
		"FENCE.NEARBY k BYBOUNDS 2 2 3 6", "[big road small]",
		"FENCE.NEARBY k BYBOUNDS 2 2 3 6 COUNT 1 AFTERMEMBER big", "[road]",
		"FENCE.NEARBY k BYFENCE k big WITHIN", "[big shop small]",
		`FENCE.NEARBY k BYGEOJSON '{"type":"LineString","coordinates":[[3,3],[3,6]]}'`, "[big road]",
		"FENCE.NEARBY k BYPATH 1 2 1 0 m WHERE fee = 2 WITHSHAPE WITHFIELDS",
		`[[small [fee 2] {\type\:\Polygon\,\coordinates\:[[[1,1],[2,1],[2,2],[1,1]]]}]]`,
		"FENCE.NEARBY missing 0 0", "[]",
		"FENCE.FSET k small fee 9 note new", "1",
		"FENCE.FSET k unknown fee 9", "nil",
		"FENCE.GET k small", "[shape [BYPOLYGON 3 1 1 2 1 2 2] filters [] dwell nil stream nil maxlen nil dropped 0 fields [fee 9 note new]]",
		"FENCE.SET k copy BYFENCE k east", "1",
		"FENCE.GET k copy", "[shape [FROMLONLAT 6 0 BYRADIUS 1 km] filters [] dwell nil stream nil maxlen nil dropped 0]",
		"COMMAND GETKEYS FENCE.NEARBY k BYFENCE other IN IN open", "[k other open]",
	)
	for line, cause := range map[string]string{
		"FENCE.NEARBY k 0 0 WITHIN":                          "WITHIN needs a shape",
		"FENCE.NEARBY k COUNT 3":                             "an origin is missing",
		"FENCE.NEARBY k BYPATH 1 0 0 1 m WITHDIST":           "WITHDIST needs an origin",
		"FENCE.NEARBY k FROMMEMBER nobody":                   "is not a member",
		"FENCE.NEARBY k 0 0 WITHCOORD":                       "syntax error",
		"FENCE.AT k 0 0 MAXAGE 5":                            "which a fence does not have",
		"FENCE.FSET k big a 1 b":                             "wrong number",
		"FENCE.SET k f FROMMEMBER ann BYBOX 1 1 m":           "needs BYRADIUS",
		"FENCE.SET k f BYBOUNDS 0 0 1 1 BUFFER 1 m":          "BUFFER needs BYGEOJSON",
		"FENCE.SET k f BYFENCE k unknown":                    "is not a fence",
		"FENCE.SET k f BYPATH 2 120 0 -120 0 1 m":            "can be read two ways",
		"FENCE.SET k f BYPATH 2 0 0 1 1 -1 m":                "radius",
		"FENCE.SET k f BYPATH 9999999999 0 0 1 m":            "BYPATH",
		"FENCE.SET k f BYBOUNDS 0 0 1 1 MARGIN x m STREAM s": "MARGIN's distance",
	} {
		c.WantError(line, cause)
	}
	c.Run("CONFIG SET shape-max-vertices 4")
	c.WantError("FENCE.SET k f BYPATH 5 0 0 1 1 2 2 3 3 4 4 1 m", "more than 4 vertices")
}

func ringOf(lon, lat float64, vertices int, format string) (list []string) {
	for i := range vertices {
		sin, cos := math.Sincos(2 * math.Pi * float64(i) / float64(vertices))
		list = append(list, fmt.Sprintf(format, math.Round((lon+cos/50)*1e7)/1e7, math.Round((lat+sin/50)*1e7)/1e7))
	}
	return list
}

func TestALargeRingReadsBackAsItWasWritten(t *testing.T) {
	c := commandtest.NewClient(t)
	ring := ringOf(2.35, 48.85, 50, "[%v,%v]")
	for _, shape := range [][]string{
		strings.Fields("BYPOLYGON 50 " + strings.Join(ringOf(2.35, 48.85, 50, "%v %v"), " ")),
		{"BYGEOJSON", `{"type":"Feature","geometry":{"type":"Polygon","coordinates":[[` + strings.Join(append(ring, ring[0]), ",") + `]]},"id":7}`},
	} {
		c.Do(append([]string{"FENCE.SET", "k", "f"}, shape...)...)
		if got := c.Reopen().Run("FENCE.GET k f").Elems[1].Strings(); strings.Join(got, " ") != strings.Join(shape, " ") {
			t.Errorf("%q came back as %q", shape, got)
		}
	}
}

func TestZonesAreSmallAndTheirQueriesAllocateNothing(t *testing.T) {
	const zones = 2000
	c := commandtest.NewClient(t)
	c.Keyspace.SetLog(nil)
	t.Cleanup(func() { c.Run("FLUSHALL") }) // the log is empty
	before := geotest.HeapInUse()
	for i := range zones {
		ring := ringOf(2+float64(i%50)/100, 48+float64(i/50)/100, 50, "%v %v")
		c.Run(fmt.Sprintf("FENCE.SET k zone:%d BYPOLYGON 50 %s FIELDS 2 fee %d kind pizza", i, strings.Join(ring, " "), i%9))
	}
	counted := float64(c.Run("MEMORY USAGE k").Int) / zones
	if held := (geotest.HeapInUse() - before) / zones; held > 850 || counted < 0.8*held || counted > 1.25*held {
		t.Errorf("a zone takes %.0f bytes, and is counted as %.0f", held, counted)
	}
	c.WantNoAllocations("FENCE.AT k 2.2 48.2 WHERE fee < 5 WITHFIELDS", "FENCE.NEARBY k 1.9 48.2 WITHDIST")
}

func TestAFenceExpires(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GEOUPDATE k 0.5 0.5 a", "FENCE.SET k f EX 10 DWELL 11"+unitSquare, "FENCE.SET zones z BYBOUNDS 0 0 1 1 PX 10000")
	c.Advance(4 * time.Second)
	wantReplies(c, "FENCE.GET zones z", "[shape [BYBOUNDS 0 0 1 1] filters [] dwell nil stream nil maxlen nil dropped 0 pttl 6000]")
	// Until the sweep comes, it is hidden and nobody enters it.
	c.Skip(8 * time.Second)
	c.Run("GEOUPDATE k 0.5 0.5 late", "GEOUPDATE k 0.6 0.5 late")
	wantReplies(c, "FENCE.LIST k", "[]", "FENCE.AT k 0.5 0.5", "[]", "FENCE.MEMBERS k f", "[]", "FENCE.GET k f", "nil", "FENCE.DEL k f", "0")
	c.Advance(0)
	wantEvents(c, "enter f a fence", "exit f a fence")
	wantReplies(c, "EXISTS zones", "0")

	c.Run("ZREM k late", "FENCE.SET k f EX 1"+unitSquare)
	c.Skip(2 * time.Second)
	wantReplies(c, "FENCE.SET k f"+unitSquare, "1")
	wantEvents(c, "enter f a fence", "exit f a fence", "enter f a fence")
}
