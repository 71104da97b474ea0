// Package cow is the copy-on-write rule by which a snapshot reads data while commands go on changing it.
//
// A container (the keyspace, a table, a tree, a list) has a Clock, and each of its parts (a key, a page, a node) has a
// Mark. Starting a snapshot advances the clock, which takes constant time and leaves every existing part with an old
// mark. An old mark means that a snapshot may still need the part as it is. So before a writer changes such a part, it
// preserves it, by working on a copy or by encoding the part for the snapshot, and gives it the current mark. Each part
// is thus preserved at most once for each snapshot.
//
// Nothing here is synchronised. Advancing a clock counts as a write to its container.
package cow

// A Mark says during which period between snapshots a part was last made safe to write.
type Mark uint32

// A Clock counts the snapshots of one container. The zero value is ready, and the zero Mark is current under it.
type Clock struct{ now Mark }

// Advance starts a snapshot: every part that exists becomes shared with it.
func (c *Clock) Advance() { c.now++ }

// Now returns the mark for a part that is new, or has just been preserved.
func (c Clock) Now() Mark { return c.now }

// Shared reports that a snapshot may need the part with this mark, which must therefore be preserved before a write.
func (c Clock) Shared(m Mark) bool { return m != c.now }

// A Word is an integer in which a part keeps a one-bit mark beside other data.
type Word interface{ ~uint32 | ~uint64 }

// NowBit is like Clock.Now for parts so numerous that they can spare only one bit, the one in mask. It returns mask or 0.
//
// One bit tells apart only two consecutive periods. So each snapshot must visit every part and give it the current
// bit, even if it fails or has no use for the part, before the clock advances again.
func NowBit[W Word](c Clock, mask W) W { return W(c.now&1) * mask }

// SharedBit is like Clock.Shared for a word that has its mark in the bit of mask.
func SharedBit[W Word](c Clock, word, mask W) bool { return word&mask != W(c.now&1)*mask }
