package sphere

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
)

// shortestInCell tries ever more decimals.
func shortestInCell(centre float64, step uint32, quantise func(float64) uint32) float64 {
	for decimals := 0; ; decimals++ {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(centre, 'f', decimals, 64), 64)
		if quantise(rounded) == step {
			return rounded
		}
	}
}

func TestDegreesAreTheShortestDecimalsInTheCell(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		scale := math.Pow10(random.IntN(9))
		written := func(limit float64) float64 { return math.Round((2*random.Float64()-1)*limit*scale) / scale }
		p := At(written(180), written(90))
		p.X, p.Y = p.X+random.Uint32N(3)-1, p.Y+random.Uint32N(3)-1
		east, north := p.Centre()
		wantLon, wantLat := shortestInCell(east, p.X, polygon.X), shortestInCell(north, p.Y, polygon.Y)
		if lon, lat := p.Degrees(); lon != wantLon || lat != wantLat {
			t.Fatalf("%v is %v %v, want %v %v", p, lon, lat, wantLon, wantLat)
		}
	}
}
