package geo

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// BenchmarkPrefetch shows what the lock-free steps of a prefetch save a pipeline of moves or of searches.
func BenchmarkPrefetch(b *testing.B) {
	const population = 1e6
	ix, random := populate(population, inCity), rand.New(rand.NewPCG(2, 2))
	var s Search
	var q Query
	for _, moves := range []bool{true, false} {
		fill := func(group []engine.Lookup) {
			for i := range group {
				group[i].Position, group[i].HasPosition = inCity(random).Pack(), true
				if moves {
					group[i].Element = strconv.AppendInt(group[i].Element[:0], random.Int64N(population), 10)
				}
			}
		}
		perform := func(l *engine.Lookup) {
			if moves {
				_, _ = ix.Move(nil, l.Element, sphere.Unpack(l.Position), now)
				return
			}
			q.Origin, q.Order, q.Limit = sphere.Unpack(l.Position), NearestFirst, 50
			_ = s.Run(ix, &q, now, func() {})
		}
		for _, prefetches := range []bool{false, true} {
			b.Run(fmt.Sprintf("moves=%t/prefetch=%t", moves, prefetches), func(b *testing.B) {
				group, next := make([]engine.Lookup, engine.PrefetchGroup), make([]engine.Lookup, engine.PrefetchGroup)
				fill(group)
				var steps engine.PrefetchSteps
				for b.Loop() {
					fill(next)
					if prefetches {
						steps = ix.Prefetch(next, steps)
					}
					for i := range group {
						perform(&group[i])
						if prefetches {
							steps.Step()
						}
					}
					if prefetches {
						steps.Finish()
					}
					group, next = next, group
				}
			})
		}
	}
}
