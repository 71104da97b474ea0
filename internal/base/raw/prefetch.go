package raw

import "unsafe"

const lineSize = 64

// Prefetch starts loading the cache line at p and does not wait for it. It reads nothing, so p may be nil or point to
// what another goroutine is changing.
func Prefetch[T any](p *T) { prefetch(uintptr(unsafe.Pointer(p)), 1) }

// PrefetchRange is like Prefetch for the bytes between two offsets from p.
func PrefetchRange[T any](p *T, from, to int) {
	at := uintptr(unsafe.Pointer(p)) + uintptr(from)
	prefetch(at, (at%lineSize+uintptr(to-from)+lineSize-1)/lineSize)
}

// PrefetchAll is like Prefetch for the whole of *p.
func PrefetchAll[T any](p *T) { PrefetchRange(p, 0, int(unsafe.Sizeof(*p))) }

// PrefetchString is like Prefetch for the start of a string.
func PrefetchString[S ~string](s S) { Prefetch(unsafe.StringData(string(s))) }

// PrefetchToWrite is like Prefetch, and also takes the line from the other cores.
func PrefetchToWrite[T any](p *T) { prefetchToWrite(uintptr(unsafe.Pointer(p))) }
