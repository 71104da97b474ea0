package polygon

import "math"

// Ellipses are two around the centre of a loop's bounds, and of their proportions: the inner lies in the loop, and the outer
// holds it. They place most positions without reading a vertex. The zero value places none.
type Ellipses struct {
	// inner is the square of the inner one's size, where that of the ellipse in the bounds is 1. clearance is how far the
	// outer one's is below 2, which reaches the corners.
	inner, clearance float32
}

// stretched returns a position on the plane where the bounds run from -1 to 1.
func stretched(bounds Rect, v Vertex) (x, y float64) {
	width, height := float64(bounds.MaxX-bounds.MinX), float64(bounds.MaxY-bounds.MinY)
	return 2*float64(v.X-bounds.MinX)/width - 1, 2*float64(v.Y-bounds.MinY)/height - 1
}

// Ellipses returns those of the loop.
func (l Loop) Ellipses() Ellipses {
	const safety = 1e-4 // is far more than any rounding
	bounds := l.Bounds()
	width, height := bounds.MaxX-bounds.MinX, bounds.MaxY-bounds.MinY
	if width < 2 || height < 2 {
		return Ellipses{}
	}
	inner, outer := math.Inf(1), 0.0
	fromX, fromY := stretched(bounds, l[0])
	for _, v := range l[1:] {
		toX, toY := stretched(bounds, v)
		dx, dy := toX-fromX, toY-fromY
		t := max(0, min(-(fromX*dx+fromY*dy)/max(dx*dx+dy*dy, math.SmallestNonzeroFloat64), 1))
		x, y := fromX+t*dx, fromY+t*dy
		inner, outer = min(inner, x*x+y*y), max(outer, toX*toX+toY*toY)
		fromX, fromY = toX, toY
	}
	// No edge enters the inner ellipse, so any of its positions says which side it is on.
	centre := Vertex{bounds.MinX + width/2, bounds.MinY + height/2}
	if x, y := stretched(bounds, centre); x*x+y*y+safety >= inner || !l.Contains(centre.X, centre.Y) {
		inner = 0
	}
	return Ellipses{float32(inner - safety), float32(2 - outer - safety)}
}

// Place says of a position within the loop's bounds that it is Inside or Outside, or else Crossing if it cannot tell.
func (e Ellipses) Place(bounds Rect, x, y uint32) Relation {
	across, up := stretched(bounds, Vertex{x, y})
	switch size := across*across + up*up; { // which is NaN for bounds without width or height
	case size < float64(e.inner):
		return Inside
	case size > 2-float64(e.clearance):
		return Outside
	}
	return Crossing
}
