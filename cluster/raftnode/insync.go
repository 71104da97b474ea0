package raftnode

import (
	"slices"
	"sync"
	"time"

	"github.com/ninegrid/ninegrid/internal/control"
	"github.com/ninegrid/ninegrid/internal/role"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// A shard's in-sync set, in Raft, lists the replicas that hold every acknowledged write. The primary keeps that true by
// waiting for every replica that Raft may list:
//
//   - It waits for a replica before it proposes it, and proposes it once it holds all that was written until then.
//   - It stops waiting for one only when a layout without it has arrived.
//   - A proposal names the shard's Revision, so one whose answer was lost cannot take effect after the next Revision.
type inSyncSet struct {
	mu       sync.Mutex
	revision uint64
	// listed is Raft's set at that revision. proposed have been sent to the leader since, and joining are about to be.
	listed, proposed, joining []topology.Process
}

// maxLag is how long a write may wait for a replica before the primary asks to go on without it.
func (n *Node) maxLag() time.Duration { return min(n.timeout/2, time.Second) }

// applyInSync takes the set from a new layout. It must be called before the node serves under that layout.
func (n *Node) applyInSync(s *topology.Shard) {
	set := &n.inSync
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.revision != s.Revision {
		set.revision, set.proposed, set.joining = s.Revision, nil, nil
	}
	set.listed = s.InSync
	n.require()
}

// require makes writes wait for every replica that is in the set or may enter it. The caller holds the set's lock.
func (n *Node) require() {
	var runs []string
	for _, p := range slices.Concat(n.inSync.listed, n.inSync.proposed, n.inSync.joining) {
		runs = append(runs, p.Run)
	}
	n.Host.Require(runs)
}

// progress is what a primary has seen of one replica in its tenure.
type progress struct {
	// mark is the next offset that the replica must acknowledge. It was the end of the log at markAt, so the time since
	// markAt is the replica's lag.
	mark   int64
	markAt time.Time
	// keptUp says that it reached its last mark with time to spare.
	keptUp            bool
	online, wasOnline bool
	offset            int64
	// joinAt is the offset that it must reach while it is joining.
	joinAt int64
}

func (p *progress) observe(replicas []role.Replica, run string, written int64, maxLag time.Duration) {
	i := slices.IndexFunc(replicas, func(r role.Replica) bool { return r.ID == run && r.Online })
	p.online = i >= 0
	if !p.online {
		p.keptUp = false
		return
	}
	p.wasOnline, p.offset = true, replicas[i].Offset
	quick := time.Since(p.markAt) < maxLag/2
	if p.offset >= p.mark {
		p.keptUp, p.mark, p.markAt = quick, written, time.Now()
	} else if !quick {
		p.keptUp = false
	}
}

// An inSyncTracker adds replicas to the in-sync set and removes them, during one period as a primary.
type inSyncTracker struct {
	*Node
	tenure   uint64
	progress map[topology.Process]*progress
}

func (n *Node) keepInSync() {
	var k inSyncTracker
	for n.stopping.Err() == nil {
		view, changed := n.watchView()
		var poll <-chan time.Time
		if view.Primary && view.Own.Heir == "" {
			if k.tenure != view.Tenure() {
				k = inSyncTracker{n, view.Tenure(), map[topology.Process]*progress{}}
			}
			k.review(view)
			poll = time.After(n.maxLag() / 40)
		}
		select {
		case <-poll:
		case <-changed:
		case <-n.stopping.Done():
		}
	}
}

func (k *inSyncTracker) review(view *topology.View) {
	k.observe(view)
	next, due := k.nextSet(view)
	if !due {
		return
	}
	behind, cancel := k.whileView(k.stopping, func(v *topology.View) bool {
		return v.Primary && v.Own.Revision == view.Own.Revision
	})
	defer cancel()
	_, err := k.ask(control.Request{
		Op: control.SetInSync, Node: topology.Node{ID: k.id}, Revision: view.Own.Revision, InSync: next,
	})
	if err != nil {
		k.warn("cannot change the in-sync set", err)
		sleep(behind, k.tick()/4)
		return
	}
	sleep(behind, k.timeout)
}

// observe follows each process that is in the set or could join it.
func (k *inSyncTracker) observe(view *topology.View) {
	processes := slices.Clone(view.Own.InSync)
	for _, node := range view.NodesOf(view.Own)[1:] {
		processes = append(processes, topology.Process{Node: node.ID, Run: k.Health()[node.ID].Run})
	}
	replicas, written := k.Host.Replicas(), k.Host.Written()
	seen := make(map[topology.Process]*progress, len(processes))
	for _, process := range processes {
		if seen[process] != nil {
			continue
		}
		p := k.progress[process]
		if p == nil {
			p = &progress{mark: written, markAt: time.Now()}
		}
		p.observe(replicas, process.Run, written, k.maxLag())
		seen[process] = p
	}
	k.progress = seen
}

// lost reports that the primary should no longer wait for a replica. One that has yet to connect to a new primary gets
// a moment for that.
func (k *inSyncTracker) lost(process topology.Process) bool {
	p, health := k.progress[process], k.Health()[process.Node]
	switch {
	case p == nil || health.Down || health.Stopping:
		return true
	case !p.online:
		return p.wasOnline || time.Since(p.markAt) > k.maxLag()/2
	}
	return time.Since(p.markAt) > k.maxLag()
}

// nextSet advances the replicas that have caught up, first to joining and then to proposed, and drops the lost ones. It
// returns the resulting set, and whether that must be proposed to the leader.
func (k *inSyncTracker) nextSet(view *topology.View) (next []topology.Process, due bool) {
	set := &k.inSync
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.revision != view.Own.Revision {
		return nil, false
	}
	set.joining = slices.DeleteFunc(set.joining, k.lost)
	var newcomers []*progress
	for process, p := range k.progress {
		if p.keptUp && !k.lost(process) && !slices.Contains(slices.Concat(set.listed, set.proposed, set.joining), process) {
			set.joining, newcomers = append(set.joining, process), append(newcomers, p)
		}
	}
	k.require()
	for _, p := range newcomers {
		p.joinAt = k.Host.Offset() // no later write is acknowledged without it
	}
	var stillJoining []topology.Process
	for _, process := range set.joining {
		if p := k.progress[process]; p.offset >= p.joinAt {
			set.proposed = append(set.proposed, process)
		} else {
			stillJoining = append(stillJoining, process)
		}
	}
	set.joining = stillJoining
	next = slices.DeleteFunc(slices.Concat(set.listed, set.proposed), k.lost)
	return next, len(set.proposed) > 0 || len(next) < len(set.listed)
}

// logInSync says who has joined or left the set of the shard that the node serves.
func (n *Node) logInSync(before, after *topology.View) {
	if !after.Primary || before.Tenure() != after.Tenure() {
		return
	}
	for _, node := range after.NodesOf(after.Own) {
		switch was, is := before.Own.HasInSync(node.ID), after.Own.HasInSync(node.ID); {
		case is && !was:
			n.Logger.Info("a replica has joined the in-sync set", "replica", node.Addr)
		case was && !is:
			n.Logger.Warn("a replica has left the in-sync set", "replica", node.Addr, "remaining", len(after.Own.InSync))
		}
	}
}

// AwaitInSync returns once the in-sync replicas hold the records before an offset, which must already be in the log. It
// returns false if the tenure ends first, or the cluster stays out of reach. With cluster-replication async it does not
// wait.
func (n *Node) AwaitInSync(tenure uint64, offset int64, cancel <-chan struct{}) bool {
	return n.Settings().ClusterAsync || n.awaitConfirmed(tenure, offset, cancel)
}

func (n *Node) awaitConfirmed(tenure uint64, offset int64, cancel <-chan struct{}) bool {
	for {
		confirmed, changed := n.Host.Confirmed(offset)
		if n.Tenure() != tenure { // checked after Confirmed, whose answer could be about a later tenure's set
			return false
		}
		if confirmed {
			return true
		}
		if n.uptime() > time.Duration(n.leaseEnd.Load())+n.timeout {
			return false
		}
		select {
		case <-changed:
		case <-time.After(n.tick() / 10):
		case <-cancel:
			return false
		}
	}
}
