// Package monitor has MONITOR and SLOWLOG, and the records that they show.
package monitor

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/client"
	"github.com/ninegrid/ninegrid/commands/internal/container"
	"github.com/ninegrid/ninegrid/commands/internal/metrics"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// Server is what these commands need of the server.
type Server interface {
	// StartMonitoring sends the caller every command from now on.
	StartMonitoring()
	Slowlog() *Slowlog
	Spikes() *Spikes
	// Metrics includes all that the caller has done so far.
	Metrics() *metrics.Metrics
	Table() *call.Table
}

// Family returns the rows of this package for the command table.
func Family() call.Family {
	const admin = call.Anytime | call.FlagAdmin
	return call.Family{Group: "server", Specs: []call.Spec{
		{Name: "monitor", Arity: 1, Flags: admin, Run: call.With(runMonitor),
			Summary: "Streams the commands of every connection, without their secrets."},
		latencySpec(),
		{Name: "slowlog", Arity: -2, Summary: "Inspects the log of slow commands.", Sub: []call.Spec{
			{Name: "get", Arity: -2, Flags: admin, Run: call.With(runSlowlogGet), Syntax: "[count]",
				Summary: "Returns the latest slow commands: 10 by default, all for -1."},
			{Name: "len", Arity: 2, Flags: admin, Run: call.With(runSlowlogLen), Summary: "Counts the entries."},
			{Name: "reset", Arity: 2, Flags: admin, Run: call.With(runSlowlogReset), Summary: "Empties the log."},
			call.HelpRow(),
		}},
	}}
}

// withoutSecrets returns the arguments as MONITOR and SLOWLOG show them.
func withoutSecrets(sp *call.Spec, args [][]byte) [][]byte {
	if sp.Secrets == nil {
		return args
	}
	from := sp.Secrets(args)
	if from >= len(args) {
		return args
	}
	return append(args[:from:from], slices.Repeat([][]byte{[]byte("(redacted)")}, len(args)-from)...)
}

// Monitors are the clients in MONITOR.
type Monitors struct {
	Active atomic.Bool

	mu      sync.Mutex
	clients map[*client.Client]struct{}
}

func runMonitor(c *call.Call, srv Server) error {
	if c.Mode == call.Queued {
		return call.Errorf("MONITOR isn't allowed for DENY BLOCKING client")
	}
	srv.StartMonitoring()
	c.Out.OK()
	return nil
}

func (m *Monitors) Add(cl *client.Client) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.clients = container.Put(m.clients, cl, struct{}{})
	m.Active.Store(true)
}

func (m *Monitors) Remove(cl *client.Client) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.clients, cl)
	m.Active.Store(len(m.clients) > 0)
}

func (m *Monitors) Has(cl *client.Client) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, found := m.clients[cl]
	return found
}

// Show reports a command that has run. Its keys are still locked, so conflicting commands appear in their order.
func (m *Monitors) Show(c *call.Call, caller *client.Client, now int64) {
	remote, _ := caller.Conn.Addrs()
	m.ShowFrom(remote, c, now)
}

// ShowFrom is Show for a command that names its own sender, as a script's does.
func (m *Monitors) ShowFrom(sender string, c *call.Call, now int64) {
	if c.Spec.Is(call.FlagAdmin) {
		return
	}
	line := fmt.Appendf(nil, "%d.%03d000 [%d %s]", now/1000, now%1000, c.Tx.DB, sender)
	for _, arg := range withoutSecrets(c.Spec, c.Args) {
		line = resp.AppendQuoted(append(line, ' '), arg)
	}
	msg := client.Message{Write: func(out *resp.Writer) { out.Status(string(line)) }}
	m.mu.Lock()
	defer m.mu.Unlock()
	for cl := range m.clients {
		cl.Post(&msg)
	}
}
