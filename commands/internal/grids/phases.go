package grids

import (
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/grid"
)

// openWorld makes world a grid and its phases.
func openWorld(c *call.Call, world *grid.World, own []byte, phases [][]byte) error {
	world.Reset(c.Tx.Now())
	return query.EachPhase(c, own, phases, func(key []byte, v engine.Value) error {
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
	return call.Errorf("phase '%s' has size %v and DIM %d, not size %v and DIM %d",
		call.Excerpt(key), has.Size, has.Dim, want.Size, want.Dim)
}

func MoveBetweenGrids(c *call.Call, from *grid.Grid, fromFx *engine.Effects, destination, entity []byte) (bool, error) {
	to, toFx, err := writeGrid(c, destination)
	if err != nil {
		return false, err
	}
	if to.Space() != from.Space() {
		return false, otherSpace(destination, to.Space(), from.Space())
	}
	at, x, found := from.Get(entity, c.Tx)
	if found && to != from {
		to.Remove(toFx, entity, c.Tx)
		to.Move(toFx, entity, &grid.Move{To: at, Deadline: x.Deadline, Fields: x.Fields.Clone().List()}, c.Tx)
		from.Remove(fromFx, entity, c.Tx)
	}
	return found, nil
}
