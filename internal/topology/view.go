package topology

import "slices"

// Health is what the leader last knew of a node.
type Health struct {
	Down     bool
	Position int64
	// The rest is as in its Report.
	Run      string
	Stopping bool
	Fault    string
}

// A View is a layout as one node acts on it. It never changes.
type View struct {
	*Layout
	Self string
	run  string
	// Own is the node's shard, or nil if it is not a member.
	Own *Shard
	// Primary says that the node serves its shard's slots.
	Primary bool
	// Held, if set, are slots that are changing hands. Their commands wait.
	Held *Mask

	owners *[SlotCount]uint16 // 1 + an index into Shards
}

// NewView returns the view of one run of a node.
func NewView(l *Layout, self, run string) *View {
	v := &View{Layout: l, Self: self, run: run, owners: new([SlotCount]uint16)}
	for i, s := range l.Shards {
		for _, r := range s.Slots {
			for slot := r.First; slot <= r.Last; slot++ {
				v.owners[slot] = uint16(i + 1)
			}
		}
	}
	if n := l.Node(self); n != nil {
		v.Own = l.Shard(n.Shard)
		v.Primary = v.Own.State == Serving && v.Own.Primary == self && v.Own.Run == run
	}
	return v
}

// Tenure identifies the node's current period as a primary, and is 0 if it is not one. If two views have the same
// Tenure, no other node was the shard's primary in between.
func (v *View) Tenure() uint64 {
	if !v.Primary {
		return 0
	}
	return v.Own.Epoch
}

// InSync reports that the node's process is its shard's primary or in its in-sync set.
func (v *View) InSync() bool {
	return v.Primary || v.Own != nil && slices.Contains(v.Own.InSync, Process{v.Self, v.run})
}

// Owner returns a slot's shard, or nil.
func (v *View) Owner(slot int) *Shard {
	if i := v.owners[slot]; i != 0 {
		return &v.Shards[i-1]
	}
	return nil
}

// Owns reports whether a slot belongs to the node's shard.
func (v *View) Owns(slot int) bool { return v.Own != nil && v.Owner(slot) == v.Own }

// Holds reports whether a slot's commands must wait, while it moves or its shard is handed over.
func (v *View) Holds(slot int) bool {
	owner := v.Owner(slot)
	return v.Held != nil && v.Held[slot] || owner != nil && owner.Heir != ""
}

// NotOwned reports that the node must not change a key by itself, as by expiry, because it does not serve the key's
// slot at the moment.
func (v *View) NotOwned(key string) bool {
	slot := Slot(key)
	return !v.Owns(slot) || v.Holds(slot)
}

// PrimaryOf returns the node that serves a slot, or nil.
func (v *View) PrimaryOf(slot int) *Node {
	if s := v.Owner(slot); s != nil && s.State == Serving {
		return v.Node(s.Primary)
	}
	return nil
}
