package scripts

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/commands/internal/call"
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
// A script cannot be started again once it has written, so it waits for an undeclared key while it holds others, and two
// that did so could wait for each other for ever. Scripts therefore take turns on one seat. Those that are confined to
// their declared keys never wait in that way, and run side by side on the other seats.
type Runner struct {
	cache cache

	// seats are made for the first script. The first of them is the one that scripts take turns on.
	seats atomic.Pointer[[]Seat]
	// large is held by a confined script that has proved not to be short. So at most two scripts hold much memory.
	large sync.Mutex
	// busy counts the busy seats.
	busy    atomic.Int32
	closing atomic.Bool
	// torn says that a script was stopped after it had written, so some keys hold half of its work.
	torn atomic.Bool
}

// Busy reports that a script has run for longer than busy-reply-threshold.
func (r *Runner) Busy() bool { return r.busy.Load() > 0 }

func (r *Runner) allSeats() []Seat {
	if r.seats.Load() == nil {
		// Seats outnumber the cores, since a script keeps its seat while it waits for its keys or for a core.
		seats := make([]Seat, 1+2*runtime.GOMAXPROCS(0))
		for i := range seats {
			seats[i].runner, seats[i].confined = r, i > 0
		}
		r.seats.CompareAndSwap(nil, &seats)
	}
	return *r.seats.Load()
}

// TakeSeat waits for a seat for a command or a transaction that runs scripts, or returns ErrBusy. The caller holds no keys.
// The seat that it had last, if any, is tried first, since that one is likely to be in the core's cache.
func (r *Runner) TakeSeat(c *call.Call, last *Seat) (*Seat, error) {
	named, seats := r.named(c), r.allSeats()
	seat, taken := &seats[0], false
	if named != nil && named.confined {
		seat, taken = chooseSeat(seats[1:], last)
	}
	if !taken {
		seat.await()
	}
	if seat.busy.Load() {
		seat.gate.Unlock()
		return nil, ErrBusy
	}
	seat.named = named
	return seat, nil
}

// chooseSeat takes a free seat, or else says which to wait for.
func chooseSeat(seats []Seat, last *Seat) (seat *Seat, taken bool) {
	if last != nil && last.confined && last.gate.TryLock() {
		return last, true
	}
	for i := range seats {
		if seats[i].gate.TryLock() {
			return &seats[i], true
		}
	}
	return &seats[rand.IntN(len(seats))], false
}

// kill stops the busy scripts that have not written. It spares a script that ends before it is busy.
func (r *Runner) kill() error {
	outcome, seats := error(errNotBusy), r.allSeats()
	for i := range seats {
		if err := seats[i].kill(); err == nil || outcome != nil && !errors.Is(err, errNotBusy) {
			outcome = err
		}
	}
	return outcome
}

// Close stops any script that is busy, now or later, even one that has written.
func (r *Runner) Close() {
	r.closing.Store(true)
	seats := r.allSeats()
	for i := range seats {
		seats[i].stopIfClosing()
	}
}
