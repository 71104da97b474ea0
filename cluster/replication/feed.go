package replication

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/ninegrid/ninegrid/internal/role"
	"github.com/ninegrid/ninegrid/persistence"
)

// A feed is a primary's end of one replica's connection. It has its own goroutines and only reads the shared backlog,
// so a slow replica delays nobody else.
type feed struct {
	node   *Node
	wire   *wire
	reader reader
	ctx    context.Context

	// The feedSet's lock guards the rest.
	replica role.Replica
	// sent is the position up to which records have left the backlog, or -1 until there is one.
	sent         int64
	messages     []frame
	messageBytes int64
	overSoft     time.Time
	// freshAt is when the replica was last known to hold everything. It becomes markAt once mark is acknowledged.
	freshAt, markAt time.Time
	mark            int64
	// synced is the position up to which the replica's disk holds the log, or -1.
	synced, syncRequested int64
}

// Admit says why a replica cannot be served, if there is a reason.
func (n *Node) Admit(request role.Request) error {
	switch st := n.Status(); {
	case request.Version != protocolVersion:
		return fmt.Errorf("the replica speaks version %d of the replication protocol, and this server version %d",
			request.Version, protocolVersion)
	case request.NodeID == n.id:
		return errors.New("a server cannot be a replica of itself")
	case n.Managed && st.IsReplica: // a primary that restarted may have lost what its replicas still hold
		return errors.New("this node is not its shard's primary")
	case st.Primary != "" && st.Link != role.Connected:
		return errors.New("this server is a replica whose own link is down")
	}
	return nil
}

// Serve feeds an admitted replica until the connection ends, and closes that.
func (n *Node) Serve(conn net.Conn, request role.Request) {
	defer conn.Close()
	ctx, abort := context.WithCancelCause(context.Background())
	defer abort(nil)
	if request.Host == "" {
		request.Host, _, _ = net.SplitHostPort(conn.RemoteAddr().String()) // a Unix socket has none
	}
	f := &feed{
		node: n, wire: n.wireOn(conn), ctx: ctx,
		reader:  reader{wake: make(chan struct{}, 1), abort: abort},
		replica: role.Replica{ID: request.NodeID, Host: request.Host, Port: request.Port}, sent: -1, synced: -1, freshAt: time.Now(),
	}
	if !n.feeds.add(f) {
		return
	}
	defer n.feeds.remove(f)
	defer n.backlog.release(&f.reader)
	if !n.hasReplicated.Swap(true) {
		_ = n.saveRole() // it has logged the error
	}
	var helpers sync.WaitGroup
	helpers.Go(func() { abort(f.readAcks()) })
	helpers.Go(func() { f.wire.beat(ctx.Done(), func() frame { return frame{kind: framePing} }) })
	context.AfterFunc(ctx, func() { conn.Close() })
	abort(f.run(request))
	helpers.Wait()
	n.Logger.Warn("lost a replica", "replica", f.name(), "cause", context.Cause(ctx))
}

// name reads only the fields that never change, and so needs no lock.
func (f *feed) name() string {
	return role.Replica{Host: f.replica.Host, Port: f.replica.Port}.Addr()
}

func (f *feed) run(request role.Request) error {
	if err := f.synchronize(request); err != nil {
		return err
	}
	for {
		if err := f.sendAvailable(); err != nil {
			return err
		}
		select {
		case <-f.reader.wake:
		case <-f.ctx.Done():
			return nil
		}
	}
}

func (f *feed) synchronize(request role.Request) error {
	n := f.node
	if history, ok := n.backlog.resume(&f.reader, request.HistoryID, request.Offset); ok {
		n.feeds.partialSyncs.Add(1)
		n.Logger.Info("a replica resumes", "replica", f.name(), "offset", request.Offset)
		return f.wire.send(frame{frameContinue, request.Offset, history.Marshal()})
	}
	n.feeds.fullSyncs.Add(1)
	if request.Offset > 0 {
		n.feeds.refusedPartials.Add(1)
	}
	n.Logger.Info("sending a snapshot to a replica", "replica", f.name())
	offer := n.Store.Cut()
	if err := f.wire.send(frame{framePing, offer.Position, offer.History.Marshal()}); err != nil {
		return err
	}
	return n.Store.Send(snapshotWriter{f.wire}, func(cut persistence.Cut) {
		n.backlog.pin(&f.reader, cut)
		n.feeds.advance(f, cut.Position)
	})
}

// sendAvailable sends each message after the records that were applied before it was published.
func (f *feed) sendAvailable() error {
	for {
		position, records := f.node.backlog.take(&f.reader)
		if len(records) > 0 {
			if err := f.wire.queue(frame{frameRecords, position, records}); err != nil {
				return err
			}
		}
		for _, message := range f.node.feeds.dueMessages(f, position+int64(len(records))) {
			if err := f.wire.queue(message); err != nil {
				return err
			}
		}
		if len(records) == 0 {
			return f.wire.flush()
		}
	}
}

func (f *feed) readAcks() error {
	for {
		ack, err := f.wire.receive(0)
		switch {
		case err != nil:
			return err
		case ack.kind == frameAck:
			_, end := f.node.backlog.bounds()
			if cameOnline := f.node.feeds.acknowledge(f, ack.position, end); cameOnline {
				f.node.Review()
			}
		case ack.kind == framePing:
			f.node.feeds.noteSynced(f, ack.position)
		default:
			return unexpected(ack)
		}
	}
}

// Forward sends a published message to the replicas. It never waits.
func (n *Node) Forward(m role.Message) {
	if n.feeds.count.Load() > 0 {
		n.feeds.post(frame{frameMessage, n.Offset(), encodeMessage(m)}, n.Settings().OutputLimits.Replica.Hard)
	}
}

// Acknowledged counts the replicas that hold everything before an offset. It never waits.
func (n *Node) Acknowledged(offset int64) int {
	count, _ := n.feeds.holding(offset)
	return count
}

// AwaitReplicas returns when that many replicas hold everything before an offset, or when ctx ends, with the number
// that do. The caller holds no keys.
func (n *Node) AwaitReplicas(ctx context.Context, offset int64, want int) int {
	n.Flush()
	for {
		count, changed := n.feeds.holding(offset)
		if count >= want {
			return count
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return n.Acknowledged(offset)
		}
	}
}

// awaitAll waits until no online replica lacks a record.
func (n *Node) awaitAll(grace time.Duration) {
	n.Flush()
	for timeout := time.After(grace); ; {
		count, changed := n.feeds.holding(n.Offset())
		if count >= n.Acknowledged(0) {
			return
		}
		select {
		case <-changed:
		case <-timeout:
			return
		}
	}
}

// DropReplicas closes every replica's connection.
func (n *Node) DropReplicas() { n.feeds.abortAll(errors.New("this server dropped it")) }
