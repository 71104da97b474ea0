package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// tileReader follows a TileJSON as a map would, and prints each tile's features as GeoJSON.
const tileReader = `
import { VectorTile } from "@mapbox/vector-tile";
import { PbfReader } from "pbf";
import { json } from "node:stream/consumers";

const [template] = (await (await fetch(process.argv[1])).json()).tiles;
const tiles = [];
for (const [z, x, y] of await json(process.stdin)) {
  const response = await fetch(template.replace("{z}", z).replace("{x}", x).replace("{y}", y));
  if (!response.ok) throw new Error(await response.text());
  const { layers } = new VectorTile(new PbfReader(new Uint8Array(await response.arrayBuffer())));
  tiles.push(Object.fromEntries(Object.entries(layers).map(([name, layer]) =>
    [name, Array.from({ length: layer.length }, (_, i) => layer.feature(i).toGeoJSON(x, y, z))])));
}
process.stdout.write(JSON.stringify(tiles));
`

type tileFeature struct {
	Geometry struct {
		Type        string
		Coordinates json.RawMessage
	}
	Properties struct {
		Member, Fence, Status, Fee string
		Count                      int
	}
}

type decodedTile struct{ Members, Fences []tileFeature }

func readTiles(t *testing.T, tileJSON string, tiles [][3]int) (decoded []decodedTile) {
	t.Helper()
	cmd := program(t, "node", "--input-type=module", "-e", tileReader, tileJSON)
	cmd.Dir = filepath.Join(installed(t, "node/node_modules/@mapbox/vector-tile"), "../../..")
	list, _ := json.Marshal(tiles)
	cmd.Stdin = strings.NewReader(string(list))
	if err := json.Unmarshal([]byte(outputOf(t, cmd)), &decoded); err != nil {
		t.Fatal(err)
	}
	return decoded
}

func startTiles(t *testing.T, args ...string) (c *resp.Client, site string) {
	port, err := peer.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	addr := "127.0.0.1:" + strconv.Itoa(port)
	return dial(t, startNinegrid(t, append(args, "--http", addr)...).Addr), "http://" + addr
}

// onMap returns a place in tiles from the north-west corner. The poles are on the map's edge.
func onMap(place [2]float64, zoom int) (x, y float64) {
	lat := place[1] * math.Pi / 180
	y = (1 - math.Log(math.Tan(lat/2+math.Pi/4))/math.Pi) / 2
	confine := func(share float64) float64 { return math.Ldexp(max(0, min(share, 1-1e-12)), zoom) }
	return confine(place[0]/360 + 0.5), confine(y)
}

