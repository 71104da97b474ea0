package commands

import (
	"cmp"
	"fmt"

	"github.com/ninegrid/ninegrid/commands/host"
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/internal/topology"
)

const (
	errCrossSlot   call.Error = "CROSSSLOT Keys in request don't hash to the same slot"
	errSlotUnowned call.Error = "CLUSTERDOWN Hash slot not served"
	errClusterDown call.Error = "CLUSTERDOWN The cluster is down"
	errSlotsMoving call.Error = "TRYAGAIN Slots are being moved to or from this node"
)

const noSlot = -1

// slotBounds confines the keys that a command opens to one slot.
type slotBounds struct {
	slot int
	// tenure is the one in which the node let the call read or write a primary's data, or 0. A session's own call keeps
	// the first since TakeTenure.
	tenure uint64
}

func (b *slotBounds) Touch(key []byte, _ bool) error {
	if topology.SlotOfBytes(key) != b.slot {
		return call.Error(fmt.Sprintf("CROSSSLOT The key '%s' must share the slot of the command's key: "+
			"give both the same {hash tag}", call.Excerpt(key)))
	}
	return nil
}

// shardChannels returns the arguments that are routed like keys.
func (c *execution) shardChannels() [][]byte {
	if channels := c.Spec.Channels; channels.Sharded && !channels.Leaves {
		return channels.Among(c.Args)
	}
	return nil
}

// confine finds the one slot of the command's keys, or noSlot, and keeps the command to it.
func (c *execution) confine() error {
	slot, crossed := noSlot, false
	include := func(key []byte) {
		next := topology.SlotOfBytes(key)
		slot, crossed = next, crossed || slot != noSlot && next != slot
	}
	for _, k := range c.Keys {
		include(c.Args[k.Index])
	}
	for _, channel := range c.shardChannels() {
		include(channel)
	}
	c.bounds.slot, c.Tx.Bounds = slot, nil
	if crossed {
		return errCrossSlot
	}
	if slot != noSlot {
		c.Tx.Bounds = &c.bounds
	}
	return nil
}

// route says why this node does not run the command now, if there is a reason. Under the command's locks its answer
// holds until they are released, since a new view takes effect by locking every key.
func (c *execution) route() error {
	if err := c.confine(); err != nil {
		return err
	}
	if c.bounds.slot == noSlot && !c.Spec.Is(call.FlagWrite|call.FlagReadOnly) {
		return nil
	}
	view, leased := c.inst.cluster.View()
	err, tenure := c.routeBy(view, leased), uint64(0)
	if err == nil {
		tenure = view.Tenure()
	}
	if c.Mode == call.Retry {
		c.bounds.tenure = tenure
	} else {
		c.session.noteTenure(tenure)
	}
	return err
}

func (s *Session) noteTenure(tenure uint64) {
	s.command.bounds.tenure = cmp.Or(s.command.bounds.tenure, tenure)
}

// TakeTenure returns the tenure of the cluster's primary whose data the unsent replies may show, or 0 if they show none.
func (s *Session) TakeTenure() uint64 {
	if s.Subscribed() && s.inst.Settings().NotifyKeyspaceEvents != 0 {
		view, _ := s.inst.cluster.View()
		s.noteTenure(view.Tenure())
	}
	tenure := s.command.bounds.tenure
	s.command.bounds.tenure = 0
	return tenure
}

// routeKeyless routes a flush, which a replica refuses by its role, or a read of the whole node.
func (c *execution) routeKeyless(view *topology.View, leased bool) error {
	switch {
	case leased && view.Own != nil && view.Own.Heir != "":
		return errPaused
	case !c.Spec.Is(call.FlagWrite):
	case !leased || view.Own == nil || view.Own.Primary == view.Self && !view.Primary:
		return errClusterDown
	case view.Move.Involves(view.Own.ID):
		return errSlotsMoving
	}
	return nil
}

func (c *execution) routeBy(view *topology.View, leased bool) error {
	slot := c.bounds.slot
	if slot == noSlot {
		return c.routeKeyless(view, leased)
	}
	switch owner := view.Owner(slot); {
	case owner == nil:
		return errSlotUnowned
	case view.Holds(slot) && leased:
		return errPaused
	case owner.State != topology.Serving:
		return errClusterDown
	case owner.Primary != view.Self && (owner != view.Own || !c.servedByReplicas()):
		return call.Error(fmt.Sprintf("MOVED %d %s", slot, host.RedisAddress(view.Node(owner.Primary).Addr)))
	case !leased || owner.Primary == view.Self && !view.Primary:
		return errClusterDown
	}
	return nil
}

func (c *execution) servedByReplicas() bool {
	if c.Spec.Channels.Sharded && !c.Spec.WritesOrPublishes() {
		return true
	}
	// Until its link is up, a replica may hold another shard's data, or none.
	return c.Mode != call.Retry && c.session.readsReplicas && !c.Spec.WritesOrPublishes() && !c.inst.linkDown.Load() ||
		c.Mode == call.Retry && c.inst.isReplica.Load() && !c.Spec.WritesOrPublishes()
}

// routeAll is route for a transaction, whose keys all share a slot.
func (c *execution) routeAll(commands []queuedCommand) error {
	slot := noSlot
	for _, q := range commands {
		c.Prepare(q.spec, q.args)
		if err := c.route(); err != nil {
			return err
		}
		if own := c.bounds.slot; own != noSlot {
			if slot != noSlot && own != slot {
				return errCrossSlot
			}
			slot = own
		}
	}
	return nil
}

// RoutesChanged sends on the clients that wait here for slots which this node no longer serves, and lets those of
// slots that were held go on. The caller holds no keys.
func (inst *Instance) RoutesChanged() {
	view, _ := inst.cluster.View()
	tx := inst.keyspace.NewTx()
	for _, s := range inst.openSessions() {
		if b := s.blocked.Load(); b != nil && len(b.command.Keys) > 0 {
			b.retry(tx)
			tx.Release()
		}
		inst.hub.LeaveShardChannels(&s.client, func(channel string) bool { return !view.Owns(topology.Slot(channel)) })
		s.client.Conn.Wake()
	}
}
