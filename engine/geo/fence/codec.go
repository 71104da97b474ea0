package fence

import (
	"bytes"
	"math"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/codec"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// Flags in the byte of a condition's comparison.
const (
	flagOrNext  = 0x10 // the condition is an alternative to the next
	flagInteger = 0x20 // its Float is followed by the text of an integer
)

// Write writes a fence's name and definition.
func (f *Fence) Write(w *codec.Writer) { w.String(f.Name).Bytes(f.encoded) }

// Read undoes Write. The limit on vertices was applied when the fence was set, and may have been lowered since.
func Read(r *codec.Reader) (*Fence, error) {
	name, encoded := r.Bytes(), r.Bytes()
	f, err := decode(name, encoded, math.MaxInt32)
	if err != nil {
		return nil, r.Fail("a fence: " + err.Error())
	}
	return f, nil
}

func (d *Definition) encode(w *codec.Writer) {
	p := &d.Plan
	w.Bytes(d.Stream).Int(d.MaxLen).Int(d.Dwell).Byte(byte(p.Form))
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
	case sphere.ByPolygon:
		w.Uint(uint64(len(p.Vertices)))
		for _, v := range p.Vertices {
			w.Float(v[0]).Float(v[1])
		}
	case sphere.ByGeoJSON:
		w.Bytes(p.GeoJSON)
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

func decode(name, encoded []byte, maxVertices int) (*Fence, error) {
	f := &Fence{Name: string(name), encoded: bytes.Clone(encoded)}
	var r codec.Reader
	r.Reset(f.encoded)
	f.Stream, f.MaxLen, f.Dwell, f.Plan.Form = r.Bytes(), r.Int(), r.Int(), sphere.Form(r.Byte())
	if f.Plan.NeedsOrigin() {
		f.Origin = sphere.Unpack(r.Fixed64())
	}
	if !readPlan(&r, &f.Plan) || f.MaxLen < 0 || f.Dwell < 0 || f.Dwell > MaxDwell {
		return nil, r.Fail("a value is out of range")
	}
	for alternative := false; r.Len() > 0; {
		alternative = readClause(&r, &f.Filter, alternative)
	}
	if r.Err() != nil {
		return nil, r.Err()
	}
	if form := f.Plan.Form; form == sphere.ByShortRing || form == sphere.ByShortGeoJSON {
		if err := f.Plan.Upgrade(); err != nil {
			return nil, err
		}
		return New(name, &f.Definition, maxVertices)
	}
	if err := f.Plan.Prepare(maxVertices); err != nil {
		return nil, err
	}
	f.Shape = f.Plan.Around(f.Origin)
	return f, nil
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
	case sphere.ByPolygon, sphere.ByShortRing:
		p.Vertices = make([][2]float64, r.Count())
		for i := range p.Vertices {
			p.Vertices[i] = [2]float64{r.Float(), r.Float()}
		}
		return true
	case sphere.ByGeoJSON, sphere.ByShortGeoJSON:
		p.GeoJSON = r.Bytes()
		return true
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
