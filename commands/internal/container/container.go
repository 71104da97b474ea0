// Package container has two helpers for maps and slices that several families use.
package container

// Put adds to a map that may be nil.
func Put[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = value
	return m
}

// Newest returns the last n entries.
func Newest[E any](entries []E, n int) []E { return entries[max(0, len(entries)-n):] }
