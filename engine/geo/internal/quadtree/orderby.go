package quadtree

import (
	"cmp"
	"math"

	"github.com/ninegrid/ninegrid/engine/store/members"
)

// A FieldOrder ranks rows by a field as a number. Those that lack it, or whose value is no number, come last.
type FieldOrder struct {
	Name       []byte
	Descending bool
	// TiesByDistance needs an origin. Ties that are left go by name.
	TiesByDistance bool
}

// key orders rows as Compare does, but may tie where that does not.
func (o *FieldOrder) key(fields members.Fields) float64 {
	switch n, ok := fields.Number(o.Name); {
	case !ok:
		return math.Inf(1)
	case o.Descending:
		return -n.Float
	default:
		return n.Float
	}
}

// Compare orders two members' fields.
func (o *FieldOrder) Compare(a, b members.Fields) int {
	first, hasFirst := a.Number(o.Name)
	second, hasSecond := b.Number(o.Name)
	switch {
	case !hasFirst || !hasSecond:
		return oneIf(hasSecond) - oneIf(hasFirst)
	case o.Descending:
		return second.Compare(first)
	}
	return first.Compare(second)
}

func (s *Search) compareByField(a, b row) int {
	by := &s.query.Field
	order := cmp.Compare(a.key, b.key)
	if order == 0 && math.Abs(a.key) >= 1<<53 {
		order = by.Compare(s.fieldsOf(a.Handle), s.fieldsOf(b.Handle))
	}
	if order == 0 && by.TiesByDistance {
		order = cmp.Compare(s.scale.Distance(s.haversineOf(a.Point)).Scaled, s.scale.Distance(s.haversineOf(b.Point)).Scaled)
	}
	if order == 0 {
		order = s.tree.store.Compare(a.Handle, b.Handle)
	}
	return order
}
