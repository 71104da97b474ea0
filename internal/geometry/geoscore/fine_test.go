package geoscore

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestFineRowsRefineTheScores(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	edges := []uint32{0, math.MaxUint32 - 200, topRow - 100, math.MaxUint32 - topRow - 100, 1<<31 - 100}
	for i := range 200_000 {
		x, y := random.Uint32N(lastColumn), random.Uint32N(math.MaxUint32)
		if i%2 == 0 {
			y = edges[random.IntN(len(edges))] + random.Uint32N(200)
		}
		fine := FineRow(y)
		if FineRow(y+1) <= fine || max(GridRow(fine)-int64(y), int64(y)-GridRow(fine)) > 2 {
			t.Fatalf("row %d is %d, the next %d, and back %d", y, fine, FineRow(y+1), GridRow(fine))
		}
		if fine == int64(uint32(fine)) && OfFine(x, uint32(fine)) != FromGrid(x, y) {
			t.Fatalf("%d %d has the score %d, not %d", x, y, FromGrid(x, y), OfFine(x, uint32(fine)))
		}
	}
}

func TestQuickDistancesRoundAsExactOnesDo(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 100_000 {
		p := Point{360*random.Float64() - 180, 170*random.Float64() - 85}.Score().Centre()
		reach, unit := math.Pow(10, -6*random.Float64()), []float64{1, 1000, 0.3048, 1609.34}[random.IntN(4)]
		origin := Point{math.Remainder(p.Lon+reach*random.NormFloat64(), 360), p.Lat * (1 - reach*random.Float64()/90)}
		// Move the origin along its line until the distance is next to a half.
		for range 3 {
			scaled := Distance(origin, p) / unit * 1e4
			share := (math.Floor(scaled) + 0.5) / scaled
			if math.Abs(origin.Lon-p.Lon) < 180 && scaled > 0 {
				origin = Point{p.Lon + (origin.Lon-p.Lon)*share, p.Lat + (origin.Lat-p.Lat)*share}
			}
		}
		origin.Lat += random.NormFloat64() * math.Pow(10, -8-6*random.Float64())
		area := Circle(origin, 1)
		remoteness, _ := area.Match(p)
		if got, want := area.TenThousandths(p, remoteness, unit), TenThousandths(Distance(origin, p)/unit); got != want {
			t.Fatalf("%v to %v is %d, want %d", origin, p, got, want)
		}
	}
}
