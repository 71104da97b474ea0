package importer

import (
	"hash/maphash"
	"slices"
)

// A kind is members or fences. Each has names of its own, so a member and a fence may share one.
type kind int

const (
	member kind = iota
	fence
	kinds
)

var hashSeed, checkSeed = maphash.MakeSeed(), maphash.MakeSeed()

func hashName(kind kind, name string) uint64 { return maphash.String(hashSeed, name) ^ uint64(kind) }

// nameHashes finds the names that may repeat, in eight bytes a name. The hashes are split by their first byte, so
// that growing a slice never copies more than a small part of them.
type nameHashes [256][]uint64

func (h *nameHashes) add(kind kind, name string) {
	hash := hashName(kind, name)
	h[hash>>56] = append(h[hash>>56], hash)
}

// repeated returns, in order, the hashes that were added more than once. It empties h.
func (h *nameHashes) repeated() (repeated []uint64) {
	for i, hashes := range h {
		slices.Sort(hashes)
		h[i] = nil
		for j := 1; j < len(hashes); j++ {
			if hashes[j] == hashes[j-1] && (j == 1 || hashes[j] != hashes[j-2]) {
				h[i] = append(h[i], hashes[j])
			}
		}
	}
	repeated = slices.Concat(h[:]...)
	clear(h[:])
	return repeated
}

// firstUses remembers where each name that may repeat first appears.
type firstUses struct {
	hashes []uint64
	uses   []firstUse // one for each hash
}

// A firstUse has a second hash of its name, so that two names are taken for one only if 96 bits agree by chance.
type firstUse struct{ check, line uint32 }

func newFirstUses(repeated []uint64) firstUses {
	return firstUses{repeated, make([]firstUse, len(repeated))}
}

// claim returns the line of an earlier row with this name, or 0.
func (u firstUses) claim(kind kind, name string, line int) (earlier int) {
	at, mayRepeat := slices.BinarySearch(u.hashes, hashName(kind, name))
	if !mayRepeat {
		return 0
	}
	use, check := &u.uses[at], uint32(maphash.String(checkSeed, name))
	if use.line == 0 {
		*use = firstUse{check, uint32(line)}
	} else if use.check == check {
		return int(use.line)
	}
	return 0
}
