package commands

import (
	"errors"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// A call is one run of a command, and all that its handler sees. A handler parses every argument, opens its keys,
// changes them and replies, in that order: on engine.ErrRelock it is run again from the start. If it returns an
// error, that takes the place of what it has written to out.
type call struct {
	cursor
	spec *spec
	// keys are the declared keys, which are locked.
	keys []keyRef
	tx   *engine.Tx
	out  *resp.Writer
	inst *Instance
	// session belongs to another goroutine while a blocked command is retried, so those commands leave it alone.
	session *Session
	mode    callMode
	// replyStart is where the reply begins in out.
	replyStart int
	// budget is nil if no client waits for the reply.
	budget *replyBudget

	// storesNothing is set by a handler whose row is a write's, when its options make it a read.
	storesNothing bool
	// joins is nil unless the command has some.
	joins *joiner
	// These are used only in a cluster.
	bounds   slotBounds
	mirrors  *engine.Tx
	mirrored [][]byte // the phases that are read from mirrors

	scratches []any
}

type callMode uint8

const (
	callDirect callMode = iota
	callQueued          // part of a transaction, which holds every lock and never blocks
	callRetry           // a blocked command, after one of its keys changed
)

// prepare makes the call a new command.
func (c *call) prepare(sp *spec, args [][]byte) {
	c.spec, c.args = sp, args
	c.keys = sp.findKeys(args, c.keys[:0])
}

// perform locks the declared keys, runs the handler and commits. The locks stay held for the next command to reuse.
func (c *call) perform() error {
	for c.lockKeys(); ; {
		if err := c.obstacle(); err != nil {
			return err
		}
		err := c.handle()
		switch mirrored := c.unlockMirrors(); {
		case err != nil && errors.Is(err, engine.ErrRelock):
			c.tx.Relock()
		case err != nil && errors.Is(err, errStaleMirrors):
			if err := c.awaitMirrors(mirrored); err != nil {
				return err
			}
			c.lockKeys()
		default:
			c.tx.Commit()
			if c.joins != nil {
				err = c.settleReply(c.completeJoins(c.replyStart))
				c.tx.Commit() // announces the misses
			}
			return err
		}
	}
}

func (c *call) lockKeys() {
	for _, k := range c.keys {
		c.tx.Want(c.args[k.index], c.spec.lockMode(k.access))
	}
	c.tx.Lock()
}

// obstacle is asked under the locks, so that whoever stops writes and then locks every key has seen the last one.
func (c *call) obstacle() error {
	if c.inst.cluster != nil {
		if err := c.route(); err != nil {
			return err
		}
	}
	if err := c.inst.refusalOf(c.spec); err != nil {
		return err
	}
	if c.paused() {
		return errPaused
	}
	return nil
}

// handle runs the handler once.
func (c *call) handle() error {
	c.next, c.err, c.storesNothing = 1, nil, false
	if c.spec.parent != nil {
		c.next = 2
	}
	c.replyStart = len(c.out.Buf)
	err := c.spec.run(c)
	if err != nil || c.budget != nil && c.budget.busy {
		err = c.settleReply(err)
	}
	if err != nil && c.joins != nil {
		c.dropJoins()
	}
	return err
}

// scratch returns the connection's one T, as the last command left it, so that a hot command need not allocate.
func scratch[T any](c *call) *T {
	for _, s := range c.scratches {
		if t, ok := s.(*T); ok {
			return t
		}
	}
	t := new(T)
	c.scratches = append(c.scratches, t)
	return t
}
