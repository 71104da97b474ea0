package grids

import (
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine/grid"
)

const viewOptionSyntax = " [RING rings|RADIUS radius]" + query.FilterSyntax + " [COUNT count] [WITHSELF]" + query.PhaseSyntax +
	query.SpatialColumnSyntax

// A sightOption is the options that say how far a viewer sees.
type sightOption struct {
	grid.Rule
	hasRange bool
}

// parse reads the option that the keyword just read begins, and reports whether it begins one.
func (o *sightOption) parse(c *call.Call, keyword string) bool {
	switch keyword {
	case "RING":
		c.Once(o.hasRange, "of RING and RADIUS")
		o.hasRange, o.Ring = true, c.Whole("RING", 0, math.MaxInt64)
	case "RADIUS":
		c.Once(o.hasRange, "of RING and RADIUS")
		o.hasRange, o.ByRadius, o.Radius = true, true, c.Length("RADIUS")
	case "COUNT":
		c.Once(o.Count != 0, "COUNT")
		o.Count = int(min(c.Whole("COUNT", 1, math.MaxInt64), math.MaxInt))
	default:
		return false
	}
	return true
}

// rule fills in the defaults.
func (o *sightOption) rule() *grid.Rule {
	o.Hide = max(o.Hide, o.Radius)
	if !o.hasRange {
		o.Ring = 1
	}
	return &o.Rule
}

// A gridView is the query of GRID.VIEW, or of GRID.MOVE with VIEW. A connection has one, which keeps its memory.
type gridView struct {
	gridViewOptions
	filters query.Filters
	world   grid.World
	found   grid.View
}

type gridViewOptions struct {
	sight    sightOption
	phases   query.PhaseOption
	rows     query.SpatialRows
	withSelf bool
}

func (v *gridView) reset() {
	v.gridViewOptions = gridViewOptions{}
	v.filters.Reset()
	v.world.Reset(0)
	v.found.Reset()
}

// parseOption reads the option that the keyword just read begins.
func (v *gridView) parseOption(c *call.Call, keyword string) {
	if keyword == "WITHSELF" {
		v.withSelf = true
	} else if !v.sight.parse(c, keyword) && !v.phases.Parse(c, keyword) && !v.filters.Parse(c, keyword) &&
		!v.rows.Parse(c, keyword) {
		c.FailUnknown()
	}
}

// open reads every key that the query needs.
func (v *gridView) open(c *call.Call, key []byte) error {
	if err := openWorld(c, &v.world, key, v.phases.Keys); err != nil {
		return err
	}
	return v.filters.Open(c)
}

func (v *gridView) replyFor(c *call.Call, entity []byte) error {
	if !v.found.Of(&v.world, entity, v.withSelf, v.sight.rule(), &v.filters.Filter) {
		return call.Errorf("FROMMEMBER '%s' is not an entity of the grid", call.Excerpt(entity))
	}
	v.reply(c)
	return nil
}

func (v *gridView) reply(c *call.Call) {
	c.Out.Array(v.found.Len())
	for i := range v.found.Len() {
		name, distance, at, fields := v.found.Row(i)
		v.rows.WriteRow(c, name, distance, at, fields)
	}
}

func runGridView(c *call.Call) error {
	key, v := c.Bytes(), call.Scratch[gridView](c)
	defer v.reset()
	var entity []byte
	var centre position
	fromMember := false
	for c.More() {
		switch keyword := c.Keyword(); keyword {
		case "FROMMEMBER":
			c.Once(fromMember || centre.dim != 0, "origin")
			entity, fromMember = c.Operand("FROMMEMBER's entity"), true
		case "FROMPOS":
			c.Once(fromMember || centre.dim != 0, "origin")
			centre = parsePosition(c, 0)
		default:
			v.parseOption(c, keyword)
		}
	}
	if !fromMember && centre.dim == 0 {
		c.Fail(call.Errorf("an origin is missing: give FROMMEMBER or FROMPOS"))
	}
	if err := c.Done(); err != nil {
		return err
	}
	if err := v.open(c, key); err != nil {
		return err
	}
	if fromMember {
		return v.replyFor(c, entity)
	}
	if space, exists := v.world.Space(); exists {
		if err := centre.fits(space); err != nil {
			return err
		}
	}
	v.found.From(&v.world, centre.Point, v.sight.rule(), &v.filters.Filter)
	v.reply(c)
	return nil
}
