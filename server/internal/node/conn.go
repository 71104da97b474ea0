package node

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/commands"
)

const (
	handshakeTimeout = 10 * time.Second
	// A closing connection discards input until the client has been silent for lingerPause, or for lingerLimit.
	lingerPause = 10 * time.Millisecond
	lingerLimit = time.Second
	// After wakesPerRead wakes in a row, the connection reads the client's own input for readTurn.
	wakesPerRead = 16
	readTurn     = 100 * time.Microsecond
)

const deniedReply = "-DENIED ninegrid is in protected mode: while it has no password, it serves only clients on its " +
	"own machine. Start it with --requirepass, or with --protected-mode no if the network is trusted.\r\n"

// A conn serves one client on one goroutine, which waits only in the socket's read or write. Others get its
// attention by moving the socket's deadline into the past, so a command costs no timer and no channel.
type conn struct {
	node    *Node
	socket  net.Conn
	stream  net.Conn // the socket, or TLS over it
	direct  directSocket
	session *commands.Session
	input   input
	// sent is how much of session.Out has been written.
	sent int
	next step
	// blocked says that a command waits, and holds up those behind it.
	blocked bool
	// wrote says that the unsent replies acknowledge a change.
	wrote bool
	wakes int

	woken    atomic.Bool
	draining atomic.Bool
	dropped  atomic.Bool
	gone     chan struct{} // closed with dropped

	bytesIn, bytesOut atomic.Int64
	write             writeState
	idle              idleState
}

// A step is what a connection does once its replies are sent.
type step uint8

const (
	stepRead step = iota
	stepRun       // commands may be left in the input
	stepClose
)

func newConn(n *Node, socket net.Conn, secure *tls.Config) *conn {
	c := &conn{node: n, socket: socket, stream: socket, gone: make(chan struct{})}
	if secure != nil {
		c.stream = tls.Server(socket, secure)
	}
	c.direct.attach(c)
	return c
}

func longAgo() time.Time { return time.Unix(1, 0) }

// Wake interrupts the current or next read. Setting a deadline fails only on a closed socket, here and below.
func (c *conn) Wake() {
	if !c.woken.Swap(true) {
		_ = c.socket.SetReadDeadline(longAgo())
	}
}

// Disconnect interrupts everything. It does not close the socket, because that waits for the connection's goroutine.
func (c *conn) Disconnect() {
	if !c.dropped.Swap(true) {
		close(c.gone)
		_ = c.socket.SetDeadline(longAgo())
	}
}

// Addrs names both ends of a Unix socket by its path, as Redis does.
func (c *conn) Addrs() (remote, local string) {
	addr := c.socket.LocalAddr()
	if addr.Network() == "unix" {
		return addr.String() + ":0", addr.String() + ":0"
	}
	return c.socket.RemoteAddr().String(), addr.String()
}

// drop disconnects a client that has done something wrong, and says why in the log.
func (c *conn) drop(reason string) {
	remote, _ := c.Addrs()
	c.node.logger.Warn("dropped a client", "client", remote, "reason", reason)
	c.Disconnect()
}

func (c *conn) run() {
	leave := sync.OnceFunc(func() { c.node.clients.remove(c) })
	defer leave()
	defer c.socket.Close()
	if !c.handshake() {
		return
	}
	inst := c.node.Instance
	if inst.Settings().ProtectedMode && inst.PasswordFree() && !isLocal(c.socket.RemoteAddr()) {
		c.node.clients.rejected.Add(1)
		_, _ = c.stream.Write([]byte(deniedReply)) // it is closed either way
		c.linger()
		return
	}
	c.session = inst.NewSession(c)
	c.input.charge = c.session.NewCharge()
	orderly := c.serve()
	if serve := c.session.Hijacker(); orderly && serve != nil {
		c.hijack(serve, leave)
		orderly = false
	}
	c.session.Close()
	if orderly {
		c.linger()
	}
}

func (c *conn) handshake() bool {
	secure, isTLS := c.stream.(*tls.Conn)
	if !isTLS {
		return true
	}
	ctx, cancel := context.WithTimeout(c.node.stopping, handshakeTimeout)
	defer cancel()
	if err := secure.HandshakeContext(ctx); err != nil {
		c.node.logger.Info("a TLS handshake failed", "client", c.socket.RemoteAddr(), "error", err)
		return false
	}
	return true
}

// serve reports whether the server ended the conversation, with every reply sent.
func (c *conn) serve() (orderly bool) {
	for !c.dropped.Load() {
		c.runBatch()
		switch {
		case !c.flush():
			return false
		case c.next == stepRun:
		case c.next == stepClose || c.draining.Load():
			return true
		case !c.handleIdle() || !c.receive():
			return false
		}
	}
	return false
}

// receive waits for input or a wake, and reports whether the connection is still open.
func (c *conn) receive() bool {
	woken := c.woken.Load()
	if woken {
		c.wakes++
	} else {
		c.wakes = 0
	}
	if woken && c.wakes%wakesPerRead == 0 {
		// A flood of messages must not keep UNSUBSCRIBE from being read. So delay this wake by readTurn.
		_ = c.socket.SetReadDeadline(time.Now().Add(readTurn))
	}
	room := c.room()
	switch {
	case len(room) == 0:
		c.refuseInput()
		return true
	case c.direct.usable():
		return c.afterRead(c.direct.pump())
	}
	return c.afterRead(c.read(room))
}

func (c *conn) room() []byte { return c.input.room(c.node.Instance.Settings().ClientQueryBufferLimit) }

func (c *conn) read(room []byte) error {
	n, err := c.stream.Read(room)
	c.received(n)
	if n > 0 {
		return nil // an error comes again
	}
	return err
}

func (c *conn) received(n int) {
	c.input.extend(n)
	c.bytesIn.Add(int64(n))
}

// afterRead reports whether the connection stays open after a read. If a wake interrupted the read, it resets the
// deadline for the next wake. The caller looks for work only after that, so a wake that comes in between is not lost.
func (c *conn) afterRead(err error) bool {
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return err == nil
	}
	_ = c.socket.SetReadDeadline(time.Time{})
	c.woken.Store(false)
	return !c.dropped.Load()
}

// linger closes our half and discards what the client is still sending. Closing a socket with unread input resets
// it, and the client could then lose its last replies, or the error that says why it was closed.
func (c *conn) linger() {
	half, canHalfClose := c.stream.(interface{ CloseWrite() error })
	if !canHalfClose || half.CloseWrite() != nil {
		return
	}
	c.woken.Store(true) // no more wakes
	discarded := make([]byte, firstInputSize*8)
	for end := time.Now().Add(lingerLimit); time.Now().Before(end) && !c.dropped.Load(); {
		_ = c.socket.SetReadDeadline(time.Now().Add(lingerPause))
		if _, err := c.socket.Read(discarded); err != nil {
			return
		}
	}
}
