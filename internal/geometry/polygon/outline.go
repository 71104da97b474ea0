package polygon

// An Outline is one part of a polygon on a flat map: its outer ring and then its holes, as (longitude, latitude).
// Each ring's western end is in -180..180, and it continues east past 180 without a jump.
type Outline [][][2]float64

// Outlines returns the parts, for drawing.
func (p *Polygon) Outlines() []Outline {
	outlines := make([]Outline, len(p.areas.items))
	for i, a := range p.areas.items {
		outlines[i] = Outline{a.outer.outline()}
		for _, hole := range a.holes.items {
			outlines[i] = append(outlines[i], hole.outline())
		}
	}
	return outlines
}

func (r *ring) outline() [][2]float64 {
	west := r.runs[root].min.x
	vertices := make([][2]float64, len(r.path), len(r.path)+2)
	for i, p := range r.path {
		vertices[i] = [2]float64{float64(p.x-west+wrap(west))*360/turn - 180, float64(p.y)*180/lastRow - 90}
	}
	first, last := vertices[0][0], vertices[len(vertices)-1][0]
	if first == last {
		return vertices
	}
	pole := -90.0
	if r.kind == northCap {
		pole = 90
	}
	return append(vertices, [2]float64{last, pole}, [2]float64{first, pole})
}
