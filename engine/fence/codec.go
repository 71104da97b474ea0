package fence

import (
	"bytes"
	"math"

	"github.com/ninegrid/ninegrid/engine/codec"
	"github.com/ninegrid/ninegrid/engine/members"
	"github.com/ninegrid/ninegrid/engine/sphere"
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
	if w.Bytes(d.Stream).Int(d.MaxLen).Int(d.Dwell).Byte(byte(p.Form)); p.NeedsOrigin() {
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
		if w.Bytes(clause.Field).Byte(byte(clause.Comparison)); clause.Comparison > members.NotEqual {
			w.Float(clause.Number)
			continue
		}
		w.Uint(uint64(len(clause.Values)))
		for _, value := range clause.Values {
			w.Bytes(value)
		}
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
	for r.Len() > 0 {
		readClause(&r, &f.Filter)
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

func readClause(r *codec.Reader, filter *members.Filter) {
	switch field, comparison := r.Bytes(), members.Comparison(r.Byte()); {
	case comparison > members.GreaterOrEqual:
		_ = r.Fail("unknown comparison")
	case comparison > members.NotEqual:
		filter.WhereNumber(field, comparison, r.Float())
	default:
		values := make([][]byte, r.Count())
		for i := range values {
			values[i] = r.Bytes()
		}
		filter.WhereBytes(field, comparison, values...)
	}
}
