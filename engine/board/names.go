package board

import "iter"

// Names is the names of a board's members at one time, as a set for the filters IN and NOTIN.
type Names struct {
	Board *Board
	Now   int64
}

// Len is at least the number of names.
func (n *Names) Len() int { return n.Board.Len() }

// Has reports whether name is a member.
func (n *Names) Has(name []byte) bool {
	_, found := n.Board.Get(name, n.Now)
	return found
}

// Names yields every member's name.
func (n *Names) Names() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for m := range n.Board.members.All() {
			if !m.expired(n.Now) && !yield(m.Name()) {
				return
			}
		}
	}
}
