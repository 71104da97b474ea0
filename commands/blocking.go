package commands

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// errBlocked is how a handler says that its reply comes later.
var errBlocked = errors.New("the command is blocked")

// A blockedCommand ends once: by a retry that does not block again, a time-out, or finish.
type blockedCommand struct {
	call.Wait
	session  *Session
	db       int
	deadline int64 // by the keyspace's clock, which tests move; timer follows real time
	waiter   engine.Waiter

	// mu is taken before any key.
	mu           sync.Mutex
	command      execution
	timer        *time.Timer
	stopAwaiting context.CancelFunc // nil unless Wait.Await is set
	reply        resp.Writer
	budget       replyBudget
	ended        bool
	wrote        bool // a retry made a change on the client's behalf, such as a pop
}

// Block implements call.Server.
func (c *execution) Block(w call.Wait) error {
	if w.TimedOut == nil {
		w.TimedOut = (*resp.Writer).NullArray
	}
	switch c.Mode {
	case call.Queued:
		w.TimedOut(c.Out)
		return nil
	case call.Retry:
		return errBlocked
	}
	if w.Args == nil {
		w.Args = c.Args
	}
	b := &blockedCommand{Wait: w, session: c.session, db: c.Tx.DB}
	b.Keys, b.Args, b.reply.RESP3 = nil, nil, c.Out.RESP3
	b.command.bind(c.session, nil, &b.reply, call.Retry)
	b.command.Prepare(c.Spec, call.CloneArgs(w.Args))
	b.budget.attach(&b.command)
	b.waiter = engine.Waiter{Retry: b.retry, OnDelete: w.OnDelete}
	b.mu.Lock() // nobody else has b yet, so this cannot wait
	defer b.mu.Unlock()
	if w.Timeout > 0 && w.Timeout < math.MaxInt64/int64(time.Millisecond) {
		b.deadline = c.Tx.Now() + w.Timeout
		b.timer = time.AfterFunc(time.Duration(w.Timeout)*time.Millisecond, func() { b.timeOut() })
	}
	c.Tx.Wait(&b.waiter, w.Keys)
	c.session.blocked.Store(b)
	c.inst.blocked.Add(1)
	if w.Await != nil {
		var ctx context.Context
		ctx, b.stopAwaiting = context.WithCancel(context.Background())
		go func() { b.finish(w.Await(ctx)) }()
	}
	return errBlocked
}

// retry runs the command on the Tx of whoever changed one of its keys.
func (b *blockedCommand) retry(tx *engine.Tx) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ended {
		return
	}
	defer func(db int, guard, bounds engine.Guard, owner uint64) {
		tx.DB, tx.Guard, tx.Bounds, tx.Owner = db, guard, bounds, owner
	}(tx.DB, tx.Guard, tx.Bounds, tx.Owner)
	tx.DB, tx.Owner = b.db, b.session.client.ID
	b.command.Tx = tx
	defer b.command.unlockMirrors()        // after a panic
	err := b.session.authorize(&b.command) // the rules may have changed meanwhile
	if err == nil {
		err = b.command.perform()
	}
	if errors.Is(err, errBlocked) || errors.Is(err, errPaused) || errors.Is(err, engine.ErrWrongType) && !b.OnDelete {
		return
	}
	if err != nil {
		b.session.counters.Commands[b.command.Spec.ID].Failed.Add(1)
		b.session.inst.metrics.CountError(call.ReplyText(err))
		b.reply.Error(call.ReplyText(err))
	}
	b.wrote = err == nil && b.command.Spec.Is(call.FlagWrite)
	b.end()
}

// finish ends the command with the reply that write gives, and reports whether it was still blocked. The caller
// holds no keys.
func (b *blockedCommand) finish(write func(*resp.Writer)) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ended {
		return false
	}
	write(&b.reply)
	b.end()
	return true
}

func (b *blockedCommand) timeOut() bool { return b.finish(b.TimedOut) }

func (b *blockedCommand) end() {
	b.ended = true
	if b.stopAwaiting != nil {
		b.stopAwaiting()
	}
	if b.timer != nil {
		b.timer.Stop()
	}
	b.session.inst.keyspace.StopWaiting(&b.waiter)
	b.session.inst.blocked.Add(-1)
	b.session.client.Conn.Wake()
}

// collect gives the session the reply, if the command has ended.
func (b *blockedCommand) collect() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ended {
		if len(b.session.Out.Buf) == 0 { // the run that blocked has shown nothing
			b.session.command.bounds.tenure = 0
		}
		b.session.noteTenure(b.command.bounds.tenure)
		if out := &b.session.Out; len(out.Buf) == 0 && len(b.reply.Buf) > cap(out.Buf) {
			out.Buf = b.reply.Buf
		} else {
			out.Buf = append(out.Buf, b.reply.Buf...)
		}
		b.budget.buffer.Set(0)
		b.session.blocked.Store(nil)
		b.session.wrote = b.session.wrote || b.wrote
	}
	return b.ended
}

// Unblock implements connection.Clients.
func (c *execution) Unblock(id uint64, withError bool) bool {
	target := c.inst.sessionByID(id)
	if target == nil {
		return false
	}
	b := target.blocked.Load()
	if b == nil {
		return false
	}
	reply := b.TimedOut
	if withError {
		reply = func(out *resp.Writer) { out.Error("UNBLOCKED client unblocked via CLIENT UNBLOCK") }
	}
	if c.Mode == call.Queued {
		go b.finish(reply) // a transaction holds keys, which a retry of b may be waiting for
		return true
	}
	return b.finish(reply)
}

// timeOutBlocked ends the commands whose time has passed on the keyspace's clock.
func (inst *Instance) timeOutBlocked() {
	if inst.blocked.Load() == 0 {
		return
	}
	var due []*blockedCommand
	now := inst.keyspace.Now()
	inst.mu.Lock()
	for _, s := range inst.sessions {
		b := s.blocked.Load()
		if b != nil && b.StillWaiting != nil {
			b.StillWaiting(now)
		}
		if b != nil && b.deadline != 0 && b.deadline < now {
			due = append(due, b)
		}
	}
	inst.mu.Unlock()
	for _, b := range due {
		b.timeOut()
	}
}
