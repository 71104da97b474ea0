package polygon

import (
	"fmt"
	"math"
	"slices"
)

// This file decides how to read a ring with jumps: edges whose ends are more than 180 degrees of longitude apart. A
// jump runs either as written, across longitude 0, or the short way, across the antimeridian. All of a ring's jumps
// run the same way, and the choice depends on neither its winding nor its first vertex.
//
// Stored fences are read by this rule, so changing it needs new shape numbers in the file format.

// Lengths are in degrees.
const (
	shortEdge     = 30 // the widest edge that plainly crosses the antimeridian
	polarLatitude = 60
	sliverRatio   = 60 // a ring that is this many times as tall as wide is not plainly meant so
	// maxTestedJumps keeps the search for crossings linear. A ring with more counts as tangled.
	maxTestedJumps = 16
)

type reading uint8

const (
	asWritten reading = iota
	shortWay
	ambiguous
)

// A jump is the index of the vertex at which such an edge starts.
type jump = int

// drawing is a ring's vertices as a client gives them, without a closing one.
type drawing [][2]float64

// at takes any index from -len(d), and moves a vertex that is a hair off the map onto it.
func (d drawing) at(i int) (lon, lat float64) {
	v := d[(i+len(d))%len(d)]
	return max(-180, min(v[0], 180)), max(-90, min(v[1], 90))
}

// span returns the degrees east from a vertex to the next, as written.
func (d drawing) span(i int) float64 {
	from, _ := d.at(i)
	to, _ := d.at(i + 1)
	return to - from
}

// turnsAt returns what an edge that runs the short way adds to the turns round the globe.
func (d drawing) turnsAt(i int) int64 {
	switch span := d.span(i); {
	case span > 180:
		return -1
	case span < -180:
		return 1
	}
	return 0
}

// jumps finds none in a ring that goes beyond the antimeridian, since its author does not wrap longitudes.
func (d drawing) jumps() (found []jump) {
	for i, v := range d {
		if math.Abs(v[0]) > 180+hair {
			return nil
		}
		if d.turnsAt(i) != 0 {
			found = append(found, i)
		}
	}
	return found
}

func (d drawing) isShort(i int) bool {
	span := math.Abs(d.span(i))
	return min(span, 360-span) <= shortEdge
}

// isRemote reports that both ends of a jump are nearer to the antimeridian than to longitude 0.
func (d drawing) isRemote(j jump) bool {
	from, _ := d.at(j)
	to, _ := d.at(j + 1)
	return min(math.Abs(from), math.Abs(to)) > 90
}

// isFrame reports that a jump follows the map's frame: it runs along a pole, or from side to side and then along one.
func (d drawing) isFrame(j jump) bool {
	_, from := d.at(j)
	_, to := d.at(j + 1)
	if from == to && math.Abs(from) == 90 {
		return true
	}
	return math.Abs(d.span(j)) == 360 && (d.followsMeridian(j, -1) || d.followsMeridian(j+1, 1))
}

// followsMeridian reports whether the next different vertex in a direction has the same longitude.
func (d drawing) followsMeridian(i, direction int) bool {
	lon, lat := d.at(i)
	for n := 1; n < len(d); n++ {
		if nextLon, nextLat := d.at(i + n*direction); nextLon != lon || nextLat != lat {
			return nextLon == lon
		}
	}
	return false
}

// isTangled reports that a jump, as written, runs through the rest of the ring, as no edge of a valid polygon does.
func (d drawing) isTangled(jumps []jump) bool {
	if len(jumps) > maxTestedJumps {
		return true
	}
	path := d.path(asWritten)
	for _, j := range jumps {
		a, b := path[j], path[j+1]
		for i, q := range path[1:] {
			p := path[i]
			side := orientation(a, b, p)
			if side == 0 && min(a.x, b.x) < p.x && p.x < max(a.x, b.x) ||
				side*orientation(a, b, q) < 0 && orientation(p, q, a)*orientation(p, q, b) < 0 {
				return true
			}
		}
	}
	return false
}

