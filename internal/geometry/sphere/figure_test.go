package sphere

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// This file is the brute force that shapes are compared with. It shares no code with them: it works in floating-point
// degrees and unit vectors, and tries every edge.

type xy = [2]float64

// A figure is polygons with their holes, and lines, of which points are the shortest. Rings are closed.
type figure struct {
	polygons [][][]xy
	lines    [][]xy
}

func (f figure) edges() (edges [][2]xy) {
	for _, path := range slices.Concat(slices.Concat(f.polygons...), f.lines) {
		for i := range max(len(path)-1, 1) {
			edges = append(edges, [2]xy{path[i], path[min(i+1, len(path)-1)]})
		}
	}
	return edges
}

func (f figure) mapped(to func(xy) xy) (result figure) {
	paths := func(from [][]xy) (list [][]xy) {
		for _, path := range from {
			list = append(list, nil)
			for _, p := range path {
				list[len(list)-1] = append(list[len(list)-1], to(p))
			}
		}
		return list
	}
	for _, rings := range f.polygons {
		result.polygons = append(result.polygons, paths(rings))
	}
	result.lines = paths(f.lines)
	return result
}

func (f figure) geoJSON() []byte {
	type geometry struct {
		Type        string `json:"type"`
		Coordinates any    `json:"coordinates"`
	}
	var parts []geometry
	for _, rings := range f.polygons {
		parts = append(parts, geometry{"Polygon", rings})
	}
	for _, line := range f.lines {
		if len(line) == 1 {
			parts = append(parts, geometry{"Point", line[0]})
		} else {
			parts = append(parts, geometry{"LineString", line})
		}
	}
	text, _ := json.Marshal(map[string]any{"type": "GeometryCollection", "geometries": parts})
	return text
}

// shape compacts the figure if it can be, so that both forms are tested.
func (f figure) shape(t *testing.T, buffer float64) *Shape {
	t.Helper()
	plan := Plan{Form: ByBufferedGeoJSON, GeoJSON: f.geoJSON(), Radius: buffer, Unit: 1}
	if err := plan.Prepare(1000); err != nil {
		t.Fatalf("%s: %v", plan.GeoJSON, err)
	}
	if loop := plan.prepared.Loop(); len(loop)%2 == 1 {
		return new(Buffered(loop.Geometry(), buffer))
	}
	return new(plan.Around(Point{}))
}

func between(a, b xy, t float64) xy { return xy{a[0] + t*(b[0]-a[0]), a[1] + t*(b[1]-a[1])} }

func onEdge(p, a, b xy) bool {
	const hair = 1e-9
	dx, dy := b[0]-a[0], b[1]-a[1]
	t := max(0, min(((p[0]-a[0])*dx+(p[1]-a[1])*dy)/max(dx*dx+dy*dy, hair), 1))
	q := between(a, b, t)
	return math.Abs(p[0]-q[0])+math.Abs(p[1]-q[1]) < hair
}

// placeIn casts a ray to the east.
func placeIn(ring []xy, p xy) (inside, onBoundary bool) {
	for i, b := range ring[1:] {
		a := ring[i]
		if onEdge(p, a, b) {
			return false, true
		}
		if (a[1] > p[1]) != (b[1] > p[1]) && p[0] < a[0]+(p[1]-a[1])/(b[1]-a[1])*(b[0]-a[0]) {
			inside = !inside
		}
	}
	return inside, false
}

// holds works on a flat map.
func (f figure) holds(p xy) bool {
	for _, rings := range f.polygons {
		inside, onBoundary := placeIn(rings[0], p)
		inHole := slices.ContainsFunc(rings[1:], func(hole []xy) bool { in, _ := placeIn(hole, p); return in })
		if (inside || onBoundary) && !inHole {
			return true
		}
	}
	return slices.ContainsFunc(figure{lines: f.lines}.edges(), func(e [2]xy) bool { return onEdge(p, e[0], e[1]) })
}

func (f figure) holdsOnGlobe(p xy) bool {
	return f.holds(p) || f.holds(xy{p[0] + 360, p[1]}) || f.holds(xy{p[0] - 360, p[1]})
}

// witnesses returns a point of every face, edge and vertex into which some edges divide the plane.
func witnesses(edges [][2]xy) (points []xy) {
	withMiddles := func(list []float64) []float64 {
		slices.Sort(list)
		list = slices.CompactFunc(list, func(a, b float64) bool { return math.Abs(a-b) < 1e-9 })
		for i := range len(list) - 1 {
			list = append(list, (list[i]+list[i+1])/2)
		}
		return list
	}
	var columns []float64
	for i, e := range edges {
		columns = append(columns, e[0][0], e[1][0])
		for _, o := range edges[:i] {
			ex, ey, ox, oy := e[1][0]-e[0][0], e[1][1]-e[0][1], o[1][0]-o[0][0], o[1][1]-o[0][1]
			if t := ((o[0][0]-e[0][0])*oy - (o[0][1]-e[0][1])*ox) / (ex*oy - ey*ox); t > 0 && t < 1 {
				columns = append(columns, e[0][0]+t*ex)
			}
		}
	}
	for _, x := range withMiddles(columns) {
		var rows []float64
		for _, e := range edges {
			if t := (x - e[0][0]) / (e[1][0] - e[0][0]); t > -1e-9 && t < 1+1e-9 {
				rows = append(rows, between(e[0], e[1], t)[1])
			} else if math.Abs(e[0][0]-x) < 1e-9 {
				rows = append(rows, e[0][1], e[1][1])
			}
		}
		for _, y := range withMiddles(rows) {
			points = append(points, xy{x, y})
		}
	}
	return points
}

