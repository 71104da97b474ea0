package grid

import (
	"slices"

	"github.com/ninegrid/ninegrid/engine/store/members"
)

// maxKeptHits bounds the memory that a View keeps between queries.
const maxKeptHits = 1 << 14

// A View is what one viewer sees, nearest first and ties by name. It is reused, so a query allocates nothing.
type View struct {
	searcher
}

// From fills the view from a point that the world's space holds. The filter may be nil.
func (v *View) From(w *World, centre Point, rule *Rule, filter *members.Filter) {
	v.fill(w, centre, noRef, rule, filter)
}

// Of fills the view from where an entity is, and reports whether there is one.
func (v *View) Of(w *World, name []byte, withSelf bool, rule *Rule, filter *members.Filter) (found bool) {
	self := w.find(name, len(w.phases))
	if self == noRef {
		return false
	}
	e, _ := w.at(self)
	if withSelf {
		self = noRef
	}
	v.fill(w, e.at, self, rule, filter)
	return true
}

func (v *View) fill(w *World, centre Point, self ref, rule *Rule, filter *members.Filter) {
	v.world, v.centre, v.self, v.rule, v.filter, v.hits = w, centre, self, rule, filter, v.hits[:0]
	if len(w.phases) > 0 {
		v.search(0)
		slices.SortFunc(v.hits, v.compare)
	}
}

// Reset empties the view and lets go of the world.
func (v *View) Reset() {
	clear(v.blocks[:cap(v.blocks)])
	v.hits = v.hits[:0]
	if max(cap(v.hits), cap(v.refs), 256*cap(v.blocks)) > maxKeptHits {
		*v = View{}
	}
}

// Len is the number of entities in view.
func (v *View) Len() int { return len(v.hits) }

// Row returns an entity in view. The name is valid until the next call.
func (v *View) Row(i int) (name []byte, distance float64, position []float64, fields members.Fields) {
	e, phase := v.world.at(v.hits[i].ref)
	store := &v.world.phases[phase].store
	return store.Name(e.handle, &v.name), v.hits[i].distance, e.at[:v.world.space.Dim], store.Extras(e.handle).Fields
}
