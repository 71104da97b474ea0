package replication

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/internal/base/wakeup"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/role"
)

const (
	reviewPeriod = 100 * time.Millisecond
	// messageOverhead is about what a queued message takes besides its payload.
	messageOverhead = 64
)

var errTooSlow = errors.New("it fell further behind than the replica class of client-output-buffer-limit allows")

// A feedSet is the replicas of a node and what they have acknowledged. No other lock is taken under its own.
type feedSet struct {
	count                                    atomic.Int32
	fullSyncs, partialSyncs, refusedPartials atomic.Int64
	running                                  sync.WaitGroup

	mu       sync.Mutex
	open     []*feed
	required requirements
	// closing is nil while the set accepts no replicas.
	closing chan struct{}
	// changed, if anyone has asked for it, is closed by the next acknowledgement or departure.
	changed chan struct{}
}

// start begins to accept replicas, and calls review regularly until close.
func (s *feedSet) start(review func()) {
	closing := make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closing = closing
	s.running.Go(func() {
		ticker := time.NewTicker(reviewPeriod)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				review()
			case <-closing:
				return
			}
		}
	})
}

func (s *feedSet) close() {
	s.mu.Lock()
	if s.closing != nil {
		close(s.closing)
		s.closing = nil
	}
	s.mu.Unlock()
	s.abortAll(errors.New("this server is stopping"))
	s.running.Wait()
}

func (s *feedSet) add(f *feed) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing == nil {
		return false
	}
	// A replica that comes back before its old connection has timed out must not be counted twice.
	for _, old := range s.open {
		if old.replica.ID == f.replica.ID {
			old.reader.abort(errors.New("it has connected again"))
		}
	}
	s.open = append(s.open, f)
	s.count.Add(1)
	s.running.Add(1)
	return true
}

func (s *feedSet) remove(f *feed) {
	defer s.running.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = slices.DeleteFunc(s.open, func(other *feed) bool { return other == f })
	s.count.Add(-1)
	s.announce()
}

func (s *feedSet) announce() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// live yields the feeds that have not been aborted, under the lock.
func (s *feedSet) live(yield func(*feed) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.open {
		if f.ctx.Err() == nil && !yield(f) {
			return
		}
	}
}

func (s *feedSet) abortAll(cause error) {
	for f := range s.live {
		f.reader.abort(cause)
	}
}

func (s *feedSet) advance(f *feed, sent int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f.sent = sent
}

func (s *feedSet) post(message frame, limit int64) {
	for f := range s.live {
		f.post(message)
		if limit > 0 && f.messageBytes > limit {
			f.reader.abort(errTooSlow)
		}
	}
}

// post queues a frame behind the records before its position. The feedSet's lock is held.
func (f *feed) post(message frame) {
	f.messages = append(f.messages, message)
	f.messageBytes += int64(len(message.payload)) + messageOverhead
	wakeup.Send(f.reader.wake)
}

// dueMessages notes that the records before a position are on their way, and takes the messages that may follow.
func (s *feedSet) dueMessages(f *feed, sent int64) []frame {
	s.mu.Lock()
	defer s.mu.Unlock()
	f.sent = sent
	n := 0
	for ; n < len(f.messages) && f.messages[n].position <= sent; n++ {
		f.messageBytes -= int64(len(f.messages[n].payload)) + messageOverhead
	}
	due := f.messages[:n]
	f.messages = f.messages[n:]
	if len(f.messages) == 0 {
		f.messages = nil
	}
	return due
}

// acknowledge notes that a replica holds the records before a position. end is the end of the primary's log.
func (s *feedSet) acknowledge(f *feed, position, end int64) (cameOnline bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch now := time.Now(); {
	case position >= end:
		f.freshAt, f.mark, f.markAt = now, end, now
	case f.markAt.IsZero():
		f.mark, f.markAt = end, now
	case position >= f.mark:
		f.freshAt, f.mark, f.markAt = f.markAt, end, now
	}
	cameOnline = !f.replica.Online
	f.replica.Online, f.replica.Offset = true, position
	if f.ctx.Err() == nil { // or the position may be one of a former history
		s.required.note(f.replica.ID, position)
	}
	s.announce()
	return cameOnline
}

// watch returns a channel that the next acknowledgement or departure closes.
func (s *feedSet) watch() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

// holding counts the replicas that have acknowledged an offset. The channel closes when that may have changed.
func (s *feedSet) holding(offset int64) (count int, changed <-chan struct{}) {
	changed = s.watch()
	for f := range s.live {
		if f.replica.Online && f.replica.Offset >= offset {
			count++
		}
	}
	return count, changed
}

// dropSlow disconnects the replicas whose unsent bytes exceed the output buffer limit.
func (s *feedSet) dropSlow(limit config.OutputLimit, end int64) {
	for f := range s.live {
		unsent := f.messageBytes
		if f.sent >= 0 {
			unsent += max(end-f.sent, 0)
		}
		if limit.Soft == 0 || unsent <= limit.Soft {
			f.overSoft = time.Time{}
		} else if f.overSoft.IsZero() {
			f.overSoft = time.Now()
		}
		if limit.Hard > 0 && unsent > limit.Hard || !f.overSoft.IsZero() && time.Since(f.overSoft) > limit.SoftFor {
			f.reader.abort(errTooSlow)
		}
	}
}

// describe counts lag in whole seconds against maxLag, as INFO shows it.
func (s *feedSet) describe(st *role.Status, maxLag time.Duration) {
	st.FullSyncs, st.PartialSyncs = s.fullSyncs.Load(), s.partialSyncs.Load()
	st.RefusedPartials = s.refusedPartials.Load()
	for f := range s.live {
		replica := f.replica
		replica.Lag = time.Since(f.freshAt)
		st.Replicas = append(st.Replicas, replica)
		if replica.Online && replica.Lag.Truncate(time.Second) <= maxLag {
			st.GoodReplicas++
		}
	}
}
