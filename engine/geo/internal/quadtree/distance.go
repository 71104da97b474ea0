package quadtree

import (
	"math"

	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// maxRounding is the most metres that rounding adds to a distance.
const maxRounding = 1e-4

// A Distance is in a query's unit, and rounded up to a tenth of a millimetre or finer. Rows are ranked and paged by the
// rounded value, so it is all that a client needs to go on from a row. Because it is rounded up, a circle of that
// radius holds the member.
type Distance struct {
	// Scaled is the distance times ten to the power of Decimals.
	Scaled   int64
	Decimals int
}

// Float returns the number that the distance's text reads back as.
func (d Distance) Float() float64 { return float64(d.Scaled) / math.Pow10(d.Decimals) }

// DistanceOf returns the Distance of a haversine, in a unit of that many metres.
func DistanceOf(haversine, unit float64) Distance { return ScaleOf(unit).Distance(haversine) }

// A Scale turns haversines into the distances of one unit.
type Scale struct {
	perMetre float64
	decimals int
}

// ScaleOf takes the metres in a unit, which is at most 10 km.
func ScaleOf(unit float64) Scale {
	decimals := 8
	if unit <= 1 {
		decimals = 4
	} else if unit <= 1000 {
		decimals = 7
	}
	return Scale{math.Pow10(decimals) / unit, decimals}
}

// Distance rounds up.
func (s Scale) Distance(haversine float64) Distance {
	exact := sphere.Metres(haversine) * s.perMetre
	scaled := int64(exact)
	return Distance{scaled + int64(oneIf(float64(scaled) < exact)), s.decimals}
}

// RoundUp rounds a distance that a client gives. One that came from a row stays as it is.
func (s Scale) RoundUp(distance float64) Distance {
	exact := min(distance*math.Pow10(s.decimals), 1<<62)
	rounded := Distance{int64(math.Round(exact)), s.decimals}
	if rounded.Float() < distance {
		rounded.Scaled++
	}
	return rounded
}

// tolerance returns how far another sort key may be from this one and still round to the same distance.
func tolerance(key float64) float64 {
	const step = maxRounding / (2 * sphere.Radius) * 1.001 // the most that rounding changes a haversine's root
	size := math.Abs(key)
	return size*sphere.Slack + (2*math.Sqrt(size)+step)*step
}

// widen returns a key above all those that may tie with this one.
func widen(key float64) float64 { return key + tolerance(key) }
