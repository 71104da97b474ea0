package fences_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/planar"
	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/commands/internal/geotest"
)

// A country is an area on a plane that extends beyond the antimeridian, where orb can test it.
type country struct {
	name   string
	area   orb.MultiPolygon
	bounds []orb.Bound // of each polygon
}

// unroll removes a ring's jumps in longitude. One that circles the globe is closed round its pole.
func unroll(ring orb.Ring) orb.Ring {
	for i := 1; i < len(ring); i++ {
		ring[i][0] += 360 * math.Round((ring[i-1][0]-ring[i][0])/360)
	}
	if first, last := ring[0], ring[len(ring)-1]; math.Abs(first[0]-last[0]) > 180 {
		pole := math.Copysign(90, first[1])
		ring = append(ring, orb.Point{last[0], pole}, orb.Point{first[0], pole}, first)
	}
	return ring
}

// side is 0 within a few centimetres of the border.
func (c *country) side(at geotest.LonLat) int {
	for i, polygon := range c.area {
		for _, turn := range []float64{0, -360, 360} {
			switch p := (orb.Point{at.Lon + turn, at.Lat}); {
			case !c.bounds[i].Contains(p):
			case planar.DistanceFrom(polygon, p) < 2e-7:
				return 0
			case planar.PolygonContains(polygon, p):
				return 1
			}
		}
	}
	return -1
}

func setCountriesAsFences(c *commandtest.Client, text []byte) (countries []country, vertices []orb.Point) {
	var file struct{ Features []json.RawMessage }
	if err := json.Unmarshal(text, &file); err != nil {
		c.T.Fatal(err)
	}
	for i, raw := range file.Features {
		var single struct {
			Geometry struct{ Coordinates orb.Polygon }
		}
		var several struct {
			Geometry struct{ Coordinates orb.MultiPolygon }
		}
		if json.Unmarshal(raw, &single) == nil {
			several.Geometry.Coordinates = orb.MultiPolygon{single.Geometry.Coordinates}
		} else if err := json.Unmarshal(raw, &several); err != nil {
			c.T.Fatal(err)
		}
		next := country{fmt.Sprintf("c%03d", i), several.Geometry.Coordinates, nil}
		for _, polygon := range next.area {
			for j, ring := range polygon {
				vertices = append(vertices, ring...)
				polygon[j] = unroll(ring)
			}
			next.bounds = append(next.bounds, polygon.Bound().Pad(1e-6))
		}
		if reply := c.Do("FENCE.SET", "k", next.name, "BYGEOJSON", string(raw), "STREAM", "s"); reply.Int != 1 {
			c.T.Fatalf("feature %d: %s", i, reply)
		}
		countries = append(countries, next)
	}
	return countries, vertices
}

// NINEGRID_COUNTRIES is the path of a FeatureCollection of countries, in place of the sample.
func TestCountriesAsFences(t *testing.T) {
	path := cmp.Or(os.Getenv("NINEGRID_COUNTRIES"), "testdata/countries.geojson")
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	c, visits, g := commandtest.NewClient(t), newVisitLedger(t), &geotest.GlobeModel{Rand: rand.New(rand.NewPCG(1, 1))}
	countries, vertices := setCountriesAsFences(c, text)
	places := []geotest.LonLat{{Lon: 0, Lat: -89.99}, {Lon: 179.999, Lat: -89}, {Lon: -179.999, Lat: 67}, {Lon: 179.999, Lat: -16.5}, {Lon: 28.2, Lat: -29.6}}
	for _, v := range vertices {
		places = append(places, g.Near(geotest.LonLat{Lon: v[0], Lat: v[1]}), geotest.LonLat{Lon: 360*g.Float64() - 180, Lat: 180*g.Float64() - 90})
	}
	decided, visited := 0, map[string]bool{}
	for _, at := range places {
		holding := c.Run(fmt.Sprint("GEOUPDATE k ", at, " traveller"), fmt.Sprint("FENCE.AT k ", at)).Strings()
		visits.read(c, "s")
		if len(visits.open) != len(holding) {
			t.Fatalf("at %v events say %v and FENCE.AT %v", at, visits.open, holding)
		}
		for _, country := range countries {
			_, inside := visits.open[visitKey{"s", country.name, "traveller"}]
			side := country.side(at)
			if side == -geotest.SideIf(inside) || inside != slices.Contains(holding, country.name) {
				t.Fatalf("%s at %v: events say %v, FENCE.AT %v and orb %d", country.name, at, inside, holding, side)
			}
			if side > 0 {
				decided, visited[country.name] = decided+1, true
			}
		}
	}
	t.Logf("%d countries, %d places, %d inland", len(countries), len(places), decided)
	if len(visited) != len(countries) {
		t.Errorf("only %d countries were entered", len(visited))
	}
}