func TestTilesHoldEachMemberOnceAtEveryZoom(t *testing.T) {
	t.Parallel()
	c, site := startTiles(t)
	random := rand.New(rand.NewPCG(5, 6))
	places := [][2]float64{{180, 90}, {-180, -90}, {180, 1}, {-180, 1}, {10, 87}, {10, -86}, {0, 1e-6}, {45, 10}, {-70, -33}}
	for len(places) < 20_000 {
		spread := []float64{0, 1e-5, 1e-3, 0.1}[len(places)%4] // a quarter are on one point
		places = append(places, [2]float64{spread * random.NormFloat64(), 51.48 + spread*random.NormFloat64()})
	}
	for id := 0; id < len(places); {
		sendBatch(t, c, func() []string {
			place := &places[id]
			place[0], place[1] = math.Round(place[0]*1e6)/1e6, math.Round(place[1]*1e6)/1e6
			id++
			return []string{"GEOUPDATE", "a/b", fmt.Sprint(place[0]), fmt.Sprint(place[1]), strconv.Itoa(id - 1),
				"FIELDS", "1", "status", []string{"free", "busy", "busy"}[(id-1)%3]}
		})
	}
	for parameters, every := range map[string]int{"?fields=status": 1, "?fields=status&where=status%3Dfree": 3} {
		want, tiles := map[[3]int]int{}, [][3]int{}
		for zoom := range 19 {
			asked := len(tiles)
			for id := 0; id < len(places); id += every {
				x, y := onMap(places[id], zoom)
				tile := [3]int{zoom, int(x), int(y)}
				want[tile]++
				if want[tile] == 1 && len(tiles)-asked < 24 { // all tiles up to zoom 10
					tiles = append(tiles, tile)
				}
			}
		}
		clusters := 0
		for i, decoded := range readTiles(t, site+"/tiles/a%2Fb/tiles.json"+parameters, tiles) {
			tile, total, named := tiles[i], 0, map[string]bool{}
			for _, f := range decoded.Members {
				total += max(f.Properties.Count, 1)
				if f.Properties.Count > 0 {
					clusters++
					continue
				}
				var drawn [2]float64
				_ = json.Unmarshal(f.Geometry.Coordinates, &drawn)
				id, _ := strconv.Atoi(f.Properties.Member)
				x, y := onMap(places[id], tile[0])
				drawnX, drawnY := onMap(drawn, tile[0])
				if math.Hypot(x-drawnX, y-drawnY) > 2.0/4096 || named[f.Properties.Member] ||
					(f.Properties.Status == "free") != (id%3 == 0) {
					t.Fatalf("tile %v has %+v at %v, which is at %v", tile, f.Properties, drawn, places[id])
				}
				named[f.Properties.Member] = true
			}
			if total != want[tile] || len(decoded.Members) > 529 || total <= 512 && len(named) != total {
				t.Errorf("tile %v%s has %d members in %d features, not %d", tile, parameters, total, len(decoded.Members), want[tile])
			}
		}
		if clusters < 100 {
			t.Errorf("there were only %d clusters", clusters)
		}
	}
}

// covers reports whether a polygon or multipolygon holds a place. The reader has grouped the rings by their winding.
func (f tileFeature) covers(lon, lat float64) bool {
	polygons := make([][][][2]float64, 1)
	if f.Geometry.Type == "Polygon" {
		_ = json.Unmarshal(f.Geometry.Coordinates, &polygons[0])
	} else {
		_ = json.Unmarshal(f.Geometry.Coordinates, &polygons)
	}
	for _, rings := range polygons {
		inside := false
		for _, ring := range rings {
			for i := 1; i < len(ring); i++ {
				a, b := ring[i-1], ring[i]
				if (a[1] > lat) != (b[1] > lat) && lon < a[0]+(b[0]-a[0])*(lat-a[1])/(b[1]-a[1]) {
					inside = !inside
				}
			}
		}
		if inside {
			return true
		}
	}
	return false
}

func TestTilesDrawFencesWhereTheyAre(t *testing.T) {
	t.Parallel()
	c, site := startTiles(t)
	for name, shape := range map[string]string{
		"holed":   `BYGEOJSON {"type":"Polygon","coordinates":[[[-40,-30],[-40,40],[50,40],[50,-30],[-40,-30]],[[0,0],[0,20],[20,20],[20,0],[0,0]]]}`,
		"slanted": "BYPOLYGON 3 -170 0 -60 80 -60 0", "pacific": "BYBOUNDS 150 -50 -150 -10",
		"polar": "FROMLONLAT 100 88 BYRADIUS 2500 km",
		"road":  `BYGEOJSON {"type":"LineString","coordinates":[[100,10],[120,30]]}`,
	} {
		mustDo(t, c, append(append([]string{"FENCE.SET", "zones", name}, strings.Fields(shape)...), "FIELDS", "1", "fee", name)...)
	}
	var tiles [][3]int
	for i := range 16 {
		tiles = append(tiles, [3]int{2, i / 4, i % 4})
	}
	decoded := readTiles(t, site+"/tiles/zones/tiles.json?fields=fee", tiles)
	fencesAt := func(lon, lat float64) string {
		return fmt.Sprint(mustDo(t, c, "FENCE.AT", "zones", fmt.Sprint(math.Remainder(lon, 360)), fmt.Sprint(lat)).Strings())
	}
	random, covered := rand.New(rand.NewPCG(7, 8)), map[string]bool{}
	for range 400 {
		lon, lat := 360*random.Float64()-180, 168*random.Float64()-84
		x, y := onMap([2]float64{lon, lat}, 2)
		drawn := []string{}
		for _, f := range decoded[4*int(x)+int(y)].Fences {
			if strings.HasSuffix(f.Geometry.Type, "Polygon") && f.covers(lon, lat) {
				drawn, covered[f.Properties.Fee] = append(drawn, f.Properties.Fence), true
			}
		}
		const near = 0.4
		got, onEdge := fmt.Sprint(drawn), fencesAt(lon-near, lat+near) != fencesAt(lon+near, lat-near)
		if want := fencesAt(lon, lat); got != want && !onEdge {
			t.Errorf("at %v %v the tile has %s, and FENCE.AT %s", lon, lat, got, want)
		}
	}
	if road := decoded[4*3+1].Fences; len(covered) != 4 || road[len(road)-1].Geometry.Type != "LineString" {
		t.Errorf("the areas were %v, and the road %+v", covered, road)
	}
}

