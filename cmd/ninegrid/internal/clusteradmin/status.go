package clusteradmin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/ninegrid/ninegrid/internal/control"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// Status prints a line for each node. After that, a shard without a primary or a failing disk is an error.
func (a *Admin) Status(ctx context.Context, out io.Writer) error {
	state, err := a.describe(ctx)
	if err != nil {
		return err
	}
	l, table := state.Layout, tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SHARD\tADDRESS\tROLE\tIN SYNC\tSTATE\tKEYS\tOFFSET\tID\tSLOTS")
	var faults []error
	for _, s := range l.Shards {
		for _, n := range l.NodesOf(&s) {
			role, health, keys, slots := "replica", "up", "", ""
			inSync := "no"
			if n.ID == s.Primary || isInSync(state, n.ID) {
				inSync = "yes"
			}
			if n.ID == s.Primary {
				role, slots = "primary", fmt.Sprintf("%d: %s", s.Slots.Count(), s.Slots)
				if s.State != topology.Serving {
					role = "last primary"
				}
			}
			if n.ID == state.Leader {
				health = "up, leads Raft"
			}
			if fault := state.Health[n.ID].Fault; fault != "" {
				health = "disk fails"
				faults = append(faults, fmt.Errorf("%s: %s", n.Addr, fault))
			}
			if state.Health[n.ID].Down {
				health = "down"
			} else if size, err := a.do(ctx, n.Addr, "DBSIZE"); err == nil {
				keys = size.Text
			}
			fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%s\t%d\t%s\t%s\n", s.ID, n.Addr, role, inSync, health, keys,
				state.Health[n.ID].Position, n.ID, slots)
		}
	}
	if m := l.Move; m != nil {
		fmt.Fprintf(table, "Moving %s from shard %d to shard %d.\n", m.Slots, m.From, m.To)
	}
	return errors.Join(table.Flush(), allServing(state), errors.Join(faults...))
}

// isInSync reports whether a node's present process is in its shard's in-sync set.
func isInSync(state control.Response, id string) bool {
	l := state.Layout
	return slices.Contains(l.Shard(l.Node(id).Shard).InSync, topology.Process{Node: id, Run: state.Health[id].Run})
}
