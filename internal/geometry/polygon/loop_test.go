package polygon

import (
	"math/rand/v2"
	"testing"
)

// The loops are so small that every cell is tried, and most of them cross themselves.
func TestLoopsAndTheirEllipsesDecideAsTheIndexDoes(t *testing.T) {
	rng, placed := rand.New(rand.NewPCG(4, 4)), map[Relation]int{}
	for range 3000 {
		var loop Loop
		width, height := 1+rng.Uint32N(14), 1+rng.Uint32N(14)
		for range 3 + rng.IntN(5) {
			loop = append(loop, Vertex{1<<31 + rng.Uint32N(width), 7 + rng.Uint32N(height)})
		}
		loop = append(loop, loop[0])
		indexed, bounds, ellipses := loop.Geometry().Indexed(), loop.Bounds(), loop.Ellipses()
		for x := bounds.MinX; x <= bounds.MaxX; x++ {
			for y := bounds.MinY; y <= bounds.MaxY; y++ {
				want, side := indexed.Contains(x, y), ellipses.Place(bounds, x, y)
				if loop.Contains(x, y) != want || side != Crossing && (side == Inside) != want {
					t.Fatalf("%v at %d %d: want inside = %v, and the ellipses say %d", loop, x, y, want, side)
				}
				placed[side]++
			}
		}
	}
	if min(placed[Inside], placed[Outside]) < 1000 {
		t.Errorf("the ellipses place too few: %v", placed)
	}
}
