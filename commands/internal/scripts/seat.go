package scripts

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/internal/lua"
)

// A Seat is where one script at a time runs.
type Seat struct {
	runner *Runner
	// confined says that the seat is for scripts that keep to their declared keys.
	confined bool

	// gate is held by whoever has the seat. When the seat becomes busy the gate is opened, so that those who wait get their
	// answer. watched says that the time until then is running.
	gate          sync.Mutex
	watched, busy atomic.Bool
	// spinning says that one waiter is awake, which is enough.
	spinning atomic.Bool

	// These belong to whoever has the seat.
	vm      *lua.VM
	named   *script // the command's, if the cache had it when the seat was taken
	current run
	timer   *time.Timer   // nil until a script has run for a while
	opened  chan struct{} // closed once the timer has opened the gate

	// mu orders stopping a script with its start, its first write and its end.
	mu                      sync.Mutex
	running, wrote, stopped bool
}

// Confined reports that the seat's script may take no key beyond those that it starts with.
func (s *Seat) Confined() bool { return s.confined }

// await takes the gate.
func (s *Seat) await() {
	if !s.gate.TryLock() && !s.spinForGate() {
		s.gate.Lock()
	}
}

// spinForGate waits for about as long as a short script runs. A mutex does not spin while other goroutines could run, and
// once connections sleep at the gate, each script pays for waking the next.
func (s *Seat) spinForGate() bool {
	const limit = 10 * time.Microsecond
	if !s.spinning.CompareAndSwap(false, true) {
		return false
	}
	defer s.spinning.Store(false)
	for start := time.Now(); time.Since(start) < limit; {
		if s.gate.TryLock() {
			return true
		}
	}
	return false
}

// Leave lets the next script run.
func (s *Seat) Leave() {
	timer := s.timer
	s.timer, s.named = nil, nil
	if timer != nil {
		s.watched.Store(false)
	}
	if timer == nil || timer.Stop() {
		s.gate.Unlock()
		return
	}
	<-s.opened
	s.runner.busy.Add(-1)
	s.busy.Store(false)
}

// watch starts the time after which the seat is busy. Short scripts end before they get here.
func (s *Seat) watch(threshold time.Duration, warn func()) {
	opened := make(chan struct{})
	s.opened = opened
	s.watched.Store(true)
	s.timer = time.AfterFunc(threshold, func() {
		defer close(opened)
		warn()
		s.busy.Store(true)
		s.runner.busy.Add(1)
		s.gate.Unlock()
		s.stopIfClosing()
	})
}

// kill waits for a script that is not short to end or to become busy, and then stops it.
func (s *Seat) kill() error {
	if s.watched.Load() {
		s.gate.Lock()
		defer s.gate.Unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.running || !s.busy.Load():
		return errNotBusy
	case s.wrote:
		return errUnkillable
	}
	s.stop(errKilled)
	return nil
}

func (s *Seat) stopIfClosing() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running && s.busy.Load() && s.runner.closing.Load() {
		s.stop(errClosing)
	}
}

// stopIfTorn follows each of a script's commands, which may have waited for a key of a script that the server has stopped.
func (s *Seat) stopIfTorn() {
	if !s.confined && s.runner.torn.Load() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.stop(errClosing)
	}
}

func (s *Seat) stop(reason call.Error) {
	s.stopped = true
	s.vm.Stop(string(reason))
}

func (s *Seat) begin() {
	if s.vm == nil && s.confined {
		s.vm = lua.NewPlainVM()
	} else if s.vm == nil {
		s.vm = lua.NewVM()
	}
	s.vm.Resume()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running, s.wrote, s.stopped = true, false, false
	if s.busy.Load() && s.runner.closing.Load() { // an earlier script of the transaction made the seat busy
		s.stop(errClosing)
	}
}

// beginWriting makes the script unkillable, and reports whether that came in time.
func (s *Seat) beginWriting() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wrote = !s.stopped
	return s.wrote
}

// end reports whether the script was stopped after it had written.
func (s *Seat) end() (torn bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = false
	return s.stopped && s.wrote
}
