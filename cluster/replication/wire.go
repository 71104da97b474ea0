package replication

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/ninegrid/ninegrid/internal/base/codec"
	"github.com/ninegrid/ninegrid/internal/role"
)

const (
	protocolVersion = 1
	// heartbeat is how often each side shows that it is alive.
	heartbeat = 250 * time.Millisecond

	// frameHeader counts the kind, position, length, checksum of the payload, and checksum of those four.
	frameHeader = 1 + 8 + 8 + 8 + 4
	// maxWriteSize bounds one write, so that the time-out measures silence and not size.
	maxWriteSize = 256 << 10
)

type frameKind byte

const (
	frameContinue frameKind = 'C' // the history in which the replica's own goes on
	frameSnapshot frameKind = 'S' // the next bytes of a snapshot
	frameRecords  frameKind = 'R'
	frameMessage  frameKind = 'M'
	frameAck      frameKind = 'A' // from the replica: it holds everything before the position
	// A ping's position and payload are notes that a receiver is free to ignore:
	//   - The primary's payload is its history, ahead of a snapshot.
	//   - The primary's position, if it is later than the last one, asks the replica to fsync its log.
	//   - The replica's ping says how much of its log has been fsynced.
	framePing frameKind = 'P'
)

type frame struct {
	kind     frameKind
	position int64
	payload  []byte
}

// errDamaged is wrapped by the errors for a stream that breaks the protocol.
var errDamaged = errors.New("the replication stream is damaged")

func unexpected(f frame) error {
	return fmt.Errorf("%w: a frame of kind %q is out of place", errDamaged, f.kind)
}

// A timeoutConn fails a read or a write that makes no progress for the time-out.
type timeoutConn struct {
	net.Conn
	timeout func() time.Duration
}

// Setting a deadline fails only on a closed connection, and then so does what follows.
func (c timeoutConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.timeout()))
	return c.Conn.Read(p)
}

func (c timeoutConn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		_ = c.SetWriteDeadline(time.Now().Add(c.timeout()))
		var n int
		n, err = c.Conn.Write(p[written:min(len(p), written+maxWriteSize)])
		written += n
	}
	return written, err
}

// A wire carries frames. One goroutine reads; any may send.
type wire struct {
	in      *bufio.Reader
	payload bytes.Buffer

	sending sync.Mutex
	out     *bufio.Writer
}

func newWire(conn io.ReadWriter) *wire {
	return &wire{in: bufio.NewReaderSize(conn, maxWriteSize), out: bufio.NewWriterSize(conn, maxWriteSize)}
}

func (n *Node) wireOn(conn net.Conn) *wire {
	return newWire(timeoutConn{conn, func() time.Duration { return n.Settings().ReplTimeout }})
}

// queue buffers a frame until the next flush.
func (w *wire) queue(f frame) error {
	w.sending.Lock()
	defer w.sending.Unlock()
	head := append(w.out.AvailableBuffer(), byte(f.kind))
	for _, field := range [...]uint64{uint64(f.position), uint64(len(f.payload)), xxhash.Sum64(f.payload)} {
		head = binary.LittleEndian.AppendUint64(head, field)
	}
	_, _ = w.out.Write(binary.LittleEndian.AppendUint32(head, uint32(xxhash.Sum64(head)))) // an error stays
	_, err := w.out.Write(f.payload)
	return err
}

func (w *wire) flush() error {
	w.sending.Lock()
	defer w.sending.Unlock()
	return w.out.Flush()
}

func (w *wire) send(f frame) error {
	if err := w.queue(f); err != nil {
		return err
	}
	return w.flush()
}

// beat sends a frame at each heartbeat until done is closed. A failure shows in the reads.
func (w *wire) beat(done <-chan struct{}, next func() frame) {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
			if w.send(next()) != nil {
				return
			}
		}
	}
}

// anySize is the limit for frames from a primary, where one record may hold a whole transaction.
const anySize = math.MaxInt64

// receive returns a checked frame, whose payload is valid until the next call. Memory grows only as bytes arrive.
func (w *wire) receive(maxPayload uint64) (frame, error) {
	head, err := w.in.Peek(frameHeader)
	if err != nil {
		return frame{}, err
	}
	order := binary.LittleEndian
	f := frame{kind: frameKind(head[0]), position: int64(order.Uint64(head[1:]))}
	length, sum := order.Uint64(head[9:]), order.Uint64(head[17:])
	if order.Uint32(head[25:]) != uint32(xxhash.Sum64(head[:25])) || length > maxPayload {
		return f, fmt.Errorf("%w: a frame's header is wrong", errDamaged)
	}
	_, _ = w.in.Discard(frameHeader) // it has been peeked
	f.payload, err = w.readPayload(int64(length))
	if err != nil {
		return f, err
	}
	if xxhash.Sum64(f.payload) != sum {
		return f, fmt.Errorf("%w: a frame's checksum is wrong", errDamaged)
	}
	return f, nil
}

func (w *wire) readPayload(length int64) ([]byte, error) {
	w.payload.Reset()
	if w.payload.Cap() > 4*maxWriteSize {
		w.payload = bytes.Buffer{}
	}
	_, err := io.CopyN(&w.payload, w.in, length)
	return w.payload.Bytes(), err
}

// receiveData is receive without the pings.
func (w *wire) receiveData() (frame, error) {
	for {
		if f, err := w.receive(anySize); err != nil || f.kind != framePing {
			return f, err
		}
	}
}

// snapshotWriter sends what it is given as snapshot frames.
type snapshotWriter struct{ *wire }

func (w snapshotWriter) Write(p []byte) (int, error) {
	return len(p), w.queue(frame{kind: frameSnapshot, payload: p})
}

// snapshotReader joins the payloads of snapshot frames. It takes a frame only when it needs one.
type snapshotReader struct {
	*wire
	unread []byte
}

func (r *snapshotReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		f, err := r.receiveData()
		if err != nil {
			return 0, err
		}
		if f.kind != frameSnapshot {
			return 0, unexpected(f)
		}
		r.unread = f.payload
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func encodeMessage(m role.Message) []byte {
	return new(codec.Writer).Bool(m.Shard).String(m.Channel).String(m.Payload).Buf
}

func decodeMessage(payload []byte) (role.Message, error) {
	var r codec.Reader
	r.Reset(payload)
	m := role.Message{Shard: r.Bool(), Channel: string(r.Bytes()), Payload: string(r.Bytes())}
	return m, r.Err()
}
