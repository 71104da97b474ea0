package geo

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// A tombstone is what an index remembers of a member that has gone, until the tombstone's own deadline. One that was
// removed leaves its report times, so that a late report cannot bring it back. One that expired under a lease leaves the
// held fields, so that it cannot come back unclaimed. Tombstones are the members of a second store, Index.departed, whose
// stripes are locked after those of the first.

// tombstoneOf returns a copy of a name's tombstone, or none. The name's stripe in the first store is held.
func (ix *Index) tombstoneOf(name []byte, clock members.Clock) (tombstone members.Extras) {
	if ix.departed == nil {
		return tombstone
	}
	var ref members.Ref
	ix.departed.Lock(&ref, name)
	defer ref.Unlock()
	if ref.Handle == 0 || ix.departed.Expired(ref.Handle, clock) {
		return tombstone
	}
	return ref.Extras().Clone()
}

// bury adds to a name's tombstone. The key is held exclusively if there are none yet.
func (ix *Index) bury(fx *engine.Effects, name []byte, left *members.Extras, clock members.Clock) {
	tombstone := ix.tombstoneOf(name, clock)
	tombstone.Deadline, tombstone.Fields, tombstone.Holds = max(tombstone.Deadline, left.Deadline), left.Fields, left.Holds
	if left.HasTS {
		tombstone.TS, tombstone.HasTS = max(tombstone.TS, left.TS), true
		tombstone.Ahead = max(tombstone.Ahead, left.Ahead)
	}
	writeMember(fx.Op(opBury), opBury, name, 0, &tombstone)
	ix.putTombstone(name, &tombstone)
}

// putTombstone removes it if tombstone is nil, which needs the key exclusively.
func (ix *Index) putTombstone(name []byte, tombstone *members.Extras) {
	if ix.departed == nil {
		ix.departed = new(members.Store)
		ix.departed.Init()
	}
	var ref members.Ref
	var h members.Handle
	ix.departed.Lock(&ref, name)
	if tombstone != nil {
		h = ref.Prepare(tombstone)
	}
	if h != 0 || ref.Handle != 0 {
		ref.Commit(h, 0)
		ref.Compact(func(_, _ members.Handle, _ uint64) {}) // nothing keeps a tombstone's handle
	}
	ref.Unlock()
	ix.followTombstones()
}

// followTombstones makes the index's alarm cover theirs.
func (ix *Index) followTombstones() {
	if due := ix.departed.Alarm().Due(); due != 0 {
		ix.Alarm().Advance(due)
	}
}

// tidyTombstones needs the key exclusively.
func (ix *Index) tidyTombstones() {
	switch {
	case ix.departed == nil:
	case ix.departed.Count() == 0:
		ix.departed = nil
	case ix.departed.NeedsRebuild():
		ix.departed.Rebuild(func(members.Handle, uint64) {})
	}
}

func (ix *Index) tickTombstones(fx *engine.Effects, now int64) {
	if ix.departed == nil {
		return
	}
	ix.departed.Reap(now, func(name []byte) {
		tombstone := ix.tombstoneOf(name, members.Instant(now))
		if tombstone.None() {
			fx.Op(opForget).Bytes(name)
			ix.putTombstone(name, nil)
			return
		}
		left := tombstone.Held(now) // one of its leases has ended
		ix.bury(fx, name, &left, members.Instant(now))
	})
	ix.departed.Maintain(now, func(_, _ members.Handle, _ uint64) {})
	ix.followTombstones()
	ix.tidyTombstones()
}

func (ix *Index) encodeTombstones(e *engine.Encoder) {
	if ix.departed == nil {
		return
	}
	var buf members.NameBuffer
	for h := range ix.departed.All {
		tombstone := ix.departed.Extras(h)
		writeMember(e.Op(opBury), opBury, ix.departed.Name(h, &buf), 0, &tombstone)
	}
}

// tombstoneWriter returns what writes the op of a member of departed.
func tombstoneWriter(departed *members.Store) func(w *codec.Writer, h members.Handle, _ uint64) {
	return func(w *codec.Writer, h members.Handle, _ uint64) {
		var buf members.NameBuffer
		tombstone := departed.Extras(h)
		writeMember(w.Byte(byte(opBury)), opBury, departed.Name(h, &buf), 0, &tombstone)
	}
}
