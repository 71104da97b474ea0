package node

import (
	"io"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// trustAfter is the number of reads after which a connection counts as busy.
const trustAfter = 8

// A directSocket serves a plain socket with one read and one write for each batch. net.Conn would add a read that
// finds nothing before every wait, and tell the scheduler of each call although none can block.
//
// Go's poller is edge-triggered, and forgets earlier events when RawConn.Read is entered. It is therefore safe to wait
// without that extra read only if the read that emptied the socket was in the same RawConn.Read call, so whole batches
// run inside that call. A short read can still hide one thing: an end of input that came with the last bytes.
// idleState.mayHaveInput covers that.
type directSocket struct {
	conn     *conn
	raw      syscall.RawConn
	readable func(fd uintptr) bool
	reads    int
	err      error
}

func (d *directSocket) attach(c *conn) {
	if socket, isPlain := c.stream.(syscall.Conn); isPlain {
		if raw, err := socket.SyscallConn(); err == nil {
			d.conn, d.raw, d.readable = c, raw, d.serve
		}
	}
}

func (d *directSocket) usable() bool { return d.raw != nil }

// pump reads, runs and answers batches until one needs the general loop. Its error is that of a read.
func (d *directSocket) pump() error {
	d.reads = 0
	if err := d.raw.Read(d.readable); err != nil {
		return err
	}
	return d.err
}

// serve returns false to wait for more input.
func (d *directSocket) serve(fd uintptr) (leave bool) {
	c := d.conn
	for {
		room := c.room()
		if len(room) == 0 {
			return true
		}
		n, errno := transfer(unix.SYS_RECVFROM, fd, room, 0)
		switch {
		case errno == unix.EAGAIN:
			c.idle.setMayHaveInput(false)
			return false
		case errno == unix.EINTR:
			continue
		case errno != 0 || n == 0:
			d.err = io.EOF
			return true
		}
		c.received(n)
		c.runBatch()
		if !d.send(fd) || c.next != stepRead || c.woken.Load() || c.dropped.Load() {
			return true
		}
		d.reads++
		if d.reads > trustAfter && n < len(room) && !c.blocked {
			c.idle.setMayHaveInput(true)
			return false
		}
	}
}

// send writes what the socket takes at once, and reports whether that was everything.
func (d *directSocket) send(fd uintptr) bool {
	c := d.conn
	if len(c.unsent()) > 0 && c.clearToSend() {
		if n, errno := transfer(unix.SYS_SENDTO, fd, c.unsent(), unix.MSG_NOSIGNAL); errno == 0 {
			c.advance(n)
		}
	}
	return len(c.unsent()) == 0
}

func transfer(call, fd uintptr, data []byte, flags uintptr) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(call, fd, uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), flags, 0, 0)
	return int(n), errno
}
