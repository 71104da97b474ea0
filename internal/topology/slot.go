// Package topology describes a cluster: its hash slots, and the layout of nodes and shards that Raft agrees on.
package topology

import (
	"fmt"
	"strings"

	"github.com/sigurn/crc16"

	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// SlotCount is the number of hash slots.
const SlotCount = 16384

var crcTable = crc16.MakeTable(crc16.CRC16_XMODEM)

// Slot returns the slot of a key: that of its hash tag, if it has one that is not empty.
func Slot(key string) int {
	if _, rest, opened := strings.Cut(key, "{"); opened {
		if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
			key = tag
		}
	}
	return int(crc16.Checksum(raw.Bytes(key), crcTable)) % SlotCount
}

// SlotOfBytes is Slot without a copy of the key.
func SlotOfBytes(key []byte) int { return Slot(raw.String(key)) }

// A Range is a run of slots, both ends included.
type Range struct{ First, Last int }

func (r Range) String() string {
	if r.First == r.Last {
		return fmt.Sprint(r.First)
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}

// Slots is a set of slots, as ascending ranges that do not touch.
type Slots []Range

// A Mask is a set of slots that answers quickly.
type Mask [SlotCount]bool

// Count is the number of slots.
func (s Slots) Count() (n int) {
	for _, r := range s {
		n += r.Last - r.First + 1
	}
	return n
}

// Mask returns the same set.
func (s Slots) Mask() *Mask {
	m := new(Mask)
	m.Set(s, true)
	return m
}

// Set adds or removes slots.
func (m *Mask) Set(slots Slots, present bool) {
	for _, r := range slots {
		for slot := r.First; slot <= r.Last; slot++ {
			m[slot] = present
		}
	}
}

// Holds reports whether the key's slot is in the set.
func (m *Mask) Holds(key string) bool { return m[Slot(key)] }

// with returns the set with some slots added or removed.
func (s Slots) with(changed Slots, present bool) (result Slots) {
	m := s.Mask()
	m.Set(changed, present)
	for slot, held := range m {
		if n := len(result); held && n > 0 && result[n-1].Last == slot-1 {
			result[n-1].Last = slot
		} else if held {
			result = append(result, Range{slot, slot})
		}
	}
	return result
}

// first returns the n lowest slots.
func (s Slots) first(n int) (result Slots) {
	for _, r := range s {
		if n <= 0 {
			break
		}
		result = append(result, Range{r.First, min(r.Last, r.First+n-1)})
		n -= r.Last - r.First + 1
	}
	return result
}

func (s Slots) String() string {
	texts := make([]string, len(s))
	for i, r := range s {
		texts[i] = r.String()
	}
	return strings.Join(texts, " ")
}
