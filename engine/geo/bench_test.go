package geo

import (
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

func inCity(random *rand.Rand) sphere.Point {
	return sphere.At(103.983192+0.177498*random.Float64(), 30.59773+0.129056*random.Float64())
}

// inStadium puts one in ten on a single point, and the others within about 200 m of it.
func inStadium(random *rand.Rand) sphere.Point {
	if random.IntN(10) == 0 {
		return sphere.At(104, 30)
	}
	return sphere.At(103.9985+0.003*random.Float64(), 29.9985+0.003*random.Float64())
}

// inTown scatters around 2,000 towns of the northern hemisphere.
func inTown(random *rand.Rand) sphere.Point {
	town := random.Uint32N(2000)
	return sphere.Point{
		X: town*town*2654435761 + uint32(int32(random.NormFloat64()*1e6)),
		Y: 1<<31 + town*40503*40503>>2 + uint32(int32(random.NormFloat64()*2e6)),
	}
}

func anywhere(random *rand.Rand) sphere.Point { return sphere.Unpack(random.Uint64()) }

func populate(count int, place func(*rand.Rand) sphere.Point) *Index {
	ix, random := New(), rand.New(rand.NewPCG(1, 1))
	var name []byte
	for id := range int64(count) {
		name = strconv.AppendInt(name[:0], id, 10)
		_, _ = ix.Move(nil, name, place(random), now)
	}
	return ix
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func benchmarkSearch(b *testing.B, name string, ix *Index, next func(*Query)) {
	b.Run(name, func(b *testing.B) {
		var s Search
		var q Query
		for b.Loop() {
			next(&q)
			_ = s.Run(ix, &q, now, func() {})
		}
	})
}

func benchmarkWorkload(b *testing.B, count int, place, origin func(*rand.Rand) sphere.Point) (*Index, *rand.Rand) {
	before := liveBytes()
	ix, random := populate(count, place), rand.New(rand.NewPCG(2, 2))
	b.Run("move", func(b *testing.B) {
		var name []byte
		for b.Loop() {
			name = strconv.AppendInt(name[:0], random.Int64N(int64(count)), 10)
			_, _ = ix.Move(nil, name, place(random), now)
		}
		b.ReportMetric(float64(liveBytes()-before)/float64(count), "B/member")
	})
	benchmarkSearch(b, "nearest50", ix, func(q *Query) {
		q.Origin, q.Order, q.Limit = origin(random), NearestFirst, 50
	})
	return ix, random
}

func BenchmarkCity(b *testing.B) {
	ix, random := benchmarkWorkload(b, 1e6, inCity, inCity)
	benchmarkSearch(b, "within200m", ix, func(q *Query) {
		q.Origin = inCity(random)
		q.Shape = sphere.Circle(q.Origin, 200, 1)
	})
	for id := range 1_000_000 {
		status := statusField([]string{"free", "busy"}[min(id%20, 1)])
		_, _, _ = ix.EditFields(nil, []byte(strconv.Itoa(id)), FieldEdit{Changes: status}, now)
	}
	var free members.Filter
	free.WhereBytes([]byte("status"), members.Equal, []byte("free"))
	benchmarkSearch(b, "filtered", ix, func(q *Query) {
		q.Origin, q.Order, q.Limit, q.Filter = inCity(random), NearestFirst, 10, &free
	})
}

func BenchmarkStadium(b *testing.B) { benchmarkWorkload(b, 1e5, inStadium, inStadium) }

func BenchmarkWorld(b *testing.B) {
	ix, random := benchmarkWorkload(b, 1e6, inTown, inTown)
	benchmarkSearch(b, "atSea", ix, func(q *Query) { q.Origin, q.Order, q.Limit = anywhere(random), NearestFirst, 50 })
}

func BenchmarkFill(b *testing.B) {
	for b.Loop() {
		populate(1e6, inCity)
	}
}
