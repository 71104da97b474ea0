package replication

import (
	"math"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/internal/role"
)

// requirements are the replicas that must hold a record before it counts as confirmed. The feedSet's lock guards them.
type requirements struct {
	// acked is what each has acknowledged in the present history, by its process's ID, or -1. It outlasts a connection.
	acked map[string]int64
	// confirmed is the least of those.
	confirmed atomic.Int64
}

func (r *requirements) recount() {
	least := int64(math.MaxInt64)
	for _, offset := range r.acked {
		least = min(least, offset)
	}
	r.confirmed.Store(least)
}

func (r *requirements) note(id string, offset int64) {
	if _, required := r.acked[id]; required {
		r.acked[id] = offset
		r.recount()
	}
}

// forgetAcks must be called after a change of history, once the feeds have been aborted.
func (s *feedSet) forgetAcks() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id := range s.required.acked {
		s.required.note(id, -1)
	}
}

// Require names the replicas on which Confirmed depends.
func (n *Node) Require(ids []string) {
	s := &n.feeds
	s.mu.Lock()
	defer s.mu.Unlock()
	acked := make(map[string]int64, len(ids))
	for _, id := range ids {
		offset, known := s.required.acked[id]
		if !known {
			offset = s.ackOf(id)
		}
		acked[id] = offset
	}
	s.required.acked = acked
	s.required.recount()
	s.announce()
}

// ackOf returns -1 for a replica that is not online. The lock is held.
func (s *feedSet) ackOf(id string) int64 {
	for _, f := range s.open {
		if f.replica.ID == id && f.replica.Online && f.ctx.Err() == nil {
			return f.replica.Offset
		}
	}
	return -1
}

// Confirmed reports whether every required replica has logged the records before an offset. If not, the channel closes
// when that may have changed.
func (n *Node) Confirmed(offset int64) (confirmed bool, changed <-chan struct{}) {
	s := &n.feeds
	if s.required.confirmed.Load() >= offset {
		return true, nil
	}
	changed = s.watch()
	return s.required.confirmed.Load() >= offset, changed
}

// Replicas describes the replicas that are connected.
func (n *Node) Replicas() []role.Replica {
	var st role.Status
	n.feeds.describe(&st, 0)
	return st.Replicas
}

// Written is the position up to which records are in the log, and so may reach replicas.
func (n *Node) Written() int64 {
	_, end := n.backlog.bounds()
	return end
}

// ID names this process to its primary.
func (n *Node) ID() string { return n.id }
