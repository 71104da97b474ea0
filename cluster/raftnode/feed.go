package raftnode

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/base/wakeup"
	"github.com/ninegrid/ninegrid/internal/control"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// A feed copies keys from another node and keeps the copy current. Slot moves and mirrors both use one. The source
// sends a snapshot of the keys and then their changes. To learn how current its copy is, the reader sends a request,
// and the source answers with a mark once it has sent everything that was written before the request.

const (
	// feedLimit is how far a reader may fall behind, in bytes.
	feedLimit = 256 << 20
	// maxSpareBytes bounds the memory that a reader keeps between frames.
	maxSpareBytes = 4 << 20
	// feedSendTimeout bounds the sending of one frame, which may hold the largest value.
	feedSendTimeout = 30 * time.Second
)

// A feedRequest asks for a mark. The first request on a link also says which keys to copy: those of a move, or else one
// key.
type feedRequest struct {
	Move uint64
	Key  string
	// Hold asks the source to stop serving the move's slots first.
	Hold bool
}

// A feedFrame continues the copy: a snapshot of the keys, and then their effects.
type feedFrame struct {
	Records []byte
	// Mark answers a request. The copy now has all that was written before it, and the source still owned the keys.
	Mark bool
	Err  string
}

var errNotServed = errors.New("the source does not serve those keys")

// A feedSource is the sending side of a link ForFeed.
type feedSource struct {
	*Node
	link *control.Link[feedFrame, feedRequest]
	move *topology.Move // nil for a mirror
	keep func(key string) bool
	// serves says whether the node answers for the keys.
	serves func(*topology.View) bool
}

func (n *Node) serveFeed(conn net.Conn) {
	s := &feedSource{Node: n, link: control.NewLink[feedFrame, feedRequest](conn)}
	first, err := s.link.Receive()
	if err != nil {
		return
	}
	if err = s.choose(first); err == nil {
		err = s.run()
	}
	_ = s.link.Send(feedFrame{Err: err.Error()}, n.timeout) // the reader may have gone
}

func (s *feedSource) choose(first feedRequest) error {
	if first.Move == 0 {
		slot := topology.Slot(first.Key)
		s.keep = func(key string) bool { return key == first.Key }
		s.serves = func(v *topology.View) bool { return v.Primary && v.Owns(slot) && !v.Holds(slot) }
		return nil
	}
	behind, cancel := s.whileView(s.stopping, func(v *topology.View) bool { return v.Version < first.Move })
	defer cancel()
	sleep(behind, s.timeout)
	s.serves = func(v *topology.View) bool {
		return v.Primary && v.Move != nil && v.Move.ID == first.Move && v.Move.From == v.Own.ID
	}
	view := s.view.Load()
	if !s.serves(view) {
		return errNotServed
	}
	s.move, s.keep = view.Move, view.Move.Slots.Mask().Holds
	return nil
}

// run always ends with an error.
func (s *feedSource) run() error {
	ctx, cancel := s.whileView(s.stopping, s.serves)
	defer cancel()
	feed, err := s.Keyspace.OpenFeed(s.keep, feedLimit, func(chunk []byte) error {
		return s.send(ctx, feedFrame{Records: chunk})
	})
	if err != nil {
		return err
	}
	defer feed.Close()
	asks := make(chan feedRequest)
	go s.readRequests(ctx, cancel, asks)
	for frame := (feedFrame{Mark: true}); ; {
		frame.Records, err = feed.Take(frame.Records)
		if err != nil {
			return err
		}
		if err := s.send(ctx, frame); err != nil {
			return err
		}
		select {
		case <-feed.Ready():
			frame.Mark = false
		case ask := <-asks:
			frame.Mark = true
			if ask.Hold && s.move != nil {
				s.hold(s.move)
			}
		case <-ctx.Done():
			return errNotServed
		}
	}
}

func (s *feedSource) readRequests(ctx context.Context, cancel func(), asks chan<- feedRequest) {
	defer cancel()
	for ask, err := s.link.Receive(); err == nil; ask, err = s.link.Receive() {
		select {
		case asks <- ask:
		case <-ctx.Done():
			return
		}
	}
}

// send first waits until the records are as safe as a reply to a client would need them to be.
func (s *feedSource) send(ctx context.Context, frame feedFrame) error {
	tenure, offset := s.Tenure(), s.Host.Offset()
	if err := s.Host.AwaitLog(ctx); err != nil {
		return err
	}
	if !s.AwaitInSync(tenure, offset, ctx.Done()) {
		return errNotServed
	}
	if view, leased := s.View(); !leased || !s.serves(view) {
		return errNotServed
	}
	return s.link.Send(frame, feedSendTimeout)
}

// A feedReader is the receiving side. It ends with its context.
type feedReader struct {
	link    *control.Link[feedRequest, feedFrame]
	applier *engine.Applier
	spare   []byte        // memory for the next frame's records
	applied chan struct{} // if set, it is signalled after records
	// sendMu serialises a mirror's requests. Timers send them, and the answer to one can start the next before the
	// first Send has returned.
	sendMu sync.Mutex
}

func (n *Node) openFeed(ctx context.Context, from topology.Node, into *engine.Keyspace) (*feedReader, error) {
	conn, err := n.dial(ctx, from, control.ForFeed)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	return &feedReader{link: control.NewLink[feedRequest, feedFrame](conn), applier: into.NewApplier()}, nil
}

func (r *feedReader) request(request feedRequest) error {
	r.sendMu.Lock()
	defer r.sendMu.Unlock()
	return r.link.Send(request, feedSendTimeout)
}

// applyToMark applies frames up to the next mark.
func (r *feedReader) applyToMark() error {
	for {
		frame := feedFrame{Records: r.spare}
		err := r.link.ReceiveInto(&frame)
		if err != nil {
			return err
		}
		if cap(frame.Records) <= maxSpareBytes {
			r.spare = frame.Records[:0]
		}
		if frame.Err != "" {
			return errors.New(frame.Err)
		}
		err = r.applier.Apply(frame.Records)
		if len(frame.Records) > 0 {
			wakeup.Send(r.applied)
		}
		if err != nil || frame.Mark {
			return err
		}
	}
}

// catchUp brings the copy up to the moment of the call.
func (r *feedReader) catchUp(ask feedRequest) error {
	if err := r.request(ask); err != nil {
		return err
	}
	return r.applyToMark()
}