func TestTilesObeyTheConsolesRules(t *testing.T) {
	t.Parallel()
	const page = "http://localhost:3000"
	c, site := startTiles(t, "--http-origins", page+"/")
	for _, line := range []string{
		"GEOUPDATE open 1 1 seen", "GEOUPDATE secret 1 1 hidden", "SET text v",
		"ACL SETUSER map on >word %R~open %R~text +geotile", "CONFIG SET requirepass admin",
	} {
		mustDo(t, c, strings.Fields(line)...)
	}
	for _, test := range []struct {
		request, password, origin string
		status                    int
		body                      string
	}{
		{"GET /tiles/open/0/0/0.mvt", "word", "", 200, "seen"},
		{"GET /tiles/open/0/0/0.mvt", "word", page, 200, "seen"},
		{"GET /tiles/open/0/0/0.mvt", "", page, 401, "log in"},
		{"GET /tiles/open/0/0/0.mvt", "word", "http://localhost:3001", 403, "http-origins"},
		{"OPTIONS /tiles/open/0/0/0.mvt", "", page, 204, ""},
		{"OPTIONS /tiles/open/0/0/0.mvt", "", "null", 403, "http-origins"},
		{"GET /api/keys", "word", page, 403, "may only link"},
		{"GET /tiles/secret/0/0/0.mvt", "word", page, 403, "Not allowed"},
		{"GET /tiles/secret/tiles.json", "word", page, 403, "Not allowed"},
		{"GET /tiles/open/0/0/0.mvt?db=1", "word", "", 403, "Not allowed"},
		{"GET /tiles/text/0/0/0.mvt", "word", "", 400, "WRONGTYPE"},
		{"GET /tiles/open/2/4/0.mvt", "word", "", 400, "from 0 to 3"},
		{"GET /tiles/open/2/0/-1.mvt", "word", "", 400, "y '-1'"},
		{"GET /tiles/open/99/0/0.mvt", "word", "", 400, "from 0 to 24"},
		{"GET /tiles/open/0/0/0.png", "word", "", 404, ".mvt"},
	} {
		method, path, _ := strings.Cut(test.request, " ")
		request, _ := http.NewRequestWithContext(t.Context(), method, site+path, nil)
		if test.password != "" {
			request.SetBasicAuth("map", test.password)
		}
		if test.origin != "" {
			request.Header.Set("Origin", test.origin)
			request.Header.Set("Sec-Fetch-Site", "cross-site")
		}
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		shared := response.Header.Get("Access-Control-Allow-Origin") != ""
		if response.StatusCode != test.status || !strings.Contains(string(body), test.body) ||
			shared != (test.origin == page && strings.HasPrefix(path, "/tiles/")) {
			t.Errorf("%+v gave %d %q, shared: %v", test, response.StatusCode, body, shared)
		}
	}
}
