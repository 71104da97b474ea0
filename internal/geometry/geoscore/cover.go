package geoscore

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
)

// margin is a few cells, in steps of the grid: more than any position is from the centre of its cell.
const margin = 256

// AppendBounds appends disjoint rectangles that hold every position of the geo index whose score lies in the area.
func (a *Area) AppendBounds(bounds []polygon.Rect) []polygon.Rect {
	first := len(bounds)
	if a.shape == ring {
		bounds = append(bounds, a.polygon.Bounds()...)
	} else {
		bounds = a.appendExtent(bounds)
	}
	padded := bounds[:first]
	for _, r := range bounds[first:] {
		r = pad(r)
		if n := len(padded) - 1; n >= first && padded[n].MaxX >= r.MinX {
			r.MinX, r.MinY, r.MaxY = padded[n].MinX, min(r.MinY, padded[n].MinY), max(r.MaxY, padded[n].MaxY)
			padded = padded[:n]
		}
		padded = append(padded, r)
	}
	return padded
}

// pad adds the margin, and a polar cap if the rectangle reaches the latitude to which the cap is clamped.
func pad(r polygon.Rect) polygon.Rect {
	r.MinX, r.MaxX = max(r.MinX, margin)-margin, min(r.MaxX, math.MaxUint32-margin)+margin
	r.MinY, r.MaxY = max(r.MinY, margin)-margin, min(r.MaxY, math.MaxUint32-margin)+margin
	if r.MaxY >= topRow {
		r.MaxY = math.MaxUint32
	}
	if r.MinY <= math.MaxUint32-topRow {
		r.MinY = 0
	}
	return r
}

// reach returns how many degrees a circle or a box extends from its origin.
func (a *Area) reach() (lon, lat float64) {
	lon = 180
	if a.shape == circle {
		angle := a.radius / earthRadius
		if sin := math.Sin(angle) / a.cosLat; angle < math.Pi/2 && sin < 0.999 {
			lon = math.Asin(sin) / radian
		}
		return lon, angle / radian
	}
	lat = a.halfHeight / earthRadius / radian
	angle, narrowest := a.radius/earthRadius/2, math.Cos(radians(min(math.Abs(a.Origin.Lat)+lat, MaxLat)))
	if sin := math.Sin(angle) / narrowest; angle < math.Pi/2 && sin < 0.999 {
		lon = 2 * math.Asin(sin) / radian
	}
	return lon, lat
}

// appendExtent appends one rectangle, or two, west to east, if the area crosses the antimeridian.
func (a *Area) appendExtent(bounds []polygon.Rect) []polygon.Rect {
	lon, lat := a.reach()
	lon += margin * gridStep // so that an area which ends on the antimeridian covers both its sides
	between := func(west, east float64) (r polygon.Rect) {
		r.MinX, r.MinY = Point{west, max(a.Origin.Lat-lat, -90)}.Grid()
		r.MaxX, r.MaxY = Point{east, min(a.Origin.Lat+lat, 90)}.Grid()
		return r
	}
	switch west, east := a.Origin.Lon-lon, a.Origin.Lon+lon; {
	case lon >= 180:
		return append(bounds, between(-180, 180))
	case west < -180:
		return append(bounds, between(-180, east), between(west+360, 180))
	case east > 180:
		return append(bounds, between(-180, east-360), between(west, 180))
	default:
		return append(bounds, between(west, east))
	}
}

// A Run is the scores from From up to, but without, To.
type Run struct{ From, To Score }

// Runs returns a few rising, disjoint runs that hold every valid score within the rectangles.
func Runs(bounds []polygon.Rect) []Run {
	var runs []Run
	for _, r := range bounds {
		west, south := FromGrid(r.MinX, r.MinY).cell()
		east, north := FromGrid(r.MaxX, r.MaxY).cell()
		// Squares of this size cover the rectangle with at most five to a side.
		shift := max(bits.Len32(max(east-west, north-south))-2, 0)
		for column := west >> shift; column <= east>>shift; column++ {
			for row := south >> shift; row <= (north+1)>>shift; row++ {
				from := interleave(column<<shift, row<<shift)
				runs = append(runs, Run{from, from + 1<<(2*shift)})
			}
		}
	}
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Compare(a.From, b.From) })
	joined := runs[:0]
	for _, run := range runs {
		if n := len(joined) - 1; n >= 0 && joined[n].To >= run.From {
			joined[n].To = max(joined[n].To, run.To)
		} else {
			joined = append(joined, run)
		}
	}
	return joined
}
