package commands

import "github.com/ninegrid/ninegrid/engine/store/members"

const spatialColumnSyntax = " [WITHDIST] [WITHCOORD] [WITHFIELDS]" + joinSyntax

// A rowLayout is the shape of a query's reply: a flat array of members, or for each member an array that holds it
// and then its columns.
type rowLayout struct {
	columns int
}

// ask notes an option that adds a column. Asking twice adds one.
func (l *rowLayout) ask(option *bool) {
	if !*option {
		*option = true
		l.columns++
	}
}

// parseJoin reads the join that the keyword just read begins, and reports whether it begins one. The command has
// flagJoins.
func (l *rowLayout) parseJoin(c *call, keyword string) bool {
	if keyword == "GET" {
		c.joiner().parse(c)
		l.columns++
	}
	return keyword == "GET"
}

// flat reports that a row is its member alone.
func (l *rowLayout) flat() bool { return l.columns == 0 }

// beginRow writes a row as far as its member. The caller then writes the columns, in the order of the syntax line,
// and calls endRow.
func (l *rowLayout) beginRow(c *call, member []byte) {
	if !l.flat() {
		c.out.Array(1 + l.columns)
	}
	c.out.Bulk(member)
}

// endRow leaves the place of the joined values.
func (l *rowLayout) endRow(c *call, member []byte) {
	if c.joins != nil {
		c.joins.endRow(c, member)
	}
}

// spatialRows is the layout of a query on a geo key or a grid.
type spatialRows struct {
	rowLayout
	withDist, withCoord, withFields bool
}

// parse notes the keyword just read, and reports whether it is an option of the layout.
func (r *spatialRows) parse(c *call, keyword string) bool {
	switch keyword {
	case "WITHDIST":
		r.ask(&r.withDist)
	case "WITHCOORD":
		r.ask(&r.withCoord)
	case "WITHFIELDS":
		r.ask(&r.withFields)
	default:
		return r.parseJoin(c, keyword)
	}
	return true
}

// writeRow writes a grid's entity with those of the other values that were asked for.
func (r *spatialRows) writeRow(c *call, member []byte, distance float64, position []float64, fields members.Fields) {
	r.beginRow(c, member)
	if r.withDist {
		c.out.PlainDouble(distance)
	}
	if r.withCoord {
		c.replyDoubles(position)
	}
	if r.withFields {
		c.replyFields(fields)
	}
	r.endRow(c, member)
}

func (c *call) replyDoubles(values []float64) {
	c.out.Array(len(values))
	for _, value := range values {
		c.out.PlainDouble(value)
	}
}

func (c *call) replyFields(fields members.Fields) {
	c.out.Map(fields.Len())
	for name, value := range fields.All() {
		c.out.Bulk(name)
		c.out.Bulk(value)
	}
}

// replyPTTL writes the milliseconds that a member has left, or -1 if it has no deadline.
func (c *call) replyPTTL(deadline int64) {
	if deadline == 0 {
		c.out.Int(-1)
	} else {
		c.out.Int(deadline - c.tx.Now())
	}
}
