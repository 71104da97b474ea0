// Package raw has two unsafe things that hot paths need and Go lacks: conversions between strings and bytes that do not
// copy, and the processor's prefetch instructions, which start loading memory into its cache without waiting for it.
package raw

import "unsafe"

// String reads b as a string, for as long as b does not change.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes reads s as bytes, which nobody may change.
func Bytes[S ~string](s S) []byte { return unsafe.Slice(unsafe.StringData(string(s)), len(s)) }