// A survey describes a ring whose jumps run the short way.
type survey struct {
	west, south, east, north float64
	turns                    int64
	onlyShortEdges           bool
}

func (d drawing) survey() survey {
	s := survey{west: math.Inf(1), south: 90, east: math.Inf(-1), north: -90, onlyShortEdges: true}
	for i := range d {
		lon, lat := d.at(i)
		lon += float64(360 * s.turns)
		s.west, s.south, s.east, s.north = min(s.west, lon), min(s.south, lat), max(s.east, lon), max(s.north, lat)
		s.turns += d.turnsAt(i)
		s.onlyShortEdges = s.onlyShortEdges && d.isShort(i)
	}
	return s
}

func all(jumps []jump, test func(jump) bool) bool {
	return !slices.ContainsFunc(jumps, func(j jump) bool { return !test(j) })
}

func (d drawing) read() reading {
	jumps := d.jumps()
	if len(jumps) == 0 {
		return asWritten
	}
	s := d.survey()
	if s.turns != 0 {
		return d.readCircling(jumps, s)
	}
	return d.readClosed(jumps, s)
}

// readCircling is for a ring that the short way would take round a pole.
func (d drawing) readCircling(jumps []jump, s survey) reading {
	hasNearerPole := s.south > 0 || s.north < 0
	polar := s.south >= polarLatitude || s.north <= -polarLatitude
	switch tangled := d.isTangled(jumps); {
	case tangled && hasNearerPole && (s.turns == 1 || s.turns == -1) && (polar || all(jumps, d.isShort)):
		return shortWay
	case tangled:
		return ambiguous
	case !hasNearerPole || all(jumps, d.isFrame):
		return asWritten
	case polar || all(jumps, d.isRemote):
		return ambiguous
	}
	return asWritten
}

// readClosed is for a ring that the short way brings back to where it starts.
func (d drawing) readClosed(jumps []jump, s survey) reading {
	width, height := s.east-s.west, s.north-s.south
	// A ring that only touches the antimeridian is not drawn across it.
	across := s.west < 180 && 180 < s.east || s.west < -180 && -180 < s.east
	tangled, sliver := d.isTangled(jumps), height > sliverRatio*width
	switch {
	case width == 0, !tangled && all(jumps, d.isFrame):
		return asWritten
	case !all(jumps, d.isShort):
		if tangled || across && all(jumps, d.isRemote) {
			return ambiguous
		}
		return asWritten
	case tangled, across && s.onlyShortEdges && !sliver:
		return shortWay
	case sliver && (!across || height > 90 && width < 1):
		return asWritten
	}
	return ambiguous
}

// ambiguity names a jump, and says how to write each meaning.
func (d drawing) ambiguity() error { return d.ambiguityAt(d.jumps()[0], "ring", d.survey().turns != 0) }

func (d drawing) ambiguityAt(j jump, thing string, circlesPole bool) error {
	fromLon, fromLat := d.at(j)
	toLon, toLat := d.at(j + 1)
	west := min(fromLon, toLon)
	short := fmt.Sprintf("to cross the antimeridian, continue the %s's longitudes past 180 (%.10g for %.10g)",
		thing, west+360, west)
	if circlesPole {
		short = "to cross the antimeridian and hold a pole, draw the ring from longitude -180 to 180 " +
			"and back along latitude 90 or -90"
	}
	return fmt.Errorf("the edge from vertex %d (%v %v) to vertex %d (%v %v) can be read two ways: %s; "+
		"to cross longitude 0, add a vertex in the middle of each such edge (%.10g %.10g)",
		j+1, fromLon, fromLat, (j+1)%len(d)+1, toLon, toLat, short, (fromLon+toLon)/2, (fromLat+toLat)/2)
}
