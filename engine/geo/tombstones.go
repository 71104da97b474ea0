package geo

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// A tombstone is what an index remembers of a member that has gone, until the tombstone's own deadline. A member that
// was removed leaves its report times, so that a late report cannot bring it back. A member that expired with fields
// under a lease leaves those fields, so that it comes back with them. Tombstones are the members of a second store,
// Index.tombstones, whose stripes are locked after those of the first.

// tombstoneOf returns a copy of a name's tombstone, or zero Extras. The caller holds the name's stripe in Index.store.
func (ix *Index) tombstoneOf(name []byte, clock members.Clock) (tombstone members.Extras) {
	if ix.tombstones == nil {
		return tombstone
	}
	var ref members.Ref
	ix.tombstones.Lock(&ref, name)
	defer ref.Unlock()
	if ref.Handle == 0 || ix.tombstones.Expired(ref.Handle, clock) {
		return tombstone
	}
	return ref.Extras().Clone()
}

// extendTombstone merges left into a name's tombstone, and logs the result. Making the index's first tombstone needs
// the key held exclusively.
func (ix *Index) extendTombstone(fx *engine.Effects, name []byte, left *members.Extras, clock members.Clock) {
	tombstone := ix.tombstoneOf(name, clock)
	tombstone.Deadline, tombstone.Fields, tombstone.Holds = max(tombstone.Deadline, left.Deadline), left.Fields, left.Holds
	if left.HasTS {
		tombstone.TS, tombstone.HasTS = max(tombstone.TS, left.TS), true
		tombstone.Ahead = max(tombstone.Ahead, left.Ahead)
	}
	writeMember(fx.Op(opPutTombstone), opPutTombstone, name, 0, &tombstone)
	ix.putTombstone(name, &tombstone)
}

// putTombstone stores a name's tombstone. A nil one removes it, which needs the key held exclusively.
func (ix *Index) putTombstone(name []byte, tombstone *members.Extras) {
	if ix.tombstones == nil {
		ix.tombstones = new(members.Store)
		ix.tombstones.Init()
	}
	var ref members.Ref
	var h members.Handle
	ix.tombstones.Lock(&ref, name)
	if tombstone != nil {
		h = ref.Prepare(tombstone)
	}
	if h != 0 || ref.Handle != 0 {
		ref.Commit(h, 0)
		ref.Compact(func(_, _ members.Handle, _ uint64) {}) // nothing keeps a tombstone's handle
	}
	ref.Unlock()
	ix.coverTombstoneAlarm()
}

// coverTombstoneAlarm makes the index tick no later than its first tombstone is due.
func (ix *Index) coverTombstoneAlarm() {
	if due := ix.tombstones.Alarm().Due(); due != 0 {
		ix.Alarm().Advance(due)
	}
}

// rebalanceTombstones drops or rebuilds their store if its size calls for that. The key is held exclusively.
func (ix *Index) rebalanceTombstones() {
	switch {
	case ix.tombstones == nil:
	case ix.tombstones.Count() == 0:
		ix.tombstones = nil
	case ix.tombstones.NeedsRebuild():
		ix.tombstones.Rebuild(func(members.Handle, uint64) {})
	}
}

func (ix *Index) tickTombstones(fx *engine.Effects, now int64) {
	if ix.tombstones == nil {
		return
	}
	ix.tombstones.Reap(now, func(name []byte) {
		tombstone := ix.tombstoneOf(name, members.Instant(now))
		if tombstone.None() {
			fx.Op(opRemoveTombstone).Bytes(name)
			ix.putTombstone(name, nil)
			return
		}
		left := tombstone.Held(now) // one of its leases has ended
		ix.extendTombstone(fx, name, &left, members.Instant(now))
	})
	ix.tombstones.Maintain(now, func(_, _ members.Handle, _ uint64) {})
	ix.coverTombstoneAlarm()
	ix.rebalanceTombstones()
}

func (ix *Index) encodeTombstones(e *engine.Encoder) {
	if ix.tombstones == nil {
		return
	}
	var buf members.NameBuffer
	for h := range ix.tombstones.All {
		tombstone := ix.tombstones.Extras(h)
		writeMember(e.Op(opPutTombstone), opPutTombstone, ix.tombstones.Name(h, &buf), 0, &tombstone)
	}
}

// tombstoneWriter returns a function that writes the op of one tombstone, for a snapshot.
func tombstoneWriter(tombstones *members.Store) func(w *codec.Writer, h members.Handle, _ uint64) {
	return func(w *codec.Writer, h members.Handle, _ uint64) {
		var buf members.NameBuffer
		tombstone := tombstones.Extras(h)
		writeMember(w.Byte(byte(opPutTombstone)), opPutTombstone, tombstones.Name(h, &buf), 0, &tombstone)
	}
}
