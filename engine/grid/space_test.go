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
