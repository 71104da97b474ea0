// Package fence holds the fences of a geo key, which are named areas that emit an event when a member enters, leaves or
// dwells. It has their definitions, an index that finds them by place, and the timers of dwell events.
//
// Who is inside a fence is not stored. It follows from a member's position and fields, so a write learns its events by
// testing the member before and after.
package fence

import (
	"bytes"
	"math"
	"strings"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/codec"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const (
	// Untrimmed is the MaxLen of a stream that keeps every event.
	Untrimmed = math.MaxInt64
	// MaxDwell keeps the sum of a time and a dwell from overflowing.
	MaxDwell = 1e18
)

// A Definition is a fence as its author states it.
type Definition struct {
	Plan sphere.Plan
	// Origin counts only if the plan needs one.
	Origin sphere.Point
	// Filter has conditions on fields only.
	Filter members.Filter
	// Dwell is in milliseconds, or 0 for no dwell events.
	Dwell  int64
	Stream []byte
	MaxLen int64
}

// A Fence is a prepared definition. It is immutable.
type Fence struct {
	Shape sphere.Shape
	Definition
	Name    string
	encoded []byte // which the definition's byte slices alias
}

// New prepares a copy of a definition.
func New(name []byte, d *Definition, maxVertices int) (*Fence, error) {
	var w codec.Writer
	d.encode(&w)
	return decode(name, w.Buf, maxVertices)
}

// Compare orders fences by name.
func (f *Fence) Compare(other *Fence) int { return strings.Compare(f.Name, other.Name) }

// Equal reports that two fences have the same definition.
func (f *Fence) Equal(other *Fence) bool { return bytes.Equal(f.encoded, other.encoded) }

// Holds reports whether a member with that position and those fields is inside.
func (f *Fence) Holds(at sphere.Point, fields members.Fields) bool {
	return f.Shape.Contains(at) && f.Filter.KeepsFields(fields)
}

func (f *Fence) size() int64 { return int64(640 + len(f.Name) + 4*len(f.encoded)) }
