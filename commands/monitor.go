package commands

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/resp"
)

func monitoringFamily() family {
	const admin = anytime | flagAdmin
	return family{group: "server", specs: []spec{
		{name: "monitor", arity: 1, flags: admin, run: runMonitor,
			summary: "Streams the commands of every connection, without their secrets."},
		{name: "slowlog", arity: -2, summary: "Inspects the log of slow commands.", sub: []spec{
			{name: "get", arity: -2, flags: admin, run: runSlowlogGet, syntax: "[count]",
				summary: "Returns the latest slow commands: 10 by default, all for -1."},
			{name: "len", arity: 2, flags: admin, run: runSlowlogLen, summary: "Counts the entries."},
			{name: "reset", arity: 2, flags: admin, run: runSlowlogReset, summary: "Empties the log."},
			helpRow(),
		}},
	}}
}

// withoutSecrets returns the arguments as MONITOR and SLOWLOG show them.
func withoutSecrets(sp *spec, args [][]byte) [][]byte {
	from := len(args)
	switch sp.fullName {
	case "auth":
		from = 1
	case "hello":
		from = 2 // even of a malformed command
	case "acl|setuser", "acl|dryrun":
		from = 3
	case "config|set":
		from = firstSecretSetting(args)
	}
	if from >= len(args) {
		return args
	}
	return append(args[:from:from], slices.Repeat([][]byte{[]byte("(redacted)")}, len(args)-from)...)
}

// firstSecretSetting finds where the arguments of CONFIG SET stop being safe to show. A misspelt name may be a
// secret's, and a missing value shifts all that follow, so everything from there on is hidden.
func firstSecretSetting(args [][]byte) int {
	for i := 2; i < len(args); i++ {
		if row, err := config.Find(string(excerpt(args[i]))); err == nil && row.Secret {
			return i + 1
		} else if err != nil && i%2 == 0 {
			return i
		}
	}
	return len(args)
}

// monitors are the sessions in MONITOR.
type monitors struct {
	any atomic.Bool

	mu       sync.Mutex
	sessions map[*Session]struct{}
}

func runMonitor(c *call) error {
	if c.mode == callQueued {
		return errorf("MONITOR isn't allowed for DENY BLOCKING client")
	}
	m := &c.inst.monitors
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sessions = put(m.sessions, c.session, struct{}{})
	m.any.Store(true)
	c.session.modes |= modeMonitor
	c.out.OK()
	return nil
}

func (m *monitors) remove(s *Session) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.sessions, s)
	m.any.Store(len(m.sessions) > 0)
}

func (m *monitors) has(s *Session) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, found := m.sessions[s]
	return found
}

// show reports a command that has run. Its keys are still locked, so conflicting commands appear in their order.
func (m *monitors) show(c *call) {
	if c.spec.is(flagAdmin) {
		return
	}
	now := c.inst.keyspace.Now()
	remote, _ := c.session.conn.Addrs()
	line := fmt.Appendf(nil, "%d.%03d000 [%d %s]", now/1000, now%1000, c.tx.DB, remote)
	for _, arg := range withoutSecrets(c.spec, c.args) {
		line = resp.AppendQuoted(append(line, ' '), arg)
	}
	msg := message{write: func(out *resp.Writer) { out.Status(string(line)) }}
	m.mu.Lock()
	defer m.mu.Unlock()
	for s := range m.sessions {
		s.post(&msg)
	}
}

// The most that an entry of the slow log keeps of a command.
const (
	slowlogMaxArgs  = 32
	slowlogMaxBytes = 128
)

type slowlog struct {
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

func (l *slowlog) add(c *call, took time.Duration) {
	if c.spec.name == "exec" {
		return // its commands are timed one by one
	}
	entry := slowEntry{at: c.inst.keyspace.Now() / 1000, took: took, name: c.session.profile.read().name}
	entry.addr, _ = c.session.conn.Addrs()
	for i, arg := range withoutSecrets(c.spec, c.args[:min(len(c.args), slowlogMaxArgs)]) {
		text := string(arg[:min(len(arg), slowlogMaxBytes)])
		if i == slowlogMaxArgs-1 && len(c.args) > slowlogMaxArgs {
			text = fmt.Sprintf("... (%d more arguments)", len(c.args)-i)
		} else if len(arg) > slowlogMaxBytes {
			text += fmt.Sprintf("... (%d more bytes)", len(arg)-slowlogMaxBytes)
		}
		entry.args = append(entry.args, text)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	entry.id = l.nextID
	l.nextID++
	l.entries = newest(append(l.entries, entry), c.inst.Settings().SlowlogMaxLen)
}

// newest returns the last n entries.
func newest[E any](entries []E, n int) []E { return entries[max(0, len(entries)-n):] }

func runSlowlogGet(c *call) error {
	count := int64(10)
	if c.remaining() > 1 {
		return subcommandSyntax(c)
	} else if c.more() {
		count = c.integerIn(-1, math.MaxInt64, replyError("ERR count should be greater than or equal to -1"))
	}
	if c.err != nil {
		return c.err
	}
	l := &c.inst.slowlog
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := newest(l.entries, int(min(uint64(count), uint64(len(l.entries)))))
	c.out.Array(len(entries))
	for _, e := range slices.Backward(entries) {
		c.out.Array(6)
		c.out.Int(e.id)
		c.out.Int(e.at)
		c.out.Int(e.took.Microseconds())
		writeTexts(c.out, e.args)
		writeFields(c.out, e.addr, e.name)
	}
	return nil
}

func runSlowlogLen(c *call) error {
	c.inst.slowlog.mu.Lock()
	defer c.inst.slowlog.mu.Unlock()
	c.out.Int(int64(len(c.inst.slowlog.entries)))
	return nil
}

func runSlowlogReset(c *call) error {
	c.inst.slowlog.mu.Lock()
	defer c.inst.slowlog.mu.Unlock()
	c.inst.slowlog.entries = nil
	c.out.OK()
	return nil
}
