//go:build !amd64 && !arm64

package raw

func prefetch(at, lines uintptr) {}

func prefetchToWrite(at uintptr) {}

func prefetchEach(addresses *uintptr, n uintptr) {}
