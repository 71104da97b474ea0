package members

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// Holds is the fields of a member that are under a lease, in order of name. Each is encoded as in package codec: Bytes
// Name, Fixed64 Until, Bool HasFallback and, if that is true, Bytes Fallback. The log carries these bytes as they are.
type Holds []byte

// A Hold keeps reports from changing a field for a time.
type Hold struct {
	Name []byte
	// Until is the last Unix millisecond of the lease.
	Until int64
	// The field then goes back to Fallback, or without HasFallback is removed.
	Fallback    []byte
	HasFallback bool
}

// All yields the holds.
func (h Holds) All(yield func(Hold) bool) {
	var r codec.Reader
	for r.Reset(h); r.Len() > 0; {
		if !yield(readHold(&r)) {
			return
		}
	}
}

func readHold(r *codec.Reader) Hold {
	hold := Hold{Name: r.Bytes(), Until: int64(r.Fixed64()), HasFallback: r.Bool()}
	if hold.HasFallback {
		hold.Fallback = r.Bytes()
	}
	return hold
}

// Valid reports whether untrusted bytes are well formed and in order.
func (h Holds) Valid() bool {
	var r codec.Reader
	var previous []byte
	for r.Reset(h); r.Len() > 0; {
		hold := readHold(&r)
		if hold.Until <= 0 || hold.Until == math.MaxInt64 || previous != nil && bytes.Compare(previous, hold.Name) >= 0 {
			return false
		}
		previous = hold.Name
	}
	return r.Err() == nil
}

func (h Holds) with(hold Hold) Holds {
	h = binary.LittleEndian.AppendUint64(appendText(h, hold.Name), uint64(hold.Until))
	if hold.HasFallback {
		return appendText(append(h, 1), hold.Fallback)
	}
	return append(h, 0)
}

// Span returns the first and the last Until, or zeros.
func (h Holds) Span() (first, last int64) {
	for hold := range h.All {
		if first == 0 || hold.Until < first {
			first = hold.Until
		}
		last = max(last, hold.Until)
	}
	return first, last
}

func byName(f Field, name []byte) int { return bytes.Compare(f.Name, name) }

// The methods below give x new fields or holds, and leave the bytes of the former ones alone. Changes are normalized.

// EndLeases gives the fields whose leases ended before now their fallbacks, and reports whether there were any.
func (x *Extras) EndLeases(now int64) (ended bool) {
	if first, _ := x.Holds.Span(); first == 0 || first >= now {
		return false
	}
	var set, remove []Field
	var left Holds
	for hold := range x.Holds.All {
		switch {
		case hold.Until >= now:
			left = left.with(hold)
		case hold.HasFallback:
			set = append(set, Field{hold.Name, hold.Fallback})
		default:
			remove = append(remove, Field{Name: hold.Name})
		}
	}
	x.Fields, _ = x.Fields.merge(Fields{}, set, false)
	x.Fields, _ = x.Fields.merge(Fields{}, remove, true)
	x.Holds = left
	return true
}

// Lease holds the fields that are about to be changed. One that is held already keeps its fallback.
func (x *Extras) Lease(changes []Field, until int64) {
	old := slices.Collect(x.Holds.All)
	x.Holds = nil
	fields := x.Fields.List()
	for _, change := range changes {
		for len(old) > 0 && bytes.Compare(old[0].Name, change.Name) < 0 {
			x.Holds, old = x.Holds.with(old[0]), old[1:]
		}
		hold := Hold{Name: change.Name}
		if len(old) > 0 && bytes.Equal(old[0].Name, change.Name) {
			hold, old = old[0], old[1:]
		} else if i, found := slices.BinarySearchFunc(fields, change.Name, byName); found {
			hold.Fallback, hold.HasFallback = fields[i].Value, true
		}
		hold.Until = until
		x.Holds = x.Holds.with(hold)
	}
	for _, hold := range old {
		x.Holds = x.Holds.with(hold)
	}
}

// Release ends the holds on the fields that are about to be changed.
func (x *Extras) Release(changes []Field) {
	var left Holds
	for hold := range x.Holds.All {
		if _, changed := slices.BinarySearchFunc(changes, hold.Name, byName); !changed {
			left = left.with(hold)
		}
	}
	x.Holds = left
}

// Withhold keeps a report from changing held fields: its values for those become their fallbacks. It returns the rest
// of the report's changes.
func (x *Extras) Withhold(changes []Field) (free []Field) {
	var holds Holds
	for hold := range x.Holds.All {
		i, reported := slices.BinarySearchFunc(changes, hold.Name, byName)
		free, changes = append(free, changes[:i]...), changes[i:]
		if reported {
			hold.Fallback, hold.HasFallback, changes = changes[0].Value, true, changes[1:]
		}
		holds = holds.with(hold)
	}
	x.Holds = holds
	return append(free, changes...)
}

// Held returns what outlasts a member that expires: its leases that go on, and their fields. Those fall back to nothing.
func (x *Extras) Held(now int64) (held Extras) {
	fields := x.Fields.List()
	for hold := range x.Holds.All {
		if i, found := slices.BinarySearchFunc(fields, hold.Name, byName); found && hold.Until >= now {
			held.Fields.add(hold.Name, fields[i].Value)
			held.Holds = held.Holds.with(Hold{Name: hold.Name, Until: hold.Until})
		}
	}
	return held
}

// Fallbacks returns the values that the held fields will go back to.
func (h Holds) Fallbacks() (fallbacks Fields) {
	for hold := range h.All {
		if hold.HasFallback {
			fallbacks.add(hold.Name, hold.Fallback)
		}
	}
	return fallbacks
}
