package fence

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/codec"
	"github.com/ninegrid/ninegrid/internal/base/raw"
	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// Flags in the byte of a condition's comparison.
const (
	flagOrNext  = 0x10 // the condition is an alternative to the next
	flagInteger = 0x20 // its Float is followed by the text of an integer
)

// Flags in the byte of an extended fence's options.
const (
	flagStream = 1 << iota
	flagFollows
	flagMoves
	flagCrossings
	flagWithFields
	knownFlags = 1<<iota - 1
)

// IsBasic reports that Write can hold the whole fence.
func (f *Fence) IsBasic() bool {
	return f.flags() == flagStream && f.Deadline == 0 && f.Margin == 0 && f.Fields.Empty() && f.loop == nil
}

func (o *Options) flags() (flags byte) {
	for i, set := range [...]bool{o.HasStream, o.Follows, o.Moves, o.Crossings, o.WithFields} {
		if set {
			flags |= 1 << i
		}
	}
	return flags
}

// Write writes the name and definition of a fence that IsBasic.
func (f *Fence) Write(w *codec.Writer) { w.String(f.Name).Bytes(f.encoded) }

// WriteExtended writes any fence.
func (f *Fence) WriteExtended(w *codec.Writer) {
	f.Write(w)
	w.Byte(f.flags()).Int(f.Deadline).Bytes(f.Anchor).Bool(f.Margin != 0)
	if f.Margin != 0 {
		w.Float(f.Margin).Float(f.MarginUnit)
	}
	f.Fields.Write(w)
	w.Uint(uint64(len(f.loop)))
	for _, v := range f.loop {
		w.Fixed64(sphere.Point(v).Pack())
	}
}

// Read undoes Write or WriteExtended. The limit on vertices was applied when the fence was set, and may have been lowered
// since.
func Read(r *codec.Reader, extended bool) (*Fence, error) {
	name, encoded := r.Bytes(), r.Bytes()
	d := Definition{Options: Options{HasStream: true}}
	if extended && !d.readExtension(r) || r.Err() != nil {
		return nil, r.Fail("a fence has bad options, fields or vertices")
	}
	f, err := d.decode(name, encoded)
	if err != nil {
		return nil, r.Fail("a fence: " + err.Error())
	}
	return f, nil
}

func (d *Definition) readExtension(r *codec.Reader) (valid bool) {
	flags := r.Byte()
	d.HasStream, d.Follows = flags&flagStream != 0, flags&flagFollows != 0
	d.Moves, d.Crossings, d.WithFields = flags&flagMoves != 0, flags&flagCrossings != 0, flags&flagWithFields != 0
	d.Deadline, d.Anchor = r.Int(), r.Bytes()
	if r.Bool() {
		d.Margin, d.MarginUnit = r.Float(), r.Float()
	}
	fields := members.EncodedFields(r.Bytes())
	if !fields.Valid() {
		return false
	}
	d.Fields = fields.Decode()
	if vertices := r.Count(); vertices > 0 {
		d.Plan.Loop = make(polygon.Loop, vertices)
	}
	for i := range d.Plan.Loop {
		d.Plan.Loop[i] = polygon.Vertex(sphere.Unpack(r.Fixed64()))
	}
	return flags <= knownFlags && (d.HasStream || flags <= flagFollows && d.Margin == 0) && d.Deadline >= 0 &&
		d.Deadline < math.MaxInt64 && isLength(d.Margin) && isLength(d.MarginUnit)
}

