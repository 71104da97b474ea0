package engine

import (
	"errors"
	"slices"
	"sync"

	"github.com/ninegrid/ninegrid/internal/base/codec"
	"github.com/ninegrid/ninegrid/internal/base/raw"
	"github.com/ninegrid/ninegrid/internal/base/wakeup"
)

// The errors that end a Feed. Its reader starts again with a new one.
var (
	ErrFeedOverrun  = errors.New("the changes came faster than they were taken")
	ErrFeedReplaced = errors.New("the keys were flushed, renamed or replaced")
)

// A Feed collects the effects on some of the keys, so that another keyspace can hold a copy of those.
type Feed struct {
	ks    *Keyspace
	keep  func(key string) bool
	limit int
	ready chan struct{}

	mu      sync.Mutex
	pending []byte
	err     error
}

// OpenFeed emits a snapshot of the keys that keep accepts, as Snapshot does, and returns the Feed that continues it.
// The Feed holds at most limit bytes beyond one record.
func (ks *Keyspace) OpenFeed(keep func(key string) bool, limit int, emit func(chunk []byte) error) (*Feed, error) {
	f := &Feed{ks: ks, keep: keep, limit: limit, ready: make(chan struct{}, 1)}
	if err := ks.snapshotOf(keep, func() { ks.feeds = append(ks.feeds, f) }, emit); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Close stops the Feed. The caller holds no keys.
func (f *Feed) Close() {
	f.ks.stopTheWorld(func() { f.ks.feeds = slices.DeleteFunc(f.ks.feeds, func(g *Feed) bool { return g == f }) })
}

// Ready receives when Take may have something.
func (f *Feed) Ready() <-chan struct{} { return f.ready }

// Take returns the records collected since the last call, and goes on collecting in spare.
func (f *Feed) Take(spare []byte) ([]byte, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	records := f.pending
	f.pending = spare[:0]
	return records, f.err
}

// publish gives a record to the log and the feeds.
func (ks *Keyspace) publish(record []byte) {
	if ks.log != nil {
		ks.log.Append(record)
	}
	for _, f := range ks.feeds {
		f.offer(record)
	}
}

// offer keeps the record's effects on the Feed's keys, as one record.
func (f *Feed) offer(record []byte) {
	last := -1 // where the last effect kept starts; the lock is held from the first
	var r codec.Reader
	for r.Reset(record); r.Len() > 0; {
		start := len(record) - r.Len()
		e := effect{TypeID(r.Byte() &^ moreFollows), r.Uint(), r.Bytes(), r.Bytes()}
		kept := f.keep(raw.String(e.key))
		replaced := e.typeID == typeKeyspace && f.crossedBy(e, kept)
		if !kept && !replaced {
			continue
		}
		if last < 0 {
			f.mu.Lock()
			defer f.announce()
			if len(f.pending) > f.limit {
				f.err = ErrFeedOverrun
			}
		}
		last = len(f.pending)
		if replaced {
			f.err = ErrFeedReplaced
		}
		if f.err != nil {
			f.pending = nil
			return
		}
		f.pending = append(f.pending, record[start:len(record)-r.Len()]...)
		f.pending[last] |= moreFollows
	}
	if last >= 0 {
		f.pending[last] &^= moreFollows
	}
}

// crossedBy reports that a keyspace effect, such as a rename or a flush, also involves keys outside the Feed, and so
// cannot be applied to the copy.
func (f *Feed) crossedBy(e effect, kept bool) bool {
	var r codec.Reader
	r.Reset(e.ops)
	switch Op(r.Byte()) {
	case opRename, opCopy:
		r.Uint()
		return f.keep(raw.String(r.Bytes())) != kept
	case opFlushDB, opFlushAll, opSwapDB:
		return true
	}
	return false
}

// announce releases the lock and wakes the reader.
func (f *Feed) announce() {
	f.mu.Unlock()
	wakeup.Send(f.ready)
}

// breakFeeds ends every Feed. All stripes are held.
func (ks *Keyspace) breakFeeds() {
	for _, f := range ks.feeds {
		f.mu.Lock()
		f.pending, f.err = nil, ErrFeedReplaced
		f.announce()
	}
}
