package grid

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

// BenchmarkFrame is a frame of the Arena workload without the network.
func BenchmarkFrame(b *testing.B) {
	for _, plan := range []struct {
		name                string
		players, dim, count int
	}{
		{"arena", 50_000, 2, 0}, {"compact", 50_000, 2, 0}, {"3d", 50_000, 3, 0}, {"10x", 500_000, 2, 0},
		{"crowd", 5000, 2, 50},
	} {
		b.Run(plan.name, func(b *testing.B) {
			g, rng, dim := New(), rand.New(rand.NewPCG(1, 1)), float64(plan.dim)
			g.Define(nil, Space{30, plan.dim})
			width := 30 * math.Pow(float64(plan.players)*math.Pow(3, dim)/10, 1/dim)
			if plan.count > 0 {
				width = 30
			}
			var group Group
			rule := Rule{Ring: 1, Count: plan.count}
			at, speed, names := make([]Point, plan.players), make([]Point, plan.players), make([]string, plan.players)
			for i := range at {
				for axis := range plan.dim {
					at[i][axis], speed[i][axis] = width*rng.Float64(), 2*rng.Float64()-1
				}
				names[i] = strconv.Itoa(i)
				group.Watch(rule, []byte(names[i]))
			}
			var blob, reply []byte
			var world World
			frame := func() {
				blob = AppendHeader(blob[:0], plan.dim, plan.players)
				for i := range at {
					for axis := range plan.dim {
						if next := at[i][axis] + speed[i][axis]; next < 0 || next >= width {
							speed[i][axis] *= -1
						}
						at[i][axis] += speed[i][axis]
					}
					blob = AppendRow(blob, names[i], &at[i], plan.dim)
				}
				batch, err := g.space.ReadMoves(blob)
				if err != nil {
					b.Fatal(err)
				}
				g.MoveAll(nil, batch, instant(1))
				world.Reset(1)
				world.Add(g)
				if _, err := group.Poll(&world, &Request{Compact: plan.name == "compact", MaxPairs: math.MaxInt32}); err != nil {
					b.Fatal(err)
				}
				reply = group.AppendChanges(reply[:0])
			}
			for range 3 {
				frame()
			}
			b.ReportAllocs()
			for b.Loop() {
				frame()
			}
		})
	}
}