func (d *Definition) encode(w *codec.Writer) {
	p, maxLen := &d.Plan, d.MaxLen
	if !d.HasStream {
		maxLen = 0 // which takes the fewest bytes
	}
	w.Bytes(d.Stream).Int(maxLen).Int(d.Dwell).Byte(byte(p.Form))
	if p.NeedsOrigin() {
		w.Fixed64(d.Origin.Pack())
	}
	switch p.Form {
	case sphere.ByRadius:
		w.Float(p.Radius).Float(p.Unit)
	case sphere.ByBox:
		w.Float(p.Width).Float(p.Height).Float(p.Unit)
	case sphere.ByCell:
		w.Byte(byte(p.Precision)).Int(p.Rings)
	case sphere.ByBounds:
		w.Fixed64(p.SouthWest.Pack()).Fixed64(p.NorthEast.Pack())
	case sphere.ByPolygon, sphere.ByPath:
		w.Uint(uint64(len(p.Vertices)))
		for _, v := range p.Vertices {
			w.Float(v[0]).Float(v[1])
		}
	case sphere.ByGeoJSON, sphere.ByBufferedGeoJSON:
		w.Bytes(p.GeoJSON)
	case sphere.ByLoop:
		w.Bool(p.Closed).Bytes(p.GeoJSON).Uint(uint64(p.RingAt))
	}
	if p.HasBuffer() {
		w.Float(p.Radius).Float(p.Unit)
	}
	for clause := range d.Filter.Clauses {
		writeClause(w, clause)
	}
}

func writeClause(w *codec.Writer, clause members.Clause) {
	code := byte(clause.Comparison)
	if clause.OrNext {
		code |= flagOrNext
	}
	if clause.Integer != nil {
		code |= flagInteger
	}
	w.Bytes(clause.Field).Byte(code)
	if clause.Comparison > members.NotEqual {
		w.Float(clause.Number)
		if clause.Integer != nil {
			w.Bytes(clause.Integer)
		}
		return
	}
	w.Uint(uint64(len(clause.Values)))
	for _, value := range clause.Values {
		w.Bytes(value)
	}
}

// decode completes a definition that has its extension, and prepares the fence.
func (d *Definition) decode(name, encoded []byte) (*Fence, error) {
	f, stored, err := assemble(name, encoded, d)
	if err != nil {
		return nil, err
	}
	plan := &stored.Plan
	switch {
	case (plan.Form == sphere.ByLoop) != (plan.Loop != nil), plan.Loop != nil && !plan.Loop.Valid():
		return nil, errors.New("its loop is not valid")
	case f.Follows && plan.Form != sphere.ByRadius:
		return nil, errors.New("only a circle can follow a member")
	case plan.Form == sphere.ByShortRing || plan.Form == sphere.ByShortGeoJSON:
		if err := plan.Upgrade(); err != nil {
			return nil, err
		}
		var w codec.Writer
		stored.encode(&w)
		return d.decode(name, w.Buf)
	}
	if err := plan.Prepare(math.MaxInt32); err != nil {
		return nil, err
	}
	f.prepare(plan, stored.Origin)
	return f, nil
}

// assemble copies a fence's bytes into one array, and reads its definition from there. The rest comes from extension. The
// fence has no shape yet.
func assemble(name, encoded []byte, extension *Definition) (*Fence, Definition, error) {
	values := extension.Fields.Values()
	array := slices.Concat(name, values, encoded)
	f := &Fence{Name: raw.String(array[:len(name)]), Options: noOptions, encoded: array[len(name)+len(values):]}
	f.Fields, _ = extension.Fields.WithValues(array[len(name):][:len(values):len(values)])
	d := Definition{Options: extension.Options, Plan: sphere.Plan{Loop: extension.Plan.Loop}}
	d.Filter, d.Anchor = members.Filter{}, bytes.Clone(d.Anchor)
	var r codec.Reader
	r.Reset(f.encoded)
	if !d.readUpToFilter(&r) {
		return nil, d, r.Fail("a value is out of range")
	}
	for alternative := false; r.Len() > 0; {
		alternative = readClause(&r, &d.Filter, alternative)
	}
	if !d.isPlain() {
		f.Options = new(d.Options)
	}
	return f, d, r.Err()
}

