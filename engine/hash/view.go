package hash

import (
	"math/rand/v2"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/store/dict"
)

// A View is a hash as commands see it at one time. It leaves out the fields whose deadline has passed, which a reader
// cannot remove and a replica must not. It is valid until the hash changes. Its methods are those of dict.Dict.
type View struct {
	// fields is nil for a missing key.
	fields *dict.Dict
	// overdue is nil if no deadline has passed.
	overdue *expiring
	now     int64
}

// Live returns the view at the time of tx. It reads the clock only if the hash has deadlines. A nil Hash is empty.
func (h *Hash) Live(tx *engine.Tx) View {
	if h == nil {
		return View{}
	}
	x := h.expiring()
	if x == nil {
		return View{fields: &h.own}
	}
	if due := x.alarm.Due(); due == 0 || due > tx.Now() {
		return View{fields: &x.fields}
	}
	return View{&x.fields, x, tx.Now()}
}

func (v View) hides(field []byte) bool { return v.overdue != nil && v.overdue.isOverdue(field, v.now) }

// Get returns the value of a field.
func (v View) Get(field []byte) (value []byte, found bool) {
	if v.fields == nil || v.overdue != nil && v.overdue.isOverdue(field, v.now) {
		return nil, false
	}
	return v.fields.Get(field)
}

// Len is the number of fields.
func (v View) Len() int {
	if v.fields == nil {
		return 0
	}
	if v.overdue == nil {
		return v.fields.Len()
	}
	return v.fields.Len() - v.overdue.countOverdue(v.now)
}

// All yields every field with its value.
func (v View) All(yield func(field, value []byte) bool) {
	if v.overdue != nil {
		v.fields.Each(func(field, value []byte) bool { return v.hides(field) || yield(field, value) })
	} else if v.fields != nil {
		v.fields.Each(yield)
	}
}

// Scan visits about count fields and returns the next cursor, or 0 at the end. The view must not be empty.
func (v View) Scan(cursor uint32, count int, visit func(field, value []byte)) (next uint32) {
	return v.fields.Scan(cursor, count, func(field, value []byte) {
		if !v.hides(field) {
			visit(field, value)
		}
	})
}

// ForSampling returns an equal view in which Random takes few tries: a copy, if most of the fields are hidden.
func (v View) ForSampling() View {
	if v.overdue == nil || 2*v.Len() >= v.fields.Len() {
		return v
	}
	live := dict.WithValues()
	for field, value := range v.All {
		live.Put(field, value)
	}
	return View{fields: &live}
}

// Random returns one field. The view must not be empty.
func (v View) Random(random *rand.Rand) (field, value []byte) {
	for {
		field, value = v.fields.Random(random)
		if !v.hides(field) {
			return field, value
		}
	}
}

// Sample visits n distinct fields at random, where n is at most Len.
func (v View) Sample(random *rand.Rand, n int, visit func(field, value []byte)) {
	if v.overdue == nil {
		v.fields.Sample(random, n, visit)
		return
	}
	for seen := make(map[string]bool, n); len(seen) < n; {
		field, value := v.Random(random)
		if !seen[string(field)] {
			seen[string(field)] = true
			visit(field, value)
		}
	}
}
