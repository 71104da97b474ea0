package commands

import (
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/client"
	"github.com/ninegrid/ninegrid/commands/internal/connection"
	"github.com/ninegrid/ninegrid/commands/internal/tracking"
)

// What families may do to the caller's own connection. The interfaces that interfaces.go lists describe each method.

func (c *execution) Client() *client.Client        { return &c.session.client }
func (c *execution) Authenticated() bool           { return c.session.Authenticated() }
func (c *execution) OnlyListens() bool             { return c.session.onlyListens() }
func (c *execution) SetProtocol(resp3 bool)        { c.session.setProtocol(resp3) }
func (c *execution) DeliverFirst()                 { c.session.deliverFirst() }
func (c *execution) Afterwards(do func())          { c.session.afterwards(do) }
func (c *execution) ReadFromReplicas(allowed bool) { c.session.readsReplicas = allowed }
func (c *execution) Quit()                         { c.session.closing = true }
func (c *execution) Nest() call.Nested             { return c.session.nest(c.Tx) }

func (c *execution) SelectDB(db int64) bool {
	exists := 0 <= db && db < int64(c.inst.keyspace.Databases())
	if exists {
		c.session.selectDB(int(db))
	}
	return exists
}

func (c *execution) SetReplies(replies connection.Replies) {
	switch replies {
	case connection.AllReplies:
		c.session.modes &^= modeRepliesOff | modeSkipThis
	case connection.NoReplies:
		c.session.modes |= modeRepliesOff
	case connection.SkipNextReply:
		c.session.modes |= modeSkipNext
	}
}

func (c *execution) Reset() {
	s := c.session
	s.endTransaction()
	s.stopListening()
	s.setProtocol(false)
	s.selectDB(0)
	s.client.Profile.Change(func(p *client.Traits) { p.Name, p.NoEvict, p.NoTouch = "", false, false })
	s.client.Memory.SetExempt(false)
	s.tx.NoTouch, s.modes, s.readsReplicas = false, 0, false
	s.tx.HoldTime(0)
	s.logOut()
}

func (c *execution) Confirmed() {
	s := c.session
	s.modes &^= modeSubscribed
	if s.client.Subscribed.Load() {
		s.modes |= modeSubscribed
	}
	if c.Mode == call.Direct {
		s.replyStart = len(c.Out.Buf) // so that CLIENT REPLY OFF does not take it back
	}
}

func (c *execution) StartMonitoring() {
	c.inst.monitors.Add(c.Client())
	c.session.modes |= modeMonitor
}

func (c *execution) Tracker() *tracking.Tracker { return c.session.tracker.Load() }
func (c *execution) StopTracking()              { c.session.stopTracking() }
func (c *execution) Caching() bool              { return c.session.modes&modeCachingThis != 0 }

func (c *execution) StartTracking(t *tracking.Tracker) {
	c.session.tracker.Store(t)
	c.session.modes |= modeTracking
	c.inst.tracking.Add(t)
	c.inst.reviewObserver(c.Tx)
}

func (c *execution) StartCaching() {
	if c.Mode == call.Queued {
		c.session.modes |= modeCachingThis
	} else {
		c.session.modes |= modeCachingNext
	}
}
