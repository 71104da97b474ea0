// Package phases has PHASE.MOVE, which works on both grids and geo keys.
package phases

import (
	"github.com/ninegrid/ninegrid/commands/internal/call"
	geocmd "github.com/ninegrid/ninegrid/commands/internal/geo"
	"github.com/ninegrid/ninegrid/commands/internal/grids"
	"github.com/ninegrid/ninegrid/engine/grid"
)

// Family returns the rows of this package for the command table.
func Family() call.Family {
	return call.Family{Group: "grid", Specs: []call.Spec{
		{Name: "phase.move", Arity: 4, Flags: call.FlagWrite | call.FlagDenyOOM,
			Keys: call.Keyed(call.KeyAt(1, call.Updates), call.KeyAt(2, call.Writes)), Run: runPhaseMove,
			Syntax: "source destination member", Summary: "Moves a member from one grid or geo key to another."},
	}}
}

func runPhaseMove(c *call.Call) error {
	source, destination, member := c.Bytes(), c.Bytes(), c.Bytes()
	v, fx, err := c.Tx.Write(source)
	moved := false
	if from, isGrid := v.(*grid.Grid); isGrid {
		moved, err = grids.MoveBetweenGrids(c, from, fx, destination, member)
	} else if v != nil {
		moved, err = geocmd.MoveBetweenGeoKeys(c, source, destination, member)
	}
	c.Out.Bool(moved)
	return err
}
