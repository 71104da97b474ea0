package query

import (
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine/store/members"
)

const SpatialColumnSyntax = " [WITHDIST] [WITHCOORD] [WITHFIELDS]" + JoinSyntax

// A RowLayout is the shape of a query's reply: a flat array of members, or for each member an array that holds it
// and then its columns.
type RowLayout struct {
	columns int
}

// Ask notes an option that adds a column. Asking twice adds one.
func (l *RowLayout) Ask(option *bool) {
	if !*option {
		*option = true
		l.columns++
	}
}

// ParseJoin reads the join that the keyword just read begins, and reports whether it begins one. The command has
// call.FlagJoins.
func (l *RowLayout) ParseJoin(c *call.Call, keyword string) bool {
	if keyword == "GET" {
		JoinerOf(c).Parse(c)
		l.columns++
	}
	return keyword == "GET"
}

// Flat reports that a row is its member alone.
func (l *RowLayout) Flat() bool { return l.columns == 0 }

// BeginRow writes a row as far as its member. The caller then writes the columns, in the order of the syntax line,
// and calls EndRow.
func (l *RowLayout) BeginRow(c *call.Call, member []byte) {
	if !l.Flat() {
		c.Out.Array(1 + l.columns)
	}
	c.Out.Bulk(member)
}

// EndRow leaves the place of the joined values.
func (l *RowLayout) EndRow(c *call.Call, member []byte) {
	if j, joined := c.Joins.(*Joiner); joined {
		j.endRow(c, member)
	}
}

// SpatialRows is the layout of a query on a geo key or a grid.
type SpatialRows struct {
	RowLayout
	WithDist, WithCoord, WithFields bool
}

// Parse notes the keyword just read, and reports whether it is an option of the layout.
func (r *SpatialRows) Parse(c *call.Call, keyword string) bool {
	switch keyword {
	case "WITHDIST":
		r.Ask(&r.WithDist)
	case "WITHCOORD":
		r.Ask(&r.WithCoord)
	case "WITHFIELDS":
		r.Ask(&r.WithFields)
	default:
		return r.ParseJoin(c, keyword)
	}
	return true
}

// WriteRow writes a grid's entity with those of the other values that were asked for.
func (r *SpatialRows) WriteRow(c *call.Call, member []byte, distance float64, position []float64, fields members.Fields) {
	r.BeginRow(c, member)
	if r.WithDist {
		c.Out.PlainDouble(distance)
	}
	if r.WithCoord {
		ReplyDoubles(c, position)
	}
	if r.WithFields {
		ReplyFields(c, fields)
	}
	r.EndRow(c, member)
}

func ReplyDoubles(c *call.Call, values []float64) {
	c.Out.Array(len(values))
	for _, value := range values {
		c.Out.PlainDouble(value)
	}
}

func ReplyFields(c *call.Call, fields members.Fields) {
	c.Out.Map(fields.Len())
	for name, value := range fields.All() {
		c.Out.Bulk(name)
		c.Out.Bulk(value)
	}
}

// ReplyPTTL writes the milliseconds that a member has left, or -1 if it has no deadline.
func ReplyPTTL(c *call.Call, deadline int64) {
	if deadline == 0 {
		c.Out.Int(-1)
	} else {
		c.Out.Int(deadline - c.Tx.Now())
	}
}