func vectorOf(p xy) [3]float64 {
	sinLon, cosLon := math.Sincos(p[0] * math.Pi / 180)
	sinLat, cosLat := math.Sincos(p[1] * math.Pi / 180)
	return [3]float64{cosLat * cosLon, cosLat * sinLon, sinLat}
}

func metresBetween(p, q xy) float64 {
	a, b := vectorOf(p), vectorOf(q)
	var apart, together float64
	for i := range a {
		apart, together = apart+(a[i]-b[i])*(a[i]-b[i]), together+(a[i]+b[i])*(a[i]+b[i])
	}
	return 2 * Radius * math.Atan2(math.Sqrt(apart), math.Sqrt(together))
}

// minimise samples a function from 0 to 1, and narrows down each dip by the golden section.
func minimise(samples, narrowings int, f func(float64) float64) (least, at float64) {
	values := make([]float64, samples+1)
	for i := range values {
		values[i] = f(float64(i) / float64(samples))
	}
	least = math.Inf(1)
	try := func(t, value float64) float64 {
		if value < least {
			least, at = value, t
		}
		return value
	}
	for i, value := range values {
		before, after := max(i-1, 0), min(i+1, samples)
		try(float64(i)/float64(samples), value)
		if i > 0 && value >= values[before] || value > values[after] {
			continue
		}
		far, other := float64(before)/float64(samples), float64(after)/float64(samples)
		t := far + (other-far)/math.Phi
		best := try(t, f(t))
		for range narrowings {
			next := far + (t-far)/math.Phi
			if value := try(next, f(next)); value < best {
				other, t, best = t, next, value
			} else {
				far, other = other, next
			}
		}
	}
	return least, at
}

func metresToEdge(p xy, e [2]xy) (metres, at float64) {
	samples := 2 + int((math.Abs(e[1][0]-e[0][0])+math.Abs(e[1][1]-e[0][1]))/8)
	return minimise(samples, 48, func(t float64) float64 { return metresBetween(p, between(e[0], e[1], t)) })
}

func (f figure) metresFrom(p xy) float64 {
	if (figure{polygons: f.polygons}).holdsOnGlobe(p) {
		return 0
	}
	least := math.Inf(1)
	for _, e := range f.edges() {
		metres, _ := metresToEdge(p, e)
		least = min(least, metres)
	}
	return least
}

// lattice is the side of the square of whole numbers on which figures are drawn, so that they often share edges and touch.
const lattice = 6

func latticePoint(random *rand.Rand) xy {
	return xy{float64(random.IntN(lattice + 1)), float64(random.IntN(lattice + 1))}
}

func boxRing(west, south, east, north float64) []xy {
	return []xy{{west, south}, {east, south}, {east, north}, {west, north}, {west, south}}
}

func latticePolygon(random *rand.Rand) [][]xy {
	for {
		a, b, c := latticePoint(random), latticePoint(random), latticePoint(random)
		west, south, east, north := min(a[0], b[0], c[0]), min(a[1], b[1], c[1]), max(a[0], b[0], c[0]), max(a[1], b[1], c[1])
		if (b[0]-a[0])*(c[1]-a[1]) == (b[1]-a[1])*(c[0]-a[0]) {
			continue
		}
		switch frame := boxRing(west, south, east, north); random.IntN(5) {
		case 0:
			return [][]xy{frame}
		case 1:
			return [][]xy{boxRing(0, 0, lattice, lattice), {a, b, c, a}}
		case 2:
			return [][]xy{{a, b, latticePoint(random), c, latticePoint(random), a}} // which may cross itself
		}
		return [][]xy{{a, b, c, a}}
	}
}

func latticeFigure(random *rand.Rand, parts int) (f figure) {
	for range parts {
		if random.IntN(3) > 0 {
			f.polygons = append(f.polygons, latticePolygon(random))
			continue
		}
		line := make([]xy, 1+random.IntN(3))
		for i := range line {
			line[i] = latticePoint(random)
		}
		f.lines = append(f.lines, line)
	}
	return f
}

// A site puts the lattice on the globe.
type site struct{ west, south, dx, dy float64 }

func (s site) place(p xy) xy { return xy{s.west + p[0]*s.dx, max(-90, min(s.south+p[1]*s.dy, 90))} }

// randomSite favours the antimeridian and the poles. A cell is from a kilometre to 25 degrees wide.
func randomSite(random *rand.Rand) site {
	size := math.Pow(10, 3.4*random.Float64()-2)
	s := site{360*random.Float64() - 180, (180-lattice*size)*random.Float64() - 90, size, size}
	switch random.IntN(6) {
	case 0, 1:
		s.west = []float64{180, -180}[random.IntN(2)] - float64(random.IntN(lattice+1))*size
	case 2:
		s.south, s.dx = 90-lattice*size, 25
	case 3:
		s.south, s.dx = -90, 25
	}
	return s
}

// stored returns where a position is once it has been rounded to the grid, on its own copy of the globe.
func stored(p xy) xy {
	lon, lat := pointOf(p).Centre()
	return xy{lon + 360*math.Round((p[0]-lon)/360), lat}
}

func pointOf(p xy) Point { return At(math.Remainder(p[0], 360), p[1]) }
