package topology

import (
	"errors"
	"slices"
)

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

// reach says how much of a history the node holds, or -1 if that is unknown.
func (r *Report) reach(history string) int64 {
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

// Review takes each shard the step toward a serving primary that the reports allow, and says whether any did.
func (l *Layout) Review(reports Reports) (changed bool) {
	for i := range l.Shards {
		s := &l.Shards[i]
		switch primary := reports[s.Primary]; {
		case s.State == Vacant:
			next := l.successor(s, reports)
			if next != nil {
				l.appoint(s, next, l.survivors(s, next, reports))
			} else if s.Heir != "" && l.settled(s, reports) {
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
	l.callOffMove(s)
}

func (l *Layout) callOffMove(s *Shard) {
	if l.Move.Involves(s.ID) {
		l.Move = nil
	}
}

// appoint notes the history that the node holds now, which is the one it can still name if it restarts while Starting.
func (l *Layout) appoint(s *Shard, r *Report, inSync []Process) {
	s.State, s.Epoch, s.Primary, s.Run, s.History = Starting, l.Version, r.Node, r.Run, r.History
	s.InSync, s.Revision = inSync, l.Version
}

// settled reports that every node of a vacant shard is down or has stopped, so none writes or moves on.
func (l *Layout) settled(s *Shard, reports Reports) bool {
	for _, n := range l.NodesOf(s) {
		if r := reports[n.ID]; r != nil && r.Version < s.Epoch {
			return false
		}
	}
	return true
}

// intact reports that a process is known to hold every write that the shard acknowledged.
func (s *Shard) intact(r *Report) bool {
	isPrimary := r.process() == Process{s.Primary, s.Run}
	return isPrimary || slices.Contains(s.InSync, r.process()) && r.reach(s.History) >= 0
}

// successor returns the node that may take over a vacant shard, or nil. Of equals it prefers the heir, and then the
// last primary.
func (l *Layout) successor(s *Shard, reports Reports) *Report {
	if !l.settled(s, reports) {
		return nil
	}
	var best *Report
	for _, r := range l.candidates(s, reports) {
		if best == nil || r.reach(s.History) > best.reach(s.History) ||
			r.reach(s.History) == best.reach(s.History) && r.Node == s.Heir {
			best = r
		}
	}
	return best
}

// candidates returns nodes of which the most advanced lacks no acknowledged write that any node could still have.
func (l *Layout) candidates(s *Shard, reports Reports) []*Report {
	var present, intact []*Report
	nodes := l.NodesOf(s)
	for _, n := range nodes {
		if r := reports[n.ID]; r != nil {
			present = append(present, r)
			if s.intact(r) {
				intact = append(intact, r)
			}
		}
	}
	switch last := reports[s.Primary]; {
	case last == nil:
		return intact
	case len(intact) > 0 || len(present) == len(nodes) || s.History == "":
		return present
	case !last.Volatile && last.reach(s.History) >= 0: // it has restarted, and its log has what it acknowledged
		return present
	}
	return nil
}

// survivors is the in-sync set of the next primary, which acknowledges nothing until they follow it or leave the set.
func (l *Layout) survivors(s *Shard, next *Report, reports Reports) (inSync []Process) {
	for _, n := range l.NodesOf(s) {
		if r := reports[n.ID]; r != nil && r != next && !r.Stopping && s.intact(r) {
			inSync = append(inSync, r.process())
		}
	}
	return inSync
}

var errNotLive = errors.New("the node is not a live member of the cluster")

// TakeOver makes a node the primary of its vacant shard, whatever it holds.
func (l *Layout) TakeOver(id string, reports Reports) error {
	n := l.Node(id)
	if n == nil || reports[id] == nil {
		return errNotLive
	}
	s := l.Shard(n.Shard)
	if s.State != Vacant || !l.settled(s, reports) {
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
	l.callOffMove(s)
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
