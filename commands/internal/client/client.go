// Package client holds what any goroutine may know of a connection or do to it: read its profile, post it a message,
// or drop it. All else about a connection belongs to its own goroutine, in package commands.
package client

import (
	"sync/atomic"

	"github.com/ninegrid/ninegrid/commands/internal/metrics"
	"github.com/ninegrid/ninegrid/internal/acl"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/quota"
)

// A Conn is the connection behind a Client. Any goroutine may call it, also under data locks, so it never waits.
type Conn interface {
	// Wake makes the connection's goroutine call Session.Poll soon.
	Wake()
	// Disconnect drops the connection, whose goroutine then calls Session.Close.
	Disconnect()
	// Addrs returns both ends as host:port.
	Addrs() (remote, local string)
}

// A Client is one connection, as others see it.
type Client struct {
	ID      uint64
	Conn    Conn
	User    atomic.Pointer[acl.User]
	Profile profile
	Mailbox mailbox
	// Memory is the client's account in the pool of all clients' memory.
	Memory *quota.Holder
	// Subscribed says that it listens to some channel or pattern.
	Subscribed atomic.Bool
	// Ended says that the connection has been dropped or closed, and takes no more commands or messages.
	Ended atomic.Bool

	settings *atomic.Pointer[config.Settings]
	metrics  *metrics.Metrics
}

// Open readies a client to take messages, within the limits of the settings and of its memory.
func (c *Client) Open(memory *quota.Holder, settings *atomic.Pointer[config.Settings], figures *metrics.Metrics) {
	c.Memory, c.settings, c.metrics = memory, settings, figures
	c.Mailbox.charge = memory.NewCharge()
	c.Profile.Opened = figures.Uptime()
	c.Profile.Active.Store(int64(c.Profile.Opened))
}

// Drop closes the connection without a reply.
func (c *Client) Drop() {
	c.Ended.Store(true)
	c.Conn.Disconnect()
}

// FreeBacklog is how many bytes may wait in one of a client's buffers without being charged to its memory.
const FreeBacklog = 4 << 10