func (d *Definition) readUpToFilter(r *codec.Reader) (valid bool) {
	d.Stream, d.MaxLen, d.Dwell, d.Plan.Form = r.Bytes(), r.Int(), r.Int(), sphere.Form(r.Byte())
	if d.Plan.NeedsOrigin() {
		d.Origin = sphere.Unpack(r.Fixed64())
	}
	valid = readPlan(r, &d.Plan)
	if d.Plan.HasBuffer() {
		d.Plan.Radius, d.Plan.Unit = r.Float(), r.Float()
		valid = isLength(d.Plan.Radius) && isLength(d.Plan.Unit) && d.Plan.Unit > 0
	}
	return valid && d.MaxLen >= 0 && d.Dwell >= 0 && d.Dwell <= MaxDwell
}

// Plan returns the shape as it was stated, which is not prepared, and its origin.
func (f *Fence) Plan() (sphere.Plan, sphere.Point) {
	d := Definition{Plan: sphere.Plan{Loop: f.loop}}
	var r codec.Reader
	r.Reset(f.encoded)
	d.readUpToFilter(&r)
	d.Plan.Expand()
	return d.Plan, d.Origin
}

func isLength(f float64) bool { return f >= 0 && f <= math.MaxFloat64 }

func readPlan(r *codec.Reader, p *sphere.Plan) (valid bool) {
	switch p.Form {
	case sphere.ByRadius:
		p.Radius, p.Unit = r.Float(), r.Float()
		return isLength(p.Radius) && isLength(p.Unit) && p.Unit > 0
	case sphere.ByBox:
		p.Width, p.Height, p.Unit = r.Float(), r.Float(), r.Float()
		return isLength(p.Width) && isLength(p.Height) && isLength(p.Unit)
	case sphere.ByCell:
		p.Precision, p.Rings = int(r.Byte()), r.Int()
		return 1 <= p.Precision && p.Precision <= sphere.MaxPrecision && p.Rings >= 0
	case sphere.ByBounds:
		p.SouthWest, p.NorthEast = sphere.Unpack(r.Fixed64()), sphere.Unpack(r.Fixed64())
		return p.SouthWest.Y <= p.NorthEast.Y
	case sphere.ByPolygon, sphere.ByShortRing, sphere.ByPath:
		p.Vertices = make([][2]float64, r.Count())
		for i := range p.Vertices {
			p.Vertices[i] = [2]float64{r.Float(), r.Float()}
		}
		return true
	case sphere.ByGeoJSON, sphere.ByShortGeoJSON, sphere.ByBufferedGeoJSON:
		p.GeoJSON = r.Bytes()
		return true
	case sphere.ByLoop:
		p.Closed, p.GeoJSON, p.RingAt = r.Bool(), r.Bytes(), int(r.Uint())
		return 0 <= p.RingAt && p.RingAt <= len(p.GeoJSON)
	}
	return false
}

// readClause is told whether the condition is an alternative to the one before, and reports the same of the next.
func readClause(r *codec.Reader, filter *members.Filter, alternative bool) (orNext bool) {
	field, code := r.Bytes(), r.Byte()
	comparison := members.Comparison(code &^ (flagOrNext | flagInteger))
	orNext, exact := code&flagOrNext != 0, code&flagInteger != 0
	switch {
	case comparison > members.GreaterOrEqual, exact && comparison <= members.NotEqual:
		_ = r.Fail("unknown comparison")
		return false
	case comparison > members.NotEqual:
		filter.WhereNumber(field, comparison, r.Float())
		if exact {
			filter.Exactly(r.Bytes())
		}
	default:
		values := make([][]byte, r.Count())
		for i := range values {
			values[i] = r.Bytes()
		}
		if len(values) != 1 && (alternative || orNext) {
			_ = r.Fail("an alternative needs one value")
		}
		filter.WhereBytes(field, comparison, values...)
	}
	if orNext {
		filter.OrNext()
		if r.Len() == 0 {
			_ = r.Fail("an alternative is missing")
		}
	}
	return orNext
}
