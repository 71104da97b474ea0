package zset

import (
	"strings"
	"unsafe"

	"github.com/ninegrid/ninegrid/engine/internal/table"
	"github.com/ninegrid/ninegrid/engine/internal/tree"
	"github.com/ninegrid/ninegrid/internal/base/raw"
	"github.com/ninegrid/ninegrid/internal/geometry/geoscore"
)

// An item holds its score inline, so that a search of the tree follows a pointer only to break a tie.
type item struct {
	score  float64
	member string
}

func (it item) Key() string { return it.member }
func (it item) Prefetch()   { raw.PrefetchString(it.member) }

func (it item) Compare(other item) int {
	switch {
	case it.score < other.score:
		return -1
	case it.score > other.score:
		return 1
	}
	return strings.Compare(it.member, other.member)
}

func (it item) entry() Entry {
	return Entry{Member: raw.Bytes(it.member), Score: it.score}
}

// treeItemSize is an item with its share of a node that is three quarters full.
const treeItemSize = int64(unsafe.Sizeof(item{})) * 4 / 3

// indexed is the form of a large set. The tree and the table hold the same items and share their members' bytes.
type indexed struct {
	order       tree.Tree[item]
	members     table.Table[item]
	memberBytes int64
	// nonGeo counts the scores that are not positions.
	nonGeo int
}

// account adds an item to the totals, or takes it off if sign is -1.
func (x *indexed) account(it item, sign int) {
	x.memberBytes += int64(sign * len(it.member))
	if !geoscore.Valid(it.score) {
		x.nonGeo += sign
	}
}

func (x *indexed) put(member []byte, score float64) (added, changed bool) {
	hash := table.HashOf(member)
	it, found := x.members.GetHashed(hash, raw.String(member))
	switch {
	case !found:
		it.member = string(member)
	case it.score == score:
		return false, false
	default:
		tree.Delete(&x.order, it)
		x.account(it, -1)
	}
	it.score = score
	x.account(it, 1)
	x.members.PutHashed(hash, it)
	tree.Insert(&x.order, it)
	return !found, true
}

func (x *indexed) remove(member []byte) bool {
	it, found := x.members.Delete(member)
	if found {
		tree.Delete(&x.order, it)
		x.account(it, -1)
	}
	return found
}

func (x *indexed) removeSpan(span Span) {
	for rank := span.To - 1; rank >= span.From; rank-- {
		it := tree.DeleteAt(&x.order, rank)
		x.members.DeleteString(it.member)
		x.account(it, -1)
	}
}

func (x *indexed) walk(span Span, reverse bool, yield func(Entry) bool) {
	left := span.Len()
	visit := func(it item) bool {
		left--
		return left >= 0 && yield(it.entry())
	}
	if reverse {
		tree.Descend(&x.order, span.To-1)(visit)
	} else {
		tree.Ascend(&x.order, span.From)(visit)
	}
}

func (x *indexed) size() int64 {
	return int64(unsafe.Sizeof(*x)) + x.members.Size() + int64(x.order.Len())*treeItemSize + x.memberBytes
}
