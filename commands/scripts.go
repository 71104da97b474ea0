package commands

import (
	"errors"
	"log/slog"
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/scripts"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/role"
)

// StopScripts ends any script that is busy, now or later. What such a script has written is never stored.
func (inst *Instance) StopScripts() { inst.scripts.Close() }

func (c *execution) Scripts() *scripts.Runner { return &c.inst.scripts }
func (c *execution) Seat() *scripts.Seat      { return c.session.seat }
func (c *execution) Logger() *slog.Logger     { return c.inst.logger }

// ScriptBusy implements admin.Process.
func (c *execution) ScriptBusy() error {
	if c.inst.scripts.Busy() {
		return scripts.ErrBusy
	}
	return nil
}

// takeSeat comes before the locks of a command or transaction that runs a script.
func (c *execution) takeSeat() error {
	c.Tx.Release()
	seat, err := c.inst.scripts.TakeSeat(&c.Call, c.session.seat)
	if err != nil {
		return err
	}
	c.session.seat = seat
	if len(c.Keys) == 0 {
		// The role, the routes and pauses change only under every lock, so holding any one keeps them as they are.
		c.Tx.Want(c.Args[0], engine.Exclusive)
	}
	return nil
}

func (c *execution) leaveSeat() {
	for _, m := range c.session.withheld {
		c.inst.Deliver(m)
	}
	c.session.withheld = nil
	c.session.seat.Leave()
}

// Withhold implements pubsub.Session. A subscriber that heard at once could read a key that the script has yet to take.
func (c *execution) Withhold(m role.Message) bool {
	if c.session.inScript {
		c.session.withheld = append(c.session.withheld, m)
	}
	return c.session.inScript
}

// A scriptCall implements scripts.Steps. It holds every key that it has used until the script ends, so the script is
// atomic, and no others, so that their traffic goes on.
type scriptCall struct {
	nestedCall
	replies replyBudget
	db      int // the caller's, which a script's SELECT does not change
	// slot is the one of the script's declared keys, or else of the first that it uses. routed says that this node was
	// found to serve it.
	slot   int
	routed bool
}

// EnterScript implements scripts.Server.
func (c *execution) EnterScript() scripts.Steps {
	steps := call.Scratch[scriptCall](&c.Call)
	if steps.session == nil {
		steps.bind(c.session, c.Tx, &steps.reply, call.Queued)
		steps.replies.attach(&steps.execution)
	}
	steps.db, steps.slot, steps.routed = c.Tx.DB, c.bounds.slot, c.bounds.slot != noSlot
	c.session.inScript = true
	return steps
}

func (c *scriptCall) Leave() {
	c.session.inScript, c.Args = false, nil
	if c.Tx.DB != c.db {
		c.session.selectDB(c.db)
	}
	if cap(c.reply.Buf) > FreeBacklog {
		c.reply.Buf = nil
		c.replies.buffer.Set(0)
	}
}

func (c *scriptCall) Output() *resp.Writer { return &c.reply }

func (c *scriptCall) Allows(sp *call.Spec, args [][]byte) bool {
	rights := c.session.client.User.Load().Rights()
	c.Spec, c.Args, c.Keys = sp, args, c.Keys[:0]
	if sp.Takes(len(args)) {
		c.Prepare(sp, args)
	} else if sp.Channels.First != 0 {
		return rights.Unrestricted
	}
	selectors, _ := call.Allowing(rights, &c.Call, nil)
	return rights.Unrestricted || len(selectors) > 0
}

func (c *scriptCall) RefusesWrites() error {
	if refusal := c.inst.refusal.Load(); refusal != nil {
		return *refusal
	}
	return nil
}

func (c *scriptCall) OutOfMemory() error {
	if c.session.foundNoRoom && c.inst.excess() > 0 {
		return errOutOfMemory
	}
	return nil
}

func (c *scriptCall) Stale() error {
	if c.inst.linkDown.Load() && !c.inst.Settings().ReplicaServeStaleData {
		return errMasterDown
	}
	return nil
}

func (c *scriptCall) Route(anySlot bool) error {
	if c.inst.cluster == nil {
		return nil
	}
	if c.confine() != nil {
		return call.Errorf("Script attempted to access keys that do not hash to the same slot")
	}
	slot := c.bounds.slot
	if slot == c.slot && c.routed {
		return nil
	}
	switch err := c.route(); {
	case errors.Is(err, errPaused):
		return errSlotsMoving
	case errors.Is(err, errClusterDown):
		return call.Errorf("Script attempted to execute a command while the cluster is down")
	case err != nil && slot != noSlot:
		return call.Errorf("Script attempted to access a non local key in a cluster node")
	case err != nil || slot == noSlot:
		return err
	case c.slot == noSlot:
		c.slot, c.routed = slot, true
	case !anySlot:
		return call.Errorf("Script attempted to access keys that do not hash to the same slot")
	}
	return nil
}

func (c *scriptCall) Perform() (err error) {
	if c.session.seat.Confined() {
		err = c.performQueued()
	} else {
		err = c.performExtending()
	}
	c.session.count(c.Spec, 0) // the time is the script's
	if err != nil {
		c.session.counters.Commands[c.Spec.ID].Failed.Add(1)
	}
	if c.inst.monitors.Active.Load() {
		c.inst.monitors.ShowFrom("lua", &c.Call, c.inst.keyspace.Now())
	}
	return err
}

// performExtending takes the keys that the command declares, and then any that it turns out to need.
func (c *scriptCall) performExtending() error {
	if c.Spec.OpensUndeclaredKeys(c.Args) {
		_ = c.Tx.NeedAll(engine.Exclusive) // what is missing is noted for Extend
	}
	for _, k := range c.Keys {
		_ = c.Tx.Need(c.Args[k.Index], engine.Exclusive)
	}
	err := engine.ErrRelock
	for err != nil && errors.Is(err, engine.ErrRelock) {
		c.Tx.Extend()
		err = c.handle()
		c.unlockMirrors()
		c.Tx.EndCommand()
	}
	if c.Joins != nil {
		err = c.settleReply(c.Joins.Complete(&c.Call, c.replyStart))
	}
	return err
}

// Discard pauses every client for good before it lets go of the keys, which hold half of a script's work.
func (c *scriptCall) Discard() {
	c.inst.changePause(func(p *pause) { p.until, p.all = math.MaxInt64, true })
	c.Tx.Forsake()
	c.session.deferred, c.session.promised, c.session.withheld, c.session.discarded = nil, nil, nil, true
	c.session.client.Drop()
}
