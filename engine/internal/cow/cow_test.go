package cow

import "testing"

func TestAPartIsSharedFromASnapshotUntilItIsMarked(t *testing.T) {
	const mask, otherBits = uint64(1) << 61, uint64(1)<<63 | 1
	var c Clock
	var mark Mark
	word := otherBits
	for snapshot := range 5 {
		if c.Shared(mark) || SharedBit(c, word, mask) {
			t.Fatalf("a current part is shared before snapshot %d", snapshot)
		}
		c.Advance()
		if !c.Shared(mark) || !SharedBit(c, word, mask) {
			t.Fatalf("snapshot %d does not share an existing part", snapshot)
		}
		mark, word = c.Now(), otherBits|NowBit(c, mask)
	}
	if !c.Shared(mark - 2) {
		t.Error("a part that no writer touched for two snapshots is not shared")
	}
}
