package commands

import (
	"errors"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/scripts"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// An execution is a call in the dispatcher's hands. Handlers see the rest of it only through interfaces: see
// interfaces.go.
type execution struct {
	call.Call
	inst *Instance
	// session belongs to another goroutine while a blocked command is retried, so those commands leave it alone.
	session *Session
	// replyStart is where the reply begins in Out.
	replyStart int
	// budget is nil if no client waits for the reply.
	budget *replyBudget

	// These are used only in a cluster.
	bounds   slotBounds
	mirrors  *engine.Tx
	mirrored [][]byte // the phases that are read from mirrors
}

// bind readies the execution for a session's commands.
func (c *execution) bind(s *Session, tx *engine.Tx, out *resp.Writer, mode call.Mode) {
	c.inst, c.session, c.Tx, c.Out, c.Mode, c.Server = s.inst, s, tx, out, mode, c
	if s.inst.cluster != nil {
		c.Remote = c
	}
}

// Settings implements call.Server.
func (c *execution) Settings() *config.Settings { return c.inst.Settings() }

// perform locks the declared keys, runs the handler and commits. The locks stay held for the next command to reuse.
func (c *execution) perform() error {
	if c.Spec.Is(call.FlagScript) {
		return c.performScript()
	}
	return c.lockAndRun()
}

func (c *execution) performScript() error {
	if err := c.takeSeat(); err != nil {
		return err
	}
	defer c.leaveSeat()
	return c.lockAndRun()
}

func (c *execution) lockAndRun() error {
	for locked := c.lockKeys(); locked; {
		if err := c.obstacle(); err != nil {
			return err
		}
		err := c.handle()
		mirrored := c.unlockMirrors()
		switch {
		case err != nil && errors.Is(err, engine.ErrRelock):
			locked = c.Tx.RelockOrGiveUp()
		case err != nil && errors.Is(err, errStaleMirrors):
			if err := c.awaitMirrors(mirrored); err != nil {
				return err
			}
			locked = c.lockKeys()
		default:
			c.Tx.Commit()
			if c.Joins != nil {
				err = c.settleReply(c.Joins.Complete(&c.Call, c.replyStart))
				c.Tx.Commit() // announces the misses
			}
			return err
		}
	}
	return scripts.ErrBusy
}

// lockKeys fails if a busy script has one of them.
func (c *execution) lockKeys() (locked bool) {
	for _, k := range c.Keys {
		c.Tx.Want(c.Args[k.Index], c.Spec.LockMode(k.Access))
	}
	return c.Tx.LockOrGiveUp()
}

// obstacle is asked under the locks, so that whoever stops writes and then locks every key has seen the last one.
func (c *execution) obstacle() error {
	if c.inst.cluster != nil {
		if err := c.route(); err != nil {
			return err
		}
	}
	if err := c.inst.refusalOf(c.Spec); err != nil {
		return err
	}
	if c.paused() {
		return errPaused
	}
	return nil
}

// handle runs the handler once.
func (c *execution) handle() error {
	c.Rewind()
	c.replyStart = len(c.Out.Buf)
	err := c.Spec.Run(&c.Call)
	if err != nil || c.budget != nil && c.budget.busy {
		err = c.settleReply(err)
	}
	if err != nil && c.Joins != nil {
		c.Joins.Drop(&c.Call)
	}
	return err
}
