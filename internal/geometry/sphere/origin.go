package sphere

import "math"

const (
	// Radius is the globe's, in metres: the one that Redis uses.
	Radius = 6372797.560856
	// Slack is a relative margin that is far wider than any rounding error in a haversine.
	Slack = 1e-10

	radiansPerX = 2 * math.Pi / steps
	radiansPerY = math.Pi / steps
	// Within nearSteps (5 km) on both axes, two terms of each series are exact to 14 digits.
	nearSteps = 1 << 20
	xSquared  = radiansPerX * radiansPerX / 4
	ySquared  = radiansPerY * radiansPerY / 4
)

// An Origin measures from one point. It works in haversines, sin²(angle/2), which order points as distances do and
// need no inverse trigonometry.
type Origin struct {
	Point
	cos float64
	// cosines is cos(origin's latitude) * cos(point's latitude) as a series in the steps between them.
	cosines [4]float64
}

// From prepares to measure from p.
func From(p Point) Origin {
	c, s := cosY(p.Y), sin((float64(p.Y)+0.5-steps/2)*radiansPerY)
	const k = radiansPerY
	return Origin{p, c, [4]float64{c * c, -c * s * k, -c * c * (k * k / 2), c * s * (k * k * k / 6)}}
}

// sin is for angles within a quarter turn of zero, where the series needs no reduction and so is quicker than
// math.Sin.
func sin(x float64) float64 {
	z := x * x
	if z < 1e-4 {
		return x + x*z*(-1.0/6+z*(1.0/120-z*(1.0/5040)))
	}
	z2 := z * z
	z4 := z2 * z2
	low := -1.0/6 + z*(1.0/120) + z2*(-1.0/5040+z*(1.0/362880))
	middle := -1.0/39916800 + z*(1.0/6227020800) + z2*(-1.0/1307674368000+z*(1.0/355687428096000))
	high := -1.0/121645100408832000 + z*(1.0/51090942171709440000)
	return x + x*z*(low+z4*(middle+z4*high))
}

// cosY is the cosine of a row's latitude, taken from the nearer pole so that it stays precise there.
func cosY(y uint32) float64 { return sin((float64(min(y, ^y)) + 0.5) * radiansPerY) }

// leastCos is the smallest cosY of the rows from south to north.
func leastCos(south, north uint32) float64 { return cosY(min(south, ^north)) }

func gapX(a, b uint32) uint32 { return min(a-b, b-a) }
func gapY(a, b uint32) uint32 { return max(a, b) - min(a, b) }

func (o *Origin) combine(dx, dy uint32, cos float64) float64 {
	across, along := sin(float64(dx)*(radiansPerX/2)), sin(float64(dy)*(radiansPerY/2))
	return along*along + o.cos*cos*across*across
}

// Haversine measures to p.
func (o *Origin) Haversine(p Point) float64 {
	if dx, dy, near := o.Offset(p); near {
		return o.NearHaversine(float64(dx), float64(dy))
	}
	return o.combine(gapX(p.X, o.X), gapY(p.Y, o.Y), cosY(p.Y))
}

// Offset returns the steps to p, and whether they are few enough for NearHaversine. The two are the quick half of
// Haversine, in pieces that a hot loop can inline.
func (o *Origin) Offset(p Point) (dx, dy int64, near bool) {
	dx, dy = int64(int32(p.X-o.X)), int64(p.Y)-int64(o.Y)
	return dx, dy, uint64(dx+nearSteps)|uint64(dy+nearSteps) < 2*nearSteps
}

// NearHaversine measures an offset that is near.
func (o *Origin) NearHaversine(x, y float64) float64 {
	xx, yy := x*x, y*y
	return yy*(ySquared-yy*(ySquared*ySquared/3)) +
		xx*(xSquared-xx*(xSquared*xSquared/3))*(o.cosines[0]+y*o.cosines[1]+yy*(o.cosines[2]+y*o.cosines[3]))
}

// Nearest returns a haversine that no point of r is below.
func (o *Origin) Nearest(r Rect) float64 {
	dy := gapY(o.Y, min(max(o.Y, r.MinY), r.MaxY))
	if o.X-r.MinX <= r.MaxX-r.MinX {
		along := sin(float64(dy) * (radiansPerY / 2))
		return along * along * (1 - Slack)
	}
	return o.combine(min(r.MinX-o.X, o.X-r.MaxX), dy, leastCos(r.MinY, r.MaxY)) * (1 - Slack)
}

// Farthest returns a haversine that no point of r is above.
func (o *Origin) Farthest(r Rect) float64 {
	dx := max(gapX(o.X, r.MinX), gapX(o.X, r.MaxX))
	if o.X+steps/2-r.MinX <= r.MaxX-r.MinX {
		dx = steps / 2
	}
	dy := max(gapY(o.Y, r.MinY), gapY(o.Y, r.MaxY))
	return o.combine(dx, dy, greatestCos(r.MinY, r.MaxY)) * (1 + Slack)
}

// Reach returns the most steps, on each axis, between the origin and a point within a haversine.
func (o *Origin) Reach(haversine float64) (dx, dy uint32) {
	// tan exceeds its angle, so both results err on the wide side without any trigonometry.
	if haversine >= 0.25 {
		return steps / 2, steps - 1
	}
	angle := 2 * math.Sqrt(haversine/(1-haversine)) * (1 + Slack)
	dy = uint32(angle/radiansPerY) + 1
	if angle >= o.cos*0.9 {
		return steps / 2, dy
	}
	return uint32(angle/math.Sqrt(o.cos*o.cos-angle*angle)/radiansPerX) + 1, dy
}

// HaversineOfArea returns that of the radius of a circle with about the area of r, which is small and near.
func (o *Origin) HaversineOfArea(r Rect) float64 {
	return float64(r.MaxX-r.MinX) * float64(r.MaxY-r.MinY) * o.cos * (radiansPerX * radiansPerY / (4 * math.Pi))
}

// Metres turns a haversine into a distance.
func Metres(haversine float64) float64 {
	if h := haversine; h < 1e-5 {
		return 2 * Radius * math.Sqrt(h) * (1 + h*(1.0/6+h*(3.0/40)))
	}
	return 2 * Radius * math.Asin(math.Sqrt(min(haversine, 1)))
}

// HaversineOf turns a distance into a haversine.
func HaversineOf(metres float64) float64 {
	s := sin(min(metres/(2*Radius), math.Pi/2))
	return s * s
}
