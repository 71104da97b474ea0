//go:build amd64 || arm64

package raw

// prefetch takes at least one line.
func prefetch(at, lines uintptr)

func prefetchToWrite(at uintptr)

// prefetchEach takes at least one address.
//
//go:noescape
func prefetchEach(addresses *uintptr, n uintptr)
