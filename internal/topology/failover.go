package topology

import "errors"

// A Report is what a node tells Raft's leader, several times a second.
type Report struct {
	Node, Run string
	// Version is that of the last layout on which it has acted.
	Version uint64
	// Its data is History up to Position, and also Former up to FormerEnd.
	History, Former     string
	Position, FormerEnd int64
	// Followed says that it has been linked to a primary, or been one, since its process started.
	Followed bool
}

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
			if next == nil {
				continue
			}
			l.appoint(s, next)
		case primary == nil || primary.Run != "" && primary.Run != s.Run:
			if s.State, s.Epoch = Vacant, l.Version; l.Move.Involves(s.ID) {
				l.Move = nil
			}
		case s.State == Starting && primary.Version >= s.Epoch:
			s.State, s.History = Serving, primary.History
		default:
			continue
		}
		changed = true
	}
	return changed
}

func (l *Layout) appoint(s *Shard, r *Report) {
	s.State, s.Epoch, s.Primary, s.Run = Starting, l.Version, r.Node, r.Run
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

// successor returns the most advanced node of a vacant shard, the last primary if that is a tie, or nil. While the
// last primary is down, a replica that has not been linked since it started may be far behind, and is passed over.
func (l *Layout) successor(s *Shard, reports Reports) *Report {
	if !l.settled(s, reports) {
		return nil
	}
	last := reports[s.Primary]
	best, farthest := last, int64(-1)
	for _, n := range l.NodesOf(s) {
		if r := reports[n.ID]; r != nil && (r.Followed || last != nil) && r.reach(s.History) > farthest {
			best, farthest = r, r.reach(s.History)
		}
	}
	return best
}

// TakeOver makes a node the primary of its vacant shard, whatever it holds.
func (l *Layout) TakeOver(id string, reports Reports) error {
	n := l.Node(id)
	if n == nil || reports[id] == nil {
		return errors.New("the node is not a live member of the cluster")
	}
	s := l.Shard(n.Shard)
	if s.State != Vacant || !l.settled(s, reports) {
		return errors.New("the shard has a primary")
	}
	l.appoint(s, reports[id])
	return nil
}
