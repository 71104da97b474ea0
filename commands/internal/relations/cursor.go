package relations

import (
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine/relation"
)

// earlierRows is the nodes that a walk has returned before its cursor. A node stands at the newest edge that leads to it
// from the frontier, so an older edge that lies behind the cursor must not bring it back.
type earlierRows struct {
	step     edgeStep
	cursor   relation.Edge
	frontier map[string]struct{}
	pager    *query.Pager[relation.Edge]
}

func newEarlierRows(q *edgeQuery, frontier [][]byte) *earlierRows {
	rows := &earlierRows{q.steps[q.last], q.cursor, make(map[string]struct{}, len(frontier)), &q.pager}
	for _, node := range frontier {
		rows.frontier[string(node)] = struct{}{}
	}
	return rows
}

// Has implements members.Set. It reads the node's edges that are ahead of the cursor, or asks each node of the frontier
// if those are fewer. Once the query has done too much work it does no more, and the pager fails.
func (r *earlierRows) Has(node []byte) (found bool) {
	if r.pager.Work > r.pager.Limit {
		return false
	}
	back := r.step.relation.List(node, r.step.direction.Opposite())
	// Edges of the cursor's own time are ahead of it only if the node's name is.
	end := relation.EdgeAt(r.cursor.Time, nil)
	if relation.EdgeAt(r.cursor.Time, node).Compare(r.cursor) < 0 {
		end.Time--
	}
	ahead := back.Position(end)
	r.pager.Work += min(ahead, len(r.frontier))
	if ahead > len(r.frontier) {
		for source := range r.frontier {
			if e, linked := back.Find([]byte(source)); linked && e.Time > end.Time {
				return true
			}
		}
		return false
	}
	back.Each(0, func(e relation.Edge) bool {
		if e.Time <= end.Time {
			return false
		}
		_, found = r.frontier[string(e.Name())]
		return !found
	})
	return found
}
