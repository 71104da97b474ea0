package monitor

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/client"
	"github.com/ninegrid/ninegrid/commands/internal/container"
)

// The most that an entry of the slow log keeps of a command.
const (
	slowlogMaxArgs  = 32
	slowlogMaxBytes = 128
)

type Slowlog struct {
	mu      sync.Mutex
	entries []slowEntry // oldest first
	nextID  int64
}

type slowEntry struct {
	id, at     int64
	took       time.Duration
	args       []string
	addr, name string
}

func (l *Slowlog) Add(c *call.Call, caller *client.Client, now int64, took time.Duration) {
	if c.Spec.Is(call.FlagRunsQueue) {
		return // its commands are timed one by one
	}
	entry := slowEntry{at: now / 1000, took: took, name: caller.Profile.Read().Name}
	entry.addr, _ = caller.Conn.Addrs()
	for i, arg := range withoutSecrets(c.Spec, c.Args[:min(len(c.Args), slowlogMaxArgs)]) {
		text := string(arg[:min(len(arg), slowlogMaxBytes)])
		if i == slowlogMaxArgs-1 && len(c.Args) > slowlogMaxArgs {
			text = fmt.Sprintf("... (%d more arguments)", len(c.Args)-i)
		} else if len(arg) > slowlogMaxBytes {
			text += fmt.Sprintf("... (%d more bytes)", len(arg)-slowlogMaxBytes)
		}
		entry.args = append(entry.args, text)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	entry.id = l.nextID
	l.nextID++
	l.entries = container.Newest(append(l.entries, entry), c.Server.Settings().SlowlogMaxLen)
}

func runSlowlogGet(c *call.Call, srv Server) error {
	count := int64(10)
	if c.Remaining() > 1 {
		return call.SubcommandSyntax(c)
	} else if c.More() {
		count = c.IntegerIn(-1, math.MaxInt64, call.Error("ERR count should be greater than or equal to -1"))
	}
	if c.Err != nil {
		return c.Err
	}
	l := srv.Slowlog()
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := container.Newest(l.entries, int(min(uint64(count), uint64(len(l.entries)))))
	c.Out.Array(len(entries))
	for _, e := range slices.Backward(entries) {
		c.Out.Array(6)
		c.Out.Int(e.id)
		c.Out.Int(e.at)
		c.Out.Int(e.took.Microseconds())
		call.WriteStringArray(c.Out, e.args)
		call.WriteStrings(c.Out, e.addr, e.name)
	}
	return nil
}

func runSlowlogLen(c *call.Call, srv Server) error {
	l := srv.Slowlog()
	l.mu.Lock()
	defer l.mu.Unlock()
	c.Out.Int(int64(len(l.entries)))
	return nil
}

func runSlowlogReset(c *call.Call, srv Server) error {
	l := srv.Slowlog()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
	c.Out.OK()
	return nil
}
