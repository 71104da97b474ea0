package replication

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/role"
	"github.com/ninegrid/ninegrid/persistence"
)

const (
	firstRetry = 20 * time.Millisecond
	lastRetry  = 500 * time.Millisecond
	// lastSyncRetry is longer because each failed full sync costs the primary a snapshot.
	lastSyncRetry = 10 * time.Second
	// ackEvery bounds the bytes that are applied between acknowledgements while more keep coming.
	ackEvery = 256 << 10
)

// A link is a replica's end: one goroutine that connects to the primary, again and again, and applies what it sends.
type link struct {
	node    *Node
	addr    string
	applier *engine.Applier
	cancel  context.CancelFunc
	done    chan struct{}
	// acked is what the primary may be told on this connection, or -1.
	acked atomic.Int64
	// setAside is the cut at which a copy of the data was last kept.
	setAside persistence.Cut
}

func (n *Node) startLink(addr string) *link {
	ctx, cancel := context.WithCancel(context.Background())
	l := &link{node: n, addr: addr, applier: n.Keyspace.NewApplier(), cancel: cancel, done: make(chan struct{})}
	go l.run(ctx)
	return l
}

// stop returns once nothing more will be applied or acknowledged.
func (l *link) stop() {
	l.cancel()
	<-l.done
}

