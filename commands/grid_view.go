package commands

import (
	"math"

	"github.com/ninegrid/ninegrid/engine/grid"
)

const viewOptionSyntax = " [RING rings|RADIUS radius]" + filterSyntax + " [COUNT count] [WITHSELF]" + phaseSyntax +
	spatialColumnSyntax

// A sightOption is the options that say how far a viewer sees.
type sightOption struct {
	grid.Rule
	hasRange bool
}

// parse reads the option that the keyword just read begins, and reports whether it begins one.
func (o *sightOption) parse(c *call, keyword string) bool {
	switch keyword {
	case "RING":
		c.once(o.hasRange, "of RING and RADIUS")
		o.hasRange, o.Ring = true, c.whole("RING", 0, math.MaxInt64)
	case "RADIUS":
		c.once(o.hasRange, "of RING and RADIUS")
		o.hasRange, o.ByRadius, o.Radius = true, true, c.length("RADIUS")
	case "COUNT":
		c.once(o.Count != 0, "COUNT")
		o.Count = int(min(c.whole("COUNT", 1, math.MaxInt64), math.MaxInt))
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
	filters filters
	world   grid.World
	found   grid.View
}

type gridViewOptions struct {
	sight    sightOption
	phases   phaseOption
	rows     spatialRows
	withSelf bool
}

func (v *gridView) reset() {
	v.gridViewOptions = gridViewOptions{}
	v.filters.reset()
	v.world.Reset(0)
	v.found.Reset()
}

// parseOption reads the option that the keyword just read begins.
func (v *gridView) parseOption(c *call, keyword string) {
	if keyword == "WITHSELF" {
		v.withSelf = true
	} else if !v.sight.parse(c, keyword) && !v.phases.parse(c, keyword) && !v.filters.parse(c, keyword) &&
		!v.rows.parse(c, keyword) {
		c.failUnknown()
	}
}

// open reads every key that the query needs.
func (v *gridView) open(c *call, key []byte) error {
	if err := c.openWorld(&v.world, key, v.phases.keys); err != nil {
		return err
	}
	return v.filters.open(c)
}

func (v *gridView) replyFor(c *call, entity []byte) error {
	if !v.found.Of(&v.world, entity, v.withSelf, v.sight.rule(), &v.filters.Filter) {
		return errorf("FROMMEMBER '%s' is not an entity of the grid", excerpt(entity))
	}
	v.reply(c)
	return nil
}

func (v *gridView) reply(c *call) {
	c.out.Array(v.found.Len())
	for i := range v.found.Len() {
		name, distance, at, fields := v.found.Row(i)
		v.rows.writeRow(c, name, distance, at, fields)
	}
}

func runGridView(c *call) error {
	key, v := c.bytes(), scratch[gridView](c)
	defer v.reset()
	var entity []byte
	var centre position
	fromMember := false
	for c.more() {
		switch keyword := c.keyword(); keyword {
		case "FROMMEMBER":
			c.once(fromMember || centre.dim != 0, "origin")
			entity, fromMember = c.operand("FROMMEMBER's entity"), true
		case "FROMPOS":
			c.once(fromMember || centre.dim != 0, "origin")
			centre = c.position(0)
		default:
			v.parseOption(c, keyword)
		}
	}
	if !fromMember && centre.dim == 0 {
		c.fail(errorf("an origin is missing: give FROMMEMBER or FROMPOS"))
	}
	if err := c.done(); err != nil {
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
