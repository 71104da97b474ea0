package raftnode

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/control"
	"github.com/ninegrid/ninegrid/internal/topology"
	"github.com/ninegrid/ninegrid/internal/wakeup"
)

const (
	// feedLimit is how far a reader may fall behind, in bytes.
	feedLimit = 256 << 20
	// feedPatience bounds the sending of one frame, which may hold the largest value.
	feedPatience = 30 * time.Second
)

// A feedAsk asks for a mark. The first one of a link also names its keys: those of a move, or else one key.
type feedAsk struct {
	Move uint64
	Key  string
	// Hold asks the source to stop serving the move's slots first.
	Hold bool
}

// A feedFrame continues the copy: a snapshot of the keys, and then their effects.
type feedFrame struct {
	Records []byte
	// Mark answers an ask. The copy now has all that was written before it, and the source still owned the keys.
	Mark bool
	Err  string
}

var errNotServed = errors.New("the source does not serve those keys")

// A feedSource is the sending side of a link ForFeed.
type feedSource struct {
	*Member
	link *control.Link[feedFrame, feedAsk]
	move *topology.Move // nil for a mirror
	keep func(key string) bool
	// serves says whether the node answers for the keys.
	serves func(*topology.View) bool
}

func (m *Member) serveFeed(conn net.Conn) {
	s := &feedSource{Member: m, link: control.NewLink[feedFrame, feedAsk](conn)}
	first, err := s.link.Receive()
	if err != nil {
		return
	}
	if err = s.choose(first); err == nil {
		err = s.run()
	}
	_ = s.link.Send(feedFrame{Err: err.Error()}, m.timeout) // the reader may have gone
}

func (s *feedSource) choose(first feedAsk) error {
	if first.Move == 0 {
		slot := topology.Slot(first.Key)
		s.keep = func(key string) bool { return key == first.Key }
		s.serves = func(v *topology.View) bool { return v.Primary && v.Owns(slot) && !v.Holds(slot) }
		return nil
	}
	behind, cancel := s.while(s.stopping, func(v *topology.View) bool { return v.Version < first.Move })
	defer cancel()
	pause(behind, s.timeout)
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
	ctx, cancel := s.while(s.stopping, s.serves)
	defer cancel()
	feed, err := s.Keyspace.OpenFeed(s.keep, feedLimit, func(chunk []byte) error {
		return s.send(ctx, feedFrame{Records: chunk})
	})
	if err != nil {
		return err
	}
	defer feed.Close()
	asks := make(chan feedAsk)
	go s.readAsks(ctx, cancel, asks)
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

func (s *feedSource) readAsks(ctx context.Context, cancel func(), asks chan<- feedAsk) {
	defer cancel()
	for ask, err := s.link.Receive(); err == nil; ask, err = s.link.Receive() {
		select {
		case asks <- ask:
		case <-ctx.Done():
			return
		}
	}
}

// send passes on only what a client of the source could be shown.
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
	return s.link.Send(frame, feedPatience)
}

// A feedReader is the receiving side. It ends with its context.
type feedReader struct {
	link    *control.Link[feedAsk, feedFrame]
	applier *engine.Applier
	applied chan struct{} // if set, it is signalled after records
	// asking orders a mirror's asks, which timers send: the answer to one may arrive before its Send has returned.
	asking sync.Mutex
}

func (m *Member) openFeed(ctx context.Context, from topology.Node, into *engine.Keyspace) (*feedReader, error) {
	conn, err := m.dial(ctx, from, control.ForFeed)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	return &feedReader{link: control.NewLink[feedAsk, feedFrame](conn), applier: into.NewApplier()}, nil
}

func (r *feedReader) ask(ask feedAsk) error {
	r.asking.Lock()
	defer r.asking.Unlock()
	return r.link.Send(ask, feedPatience)
}

// applyToMark applies frames up to the next mark.
func (r *feedReader) applyToMark() error {
	for {
		frame, err := r.link.Receive()
		if err != nil {
			return err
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
func (r *feedReader) catchUp(ask feedAsk) error {
	if err := r.ask(ask); err != nil {
		return err
	}
	return r.applyToMark()
}
