package sphere

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/planar"
)

func TestLinesAreReadAsPolygonsEdgesAre(t *testing.T) {
	for _, c := range []struct {
		line, on, off []xy
	}{
		{[]xy{{170, 0}, {-170, 0}}, []xy{{175, 0}, {180, 0}, {-180, 0}, {-170, 0}}, []xy{{0, 0}, {175, 1e-6}}},
		{[]xy{{170, 0}, {190, 0}}, []xy{{-175, 0}}, []xy{{0, 0}}},
		{[]xy{{-130, 0}, {60, 0}}, []xy{{0, 0}}, []xy{{180, 0}}},
		{[]xy{{-120, 0}, {180, 0}}, []xy{{0, 0}}, []xy{{-150, 0}}},
		{[]xy{{-180, 5}, {180, 5}}, []xy{{0, 5}, {180, 5}}, []xy{{0, 6}}},
		{[]xy{{170, 0}, {180, 0}, {-180, 0}, {-170, 0}}, []xy{{175, 0}, {-175, 0}}, []xy{{0, 0}}},
		{[]xy{{0, 0}, {1, 3}}, []xy{{0.1, 0.3}, {0.7, 2.1}}, []xy{{0.1000003, 0.3}}},
		{[]xy{{10, 90}}, []xy{{-100, 90}}, []xy{{10, 89.999999}}},
	} {
		plan := Plan{Form: ByPath, Vertices: c.line, Unit: 1}
		if err := plan.Prepare(4); err != nil {
			t.Fatal(c.line, err)
		}
		s := plan.Around(Point{})
		for i, p := range append(c.on, c.off...) {
			if s.Contains(pointOf(p)) != (i < len(c.on)) {
				t.Errorf("%v is on the wrong side of %v", p, c.line)
			}
		}
	}
}

func TestBadLinesAndPointsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		`"LineString","coordinates":[[120,0],[-120,0]]`:        "can be read two ways: to cross the antimeridian, continue the line's",
		`"LineString","coordinates":[[0,0]]`:                   "too few vertices",
		`"LineString","coordinates":[0,0]`:                     "must be like [[lon, lat], ...]",
		`"LineString","coordinates":[]`:                        "no polygon, line or point",
		`"MultiLineString","coordinates":[[],[[0,0],[1,91]]]`:  "line 2: vertex 2: latitude 91",
		`"MultiPoint","coordinates":[[0,0],[1]]`:               "point 2: vertex 1 needs",
		`"MultiPoint","coordinates":[[0,0],[1,1],[2,2],[3,3]]`: "more than 3 vertices",
		`"Point"`:                      "must be like [lon, lat]",
		`"Circle","coordinates":[0,0]`: `"Circle" is not one of GeoJSON's`,
	} {
		plan := Plan{Form: ByGeoJSON, GeoJSON: []byte(`{"type":` + text + `}`)}
		if err := plan.Prepare(3); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestCompactPlansKeepTheirArea(t *testing.T) {
	random, compacted := rand.New(rand.NewPCG(10, 10)), 0
	for round := range 200 {
		lon, lat, radius := 360*random.Float64()-180, 160*random.Float64()-80, math.Pow(10, 7*random.Float64()-6)
		var vertices []xy
		for _, p := range starAround(random, lon, lat, radius) {
			vertices = append(vertices, p)
		}
		given := Plan{Form: ByPolygon, Vertices: vertices[:len(vertices)-round%2]}
		if round%3 == 0 {
			text := figure{polygons: [][][]xy{{vertices}}}.geoJSON()
			given = Plan{Form: ByGeoJSON, GeoJSON: fmt.Appendf(nil, `{"type":"Feature","geometry":%s,"properties":{"a":[[1]]}}`, text)}
		}
		if err := given.Prepare(99); err != nil {
			t.Fatal(err)
		}
		compact := given
		compact.Compact()
		expanded := compact
		expanded.Expand()
		if err := expanded.Prepare(99); err != nil || expanded.Form != given.Form || len(expanded.Vertices) != len(given.Vertices) ||
			strings.Count(string(expanded.GeoJSON), "[") != strings.Count(string(given.GeoJSON), "[") {
			t.Fatalf("%+v came back as %+v: %v", given, expanded, err)
		}
		if compact.Form == ByLoop {
			compacted++
		}
		want, shapes := given.Around(Point{}), []Shape{compact.Around(Point{}), expanded.Around(Point{})}
		for range 200 {
			i := random.IntN(len(vertices) - 1)
			p := pointOf(between(vertices[i], vertices[i+1], float64(random.IntN(4))/3))
			p = Point{p.X + random.Uint32N(3) - 1, p.Y + random.Uint32N(3) - 1}
			r := rectNear(random, p, radius*1e7)
			for _, s := range shapes {
				if s.Contains(p) != want.Contains(p) || s.Touches(r) != want.Touches(r) || s.Engulfs(r) != want.Engulfs(r) {
					t.Fatalf("%v differs at %v or %v", vertices, p, r)
				}
			}
		}
	}
	if compacted < 100 {
		t.Errorf("only %d were compacted", compacted)
	}
}

func TestShapesAsGeoJSON(t *testing.T) {
	for _, text := range []string{
		`{"type":"Point","coordinates":[2.35,48.85]}`,
		`{"type":"LineString","coordinates":[[179.5,1],[180.5000001,2]]}`,
		`{"type":"Polygon","coordinates":[[[170,0],[190,0],[190,9],[170,0]],[[185,1],[187,1],[187,2],[185,1]]]}`,
		`{"type":"GeometryCollection","geometries":[{"type":"Polygon","coordinates":[[[0,0],[1,0],[1,1],[0,0]]]},` +
			`{"type":"MultiPoint","coordinates":[[5,5],[6,6]]}]}`,
	} {
		plan := Plan{Form: ByGeoJSON, GeoJSON: []byte(text)}
		if err := plan.Prepare(99); err != nil {
			t.Fatal(err)
		}
		if got := string(new(plan.Around(Point{})).GeoJSON()); got != text {
			t.Errorf("%s came back as %s", text, got)
		}
	}
}

func TestDrawingsFollowCurvedShapes(t *testing.T) {
	random := rand.New(rand.NewPCG(11, 11))
	for _, s := range []*Shape{
		new(Circle(At(179.99, 40), 3, 1000)), new(Circle(At(10, 89), 500, 1000)), new(Circle(At(10, -80), 3000, 1000)),
		new(Circle(At(10, 5), 15000, 1000)), new(Box(At(-180, 60), 9e5, 9e5)), new(Cells(At(-179.9, 0), 3, 1)),
		figure{lines: [][]xy{{{170, 60}, {200, 70}, {200, 89.5}}}}.shape(t, 2e5),
	} {
		areas, _, _ := s.Drawing()
		wrong, cover := 0, s.Cover()
		for i := range 300 {
			r := cover[i%len(cover)]
			p := Point{r.MinX + uint32(random.Uint64N(uint64(r.MaxX-r.MinX)+1)), r.MinY + random.Uint32N(r.MaxY-r.MinY)}
			lon, lat := p.Centre()
			drawn := false
			for shift := -360.0; shift <= 360; shift += 360 {
				drawn = drawn || planar.MultiPolygonContains(areas, orb.Point{lon + shift, lat})
			}
			if drawn != s.Contains(p) {
				wrong++
			}
		}
		if wrong > 4 {
			t.Errorf("%d of 300 points are on the wrong side of %s", wrong, s.GeoJSON())
		}
	}
}
