package quadtree

import "github.com/ninegrid/ninegrid/internal/geometry/sphere"

// haversineOf measures a point in the shape from the query's origin, or by its route.
func (s *Search) haversineOf(p sphere.Point) float64 {
	if s.query.Route == nil {
		return s.origin.Haversine(p)
	}
	haversine, _ := s.query.Route.Measure(p)
	return haversine
}

// measureOnRoute is measure for a query that is ranked by its route.
func (s *Search) measureOnRoute(found []row, entries []Entry) (count int) {
	s.spend(len(entries))
	for _, e := range entries {
		if !e.Handle.Signed(s.signature) {
			continue
		}
		haversine, inside := s.query.Route.Measure(e.Point)
		found[count] = row{e, haversine * s.sign}
		count += oneIf(inside && found[count].key <= s.bound)
	}
	return count
}

func boundsOf(entries []Entry) sphere.Rect {
	r := sphere.Rect{MinX: entries[0].X, MinY: entries[0].Y}
	for _, e := range entries {
		r = sphere.Rect{MinX: min(r.MinX, e.X), MinY: min(r.MinY, e.Y), MaxX: max(r.MaxX, e.X), MaxY: max(r.MaxY, e.Y)}
	}
	return r
}
