package table

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"strconv"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// A Hash places a key in a table. It is never 0.
type Hash uint32

// The secrets keep a client from choosing keys that collide. They are the process's, so that values can pass between
// keyspaces and a cursor holds for as long as the process runs. Under `go test` they are fixed, because random picks
// from a table must be the same in every run.
var (
	repeatable = testing.Testing()
	seed       = maphash.MakeSeed()
	secrets    = newSecrets()
)

func newSecrets() (secrets [6]uint64) {
	for i := range secrets {
		secrets[i] = sumLong(strconv.Itoa(i))
	}
	return secrets
}

func sumLong(key string) uint64 {
	if repeatable {
		return xxhash.Sum64String(key)
	}
	return maphash.String(seed, key)
}

// SumString hashes a key, differently in each process. A command hashes its key several times, and for a short one
// maphash's calls would cost a tenth of a GET. So its words are mixed here, each with a secret.
func SumString(key string) uint64 {
	b, order := raw.Bytes(key), binary.LittleEndian
	var first, last uint64
	switch n := len(b); {
	case n > 32:
		return sumLong(key)
	case n > 16:
		first = order.Uint64(b[n-16:]) ^ mix(order.Uint64(b)^secrets[4], order.Uint64(b[8:])^secrets[5])
		last = order.Uint64(b[n-8:])
	case n >= 8:
		first, last = order.Uint64(b), order.Uint64(b[n-8:])
	case n >= 4:
		first, last = uint64(order.Uint32(b)), uint64(order.Uint32(b[n-4:]))
	case n > 0:
		first = uint64(b[0]) | uint64(b[n/2])<<8 | uint64(b[n-1])<<16
	}
	return mix(mix(first^secrets[0], last^secrets[1])^secrets[2], uint64(len(b))^secrets[3])
}

// mix folds the two halves of a product together.
func mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}

// Sum is like SumString for bytes.
func Sum(key []byte) uint64 { return SumString(raw.String(key)) }

// Fold takes a Hash from the high bits of a Sum, which leaves the low bits for choosing a lock stripe.
func Fold(sum uint64) Hash { return Hash(sum>>32) | 1 }

// HashOf is the Hash of a key.
func HashOf(key []byte) Hash { return Fold(Sum(key)) }