func (l *link) run(ctx context.Context) {
	defer close(l.done)
	for pause := firstRetry; ; {
		began := time.Now()
		err := l.connect(ctx)
		if ctx.Err() != nil {
			return
		}
		switch reached := l.noteDown(err); {
		case reached == role.Connected && time.Since(began) > lastRetry:
			pause = firstRetry
		case reached == role.Syncing || errors.Is(err, errUnrelated): // the primary has begun a snapshot
			pause = min(2*pause, lastSyncRetry)
		default:
			pause = min(2*pause, lastRetry)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// noteDown logs each new cause once, and returns the state that the link had reached.
func (l *link) noteDown(err error) (reached role.Link) {
	cause, isNew := err.Error(), false
	if errors.Is(err, io.EOF) {
		cause = "the primary closed the connection"
	}
	l.node.Host.SetLinkDown(true)
	l.node.update(func(st *role.Status) {
		reached, isNew = st.Link, st.LinkError != cause
		st.Refusing = errors.Is(err, errUnrelated)
		st.Link, st.LinkError = role.Connecting, cause
		if reached == role.Connected {
			st.DownSince = time.Now()
		}
	})
	if isNew {
		l.node.Logger.Warn("the link to the primary is down; retrying", "primary", l.addr, "cause", cause)
	}
	return reached
}

// connect runs one connection, which always ends in an error.
func (l *link) connect(ctx context.Context) error {
	n := l.node
	conn, err := Dial(ctx, l.addr, n.Settings())
	if err != nil {
		return err
	}
	var beating sync.WaitGroup
	defer beating.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { conn.Close() })
	if err := n.Store.Await(true, ctx.Done()); err != nil { // the backlog now ends at the cut
		return err
	}
	w := n.wireOn(conn)
	if err := l.ask(w, n.Store.Cut()); err != nil {
		return err
	}
	l.acked.Store(-1)
	beating.Go(func() { w.beat(ctx.Done(), l.keepAlive) })
	if err := l.synchronize(w); err != nil {
		return err
	}
	n.acceptAnyHistory.Store(false)
	beating.Go(func() { l.reportSyncs(ctx, w) })
	n.Host.SetLinkDown(false)
	n.update(func(st *role.Status) {
		st.Link, st.LinkError, st.Refusing, st.DownSince = role.Connected, "", false, time.Time{}
	})
	return l.stream(ctx, w)
}

// keepAlive returns the frame that the replica sends regularly to show that it is alive.
func (l *link) keepAlive() frame {
	if acked := l.acked.Load(); acked >= 0 {
		return frame{kind: frameAck, position: acked}
	}
	return frame{kind: framePing, position: -1}
}

func (l *link) ask(w *wire, cut persistence.Cut) error {
	settings := l.node.Settings()
	port := l.node.Host.Port()
	if settings.TLSReplication {
		port = cmp.Or(settings.TLSPort, port)
	}
	_, _ = w.out.Write(resp.AppendCommand(nil, "REPLSYNC", strconv.Itoa(protocolVersion), l.node.id, cut.History.ID,
		strconv.FormatInt(cut.Position, 10), settings.ReplicaAnnounceIP,
		strconv.Itoa(cmp.Or(settings.ReplicaAnnouncePort, port)))) // flush returns the error
	if err := w.flush(); err != nil {
		return err
	}
	line, err := w.in.ReadSlice('\n')
	switch reply := strings.TrimSpace(string(line)); {
	case reply == "+OK":
		return nil
	case reply == "":
		return cmp.Or(err, errForeign)
	case strings.HasPrefix(reply, "-ERR unknown command"):
		return fmt.Errorf("%w; to copy the data of a Redis, use ninegrid import --from", errForeign)
	case strings.HasPrefix(reply, "-NOAUTH"):
		return errors.New("the primary wants a password: set masterauth")
	case reply[0] == '-':
		return fmt.Errorf("the primary refused: %.200s", reply[1:])
	default:
		return fmt.Errorf("%w: it answered %.40q", errForeign, reply)
	}
}

var errForeign = errors.New("the primary is not a ninegrid server")

func (l *link) synchronize(w *wire) error {
	n := l.node
	first, offered, err := receiveOpening(w)
	switch {
	case err != nil:
		return err
	case first.kind == frameSnapshot:
		return l.load(&snapshotReader{wire: w, unread: first.payload}, offered)
	case first.kind != frameContinue || first.position != n.Offset():
		return unexpected(first)
	}
	history, err := persistence.UnmarshalHistory(first.payload)
	if err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	if history.ID != n.Store.Cut().History.ID {
		n.setHistory(history)
	}
	n.Logger.Info("resumed the primary's log", "primary", l.addr, "offset", first.position)
	return nil
}

// receiveOpening returns the first frame that is no ping, and the primary's cut if a ping has told it.
func receiveOpening(w *wire) (first frame, offered persistence.Cut, err error) {
	for {
		first, err = w.receive(anySize)
		if err != nil || first.kind != framePing {
			return first, offered, err
		}
		if len(first.payload) == 0 {
			continue
		}
		offered.Position = first.position
		offered.History, err = persistence.UnmarshalHistory(first.payload)
		if err != nil {
			return first, offered, fmt.Errorf("%w: %w", errDamaged, err)
		}
	}
}

func (l *link) load(snapshot io.Reader, offered persistence.Cut) error {
	n, start := l.node, time.Now()
	if l.refuses(offered) {
		return errUnrelated
	}
	n.update(func(st *role.Status) { st.Link = role.Syncing })
	n.DropReplicas() // one that is taking a snapshot would hold up this one
	if err := l.keepCopy(offered); err != nil {
		return err
	}
	before := n.Store.Cut()
	_, err := n.Store.Receive("the snapshot from "+l.addr, bufio.NewReader(snapshot))
	cut := n.Store.Cut()
	if err == nil || cut != before { // tidying the folder may fail after the switch
		n.backlog.restartAt(cut)
	}
	if err == nil {
		n.Logger.Info("loaded the primary's snapshot", "primary", l.addr, "offset", cut.Position,
			"took", time.Since(start).Round(time.Millisecond))
	}
	return err
}

// stream applies frames, and acknowledges them once they are as safe as appendfsync asks.
func (l *link) stream(ctx context.Context, w *wire) error {
	n := l.node
	for position := n.Offset(); ; {
		acked := l.acked.Load()
		if acked < 0 || position > acked && (w.in.Buffered() == 0 || position-acked > ackEvery) {
			if err := n.Store.Await(true, ctx.Done()); err != nil {
				return err
			}
			l.acked.Store(position)
			if err := w.send(l.keepAlive()); err != nil {
				return err
			}
		}
		n.update(func(st *role.Status) { st.LastHeard = time.Now() })
		f, err := w.receive(anySize)
		if err != nil {
			return err
		}
		position, err = l.handle(f, position)
		if err != nil {
			return err
		}
	}
}

func (l *link) handle(f frame, position int64) (next int64, err error) {
	switch f.kind {
	case framePing:
		if f.position > 0 {
			l.node.Store.RequestSync()
		}
	case frameMessage:
		message, err := decodeMessage(f.payload)
		if err != nil {
			return 0, fmt.Errorf("%w: %w", errDamaged, err)
		}
		l.node.Host.Deliver(message)
		l.node.Forward(message)
	case frameRecords:
		if f.position != position {
			return 0, fmt.Errorf("%w: records came for offset %d, where %d was due", errDamaged, f.position, position)
		}
		position += int64(len(f.payload))
		return position, l.apply(f.payload, position)
	default:
		return 0, unexpected(f)
	}
	return position, nil
}

// apply applies records. If a failure may have left the data different from the primary's, it switches to a new
// history, so that the next connection needs a full sync.
func (l *link) apply(records []byte, end int64) error {
	err := l.applier.Apply(records)
	if err == nil && l.node.Offset() != end {
		err = errors.New("this replica has changed data by itself")
	}
	if err != nil {
		l.node.setHistory(divergedFrom(l.node.Store.Cut()))
		return fmt.Errorf("cannot apply the primary's log: %w", err)
	}
	return nil
}
