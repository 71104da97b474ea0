package grid

import (
	"sync"
	"sync/atomic"
)

func chunksOf(count, size int) int { return (count + size - 1) / size }

func chunkOf[T any](all []T, chunk, size int) []T {
	return all[chunk*size : min((chunk+1)*size, len(all))]
}

// inParallel deals chunks to workers, of which the caller is one. A panic in any is raised in the caller, once all
// have stopped.
func inParallel(workers, chunks int, do func(worker, chunk int)) {
	var next atomic.Int64
	var fault atomic.Pointer[any]
	work := func(worker int) {
		for chunk := int(next.Add(1)) - 1; chunk < chunks; chunk = int(next.Add(1)) - 1 {
			do(worker, chunk)
		}
	}
	var helpers sync.WaitGroup
	for worker := 1; worker < min(workers, chunks); worker++ {
		helpers.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					fault.Store(&cause)
				}
			}()
			work(worker)
		})
	}
	defer func() {
		helpers.Wait()
		if fault.Load() != nil {
			panic(*fault.Load())
		}
	}()
	work(0)
}
