package scripts

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/internal/lua"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// Steps runs a script's commands within the caller's transaction. Perform takes the keys that a command lacks.
type Steps interface {
	call.Nested
	// Output is where the admitted command's reply goes.
	Output() *resp.Writer
	// Allows reports whether the user may run a command, and leaves ACL LOG alone.
	Allows(sp *call.Spec, args [][]byte) bool
	// Route says why the admitted command's keys are not the script's to use in a cluster, if there is a reason.
	Route(anySlot bool) error
	// RefusesWrites, OutOfMemory and Stale return the error that a write, one that adds data, or a read would get.
	RefusesWrites() error
	OutOfMemory() error
	Stale() error
	// Discard keeps all that the transaction has changed from ever being seen or stored. The server is stopping.
	Discard()
	// Leave follows the script's last command.
	Leave()
}

// A run is the script that has a seat. It implements lua.Host.
type run struct {
	seat   *Seat
	caller *call.Call
	srv    Server
	steps  Steps
	script *script
	flags  flags
	wrote  bool
	// large says that it holds Runner.large.
	large bool
	// sent is about the bytes of the script's writes and messages, which are held until it ends.
	sent int64
	// fault is the panic of a command, which Lua would otherwise catch as an error.
	fault string
}

func (s *Seat) run(c *call.Call, srv Server, sc *script, keys, args [][]byte) error {
	if s.confined {
		for _, key := range keys {
			if err := c.Tx.NeedLinks(key); err != nil {
				return err
			}
		}
	}
	current := &s.current
	*current = run{seat: s, caller: c, srv: srv, steps: srv.EnterScript(), script: sc, flags: sc.flags}
	defer func() {
		c.Tx.Reclaim() // after a panic
		if current.large {
			s.runner.large.Unlock()
		}
		current.steps.Leave()
		*current = run{}
	}()
	if err := current.admit(); err != nil {
		return err
	}
	s.begin()
	// The reply is the script's, so it is bounded by the script's memory. It may not be refused: the script has written.
	budget := c.Out.Budget
	c.Out.Budget = nil
	err := s.vm.Run(lua.Run{Program: sc.program, Name: sc.digest, Keys: keys, Args: args, Host: current,
		MemoryLimit: c.Server.Settings().ScriptMemoryLimit}, c.Out)
	c.Out.Budget = budget
	c.Tx.Reclaim()
	if s.end() {
		s.runner.torn.Store(true)
		current.steps.Discard()
	}
	if current.fault != "" {
		panic(current.fault)
	} else if err != nil {
		return call.Error(err.Error())
	}
	return nil
}

// admit refuses a script whose flags show that it could not finish.
func (r *run) admit() error {
	readOnly := r.caller.Spec.Is(call.FlagReadOnly)
	if r.flags&allowStale == 0 && r.steps.Stale() != nil {
		return r.steps.Stale()
	}
	switch {
	case r.flags&noCluster != 0 && r.caller.InCluster():
		return call.Errorf("Can not run script on cluster, 'no-cluster' flag is set.")
	case r.flags&noWrites != 0:
	case r.flags&declared == 0 && readOnly:
		r.flags |= noWrites
	case r.flags&declared == 0:
	case readOnly:
		return call.Errorf("Can not execute a script with write flag using *_ro command.")
	case r.steps.RefusesWrites() != nil:
		return r.steps.RefusesWrites()
	case r.flags&allowOOM == 0:
		return r.steps.OutOfMemory()
	}
	return nil
}

// Call implements lua.Host.
func (r *run) Call(args [][]byte, resp3 bool) (reply []byte) {
	defer func() {
		if fault := recover(); fault != nil {
			r.fault = fmt.Sprintf("%v, in a script's command\n%s", fault, debug.Stack())
			r.seat.vm.Stop(string(call.ErrInternal))
		}
	}()
	out := r.steps.Output()
	out.RESP3 = resp3
	if err := r.perform(args); err != nil {
		out.Buf = out.Buf[:0]
		out.Error(call.ReplyText(err))
	}
	return out.Buf
}

func (r *run) perform(args [][]byte) error {
	sp, err := r.srv.Table().Resolve(args)
	switch {
	case sp == nil:
		return call.Errorf("Unknown Redis command called from script")
	case err != nil:
		return call.Errorf("Wrong number of args calling Redis command from script")
	case !sp.InScripts():
		return call.Errorf("This Redis command is not allowed from script")
	case !sp.Is(call.FlagStale) && r.steps.Stale() != nil:
		return call.Errorf("Can not execute the command on a stale replica")
	}
	if err := r.steps.Admit(sp, args); err != nil {
		return call.Errorf("ACL failure in script: %s", strings.TrimPrefix(call.ReplyText(err), "NOPERM "))
	}
	if err := r.mayChange(sp); err != nil {
		return err
	}
	if err := r.steps.Route(r.flags&allowCrossSlot != 0); err != nil {
		return err
	}
	if sp.Is(call.FlagWrite) && !r.wrote {
		r.wrote = r.seat.beginWriting()
		if !r.wrote {
			return errKilled
		}
	}
	if sp.WritesOrPublishes() {
		const perArgument = 16
		for _, arg := range args {
			r.sent += int64(len(arg)) + perArgument
		}
	}
	err = r.steps.Perform()
	r.seat.stopIfTorn()
	return err
}

// mayChange judges a command by what it does. After the first write nothing is refused, so that the script can finish.
func (r *run) mayChange(sp *call.Spec) error {
	switch {
	case r.flags&noWrites != 0 && sp.WritesOrPublishes():
		return call.Errorf("Write commands are not allowed from read-only scripts.")
	case r.wrote || !sp.Is(call.FlagWrite):
		return nil
	case r.steps.RefusesWrites() != nil:
		return r.steps.RefusesWrites()
	case sp.Is(call.FlagDenyOOM) && r.flags&(declared|allowOOM) == 0:
		return r.steps.OutOfMemory()
	}
	return nil
}

// Allows implements lua.Host.
func (r *run) Allows(args [][]byte) (allowed, known bool) {
	sp, _ := r.srv.Table().Resolve(args)
	return sp != nil && r.steps.Allows(sp, args), sp != nil
}

// Log implements lua.Host.
func (r *run) Log(level int, message string) {
	const maxLength = 4 << 10
	levels := [...]slog.Level{slog.LevelDebug, slog.LevelDebug, slog.LevelInfo, slog.LevelWarn}
	r.srv.Logger().Log(context.Background(), levels[level], "a script says", "script", r.script.digest,
		"text", message[:min(len(message), maxLength)])
}

// Pulse implements lua.Host.
func (r *run) Pulse() (held int64) {
	if r.seat.confined && !r.large {
		r.seat.runner.large.Lock() // its holder waits for no key
		r.large = true
	}
	if threshold := r.caller.Server.Settings().BusyReplyThreshold; r.seat.timer == nil && threshold > 0 {
		logger, digest := r.srv.Logger(), r.script.digest
		r.seat.watch(threshold, func() {
			logger.Warn("a script has run for longer than busy-reply-threshold; clients get BUSY", "script", digest)
		})
	}
	if r.seat.busy.Load() {
		r.caller.Tx.Reserve() // so that those who already wait for its keys get BUSY too
	}
	return max(r.sent, int64(r.caller.Tx.RecordSize()))
}
