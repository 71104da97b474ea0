package replication

import "context"

// Synced counts this node and its replicas whose disks hold the records before an offset. It never waits.
func (n *Node) Synced(offset int64) (local, replicas int) {
	if position, _ := n.Store.Synced(); position >= offset {
		local = 1
	}
	for f := range n.feeds.live {
		if f.replica.Online && f.synced >= offset {
			replicas++
		}
	}
	return local, replicas
}

// AwaitSynced asks for fsyncs, and returns when Synced gives at least those counts or ctx ends. The caller holds no keys.
func (n *Node) AwaitSynced(ctx context.Context, offset int64, wantLocal, wantReplicas int) {
	n.Flush()
	if wantLocal > 0 {
		n.Store.RequestSync()
	}
	for {
		changed := n.feeds.watch()
		_, advanced := n.Store.Synced()
		local, replicas := n.Synced(offset)
		if local >= wantLocal && replicas >= wantReplicas {
			return
		}
		if replicas < wantReplicas {
			n.feeds.requestSync(offset)
		}
		select {
		case <-changed:
		case <-advanced:
		case <-ctx.Done():
			return
		}
	}
}

// requestSync asks each replica for one fsync, behind the records before the offset.
func (s *feedSet) requestSync(offset int64) {
	for f := range s.live {
		if f.syncRequested < offset {
			f.syncRequested = offset
			f.post(frame{kind: framePing, position: offset})
		}
	}
}

func (s *feedSet) noteSynced(f *feed, position int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f.synced = max(f.synced, position)
	s.announce()
}

// reportSyncs tells the primary how much of the log is on this replica's disk. A failure shows in the reads.
func (l *link) reportSyncs(ctx context.Context, w *wire) {
	for {
		position, advanced := l.node.Store.Synced()
		if w.send(frame{kind: framePing, position: position}) != nil {
			return
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return
		}
	}
}
