// Package usage reads what this process takes of memory and processor time.
package usage

import "runtime/metrics"

// Memory is in bytes, as Go's runtime counts them.
type Memory struct {
	// Heap is what objects take, including garbage that has yet to be collected.
	Heap int64
	// Resident is all that the runtime holds of the system's memory. The program's code is not in it.
	Resident    int64
	Collections int64
}

// ReadMemory stops no goroutine.
func ReadMemory() Memory {
	samples := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
		{Name: "/gc/cycles/total:gc-cycles"},
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return Memory{Heap: value(0), Resident: value(1) - value(2), Collections: value(3)}
}
