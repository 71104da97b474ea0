package list

import (
	"slices"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// The ops and their fields. An op at the right end follows the same op at the left.
const (
	opPushLeft  engine.Op = iota + 1 // count, elements
	opPushRight                      // count, elements
	opPopLeft                        // count
	opPopRight                       // count
	opTrim                           // count at the left, count at the right
	opSet                            // index, element
	opInsert                         // index, element
	opRemove                         // whether from the right, count, element
)

// Type describes lists.
var Type = &engine.Type{
	ID: 3, Name: "list", Class: 'l', Ordered: true,
	New: func() engine.Value { return new(List) },
	Events: []string{
		opPushLeft: "lpush", opPushRight: "rpush", opPopLeft: "lpop", opPopRight: "rpop",
		opTrim: "ltrim", opSet: "lset", opInsert: "linsert", opRemove: "lrem",
	},
}

// Type implements engine.Value.
func (l *List) Type() *engine.Type { return Type }

// Empty implements engine.Value.
func (l *List) Empty() bool { return l.length == 0 }

// Size implements engine.Value.
func (l *List) Size() int64 {
	const listOverhead, pageOverhead = 64, 64
	return int64(listOverhead + pageOverhead*l.pages.len() + l.packed)
}

// Encoding implements engine.Value.
func (l *List) Encoding() string {
	if l.packed <= pageBytes {
		return "listpack"
	}
	return "quicklist"
}

// Encode implements engine.Value.
func (l *List) Encode(e *engine.Encoder) {
	for element := range l.Walk(Left, 0) {
		e.Op(opPushRight).Uint(1).Bytes(element)
	}
}

// Freeze implements engine.Freezer. It copies one pointer for each page.
func (l *List) Freeze() func(*engine.Encoder) {
	if l.packed <= pageBytes {
		return nil
	}
	l.clock.Advance()
	frozen := &List{pages: deque[*page]{buf: slices.Clone(l.pages.items())}, length: l.length}
	return frozen.Encode
}

// Apply implements engine.Value.
func (l *List) Apply(op engine.Op, r *codec.Reader) error {
	switch op {
	case opPushLeft, opPushRight:
		l.applyPush(End(op-opPushLeft), r)
	case opPopLeft, opPopRight:
		if n := readAtMost(r, l.length); r.Err() == nil {
			l.Pop(nil, End(op-opPopLeft), n)
		}
	case opTrim:
		left := readAtMost(r, l.length)
		if right := readAtMost(r, l.length-left); r.Err() == nil {
			l.Trim(nil, left, right)
		}
	case opSet:
		if index, element := readAtMost(r, l.length-1), r.Bytes(); r.Err() == nil {
			l.Set(nil, index, element)
		}
	case opInsert:
		if index, element := readAtMost(r, l.length), r.Bytes(); r.Err() == nil {
			l.Insert(nil, index, element)
		}
	case opRemove:
		from := Left
		if r.Bool() {
			from = Right
		}
		if limit, element := readAtMost(r, l.length), r.Bytes(); r.Err() == nil {
			l.Remove(nil, from, limit, element)
		}
	default:
		return r.Fail("unknown list op")
	}
	return r.Err()
}

func (l *List) applyPush(end End, r *codec.Reader) {
	n := r.Count()
	elements := *r
	for range n {
		r.Bytes()
	}
	if r.Err() != nil {
		return
	}
	for range n {
		l.push(end, elements.Bytes())
	}
}

func readAtMost(r *codec.Reader, limit int) int {
	n := r.Uint()
	if limit < 0 || n > uint64(limit) {
		_ = r.Fail("an index or count lies beyond the list")
		return 0
	}
	return int(n)
}
