package commands

import (
	"bytes"
	"slices"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/grid"
)

const (
	phaseSyntax = " [PHASES count key [key ...]]"
	// maxPhases bounds the lookups that tell whether an earlier phase hides a member.
	maxPhases = 64
)

// A phaseOption is the keys that a query merges with its own.
type phaseOption struct {
	keys  [][]byte
	given bool
}

// parse reads PHASES, and reports whether that is the keyword just read.
func (o *phaseOption) parse(c *call, keyword string) bool {
	if keyword != "PHASES" {
		return false
	}
	c.once(o.given, "PHASES")
	o.keys, o.given = c.counted("PHASES", 1), true
	if len(o.keys) > maxPhases {
		c.fail(errorf("PHASES takes at most %d keys", maxPhases))
	}
	return true
}

// openPhase is the one way in which a query reads a phase. The value, nil for a missing key, holds still until the
// command ends.
func (c *call) openPhase(key []byte) (engine.Value, error) {
	if slices.ContainsFunc(c.mirrored, func(k []byte) bool { return bytes.Equal(k, key) }) {
		return c.mirrors.Read(key)
	}
	defer func(bounds engine.Guard) { c.tx.Bounds = bounds }(c.leaveBounds())
	return c.tx.Read(key)
}

// eachPhase opens a command's own key and then its phases, and calls use with those that exist.
func (c *call) eachPhase(own []byte, phases [][]byte, use func(key []byte, v engine.Value) error) error {
	if err := c.lockMirrors(phases); err != nil {
		return err
	}
	for i := -1; i < len(phases); i++ {
		key := own
		if i >= 0 {
			key = phases[i]
			if bytes.Equal(key, own) || slices.ContainsFunc(phases[:i], func(k []byte) bool { return bytes.Equal(k, key) }) {
				continue
			}
		}
		v, err := c.openPhase(key)
		if v != nil {
			err = use(key, v)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// openWorld makes world a grid and its phases.
func (c *call) openWorld(world *grid.World, own []byte, phases [][]byte) error {
	world.Reset(c.tx.Now())
	return c.eachPhase(own, phases, func(key []byte, v engine.Value) error {
		g, isGrid := v.(*grid.Grid)
		if !isGrid {
			return engine.ErrWrongType
		}
		if !world.Add(g) {
			first, _ := world.Space()
			return otherSpace(key, g.Space(), first)
		}
		return nil
	})
}

func otherSpace(key []byte, has, want grid.Space) error {
	return errorf("phase '%s' has size %v and DIM %d, not size %v and DIM %d",
		excerpt(key), has.Size, has.Dim, want.Size, want.Dim)
}

func runPhaseMove(c *call) error {
	source, destination, member := c.bytes(), c.bytes(), c.bytes()
	v, fx, err := c.tx.Write(source)
	moved := false
	if from, isGrid := v.(*grid.Grid); isGrid {
		moved, err = c.moveBetweenGrids(from, fx, destination, member)
	} else if v != nil {
		moved, err = c.moveBetweenGeoKeys(source, destination, member)
	}
	c.out.Bool(moved)
	return err
}

func (c *call) moveBetweenGrids(from *grid.Grid, fromFx *engine.Effects, destination, entity []byte) (bool, error) {
	to, toFx, err := c.writeGrid(destination)
	if err != nil {
		return false, err
	}
	if to.Space() != from.Space() {
		return false, otherSpace(destination, to.Space(), from.Space())
	}
	at, x, found := from.Get(entity, c.tx)
	if found && to != from {
		to.Remove(toFx, entity, c.tx)
		to.Move(toFx, entity, &grid.Move{To: at, Deadline: x.Deadline, Fields: x.Fields.Clone().List()}, c.tx)
		from.Remove(fromFx, entity, c.tx)
	}
	return found, nil
}
