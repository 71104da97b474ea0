package commands

import (
	"cmp"
	"fmt"
	"net"
	"time"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// A Cluster is the other nodes around an Instance. TakeOver, Succeed, Fetch and AwaitMirrors wait, so their callers
// hold no keys.
type Cluster interface {
	View() (view *topology.View, leased bool)
	Health() map[string]topology.Health
	Serve(purpose, id string) (func(net.Conn), error)
	Fault() string
	TakeOver() error
	Succeed() error
	Relay(channel, payload string)
	Fetch(reads [][]string) ([]resp.Value, error)

	Mirrors() *engine.Keyspace
	MirrorIsFresh(key []byte) bool
	AwaitMirrors(keys []string) error
	MirrorLags() []time.Duration
}

// SetCluster is called before the first session opens.
func (inst *Instance) SetCluster(cluster Cluster) { inst.cluster = cluster }

const (
	errCrossSlot   replyError = "CROSSSLOT Keys in request don't hash to the same slot"
	errSlotUnowned replyError = "CLUSTERDOWN Hash slot not served"
	errClusterDown replyError = "CLUSTERDOWN The cluster is down"
	errSlotsMoving replyError = "TRYAGAIN Slots are being moved to or from this node"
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
		return replyError(fmt.Sprintf("CROSSSLOT The key '%s' must share the slot of the command's key: "+
			"give both the same {hash tag}", excerpt(key)))
	}
	return nil
}

// shardChannels returns the arguments that are routed like keys.
func (c *call) shardChannels() [][]byte {
	switch c.spec.name {
	case "spublish":
		return c.args[1:2]
	case "ssubscribe":
		return c.args[1:]
	}
	return nil
}

// confine finds the one slot of the command's keys, or noSlot, and keeps the command to it.
func (c *call) confine() error {
	slot, crossed := noSlot, false
	include := func(key []byte) {
		next := topology.SlotOfBytes(key)
		slot, crossed = next, crossed || slot != noSlot && next != slot
	}
	for _, k := range c.keys {
		include(c.args[k.index])
	}
	for _, channel := range c.shardChannels() {
		include(channel)
	}
	c.bounds.slot, c.tx.Bounds = slot, nil
	if crossed {
		return errCrossSlot
	}
	if slot != noSlot {
		c.tx.Bounds = &c.bounds
	}
	return nil
}

// route says why this node does not run the command now, if there is a reason. Under the command's locks its answer
// holds until they are released, since a new view takes effect by locking every key.
func (c *call) route() error {
	if err := c.confine(); err != nil {
		return err
	}
	if c.bounds.slot == noSlot && !c.spec.is(flagWrite|flagReadOnly) {
		return nil
	}
	view, leased := c.inst.cluster.View()
	err, tenure := c.routeBy(view, leased), uint64(0)
	if err == nil {
		tenure = view.Tenure()
	}
	if c.mode == callRetry {
		c.bounds.tenure = tenure
	} else {
		c.session.noteTenure(tenure)
	}
	return err
}

func (s *Session) noteTenure(tenure uint64) {
	s.call.bounds.tenure = cmp.Or(s.call.bounds.tenure, tenure)
}

// TakeTenure returns the tenure of the cluster's primary whose data the unsent replies may show, or 0 if they show none.
func (s *Session) TakeTenure() uint64 {
	if s.Subscribed() && s.inst.Settings().NotifyKeyspaceEvents != 0 {
		view, _ := s.inst.cluster.View()
		s.noteTenure(view.Tenure())
	}
	tenure := s.call.bounds.tenure
	s.call.bounds.tenure = 0
	return tenure
}

// routeKeyless routes a flush, which a replica refuses by its role, or a read of the whole node.
func (c *call) routeKeyless(view *topology.View, leased bool) error {
	switch {
	case leased && view.Own != nil && view.Own.Heir != "":
		return errPaused
	case !c.spec.is(flagWrite):
	case !leased || view.Own == nil || view.Own.Primary == view.Self && !view.Primary:
		return errClusterDown
	case view.Move.Involves(view.Own.ID):
		return errSlotsMoving
	}
	return nil
}

func (c *call) routeBy(view *topology.View, leased bool) error {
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
		return replyError(fmt.Sprintf("MOVED %d %s", slot, redisAddress(view.Node(owner.Primary).Addr)))
	case !leased || owner.Primary == view.Self && !view.Primary:
		return errClusterDown
	}
	return nil
}

func (c *call) servedByReplicas() bool {
	if c.spec.name == "ssubscribe" {
		return true
	}
	// Until its link is up, a replica may hold another shard's data, or none.
	return c.mode != callRetry && c.session.readsReplicas && !c.spec.spreads() && !c.inst.linkDown.Load() ||
		c.mode == callRetry && c.inst.isReplica.Load() && !c.spec.spreads()
}

// routeAll is route for a transaction, whose keys all share a slot.
func (c *call) routeAll(commands []queuedCommand) error {
	slot := noSlot
	for _, q := range commands {
		c.prepare(q.spec, q.args)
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
		if b := s.blocked.Load(); b != nil && len(b.call.keys) > 0 {
			b.retry(tx)
			tx.Release()
		}
		for _, channel := range inst.hub.namesOf(s, toShard) {
			if !view.Owns(topology.Slot(channel)) {
				inst.hub.unsubscribe(s, toShard, channel)
				left := int64(inst.hub.countsOf(s)[toShard])
				s.post(&message{write: func(out *resp.Writer) {
					out.Push(3)
					writeFields(out, "sunsubscribe", channel)
					out.Int(left)
				}})
			}
		}
		s.conn.Wake()
	}
}
