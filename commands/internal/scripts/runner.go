package scripts

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/internal/lua"
)

// ErrBusy answers commands while a script has run for longer than busy-reply-threshold.
const ErrBusy call.Error = "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE."

const (
	errNotBusy    call.Error = "NOTBUSY No scripts in execution right now."
	errUnkillable call.Error = "UNKILLABLE Sorry the script already executed write commands against the dataset. " +
		"You can either wait the script termination or kill the server in a hard way using the SHUTDOWN NOSAVE command."
	errKilled  call.Error = "ERR Script killed by user with SCRIPT KILL..."
	errClosing call.Error = "ERR the server is shutting down"
)

// A Runner is a server's scripts. Its zero value is ready, and holds nothing until the first one.
//
// Scripts take turns. One cannot be started again once it has written, so it waits for an undeclared key while it holds
// others, and two that did so could wait for each other for ever. The turn is taken before any key.
type Runner struct {
	cache cache

	// gate is held for a turn. When the turn becomes busy the gate is opened, so that those who wait get their answer.
	gate sync.Mutex
	busy atomic.Bool
	// spinning says that one waiter is awake, which is enough.
	spinning atomic.Bool

	// These belong to whoever has the turn.
	vm      *lua.VM
	current run
	timer   *time.Timer   // nil until a script of the turn has run for a while
	opened  chan struct{} // closed once the timer has opened the gate

	// mu orders stopping a script with its start, its first write and its end.
	mu                               sync.Mutex
	running, wrote, stopped, closing bool
}

// Busy reports that a script has run for longer than busy-reply-threshold.
func (r *Runner) Busy() bool { return r.busy.Load() }

// TakeTurn waits for the running script to end, or returns ErrBusy. The caller holds no keys.
func (r *Runner) TakeTurn() error {
	if !r.gate.TryLock() && !r.spinForGate() {
		r.gate.Lock()
	}
	if r.busy.Load() {
		r.gate.Unlock()
		return ErrBusy
	}
	return nil
}

// spinForGate waits for about as long as a short script runs. A mutex does not spin while other goroutines could run, and
// once connections sleep at the gate, each script pays for waking the next.
func (r *Runner) spinForGate() bool {
	const limit = 10 * time.Microsecond
	if !r.spinning.CompareAndSwap(false, true) {
		return false
	}
	defer r.spinning.Store(false)
	for start := time.Now(); time.Since(start) < limit; {
		if r.gate.TryLock() {
			return true
		}
	}
	return false
}

// EndTurn lets the next script run.
func (r *Runner) EndTurn() {
	timer := r.timer
	r.timer = nil
	if timer == nil || timer.Stop() {
		r.gate.Unlock()
		return
	}
	<-r.opened
	r.busy.Store(false)
}

// watch starts the time after which the turn is busy. Short scripts end before they get here.
func (r *Runner) watch(threshold time.Duration, warn func()) {
	opened := make(chan struct{})
	r.opened = opened
	r.timer = time.AfterFunc(threshold, func() {
		defer close(opened)
		warn()
		r.busy.Store(true)
		r.gate.Unlock()
		r.stopIfClosing()
	})
}

// kill spares a script that ends before it is busy.
func (r *Runner) kill() error {
	if r.TakeTurn() == nil {
		r.EndTurn()
		return errNotBusy
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case !r.running || !r.busy.Load():
		return errNotBusy
	case r.wrote:
		return errUnkillable
	}
	r.stop(errKilled)
	return nil
}

// Close stops any script that is busy, now or later, even one that has written.
func (r *Runner) Close() {
	r.mu.Lock()
	r.closing = true
	r.mu.Unlock()
	r.stopIfClosing()
}

func (r *Runner) stopIfClosing() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closing && r.running && r.busy.Load() {
		r.stop(errClosing)
	}
}

func (r *Runner) stop(reason call.Error) {
	r.stopped = true
	r.vm.Stop(string(reason))
}

func (r *Runner) begin() {
	if r.vm == nil {
		r.vm = lua.NewVM()
	}
	r.vm.Resume()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running, r.wrote, r.stopped = true, false, false
	if r.closing && r.busy.Load() { // an earlier script of the transaction made the turn busy
		r.stop(errClosing)
	}
}

// beginWriting makes the script unkillable, and reports whether that came in time.
func (r *Runner) beginWriting() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wrote = !r.stopped
	return r.wrote
}

// end reports whether the script was stopped after it had written.
func (r *Runner) end() (torn bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = false
	return r.stopped && r.wrote
}
