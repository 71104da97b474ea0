package geoscore

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/mmcloughlin/geohash"
)

func TestInterleavingIsExactAndAgreesWithTheLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	steps := []uint32{0, 1, cells - 1, cells, cells + 1, 1<<31 - 1, 1 << 31, math.MaxUint32}
	for range 300 {
		steps = append(steps, random.Uint32()>>random.IntN(32))
	}
	for i, column := range steps {
		for _, row := range steps {
			var want Score
			for bit := range 32 {
				want |= Score(column>>bit&1)<<(2*bit+1) | Score(row>>bit&1)<<(2*bit)
			}
			gotColumn, gotRow := want.cell()
			if got := interleave(column, row); got != want || gotColumn != column || gotRow != row {
				t.Fatalf("column %d and row %d give %x, want %x, which gives %d and %d", column, row, got, want, gotColumn, gotRow)
			}
		}
		hash, characters := random.Uint64(), 1+i%12
		got, want := string(AppendBase32(nil, hash, characters)), geohash.ConvertIntToString(hash, uint(characters))
		if got != want {
			t.Fatalf("%x is spelled %s, want %s", hash, got, want)
		}
	}
}

// scatter spreads consecutive numbers over all 64 bits.
const scatter = 0x9E3779B97F4A7C15

func BenchmarkDecode(b *testing.B) {
	var sum uint32
	b.Run("own", func(b *testing.B) {
		for i := uint64(0); b.Loop(); i++ {
			column, row := Score(i * scatter).cell()
			sum += column + row
		}
	})
	b.Run("library", func(b *testing.B) {
		for i := uint64(0); b.Loop(); i++ {
			box := geohash.BoundingBoxInt(i * scatter)
			sum += uint32((box.MinLng+180)/(2*gridStep)) + uint32((box.MinLat+90)/gridStep)
		}
	})
}

func BenchmarkBase32(b *testing.B) {
	var text []byte
	b.Run("own", func(b *testing.B) {
		for i := uint64(0); b.Loop(); i++ {
			text = AppendBase32(text[:0], i*scatter, 10)
		}
	})
	b.Run("library", func(b *testing.B) {
		for i := uint64(0); b.Loop(); i++ {
			text = append(text[:0], geohash.ConvertIntToString(i*scatter, 10)...)
		}
	})
}
