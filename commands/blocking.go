package commands

import (
	"errors"
	"math"
	"sync"
	"time"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// errBlocked is how a handler says that its reply comes later.
var errBlocked = errors.New("the command is blocked")

// A wait says what a command blocks for.
type wait struct {
	// keys are declared keys. The command is run again whenever one of them changes.
	keys [][]byte
	// timeout is in milliseconds; 0 waits for ever.
	timeout int64
	// args, if set, is the command to run again in place of the original: XREAD with $ resolved.
	args [][]byte
	// onDelete also runs it again when a key goes or changes type, which is otherwise no reason to stop waiting.
	onDelete bool
	// timedOut writes the reply for when nothing came; by default a null array.
	timedOut func(*resp.Writer)
	// onEnd, if set, is called when the command stops waiting, for whatever reason.
	onEnd func()
	// stillWaiting, if set, is told the time by every sweep that finds the command blocked.
	stillWaiting func(now int64)
}

// A blockedCommand ends once: by a retry that does not block again, a time-out, or finish.
type blockedCommand struct {
	wait
	session  *Session
	db       int
	deadline int64 // by the keyspace's clock, which tests move; timer follows real time
	waiter   engine.Waiter

	// mu is taken before any key.
	mu     sync.Mutex
	call   call
	timer  *time.Timer
	reply  resp.Writer
	budget replyBudget
	ended  bool
	wrote  bool // a retry made a change on the client's behalf, such as a pop
}

// block suspends the command; its handler returns the result. Inside a transaction it times out at once.
func (c *call) block(w wait) error {
	if w.timedOut == nil {
		w.timedOut = (*resp.Writer).NullArray
	}
	switch c.mode {
	case callQueued:
		w.timedOut(c.out)
		return nil
	case callRetry:
		return errBlocked
	}
	if w.args == nil {
		w.args = c.args
	}
	b := &blockedCommand{wait: w, session: c.session, db: c.tx.DB}
	b.keys, b.args, b.reply.RESP3 = nil, nil, c.out.RESP3
	b.call = call{out: &b.reply, inst: c.inst, session: c.session, mode: callRetry}
	b.call.prepare(c.spec, cloneArgs(w.args))
	b.budget.attach(&b.call)
	b.waiter = engine.Waiter{Retry: b.retry, OnDelete: w.onDelete}
	b.mu.Lock() // nobody else has b yet, so this cannot wait
	defer b.mu.Unlock()
	if w.timeout > 0 && w.timeout < math.MaxInt64/int64(time.Millisecond) {
		b.deadline = c.tx.Now() + w.timeout
		b.timer = time.AfterFunc(time.Duration(w.timeout)*time.Millisecond, func() { b.timeOut() })
	}
	c.tx.Wait(&b.waiter, w.keys)
	c.session.blocked.Store(b)
	c.inst.blocked.Add(1)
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
	tx.DB, tx.Owner = b.db, b.session.id
	b.call.tx = tx
	defer b.call.unlockMirrors()        // after a panic
	err := b.session.authorize(&b.call) // the rules may have changed meanwhile
	if err == nil {
		err = b.call.perform()
	}
	if errors.Is(err, errBlocked) || errors.Is(err, errPaused) || errors.Is(err, engine.ErrWrongType) && !b.onDelete {
		return
	}
	if err != nil {
		b.session.counters.commands[b.call.spec.id].failed.Add(1)
		b.session.inst.stats.countError(replyText(err))
		b.reply.Error(replyText(err))
	}
	b.wrote = err == nil && b.call.spec.is(flagWrite)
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

func (b *blockedCommand) timeOut() bool { return b.finish(b.timedOut) }

func (b *blockedCommand) end() {
	b.ended = true
	if b.onEnd != nil {
		b.onEnd()
	}
	if b.timer != nil {
		b.timer.Stop()
	}
	b.session.inst.keyspace.StopWaiting(&b.waiter)
	b.session.inst.blocked.Add(-1)
	b.session.conn.Wake()
}

// collect gives the session the reply, if the command has ended.
func (b *blockedCommand) collect() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ended {
		if len(b.session.Out.Buf) == 0 { // the run that blocked has shown nothing
			b.session.call.bounds.tenure = 0
		}
		b.session.noteTenure(b.call.bounds.tenure)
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
		if b != nil && b.stillWaiting != nil {
			b.stillWaiting(now)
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

// timeoutSeconds reads the time-out of BLPOP and its kin, and returns milliseconds.
func (c *call) timeoutSeconds() int64 {
	millis := math.Ceil(c.doubleOr(replyError("ERR timeout is not a float or out of range")) * 1000)
	if millis >= math.MaxInt64 {
		c.fail(errTimeoutRange)
		return 0
	}
	return c.checkTimeout(int64(max(millis, -1)))
}

// timeoutMillis reads the argument of BLOCK.
func (c *call) timeoutMillis() int64 {
	return c.checkTimeout(c.integerIn(math.MinInt64, math.MaxInt64,
		replyError("ERR timeout is not an integer or out of range")))
}

const errTimeoutRange replyError = "ERR timeout is out of range"

func (c *call) checkTimeout(millis int64) int64 {
	if millis < 0 {
		c.fail(replyError("ERR timeout is negative"))
	} else if millis > 0 && millis > math.MaxInt64-c.tx.Now() {
		c.fail(errTimeoutRange)
	}
	return millis
}
