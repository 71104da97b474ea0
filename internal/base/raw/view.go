// Package raw has the two things that hot paths need and Go lacks: views between strings and bytes, and hints to the
// processor's cache.
package raw

import "unsafe"

// String reads b as a string, for as long as b does not change.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes reads s as bytes, which nobody may change.
func Bytes[S ~string](s S) []byte { return unsafe.Slice(unsafe.StringData(string(s)), len(s)) }
