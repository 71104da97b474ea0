package node

import (
	"sync/atomic"
	"time"
)

const (
	// sweepBudget is how long one sweep may work. While more is due, it rests for as long and goes on.
	sweepBudget = 5 * time.Millisecond
	// shrinkAfter is the silence after which a connection gives up its buffers.
	shrinkAfter = 2 * time.Second
)

func (n *Node) tickPeriod() time.Duration {
	return time.Second / time.Duration(n.Instance.Settings().Hz)
}

// repeat runs a chore, which returns the pause before its next run, until the server stops.
func (n *Node) repeat(chore func() time.Duration) {
	timer := time.NewTimer(n.tickPeriod())
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
			timer.Reset(chore())
		case <-n.stopping.Done():
			return
		}
	}
}

// sweep does not wait beyond a tick for a sweep that a slow command holds up. The next one passes that key by.
func (n *Node) sweep() {
	n.repeat(func() time.Duration {
		done := make(chan bool, 1)
		n.chores.Go(func() { done <- n.Instance.Sweep(sweepBudget) })
		select {
		case more := <-done:
			if more {
				return sweepBudget
			}
			return n.tickPeriod()
		case <-time.After(max(n.tickPeriod(), 2*sweepBudget)):
			return 0
		}
	})
}

// tendClients does all that depends on a client's timing, so that connections need no timers. It takes no data locks.
func (n *Node) tendClients() {
	n.repeat(func() time.Duration {
		now, timeout := time.Now(), n.Instance.Settings().Timeout
		n.clients.each(func(c *conn) { c.tendWrite(now, c.tendQuiet(now, timeout)) })
		n.Instance.Sample()
		return n.tickPeriod()
	})
}

// A quietLevel says how long a connection has moved no bytes.
type quietLevel = int32

const (
	active quietLevel = iota
	paused
	idle
	timedOut
)

// quietState is how tendClients tells a connection that it has been silent.
type quietState struct {
	// level holds for as long as the connection's count of bytes equals moved.
	level atomic.Int32
	moved atomic.Int64
	since time.Time // belongs to tendClients
	// unsure says that the connection waits without having seen its socket empty, and must look once it pauses.
	unsure atomic.Bool
}

func (q *quietState) setUnsure(unsure bool) {
	if q.unsure.Load() != unsure {
		q.unsure.Store(unsure)
	}
}

func (c *conn) bytesMoved() int64 { return c.bytesIn.Load() + c.bytesOut.Load() }

// tendQuiet wakes a connection whose silence has reached a new level, and returns the length of the silence.
func (c *conn) tendQuiet(now time.Time, timeout time.Duration) time.Duration {
	q := &c.quiet
	moved := c.bytesMoved()
	if moved != q.moved.Load() || q.since.IsZero() {
		q.level.Store(active)
		q.moved.Store(moved)
		q.since = now
		return 0
	}
	level, silence := paused, now.Sub(q.since)
	if timeout > 0 && silence > timeout {
		level = timedOut
	} else if silence > shrinkAfter {
		level = idle
	}
	switch changed := q.level.Swap(level) != level; {
	case level == timedOut && c.write.unsent.Load() > 0 && silence > timeout+stuckLimit:
		c.Disconnect() // it cannot be woken from a write
	case moved == 0 && level != timedOut: // it holds nothing, and a wake would break a TLS handshake
	case changed && level > paused, q.unsure.Load():
		c.Wake()
	}
	return silence
}

// restIfQuiet acts on the level of silence before a read, and reports whether the connection stays open.
func (c *conn) restIfQuiet() bool {
	// In this order, a level is never paired with a later count.
	moved, level := c.quiet.moved.Load(), c.quiet.level.Load()
	if level < idle || moved != c.bytesMoved() {
		return true
	}
	c.input.shrink()
	c.session.Shrink()
	c.session.EmptyOut()
	return level != timedOut || c.blocked || c.session.Subscribed()
}
