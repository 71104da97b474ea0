package fences

import (
	"slices"
	"strconv"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	geocmd "github.com/ninegrid/ninegrid/commands/internal/geo"
	"github.com/ninegrid/ninegrid/engine/geo/fence"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// runFenceGet gives the shape and the filters as arguments of FENCE.SET.
func runFenceGet(c *call.Call) error {
	index, err := asFenced(c.Tx.ReadLive(c.Bytes()))
	if err != nil {
		return err
	}
	f, dropped := index.Fence(c.Bytes())
	if f == nil {
		c.Out.Null()
		return nil
	}
	words := func(name string, list []string) {
		c.Out.BulkString(name)
		c.Out.Array(len(list))
		for _, word := range list {
			c.Out.BulkString(word)
		}
	}
	number := func(name string, n int64, given bool) {
		c.Out.BulkString(name)
		if given {
			c.Out.Int(n)
		} else {
			c.Out.Null()
		}
	}
	c.Out.Map(6)
	words("shape", shapeArguments(&f.Plan, f.Origin))
	words("filters", filterArguments(&f.Filter))
	number("dwell", f.Dwell/1000, f.Dwell != 0)
	c.Out.BulkString("stream")
	c.Out.Bulk(f.Stream)
	number("maxlen", f.MaxLen, f.MaxLen != fence.Untrimmed)
	number("dropped", dropped, true)
	return nil
}

func doubleArgument(f float64) string { return string(resp.AppendDouble(nil, f)) }

func pointArguments(p sphere.Point) []string {
	lon, lat := p.Degrees()
	return []string{doubleArgument(lon), doubleArgument(lat)}
}

func shapeArguments(p *sphere.Plan, origin sphere.Point) (args []string) {
	if p.NeedsOrigin() {
		args = append([]string{"FROMLONLAT"}, pointArguments(origin)...)
	}
	var unit string
	for _, u := range geocmd.LengthUnits() {
		if u.Metres == p.Unit {
			unit = u.Name
		}
	}
	switch p.Form {
	case sphere.ByRadius:
		return append(args, "BYRADIUS", doubleArgument(p.Radius), unit)
	case sphere.ByBox:
		return append(args, "BYBOX", doubleArgument(p.Width), doubleArgument(p.Height), unit)
	case sphere.ByCell:
		return append(args, "BYCELL", strconv.Itoa(p.Precision), "RING", strconv.FormatInt(p.Rings, 10))
	case sphere.ByBounds:
		return slices.Concat([]string{"BYBOUNDS"}, pointArguments(p.SouthWest), pointArguments(p.NorthEast))
	case sphere.ByGeoJSON:
		return []string{"BYGEOJSON", string(p.GeoJSON)}
	}
	args = []string{"BYPOLYGON", strconv.Itoa(len(p.Vertices))}
	for _, v := range p.Vertices {
		args = append(args, doubleArgument(v[0]), doubleArgument(v[1]))
	}
	return args
}

func filterArguments(filter *members.Filter) (args []string) {
	var alternatives []string
	for clause := range filter.Clauses {
		switch {
		case clause.OrNext:
			alternatives = append(alternatives, conditionArguments(clause)...)
		case alternatives != nil:
			args = append(args, "ANYOF", strconv.Itoa(len(alternatives)/3+1))
			args = append(append(args, alternatives...), conditionArguments(clause)...)
			alternatives = nil
		case clause.Comparison > members.NotEqual || len(clause.Values) == 1:
			args = append(append(args, "WHERE"), conditionArguments(clause)...)
		default:
			args = append(args, "WHEREIN", string(clause.Field), strconv.Itoa(len(clause.Values)))
			for _, value := range clause.Values {
				args = append(args, string(value))
			}
		}
	}
	return args
}

// conditionArguments gives the field, the operator and the value of a clause that has one value.
func conditionArguments(clause members.Clause) []string {
	var value string
	switch {
	case clause.Comparison <= members.NotEqual:
		value = string(clause.Values[0])
	case clause.Integer != nil:
		value = string(clause.Integer)
	default:
		value = doubleArgument(clause.Number)
	}
	return []string{string(clause.Field), [...]string{"=", "!=", "<", "<=", ">", ">="}[clause.Comparison], value}
}
