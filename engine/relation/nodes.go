package relation

// Nodes yields, in no order, every node that has an edge, or had one to a node that was dropped a moment ago.
func (r *Relation) Nodes(yield func(name string) bool) {
	for packed := range r.nodes.All() {
		if !yield(packed.Key()) {
			return
		}
	}
	for h := range r.large.All() {
		if !yield(h.name) {
			return
		}
	}
}
