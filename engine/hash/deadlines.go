package hash

import (
	"cmp"
	"strings"
	"unsafe"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/internal/table"
	"github.com/ninegrid/ninegrid/engine/internal/tree"
	"github.com/ninegrid/ninegrid/engine/store/dict"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// MaxDeadline is the latest deadline that a field can have. Its alarm is a millisecond later.
const MaxDeadline = 1<<63 - 2

// A deadline is the last Unix millisecond through which a field lives.
type deadline struct {
	at    int64
	field string
}

// Key implements table.Element.
func (d deadline) Key() string { return d.field }

// Prefetch implements table.Element.
func (d deadline) Prefetch() { raw.PrefetchString(d.field) }

// Compare implements tree.Item.
func (d deadline) Compare(other deadline) int {
	if d.at != other.at {
		return cmp.Compare(d.at, other.at)
	}
	return strings.Compare(d.field, other.field)
}

// An expiring is the contents of a hash in which some field has had a deadline. Other hashes pay nothing for it. Every
// deadline is in both byField and byTime, and its field is in fields. A hash never goes back, since the keyspace may
// have filed its alarm.
type expiring struct {
	fields    dict.Dict // first, so that its address is that of the whole
	byField   table.Table[deadline]
	byTime    tree.Tree[deadline]
	alarm     engine.Alarm
	nameBytes int64
}

// expiring returns nil if no field has had a deadline.
func (h *Hash) expiring() *expiring { return (*expiring)(unsafe.Pointer(h.own.Forwarded())) }

func (h *Hash) makeExpiring() *expiring {
	x := h.expiring()
	if x == nil {
		x = new(expiring)
		h.own.Forward(&x.fields)
	}
	return x
}

func (x *expiring) size() int64 {
	const inTree = int64(unsafe.Sizeof(deadline{})) * 3 / 2 // its nodes are partly full
	return int64(unsafe.Sizeof(*x)) + x.fields.Size() + x.byField.Size() + int64(x.byTime.Len())*inTree + x.nameBytes
}

// forget drops the deadline of a field, and reports whether it had one.
func (x *expiring) forget(field []byte) bool {
	old, found := x.byField.Delete(field)
	if found {
		tree.Delete(&x.byTime, old)
		x.nameBytes -= int64(len(field))
	}
	return found
}

func (x *expiring) isOverdue(field []byte, now int64) bool {
	d, found := x.byField.Get(field)
	return found && d.at < now
}

func (x *expiring) countOverdue(now int64) int {
	return tree.Search(&x.byTime, func(d deadline) bool { return d.at >= now })
}

// Deadline returns the Unix millisecond through which a field lives, or 0 if it has no deadline or is missing.
func (h *Hash) Deadline(field []byte) int64 {
	x := h.expiring()
	if x == nil {
		return 0
	}
	d, _ := x.byField.Get(field)
	return d.at
}

// SetDeadline gives a field that exists a deadline, from 1 to MaxDeadline. It may have passed.
func (h *Hash) SetDeadline(fx *engine.Effects, field []byte, at int64) {
	fx.Op(opDeadline).Bytes(field).Int(at)
	x := h.makeExpiring()
	d, found := x.byField.Get(field)
	if found {
		tree.Delete(&x.byTime, d)
	} else {
		d.field = string(field)
		x.nameBytes += int64(len(field))
	}
	d.at = at
	x.byField.Put(d)
	tree.Insert(&x.byTime, d)
	x.alarm.Advance(at + 1)
}

// Persist removes the deadline of a field, and reports whether it had one.
func (h *Hash) Persist(fx *engine.Effects, field []byte) bool {
	x := h.expiring()
	if x == nil || !x.forget(field) {
		return false
	}
	fx.Op(opPersist).Bytes(field)
	return true
}

// Reclaim removes those of the fields whose deadline has passed. The fields are every step-th of args. h may be nil.
func (h *Hash) Reclaim(fx *engine.Effects, args [][]byte, step int) {
	if h != nil && h.own.Forwarded() != nil {
		h.reclaim(fx, args, step)
	}
}

func (h *Hash) reclaim(fx *engine.Effects, args [][]byte, step int) {
	x, now := h.expiring(), fx.Tx().Now()
	for i := 0; i < len(args) && x.alarm.Due() <= now; i += step {
		if x.isOverdue(args[i], now) {
			h.remove(fx, opExpired, args[i])
		}
	}
}

// Alarm implements engine.Timed.
func (h *Hash) Alarm() *engine.Alarm {
	if x := h.expiring(); x != nil {
		return &x.alarm
	}
	return nil
}

// Lapsed implements engine.Timed.
func (h *Hash) Lapsed(now int64) bool {
	x := h.expiring()
	last, found := tree.Max(&x.byTime)
	return found && last.at < now && x.byTime.Len() == x.fields.Len()
}

// Tick implements engine.Timed. It removes fields whose deadline has passed.
func (h *Hash) Tick(tx *engine.Tx, fx *engine.Effects) error {
	const batch = 256
	x := h.expiring()
	next, found := tree.Min(&x.byTime)
	for i := 0; i < batch && found && next.at < tx.Now(); i++ {
		h.remove(fx, opExpired, raw.Bytes(next.field))
		next, found = tree.Min(&x.byTime)
	}
	x.alarm.Reset(0)
	if found {
		x.alarm.Reset(next.at + 1)
	}
	return nil
}
