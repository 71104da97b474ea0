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

// repeat runs a task, which returns the pause before its next run, until the server stops.
func (n *Node) repeat(task func() time.Duration) {
	timer := time.NewTimer(n.tickPeriod())
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
			timer.Reset(task())
		case <-n.stopping.Done():
			return
		}
	}
}

// expiryLoop runs the sweeps that remove expired data. A sweep can get stuck behind a slow command's lock. After one
// tick the loop starts another, which skips the locked key.
func (n *Node) expiryLoop() {
	n.repeat(func() time.Duration {
		done := make(chan bool, 1)
		n.background.Go(func() { done <- n.Instance.Sweep(sweepBudget) })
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

// clientLoop checks every connection's time-outs and output limits on each tick, so that connections need no timers. It
// takes no data locks.
func (n *Node) clientLoop() {
	n.repeat(func() time.Duration {
		now, timeout := time.Now(), n.Instance.Settings().Timeout
		n.clients.each(func(c *conn) { c.checkWrite(now, c.checkIdle(now, timeout)) })
		n.Instance.Sample()
		return n.tickPeriod()
	})
}

// A idleLevel says how long a connection has moved no bytes.
type idleLevel = int32

const (
	active idleLevel = iota
	paused
	idle
	timedOut
)

// idleState is how clientLoop tells a connection that it has been silent.
type idleState struct {
	// level is valid only while the connection's count of bytes equals moved.
	level atomic.Int32
	moved atomic.Int64
	since time.Time // used only by clientLoop
	// mayHaveInput says that the connection began to wait without a read that found the socket empty. It may have
	// missed the end of the input (see directSocket), so clientLoop wakes it to read again once it is silent.
	mayHaveInput atomic.Bool
}

func (q *idleState) setMayHaveInput(may bool) {
	if q.mayHaveInput.Load() != may {
		q.mayHaveInput.Store(may)
	}
}

func (c *conn) bytesMoved() int64 { return c.bytesIn.Load() + c.bytesOut.Load() }

// checkIdle wakes a connection whose silence has reached a new level, and returns the length of the silence.
func (c *conn) checkIdle(now time.Time, timeout time.Duration) time.Duration {
	q := &c.idle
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
	case changed && level > paused, q.mayHaveInput.Load():
		c.Wake()
	}
	return silence
}

// handleIdle runs before a read. It frees an idle connection's buffers, and returns false if it has timed out.
func (c *conn) handleIdle() bool {
	// Load moved before level, so that an old level is never paired with a newer count.
	moved, level := c.idle.moved.Load(), c.idle.level.Load()
	if level < idle || moved != c.bytesMoved() {
		return true
	}
	c.input.shrink()
	c.session.Shrink()
	c.session.EmptyOut()
	return level != timedOut || c.blocked || c.session.Subscribed()
}
