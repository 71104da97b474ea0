package node

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/internal/config"
)

const (
	// maxWriteSize bounds one write, so that a long reply shows progress.
	maxWriteSize = 256 << 10
	// stuckLimit is how long a client may go without reading replies once its input buffer is full too.
	stuckLimit = 10 * time.Second
	// An output buffer above maxKeptBuffer goes after so many writes in a row that use little of it, or at once if it
	// is above maxReusedOutput.
	maxSlackWrites  = 512
	maxReusedOutput = 64 << 20
)

// writeState lets clientLoop see a write that may be blocked because the client is not reading.
type writeState struct {
	unsent atomic.Int64
	limit  atomic.Pointer[config.OutputLimit]
	// overSince is used only by clientLoop. It is when it first saw unsent above the soft limit, or zero.
	overSince time.Time
	// smallWrites is used only by the connection. It counts the writes since the output buffer was last well used.
	smallWrites int

	mu sync.Mutex
	// wantsReader asks clientLoop to start readAhead, which closes reader when it returns.
	wantsReader bool
	reader      chan struct{}
	inputFull   atomic.Bool
}

// clearToSend waits until the log holds all that the replies depend on, and reports whether they may go out.
func (c *conn) clearToSend() bool {
	if hard := c.outputLimit().Hard; hard > 0 && int64(len(c.session.Out.Buf)-c.sent) > hard {
		c.dropForOutput()
	}
	if c.dropped.Load() || !c.awaitSafety() {
		c.Disconnect()
		return false
	}
	c.wrote = false
	return true
}

func (c *conn) outputLimit() *config.OutputLimit {
	limits := &c.node.Instance.Settings().OutputLimits
	if c.session.Subscribed() {
		return &limits.PubSub
	}
	return &limits.Normal
}

func (c *conn) dropForOutput() {
	if !c.dropped.Load() {
		c.node.clients.outputDrops.Add(1)
		c.drop("its unsent replies passed client-output-buffer-limit")
	}
}

// unsent returns the next piece to write.
func (c *conn) unsent() []byte {
	out := c.session.Out.Buf[c.sent:]
	return out[:min(len(out), maxWriteSize)]
}

// advance notes that n more bytes were written, and empties the output after the last.
func (c *conn) advance(n int) {
	c.bytesOut.Add(int64(n))
	out := &c.session.Out
	c.sent += n
	if c.sent < len(out.Buf) {
		return
	}
	// A large buffer stays while it is filled again and again, as by a gateway's polls.
	c.write.smallWrites++
	if c.sent > cap(out.Buf)/4 {
		c.write.smallWrites = 0
	}
	if cap(out.Buf) > maxReusedOutput || cap(out.Buf) > maxKeptBuffer && c.write.smallWrites > maxSlackWrites {
		out.Buf = nil
	}
	c.sent = 0
	c.session.EmptyOut()
}

// flush sends the output, however long the client takes, and reports whether the connection is still open.
func (c *conn) flush() bool {
	if len(c.unsent()) == 0 {
		return true
	}
	if !c.clearToSend() {
		return false
	}
	c.session.HoldOut()
	c.beginWrite()
	defer c.endWrite()
	for len(c.unsent()) > 0 {
		c.write.unsent.Store(int64(len(c.session.Out.Buf) - c.sent))
		n, err := c.stream.Write(c.unsent())
		if err != nil {
			return false
		}
		c.advance(n)
	}
	return true
}

func (c *conn) beginWrite() {
	w := &c.write
	w.limit.Store(c.outputLimit())
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wantsReader = c.session.Authenticated()
}

func (c *conn) endWrite() {
	w := &c.write
	w.unsent.Store(0)
	w.mu.Lock()
	reader := w.reader
	w.wantsReader, w.reader = false, nil
	w.mu.Unlock()
	if reader == nil {
		return
	}
	c.Wake()
	<-reader
	w.inputFull.Store(false)
	if c.next == stepRead {
		c.next = stepRun // the reader may have taken input, or a wake
	}
}

// checkWrite applies the soft limit to a write in progress, and starts its reader.
func (c *conn) checkWrite(now time.Time, quietFor time.Duration) {
	w := &c.write
	unsent := w.unsent.Load()
	if unsent == 0 {
		w.overSince = time.Time{}
		return
	}
	switch limit := w.limit.Load(); {
	case limit.Soft == 0 || unsent <= limit.Soft:
		w.overSince = time.Time{}
	case w.overSince.IsZero():
		w.overSince = now
	case now.Sub(w.overSince) > limit.SoftFor:
		c.dropForOutput()
	}
	if w.inputFull.Load() && quietFor > stuckLimit && !c.dropped.Load() {
		c.node.clients.inputDrops.Add(1)
		c.drop("it takes no replies and its input has reached client-query-buffer-limit or the limit of client memory")
	}
	c.startReader()
}

func (c *conn) startReader() {
	w := &c.write
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.wantsReader {
		w.wantsReader, w.reader = false, make(chan struct{})
		go c.readAhead(w.reader)
	}
}

// readAhead takes input while a write waits. Many libraries send a whole pipeline before they read a reply, so a
// server that only waited would wait for ever.
func (c *conn) readAhead(done chan struct{}) {
	defer close(done)
	for c.write.unsent.Load() > 0 {
		room := c.room()
		if len(room) == 0 {
			c.write.inputFull.Store(true)
			return
		}
		if !c.afterRead(c.read(room)) {
			return
		}
	}
}
