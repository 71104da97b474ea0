package fences

import (
	"bytes"
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	geocmd "github.com/ninegrid/ninegrid/commands/internal/geo"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/geo/fence"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const setSyntax = "key name [longitude latitude [radius <" + geocmd.UnitSyntax + ">]|FROMLONLAT longitude latitude|FROMMEMBER member]" +
	" <" + geocmd.ShapeSyntax + ">" + query.FieldFilterSyntax +
	" [FIELDS count field value [field value ...]] [EX seconds|PX milliseconds]" +
	" [STREAM destination [MAXLEN count] [DWELL seconds] [MARGIN distance <" + geocmd.UnitSyntax + ">] [MOVES] [CROSSINGS] [WITHFIELDS]]"

type fenceOptions struct {
	fence.Definition
	shape                           geocmd.ShapeOption
	filters                         query.Filters
	own                             query.MemberOptions
	hasOrigin, hasMaxLen, hasMargin bool
	// eventOption is one that was given, and that needs a stream.
	eventOption string
}

func (o *fenceOptions) parse(c *call.Call, keyword string) {
	switch keyword {
	case "FROMLONLAT":
		c.Once(o.hasOrigin, "origin")
		o.hasOrigin, o.Origin = true, geocmd.ParsePoint(c)
	case "FROMMEMBER":
		c.Once(o.hasOrigin, "origin")
		o.hasOrigin, o.Follows, o.Anchor = true, true, c.Operand("FROMMEMBER's member")
	case "STREAM":
		c.Once(o.HasStream, "STREAM")
		o.HasStream, o.Stream = true, c.Operand("STREAM's key")
	case "MAXAGE":
		c.Fail(call.Errorf("a fence cannot test MAXAGE, which changes without a write; give the reports EX"))
	case "FIELDS", "EX", "PX":
		o.own.Parse(c, keyword)
	default:
		if !o.parseEventOption(c, keyword) && !o.shape.Parse(c, keyword) && !o.filters.ParseOnFields(c, keyword) {
			c.FailUnknown()
		}
	}
}

func (o *fenceOptions) parseEventOption(c *call.Call, keyword string) bool {
	switch keyword {
	case "DWELL":
		c.Once(o.Dwell != 0, "DWELL")
		o.eventOption, o.Dwell = "DWELL", 1000*c.Whole("DWELL", 1, fence.MaxDwell/1000)
	case "MAXLEN":
		c.Once(o.hasMaxLen, "MAXLEN")
		o.eventOption, o.hasMaxLen, o.MaxLen = "MAXLEN", true, c.Whole("MAXLEN", 0, math.MaxInt64)
	case "MARGIN":
		c.Once(o.hasMargin, "MARGIN")
		o.eventOption, o.hasMargin, o.Margin, o.MarginUnit = "MARGIN", true, c.Length("MARGIN's distance"), geocmd.ParseUnit(c)
	case "MOVES":
		o.eventOption, o.Moves = "MOVES", true
	case "CROSSINGS":
		o.eventOption, o.Crossings = "CROSSINGS", true
	case "WITHFIELDS":
		o.eventOption, o.WithFields = "WITHFIELDS", true
	default:
		return false
	}
	return true
}

// conflict returns the reason why the options do not go together.
func (o *fenceOptions) conflict(key []byte) error {
	switch {
	case !o.shape.Given():
		return call.Errorf("a fence needs a shape")
	case !o.HasStream && o.eventOption != "":
		return call.Errorf("%s needs STREAM and the key for the fence's events", o.eventOption)
	case o.HasStream && bytes.Equal(o.Stream, key):
		return call.Errorf("a fence's STREAM cannot be the geo key itself")
	case o.Follows && o.shape.Form != sphere.ByRadius:
		return call.Errorf("a fence that follows a member needs BYRADIUS")
	}
	return nil
}

func parseFence(c *call.Call, key []byte) (*fence.Fence, error) {
	name := c.Bytes()
	var o fenceOptions
	o.MaxLen = fence.Untrimmed
	o.Origin, o.hasOrigin = o.shape.ParseShortOrigin(c)
	for c.More() {
		o.parse(c, c.Keyword())
	}
	c.Fail(o.conflict(key))
	if c.Err != nil {
		return nil, c.Err
	}
	var err error
	o.Plan, o.Origin, err = o.shape.ForFence(c, o.Origin, o.hasOrigin)
	if err != nil {
		return nil, err
	}
	o.Filter, o.Fields = o.filters.Filter, members.FieldsOf(o.own.Fields)
	if o.own.TTL != 0 {
		o.Deadline = c.Tx.Now() + o.own.TTL
	}
	return fence.New(name, &o.Definition), nil
}

func runFenceSet(c *call.Call) error {
	key := c.Bytes()
	f, err := parseFence(c, key)
	if err != nil {
		return err
	}
	if err := geo.CheckStream(c.Tx, f); err != nil {
		return err
	}
	index, fx, err := geocmd.CreateGeo(c, key, false)
	if err != nil {
		return err
	}
	added, err := index.SetFence(fx, f)
	c.Out.Bool(added)
	return err
}

func runFenceFSet(c *call.Call) error {
	key, name, pairs := c.Bytes(), c.Bytes(), c.Rest()
	if len(pairs)%2 != 0 {
		return call.WrongArity(c.Spec)
	}
	v, fx, err := c.Tx.Modify(key)
	index, err := geocmd.AsFenced(v, err)
	if err != nil {
		return err
	}
	if f := index.Fence(name, c.Tx); f != nil {
		c.Out.Int(int64(index.SetFenceFields(fx, f, query.AppendFields(nil, pairs))))
	} else {
		c.Out.Null()
	}
	return nil
}
