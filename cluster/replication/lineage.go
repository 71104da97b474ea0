package replication

import (
	"errors"
	"fmt"

	"github.com/ninegrid/ninegrid/persistence"
)

// lineageLength is how many leading digits of its ID a history passes on to the next. Those digits are the lineage. A
// node remembers only one former history, but the lineage shows whether two histories began with the same data, after
// any number of restarts and promotions.
const lineageLength = 16

func lineageOf(h persistence.History) string { return h.ID[:min(len(h.ID), lineageLength)] }

// branchFrom returns a new history that continues a cut.
func branchFrom(cut persistence.Cut) persistence.History {
	next, lineage := cut.History.Branch(cut.Position), lineageOf(cut.History)
	next.ID = lineage + next.ID[len(lineage):]
	return next
}

// divergedFrom returns a history of the same lineage that shares no records with any other.
func divergedFrom(cut persistence.Cut) persistence.History {
	return persistence.History{ID: branchFrom(cut).ID}
}

func related(a, b persistence.History) bool {
	return lineageOf(a) == lineageOf(b) || a.Former == b.ID || b.Former == a.ID || a.Former != "" && a.Former == b.Former
}

// contains reports whether the records up to one cut are known to include all those up to another.
func contains(whole, part persistence.Cut) bool {
	holds := func(id string) bool {
		h := whole.History
		return id != "" && (id == h.ID && part.Position <= whole.Position || id == h.Former && part.Position <= h.FormerEnd)
	}
	return holds(part.History.ID) || part.Position == part.History.FormerEnd && holds(part.History.Former)
}

var errUnrelated = errors.New("the primary has an unrelated history, as after a start without its data; " +
	"this replica keeps its own until REPLICAOF names a primary to copy, or NO ONE")

// refuses reports that a snapshot would replace the data with unrelated data that nobody has asked for.
func (l *link) refuses(offered persistence.Cut) bool {
	n := l.node
	unrelated := offered.History.ID != "" && !related(offered.History, n.Store.Cut().History)
	return unrelated && !n.Managed && !n.acceptAnyHistory.Load() && !n.isEmpty()
}

// keepCopy saves the node's data before a full sync replaces it, unless the offered snapshot surely has all its writes.
func (l *link) keepCopy(offered persistence.Cut) error {
	n := l.node
	own := n.Store.Cut()
	if contains(offered, own) || n.isEmpty() {
		return nil
	}
	if own == l.setAside {
		return nil // an earlier attempt at this sync has already saved it
	}
	folder, err := n.Store.SetAside("a full sync from " + l.addr + ", which may lack some of these writes")
	switch {
	case errors.Is(err, persistence.ErrNoFolder):
		n.Logger.Warn("dropping writes that the primary may lack, as there is no data folder to keep them in",
			"primary", l.addr, "offset", own.Position)
		return nil
	case err != nil:
		return fmt.Errorf("cannot keep a copy of the writes that the primary may lack: %w", err)
	}
	l.setAside = own
	n.setAsides.Add(1)
	n.Logger.Warn("replacing data that holds writes which the primary may lack; a copy is kept",
		"primary", l.addr, "offset", own.Position, "copy", folder)
	return nil
}

func (n *Node) isEmpty() bool {
	databases, _ := n.Keyspace.NewTx().Census() // cannot fail in a Tx that holds nothing
	for _, db := range databases {
		if db.Keys > 0 {
			return false
		}
	}
	return true
}
