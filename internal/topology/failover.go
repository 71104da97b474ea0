package topology

import (
	"errors"
	"slices"
)

// This file holds the failover rules: when a shard loses its primary (Review), and which node replaces it (successor
// and candidates). They are pure functions of the layout and the nodes' reports. Raft's leader runs them, and decides
// which nodes are down, in cluster/raftnode/failover.go.

// A Report is what a node tells Raft's leader, several times a second.
type Report struct {
	Node, Run string
	// Version is that of the last layout on which it has acted.
	Version uint64
	// Its log is History up to Position, and also Former up to FormerEnd.
	History, Former     string
	Position, FormerEnd int64
	// Volatile says that the node keeps no log, so a restart takes its data back in time.
	Volatile bool
	// Stopping says that the process is about to end.
	Stopping bool
	// Fault says what is wrong with its disk, if anything.
	Fault string
}

func (r *Report) process() Process { return Process{r.Node, r.Run} }

// positionIn returns how much of a history the node holds, or -1 if that is unknown.
func (r *Report) positionIn(history string) int64 {
	switch {
	case history == "":
	case r.History == history:
		return r.Position
	case r.Former == history:
		return r.FormerEnd
	}
	return -1
}

// Reports holds the last Report of each node whose lease may still run. It is empty for one that a new leader has yet
// to hear from. A node that is absent is down.
type Reports map[string]*Report

// Review advances each shard's failover by at most one step, and reports whether the layout changed. A shard becomes
// Vacant when its primary is down, has restarted or is handing over. It becomes Starting when a successor is chosen,
// and Serving when that node reports that it is the primary.
func (l *Layout) Review(reports Reports) (changed bool) {
	for i := range l.Shards {
		s := &l.Shards[i]
		switch primary := reports[s.Primary]; {
		case s.State == Vacant:
			next := l.successor(s, reports)
			if next != nil {
				l.appoint(s, next, l.nextInSync(s, next, reports))
			} else if s.Heir != "" && l.allStopped(s, reports) {
				s.Heir = "" // clients must not wait for a hand-over that has become an outage
			} else {
				continue
			}
		case primary == nil || primary.Run != "" && primary.Run != s.Run:
			s.Heir = ""
			l.vacate(s)
		case s.State == Serving && s.Heir != "" && primary.Version >= s.Revision:
			l.vacate(s)
		case s.State == Starting && primary.Version >= s.Epoch:
			s.State, s.History, s.Heir = Serving, primary.History, ""
		default:
			continue
		}
		changed = true
	}
	return changed
}

func (l *Layout) vacate(s *Shard) {
	s.State, s.Epoch = Vacant, l.Version
	l.cancelMove(s)
}

func (l *Layout) cancelMove(s *Shard) {
	if l.Move.Involves(s.ID) {
		l.Move = nil
	}
}

// appoint makes a node the primary. It records the history that the node has now, not the one that its promotion will
// start, because the node can still report that history if it restarts while the shard is Starting.
func (l *Layout) appoint(s *Shard, r *Report, inSync []Process) {
	s.State, s.Epoch, s.Primary, s.Run, s.History = Starting, l.Version, r.Node, r.Run, r.History
	s.InSync, s.Revision = inSync, l.Version
}

// allStopped reports that every node of a vacant shard is down or knows of the vacancy, so no log can still grow.
func (l *Layout) allStopped(s *Shard, reports Reports) bool {
	for _, n := range l.NodesOf(s) {
		if r := reports[n.ID]; r != nil && r.Version < s.Epoch {
			return false
		}
	}
	return true
}

// hasAllWrites reports that a process is known to hold every write that the shard acknowledged.
func (s *Shard) hasAllWrites(r *Report) bool {
	isPrimary := r.process() == Process{s.Primary, s.Run}
	return isPrimary || slices.Contains(s.InSync, r.process()) && r.positionIn(s.History) >= 0
}

// successor returns the node that may take over a vacant shard, or nil: the candidate with the longest log. A tie goes to
// the target of a hand-over, and then to the first candidate, which is the last primary if that is one.
func (l *Layout) successor(s *Shard, reports Reports) *Report {
	if !l.allStopped(s, reports) {
		return nil
	}
	var best *Report
	for _, r := range l.candidates(s, reports) {
		if best == nil || r.positionIn(s.History) > best.positionIn(s.History) ||
			r.positionIn(s.History) == best.positionIn(s.History) && r.Node == s.Heir {
			best = r
		}
	}
	return best
}

// candidates returns the nodes from which a primary may be chosen. The one with the longest log has every acknowledged
// write that any node could still have. It returns none if the shard must wait for a node that is down.
func (l *Layout) candidates(s *Shard, reports Reports) []*Report {
	var present, intact []*Report
	nodes := l.NodesOf(s)
	for _, n := range nodes {
		if r := reports[n.ID]; r != nil {
			present = append(present, r)
			if s.hasAllWrites(r) {
				intact = append(intact, r)
			}
		}
	}
	switch last := reports[s.Primary]; {
	case last == nil:
		return intact
	case len(intact) > 0 || len(present) == len(nodes) || s.History == "":
		return present
	case !last.Volatile && last.positionIn(s.History) >= 0: // it has restarted, and its log has what it acknowledged
		return present
	}
	return nil
}

// nextInSync returns the in-sync set of the next primary, which acknowledges nothing until they follow it or leave the
// set.
func (l *Layout) nextInSync(s *Shard, next *Report, reports Reports) (inSync []Process) {
	for _, n := range l.NodesOf(s) {
		if r := reports[n.ID]; r != nil && r != next && !r.Stopping && s.hasAllWrites(r) {
			inSync = append(inSync, r.process())
		}
	}
	return inSync
}

var errNotLive = errors.New("the node is not a live member of the cluster")

// TakeOver makes a node the primary of its vacant shard, even if it lacks writes.
func (l *Layout) TakeOver(id string, reports Reports) error {
	n := l.Node(id)
	if n == nil || reports[id] == nil {
		return errNotLive
	}
	s := l.Shard(n.Shard)
	if s.State != Vacant || !l.allStopped(s, reports) {
		return errors.New("the shard has a primary")
	}
	s.Heir = ""
	l.appoint(s, reports[id], nil)
	return nil
}

// HandOver asks a shard's primary to make way for a replica. The primary holds back commands and lets the replicas
// catch up; the shard then falls vacant, and the heir is chosen if it lacks nothing.
func (l *Layout) HandOver(heir string, reports Reports) error {
	n, r := l.Node(heir), reports[heir]
	if n == nil || r == nil || r.Stopping {
		return errNotLive
	}
	s := l.Shard(n.Shard)
	switch {
	case s.State != Serving || s.Heir != "":
		return errors.New("the shard is changing its primary")
	case !slices.Contains(s.InSync, r.process()):
		return errors.New("the node is not an in-sync replica")
	}
	s.Heir, s.Revision = heir, l.Version
	l.cancelMove(s)
	return nil
}

// SetInSync replaces the in-sync set of the shard that a node serves, if the shard is still at that Revision.
func (l *Layout) SetInSync(primary string, revision uint64, inSync []Process) error {
	n := l.Node(primary)
	if n == nil {
		return errNotLive
	}
	s := l.Shard(n.Shard)
	if s.State != Serving || s.Primary != primary || s.Revision != revision || s.Heir != "" {
		return errors.New("the shard has changed meanwhile")
	}
	s.InSync = slices.DeleteFunc(slices.Clone(inSync), func(p Process) bool {
		replica := l.Node(p.Node)
		return replica == nil || replica.Shard != s.ID
	})
	s.Revision = l.Version
	return nil
}
