// Package fence holds the fences of a geo key: named zones with fields of their own, which may also emit an event when a
// member enters, leaves or dwells. It has their definitions, the indexes that find them by place, and their timers.
//
// Who is inside a fence is not stored. It follows from a member's position and fields, so a write learns its events by
// testing the member before and after. The few members for which that test would be wrong have a mark; see Standing.
package fence

import (
	"bytes"
	"math"
	"strings"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/codec"
	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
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
	// Origin counts only if the plan needs one, and the fence does not follow a member.
	Origin sphere.Point
	Fields members.Fields
	Options
}

// Options are what a fence may have besides a shape and fields.
type Options struct {
	// Filter has conditions on the fields of members only.
	Filter members.Filter
	// Deadline is the last Unix millisecond of the fence, or 0.
	Deadline int64
	// Follows says that the fence is a circle around the member Anchor.
	Follows bool
	Anchor  []byte

	// The rest count only with HasStream.
	HasStream bool
	Stream    []byte
	MaxLen    int64
	// Dwell is in milliseconds, or 0 for no dwell events.
	Dwell int64
	// Margin is in a unit of MarginUnit metres.
	Margin, MarginUnit           float64
	Moves, Crossings, WithFields bool
}

func (o *Options) isPlain() bool {
	return o.Filter.Empty() && o.Deadline == 0 && !o.Follows && !o.HasStream
}

// noOptions is shared by the fences that have none. It never changes.
var noOptions = new(Options)

// A Fence is a prepared definition. It is immutable, except that a Set moves the area of one that follows a member.
//
// A key may hold millions, so the usual zone is small: this struct, its loop, and one array with its name, the values of
// its fields and the rest of its definition.
type Fence struct {
	Name string
	*Options
	// area is nil for a loop without options, and for a fence whose anchor is missing.
	area    *Area
	loop    polygon.Loop
	Fields  members.Fields
	encoded []byte // the plan and the options of op 5, which the byte slices of Options alias
}

// An Area is where a fence is.
type Area struct {
	Shape sphere.Shape
	// margin is the shape with its margin, or nil.
	margin *sphere.Shape
	// A fence that follows a member has its position, and its deadline or 0.
	centre sphere.Point
	until  int64
}

// Watched returns where a member can be inside: the shape, with any margin.
func (a *Area) Watched() *sphere.Shape {
	if a.margin != nil {
		return a.margin
	}
	return &a.Shape
}

func (o *Options) areaOf(shape sphere.Shape) *Area {
	a := &Area{Shape: shape}
	if o.Margin > 0 {
		a.margin = new(shape.Widened(o.Margin * o.MarginUnit))
	}
	return a
}

// New returns a copy of a definition, whose plan has been prepared.
func New(name []byte, d *Definition) *Fence {
	compact := *d
	compact.Plan.Compact()
	var w codec.Writer
	compact.encode(&w)
	f, _, _ := assemble(name, w.Buf, &compact) // the encoding is our own
	f.prepare(&compact.Plan, d.Origin)
	return f
}

func (f *Fence) prepare(plan *sphere.Plan, origin sphere.Point) {
	f.loop = plan.Loop
	if !f.Follows && (f.loop == nil || f.Options != noOptions) {
		f.area = f.areaOf(plan.Around(origin))
	}
}

func (f *Fence) withFields(fields members.Fields) *Fence {
	changed := *f
	changed.Fields = fields
	return &changed
}

// Compare orders fences by name.
func (f *Fence) Compare(other *Fence) int { return strings.Compare(f.Name, other.Name) }

// Equal reports that two fences have the same name and definition.
func (f *Fence) Equal(other *Fence) bool {
	var a, b codec.Writer
	f.WriteExtended(&a)
	other.WriteExtended(&b)
	return bytes.Equal(a.Buf, b.Buf)
}

// Area is for a fence with options. It is nil while the member that the fence follows is missing.
func (f *Fence) Area() *Area { return f.area }

// AreaAround returns the Area that a fence which follows a member has when that member is at p, with that deadline.
func (f *Fence) AreaAround(p sphere.Point, deadline int64) *Area {
	plan, _ := f.Plan()
	a := f.areaOf(plan.Around(p))
	a.centre, a.until = p, deadline
	return a
}

// Place gives a fence that follows a member, and is not yet in a Set, its first area.
func (f *Fence) Place(area *Area) { f.area = area }

// Expired reports that the fence's deadline has passed, although the sweep has yet to remove it.
func (f *Fence) Expired(clock members.Clock) bool { return f.Deadline != 0 && f.Deadline < clock.Now() }

// Active reports that the fence is somewhere: it has not expired, and neither has any member that it follows.
func (f *Fence) Active(clock members.Clock) bool {
	return !f.Expired(clock) && (!f.Follows || f.area != nil && (f.area.until == 0 || f.area.until >= clock.Now()))
}

// Shape returns the shape of a fence that is Active.
func (f *Fence) Shape() sphere.Shape {
	if f.area != nil {
		return f.area.Shape
	}
	return sphere.Buffered(f.loop.Geometry(), 0)
}

// Centre returns the origin of the plan of a fence that is Active.
func (f *Fence) Centre() sphere.Point {
	if f.Follows {
		return f.area.centre
	}
	_, origin := f.Plan()
	return origin
}

// contains is Shape().Contains without making the shape.
func (f *Fence) contains(p sphere.Point) bool {
	if f.loop != nil {
		return f.loop.Contains(p.X, p.Y)
	}
	return f.area.Shape.Contains(p)
}

// IsAnchor reports that the fence follows that member, which is therefore never inside it.
func (f *Fence) IsAnchor(member []byte) bool { return f.Follows && bytes.Equal(f.Anchor, member) }

func (f *Fence) size() int64 {
	size := 256 + len(f.Name) + len(f.encoded) + 2*len(f.Fields.Values()) + 8*len(f.loop)
	if f.Options != noOptions {
		size += 512 + len(f.Anchor)
	}
	if f.Follows { // whose size must not change as it moves
		return int64(size + 400)
	}
	if f.area != nil {
		size += f.area.Shape.Size()
	}
	if f.area != nil && f.area.margin != nil {
		size += 200
	}
	return int64(size)
}
