package quadtree

import "math"

// A search for the nearest does much of its work before it has enough rows to know how far it must look. Where members
// are evenly spread, their density tells that from the start. The guess is generous, and if it still proves too small
// the search is made again without one.

// guessBound is called with the parent of the origin's leaf.
func (s *Search) guessBound(parent *node, sq square) {
	if s.guessFailed || s.selective || s.strict || s.limit > parent.count {
		return
	}
	for i := range parent.children {
		if parent.children[i].count < parent.count/6 {
			return
		}
	}
	rows := float64(s.limit)
	guess := s.origin.HaversineOfArea(sq.rect()) * (rows + 2.75*math.Sqrt(rows) + 2) / float64(parent.count)
	if widen(guess) < s.bound {
		s.guess, s.bound, s.pruneAt = guess, widen(guess), 2*s.limit+blockSize
	}
}

// guessHeld reports that there are enough rows within the guess, if there was one.
func (s *Search) guessHeld() bool {
	if s.guess == 0 {
		return true
	}
	within := 0
	for i := range s.rows {
		within += oneIf(s.rows[i].key <= s.guess)
	}
	s.guessFailed = within < s.limit
	return !s.guessFailed
}
