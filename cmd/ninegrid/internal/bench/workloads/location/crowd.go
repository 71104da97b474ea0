package location

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
)

const (
	earthRadius     = 6372797.560856
	microdegree     = 1e-6 * math.Pi / 180 // in radians
	metresEachMicro = earthRadius * microdegree
)

// place is a position in millionths of a degree, so that the text sent and the model agree exactly.
type place struct{ lon, lat int32 }

func placeAt(lon, lat float64) place {
	return place{int32(math.Round(lon * 1e6)), int32(math.Round(lat * 1e6))}
}

func (p place) append(out []byte) []byte {
	return harness.AppendNumber(harness.AppendNumber(out, int(p.lon), 6), int(p.lat), 6)
}

func (p place) String() string {
	return fmt.Sprintf("%.6f %.6f", float64(p.lon)/1e6, float64(p.lat)/1e6)
}

// shifted moves a place a short way, in metres. It stays within the latitudes that Redis can store.
func (p place) shifted(east, north float64) place {
	lon := float64(p.lon) + east/metresEachMicro/max(math.Cos(float64(p.lat)*microdegree), 0.05)
	lat := float64(p.lat) + north/metresEachMicro
	return placeAt(max(-179.999, min(math.Remainder(lon/1e6, 360), 179.999)), max(-85, min(lat/1e6, 85)))
}

// metresTo uses the haversine formula.
func (p place) metresTo(q place) float64 {
	across, up := math.Sin(float64(q.lon-p.lon)*microdegree/2), math.Sin(float64(q.lat-p.lat)*microdegree/2)
	h := up*up + math.Cos(float64(p.lat)*microdegree)*math.Cos(float64(q.lat)*microdegree)*across*across
	return 2 * earthRadius * math.Asin(math.Sqrt(min(h, 1)))
}

// question asks for the count nearest within a radius, in order, or if count is 0 for all of them in any order.
type question struct {
	origin place
	radius float64
	count  int
	among  func(id int) bool // nil for everyone
}

// crowd holds the position of each member, whose name is its index.
type crowd []place

// check compares an answer with brute force. A server may misplace a member by up to slack metres.
func (c crowd) check(q question, answer []string, slack float64) error {
	if q.count > 0 && len(answer) > q.count {
		return fmt.Errorf("%d rows, not %d", len(answer), q.count)
	}
	returned := make(map[int]bool, len(answer))
	farthest := 0.0
	for _, name := range answer {
		id, err := strconv.Atoi(name)
		if err != nil || id < 0 || id >= len(c) || returned[id] || q.among != nil && !q.among(id) {
			return fmt.Errorf("member %q is unknown, repeated or filtered out", name)
		}
		returned[id] = true
		metres := q.origin.metresTo(c[id])
		if metres > q.radius+slack {
			return fmt.Errorf("member %d is %.2f m away, outside %.2f m", id, metres, q.radius)
		}
		if q.count > 0 && metres < farthest-2*slack {
			return fmt.Errorf("member %d at %.2f m follows one at %.2f m", id, metres, farthest)
		}
		farthest = max(farthest, metres)
	}
	complete := q.radius - slack // everyone nearer than this must be in the answer
	if q.count > 0 && len(answer) == q.count {
		complete = farthest - 2*slack
	}
	band := int32(min(complete/metresEachMicro+1, 180e6))
	for id, p := range c {
		if uint32(p.lat-q.origin.lat+band) > uint32(2*band) || q.among != nil && !q.among(id) {
			continue
		}
		if metres := q.origin.metresTo(p); metres < complete && !returned[id] {
			return fmt.Errorf("member %d at %.2f m is missing", id, metres)
		}
	}
	return nil
}

// vector is a point on the unit sphere; z grows with latitude.
type vector struct{ x, y, z float64 }

func (p place) vector() vector {
	sinLon, cosLon := math.Sincos(float64(p.lon) * microdegree)
	sinLat, cosLat := math.Sincos(float64(p.lat) * microdegree)
	return vector{cosLat * cosLon, cosLat * sinLon, sinLat}
}

// reach returns a function that gives the distance from a place to its count-th nearest member. It sweeps north and
// south from that place until the latitude alone is too far.
func (c crowd) reach(count int) func(place) float64 {
	sorted := make([]vector, len(c))
	for i, p := range c {
		sorted[i] = p.vector()
	}
	byHeight := func(a, b vector) int { return cmp.Compare(a.z, b.z) }
	slices.SortFunc(sorted, byHeight)
	return func(origin place) float64 {
		from := origin.vector()
		nearest := slices.Repeat([]float64{4}, count) // squared chords, ascending
		visit := func(i int) bool {
			if i < 0 || i >= len(sorted) {
				return false
			}
			x, y, z := sorted[i].x-from.x, sorted[i].y-from.y, sorted[i].z-from.z
			if chord := x*x + y*y + z*z; chord < nearest[count-1] {
				at, _ := slices.BinarySearch(nearest, chord)
				nearest = slices.Insert(nearest[:count-1], at, chord)
			}
			return z*z < nearest[count-1]
		}
		middle, _ := slices.BinarySearchFunc(sorted, from, byHeight)
		for step, north, south := 0, true, true; north || south; step++ {
			north, south = north && visit(middle+step), south && visit(middle-1-step)
		}
		return 2 * earthRadius * math.Asin(math.Sqrt(nearest[count-1])/2)
	}
}
