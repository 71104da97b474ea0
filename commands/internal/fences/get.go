package fences

import (
	"slices"
	"strconv"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	geocmd "github.com/ninegrid/ninegrid/commands/internal/geo"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine/geo/fence"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// runFenceGet gives the shape and the filters as arguments of FENCE.SET.
func runFenceGet(c *call.Call) error {
	index, err := geocmd.AsFenced(c.Tx.ReadLive(c.Bytes()))
	if err != nil {
		return err
	}
	f := index.Fence(c.Bytes(), c.Tx)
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
	dropped, waiting := index.Undelivered(f)
	options := optionArguments(f)
	// The last four are there only if they have something to say.
	c.Out.Map(6 + count(!f.Fields.Empty(), f.Deadline != 0, len(options) > 0, waiting > 0))
	words("shape", shapeArguments(f))
	words("filters", filterArguments(&f.Filter))
	number("dwell", f.Dwell/1000, f.Dwell != 0)
	c.Out.BulkString("stream")
	if f.HasStream {
		c.Out.Bulk(f.Stream)
	} else {
		c.Out.Null()
	}
	number("maxlen", f.MaxLen, f.HasStream && f.MaxLen != fence.Untrimmed)
	number("dropped", dropped, true)
	if !f.Fields.Empty() {
		c.Out.BulkString("fields")
		query.ReplyFields(c, f.Fields)
	}
	if f.Deadline != 0 {
		number("pttl", f.Deadline-c.Tx.Now(), true)
	}
	if len(options) > 0 {
		words("options", options)
	}
	if waiting > 0 {
		number("waiting", int64(waiting), true)
	}
	return nil
}

func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}

func optionArguments(f *fence.Fence) (args []string) {
	if f.Margin != 0 {
		args = append(args, "MARGIN", doubleArgument(f.Margin), unitName(f.MarginUnit))
	}
	if f.Moves {
		args = append(args, "MOVES")
	}
	if f.Crossings {
		args = append(args, "CROSSINGS")
	}
	if f.WithFields {
		args = append(args, "WITHFIELDS")
	}
	return args
}

func unitName(metres float64) string {
	for _, u := range geocmd.LengthUnits() {
		if u.Metres == metres {
			return u.Name
		}
	}
	return ""
}

func doubleArgument(f float64) string { return string(resp.AppendDouble(nil, f)) }

func pointArguments(p sphere.Point) []string {
	lon, lat := p.Degrees()
	return []string{doubleArgument(lon), doubleArgument(lat)}
}

func shapeArguments(f *fence.Fence) (args []string) {
	p, origin := f.Plan()
	if f.Follows {
		args = []string{"FROMMEMBER", string(f.Anchor)}
	} else if p.NeedsOrigin() {
		args = append([]string{"FROMLONLAT"}, pointArguments(origin)...)
	}
	unit := unitName(p.Unit)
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
	case sphere.ByBufferedGeoJSON:
		return []string{"BYGEOJSON", string(p.GeoJSON), "BUFFER", doubleArgument(p.Radius), unit}
	}
	args = []string{"BYPOLYGON", strconv.Itoa(len(p.Vertices))}
	for _, v := range p.Vertices {
		args = append(args, doubleArgument(v[0]), doubleArgument(v[1]))
	}
	if p.Form == sphere.ByPath {
		args[0] = "BYPATH"
		args = append(args, doubleArgument(p.Radius), unit)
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
