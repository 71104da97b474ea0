package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// These keep a small heap from being collected all the time. It may gather minGarbage, or as much as its bytes that hold
// pointers, up to cheapGarbage.
const minGarbage, cheapGarbage = 4 << 20, 16 << 20

// garbagePercent is how far the heap may outgrow its live bytes. Go's default of 100 would double the resident
// memory. A collection's cost follows the bytes that hold pointers, and the geo index has none, so the allowance
// follows those too: each collection is paid for by a proportionate amount of allocation.
func garbagePercent(live, withPointers uint64) int {
	allowed := max(minGarbage, min(withPointers, cheapGarbage), live/16+withPointers/3)
	return int(min(100, 100*allowed/max(live, 1)))
}

// paceCollector adjusts the collector after each of its cycles, unless the operator has set GOGC. The setting belongs
// to the process, which is why the program does this and the library does not.
func paceCollector() {
	if os.Getenv("GOGC") == "" {
		paceAfterCycle(100)
	}
}

func paceAfterCycle(current int) {
	// Nothing refers to this object, so the next cycle runs its cleanup. Tiny objects would share a block.
	runtime.AddCleanup(new([64]byte), func(percent int) {
		samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
		metrics.Read(samples)
		next := garbagePercent(samples[0].Value.Uint64(), samples[1].Value.Uint64())
		if change := max(next-percent, percent-next); change > percent/8 { // a change stops the world for a moment
			debug.SetGCPercent(next)
			percent = next
		}
		paceAfterCycle(percent)
	}, current)
}
