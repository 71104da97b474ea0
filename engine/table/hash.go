package table

import (
	"hash/maphash"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/ninegrid/ninegrid/engine/raw"
)

// A Hash places a key in a table. It is never 0.
type Hash uint32

var (
	// seed keeps a client from choosing keys that collide. It is the process's, so that values can pass between
	// keyspaces and a cursor holds for as long as the process runs.
	seed = maphash.MakeSeed()
	// repeatable turns the seed off under `go test`, where random picks from a table must be the same in every run.
	repeatable = testing.Testing()
)

// SumString hashes a key, differently in each process.
func SumString(key string) uint64 {
	if repeatable {
		return xxhash.Sum64String(key)
	}
	return maphash.String(seed, key)
}

// Sum is SumString for bytes.
func Sum(key []byte) uint64 { return SumString(raw.String(key)) }

// Fold takes a Hash from the high bits of a Sum, which leaves the low bits for choosing a lock stripe.
func Fold(sum uint64) Hash { return Hash(sum>>32) | 1 }

// HashOf is the Hash of a key.
func HashOf(key []byte) Hash { return Fold(Sum(key)) }
