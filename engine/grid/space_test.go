package grid

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestTheQuickTestOfCellsNeverMissesACrossing(t *testing.T) {
	random, told := rand.New(rand.NewPCG(1, 1)), 0
	for range 200_000 {
		space := Space{Size: math.Pow(10, 21*random.Float64()-9), Dim: 2}
		edge := float64(int32(random.Uint32())>>random.IntN(32)) * space.Size
		nearEdge := func() float64 { return edge + space.Size*(2*random.Float64()-1)*math.Pow(2, -float64(random.IntN(40))) }
		from, to := Point{nearEdge()}, Point{nearEdge()}
		if !space.holds(&from) || !space.holds(&to) || !surelySameCell(from[0], to[0], (1<<fineBits)/space.Size) {
			continue
		}
		told++
		if space.CellOf(&from) != space.CellOf(&to) {
			t.Fatalf("%v and %v are in different cells of %v", from[0], to[0], space.Size)
		}
	}
	if told < 5000 {
		t.Errorf("only %d moves were told to stay in their cell", told)
	}
}

func TestTheEdgeOfARingIsWhatAStepLeavesBehind(t *testing.T) {
	space, random := Space{Size: 1, Dim: 3}, rand.New(rand.NewPCG(2, 2))
	for range 2000 {
		// Each axis is at 0 or at one end of the space, where rings are cut off.
		var corner [3]int64
		for axis := range corner {
			corner[axis] = []int64{0, math.MinInt32, math.MaxInt32 - 7}[random.IntN(3)]
		}
		cellAt := func(at [3]int64) Cell {
			return Cell{int32(corner[0] + at[0]), int32(corner[1] + at[1]), int32(corner[2] + at[2])}
		}
		at, span := [3]int64{random.Int64N(7), random.Int64N(7), random.Int64N(7)}, random.Int64N(3)
		from := cellAt(at)
		at[random.IntN(3)]++
		to := cellAt(at)
		if random.IntN(2) == 0 {
			from, to = to, from
		}
		edge, exists := space.ring(from, span).beyond(space.ring(to, span))
		for i := range int64(8 * 8 * 8) {
			c := cellAt([3]int64{i % 8, i / 8 % 8, i / 64})
			if want := int64(steps(c, from)) <= span && int64(steps(c, to)) > span; want != (exists && edge.holds(c)) {
				t.Fatalf("from %v to %v with a span of %d, the edge %v is wrong about %v", from, to, span, edge, c)
			}
		}
	}
}
