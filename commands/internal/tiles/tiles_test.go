package tiles_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/paulmach/orb/encoding/mvt"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

// layersOf describes each feature of a tile, by layer.
func layersOf(t *testing.T, c *commandtest.Client, line string) map[string][]string {
	t.Helper()
	layers, err := mvt.Unmarshal([]byte(c.Run(line).Text))
	if err != nil {
		t.Fatal(err)
	}
	described := map[string][]string{}
	for _, layer := range layers {
		described[layer.Name] = []string{}
		for _, f := range layer.Features {
			described[layer.Name] = append(described[layer.Name], fmt.Sprint(f.Geometry, f.Properties))
		}
	}
	return described
}

func TestATileHasTheMembersThatPass(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GEOUPDATE k 90.01 0.01 ann FIELDS 2 status free secret 1", `GEOUPDATE k -89.99 0.01 "b\xff"`,
		"GEOUPDATE k 1 1 gone PX 1", "SADD friends ann", "ZADD plain 3471579339700058 paris")
	c.Skip(time.Second)
	for line, want := range map[string]string{
		"GEOTILE k 0 0 0":                     "[[1024 2047] map[member:b\uFFFD] [3072 2047] map[member:ann]]",
		"GEOTILE k 1 1 0 FIELDS 2 status no":  "[[2048 4095] map[member:ann status:free]]",
		"GEOTILE k 0 0 0 WHERE status = free": "[[3072 2047] map[member:ann]]",
		"GEOTILE k 0 0 0 NOTIN friends":       "[[1024 2047] map[member:b\uFFFD]]",
		"GEOTILE k 0 0 0 IN friends":          "[[3072 2047] map[member:ann]]",
		"GEOTILE k 1 1 1":                     "[]",
		"GEOTILE missing 24 16777215 0":       "[]",
	} {
		if got := fmt.Sprint(layersOf(t, c, line)); got != "map[fences:[] members:"+want+"]" {
			t.Errorf("%s gave %s", line, got)
		}
	}
	if got := layersOf(t, c, "GEOTILE plain 0 0 0")["members"]; len(got) != 1 {
		t.Errorf("a sorted set gave %s", got)
	}
}

func TestBadTilesNameTheirFault(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("SET text v")
	for line, cause := range map[string]string{
		"GEOTILE k 25 0 0": "z '25' is not an integer from 0 to 24", "GEOTILE k 0 1 0": "x '1' is not an integer from 0 to 0",
		"GEOTILE k 3 0 -1": "y '-1'", "GEOTILE k 0 0 0 COUNT 1": "syntax error at 'COUNT'", "GEOTILE text 0 0 0": "WRONGTYPE",
		"GEOTILE k 0 0 0 FIELDS 1 count":                       "cannot have 'count'",
		"GEOTILE k 0 0 0 FIELDS 65" + strings.Repeat(" f", 65): "at most 64",
	} {
		c.WantError(line, cause)
	}
}

func TestFencesThatAreTooManyAreCountedOnce(t *testing.T) {
	const small = 1200
	c := commandtest.NewClient(t)
	c.Run("FENCE.SET k large BYBOUNDS 1 1 40 40 FIELDS 1 fee 3", "FENCE.SET k expired BYBOUNDS 1 1 40 40 PX 1")
	for i := range small {
		c.Run(fmt.Sprintf("FENCE.SET k %d FROMLONLAT %d %d BYRADIUS 100 m", i, i%40*2-7, i/40+1))
	}
	c.Skip(time.Second)
	for zoom, wantNamed := range []int{0, 4 * 30} { // a tile with few enough names them, as points if they are specks
		named, counted := 0, 0
		for i := range 1 << (2 * zoom) {
			for _, feature := range layersOf(t, c, fmt.Sprint("GEOTILE k ", zoom, i>>zoom, i%(1<<zoom), " FIELDS 1 fee"))["fences"] {
				var n int
				if _, count, isCount := strings.Cut(feature, "count:"); isCount {
					_, _ = fmt.Sscanf(count, "%d", &n)
				} else if !strings.HasSuffix(feature, "map[fee:3 fence:large]") {
					named++
				}
				counted += n
			}
		}
		if named+counted != small || named != wantNamed {
			t.Errorf("zoom %d names %d and counts %d", zoom, named, counted)
		}
	}
}
