package geoscore

import (
	"math"

	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
)

const (
	earthRadius = 6372797.560856 // metres
	radian      = math.Pi / 180
)

func radians(degrees float64) float64 { return float64(degrees * radian) }

// Distance is the length in metres of the great circle between two points.
func Distance(from, to Point) float64 {
	fromLat, toLat := radians(from.Lat), radians(to.Lat)
	v := math.Sin((radians(to.Lon) - radians(from.Lon)) / 2)
	if v == 0 {
		return earthRadius * math.Abs(toLat-fromLat)
	}
	u := math.Sin((toLat - fromLat) / 2)
	haversine := float64(u*u) + float64(math.Cos(fromLat)*math.Cos(toLat)*v*v)
	return 2 * earthRadius * math.Asin(math.Sqrt(min(haversine, 1)))
}

type shape uint8

const (
	circle shape = iota
	box
	ring
)

// An Area is what a search covers, with the origin from which it measures.
type Area struct {
	Origin         Point
	sinLat, cosLat float64

	shape       shape
	radius, rim float64 // of a circle, or half the width of a box: in metres, and as a remoteness
	halfHeight  float64
	polygon     *polygon.Polygon
}

func around(origin Point, s shape) Area {
	sin, cos := math.Sincos(radians(origin.Lat))
	return Area{Origin: origin, sinLat: sin, cosLat: cos, shape: s}
}

// Circle holds what lies within radius metres of origin.
func Circle(origin Point, radius float64) Area {
	a := around(origin, circle)
	half := math.Sin(min(radius/earthRadius, math.Pi) / 2)
	a.radius, a.rim = radius, half*half
	return a
}

// Box holds what lies within half of height to the north or south, and half of width along its own parallel.
func Box(origin Point, width, height float64) Area {
	a := Circle(origin, width/2)
	a.shape, a.halfHeight = box, height/2
	return a
}

// Polygon holds what lies in a ring of (longitude, latitude) vertices. As in Valkey, its origin is the direction of the
// sum of the vertices; a closing vertex is left out of that.
func Polygon(vertices [][2]float64, maxVertices int) (Area, error) {
	inside, err := polygon.New(vertices, maxVertices)
	if err != nil {
		return Area{}, err
	}
	if last := len(vertices) - 1; vertices[0] == vertices[last] {
		vertices = vertices[:last]
	}
	var x, y, z float64
	for _, v := range vertices {
		sinLon, cosLon := math.Sincos(radians(v[0]))
		sinLat, cosLat := math.Sincos(radians(v[1]))
		x, y, z = x+cosLat*cosLon, y+cosLat*sinLon, z+sinLat
	}
	a := around(Point{math.Atan2(y, x) / radian, math.Atan2(z, math.Hypot(x, y)) / radian}, ring)
	a.polygon = inside
	return a, nil
}

// quickSin is math.Sin, but needs only three terms for the small angles of a local search.
func quickSin(x float64) float64 {
	square := x * x
	if square > 1e-5 {
		return math.Sin(x)
	}
	return x * (1 - square*(1.0/6-square*(1.0/120)))
}

// Match reports whether p is inside. Its remoteness rises with its distance from the origin, and is cheaper.
func (a *Area) Match(p Point) (remoteness float64, inside bool) {
	north := radians(p.Lat - a.Origin.Lat)
	u, v := quickSin(north/2), quickSin(radians(p.Lon-a.Origin.Lon)/2)
	cosLat := a.cosLat*(1-2*u*u) - a.sinLat*quickSin(north)
	remoteness = u*u + a.cosLat*cosLat*v*v
	switch a.shape {
	case box:
		return remoteness, earthRadius*math.Abs(radians(p.Lat)-radians(a.Origin.Lat)) <= a.halfHeight &&
			a.reaches(cosLat*cosLat*v*v, p, Point{a.Origin.Lon, p.Lat})
	case ring:
		return remoteness, a.polygon.Contains(p.Grid())
	}
	return remoteness, a.reaches(remoteness, a.Origin, p)
}

// TenThousandths returns the distance from the origin to p in a unit of that many metres, rounded to four decimals as
// Redis does. remoteness is what Match gave.
func (a *Area) TenThousandths(p Point, remoteness, unit float64) int64 {
	// Within 40 km a short series agrees with Distance to a few nanometres, which matters only next to a half.
	if h := remoteness; h < 1e-5 {
		scaled := math.Sqrt(h)*(1+h*(1.0/6+h*(3.0/40)))*(2*earthRadius*1e4/unit) + 0.5
		rounded := int64(scaled)
		if math.Abs(scaled-float64(rounded)-0.5) < 0.495 {
			return rounded
		}
	}
	return TenThousandths(Distance(a.Origin, p) / unit)
}

// TenThousandths rounds a distance to four decimals as Redis does.
func TenThousandths(distance float64) int64 { return int64(math.RoundToEven(distance * 1e4)) }

// reaches compares a distance with the radius. Close to it Distance decides, whose rounding is Redis's.
func (a *Area) reaches(remoteness float64, from, to Point) bool {
	if math.Abs(remoteness-a.rim) > a.rim*1e-6+1e-19 {
		return remoteness < a.rim
	}
	return Distance(from, to) <= a.radius
}

// Radius returns the radius of an area that is a circle.
func (a *Area) Radius() (metres float64, isCircle bool) { return a.radius, a.shape == circle }
