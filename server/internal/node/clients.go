package node

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/commands/host"
)

// clients is the set of open connections, and the counts that outlive them.
type clients struct {
	accepted, rejected      atomic.Int64
	inputDrops, outputDrops atomic.Int64
	running                 sync.WaitGroup

	mu   sync.Mutex
	open map[*conn]struct{}
	// pastIn and pastOut, with the counts of the open connections, make the totals.
	pastIn, pastOut int64
}

// add refuses a connection beyond limit.
func (cs *clients) add(c *conn, limit int) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if len(cs.open) >= limit {
		cs.rejected.Add(1)
		return false
	}
	if cs.open == nil {
		cs.open = map[*conn]struct{}{}
	}
	cs.open[c] = struct{}{}
	cs.accepted.Add(1)
	cs.running.Add(1)
	return true
}

func (cs *clients) remove(c *conn) {
	defer cs.running.Done()
	cs.mu.Lock()
	defer cs.mu.Unlock()
	delete(cs.open, c)
	cs.pastIn += c.bytesIn.Load()
	cs.pastOut += c.bytesOut.Load()
}

// each calls visit, which must not wait, for every open connection.
func (cs *clients) each(visit func(*conn)) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for c := range cs.open {
		visit(c)
	}
}

// drain has every connection answer the commands that it has read and close, and drops those that are left after the
// time-out. The caller has stopped accepting connections.
func (cs *clients) drain(grace time.Duration) {
	cs.each(func(c *conn) {
		c.draining.Store(true)
		c.Wake()
	})
	drained := make(chan struct{})
	go func() {
		cs.running.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-time.After(grace):
		cs.each((*conn).Disconnect)
		<-drained
	}
}

func (cs *clients) traffic() host.Traffic {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	total := host.Traffic{
		Accepted: cs.accepted.Load(), Rejected: cs.rejected.Load(),
		InputDrops: cs.inputDrops.Load(), OutputDrops: cs.outputDrops.Load(),
	}
	total.BytesIn, total.BytesOut = cs.bytes()
	return total
}

func (cs *clients) bytes() (in, out int64) {
	in, out = cs.pastIn, cs.pastOut
	for c := range cs.open {
		in += c.bytesIn.Load()
		out += c.bytesOut.Load()
	}
	return in, out
}

func (cs *clients) resetTraffic() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	in, out := cs.bytes()
	cs.pastIn -= in
	cs.pastOut -= out
	for _, count := range []*atomic.Int64{&cs.accepted, &cs.rejected, &cs.inputDrops, &cs.outputDrops} {
		count.Store(0)
	}
}
