package commands

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// A tracker is one session's choices for CLIENT TRACKING. It never changes.
type tracker struct {
	session                          *Session
	redirect                         *Session // gets the invalidations instead; may be nil
	broadcast, optIn, optOut, noLoop bool
	prefixes                         []string
}

func (t *tracker) redirectID() int64 {
	if t.redirect == nil {
		return 0
	}
	return int64(t.redirect.id)
}

func (t *tracker) broken() bool { return t.redirect != nil && t.redirect.ended.Load() }

// invalidate says that a key has changed, or with nil that all have.
func (t *tracker) invalidate(key *string) {
	if t.broken() {
		t.session.post(&message{write: func(out *resp.Writer) {
			if out.RESP3 {
				out.Push(2)
				out.BulkString("tracking-redir-broken")
				out.Int(t.redirectID())
			}
		}})
		return
	}
	target, subscribed := t.session, false
	if t.redirect != nil {
		target, subscribed = t.redirect, t.session.inst.hub.hasSubscriber(t.redirect)
	}
	target.post(&message{write: func(out *resp.Writer) {
		switch {
		case out.RESP3:
			out.Push(2)
			out.BulkString("invalidate")
		case subscribed:
			out.Push(3)
			writeFields(out, "message", "__redis__:invalidate")
		default:
			return
		}
		if key == nil {
			out.Null()
		} else {
			writeTexts(out, []string{*key})
		}
	}})
}

// tracking remembers who may have cached which key, whatever its database. A read is noted before the key is opened
// and a change is told after it is made, so no cached value can outlive a change unannounced.
type tracking struct {
	// busy says that a change may concern someone. It spares writers the lock while nobody caches anything.
	busy atomic.Bool

	mu         sync.Mutex
	trackers   map[uint64]*tracker // by session id
	broadcasts map[uint64]*tracker // those of them that asked for BCAST
	readers    map[string][]uint64 // sorted ids, some perhaps of sessions that have gone
}

func (tr *tracking) unlock() {
	tr.busy.Store(len(tr.readers)+len(tr.broadcasts) > 0)
	tr.mu.Unlock()
}

func (tr *tracking) clients() int {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return len(tr.trackers)
}

func (tr *tracking) keys() int {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return len(tr.readers)
}

func (tr *tracking) add(t *tracker) {
	tr.mu.Lock()
	defer tr.unlock()
	tr.trackers = put(tr.trackers, t.session.id, t)
	if t.broadcast {
		tr.broadcasts = put(tr.broadcasts, t.session.id, t)
	}
}

// remove reports whether the session was the last that tracked.
func (tr *tracking) remove(id uint64) bool {
	tr.mu.Lock()
	defer tr.unlock()
	delete(tr.broadcasts, id)
	delete(tr.trackers, id)
	if len(tr.trackers) == 0 {
		tr.readers = nil
	}
	return len(tr.trackers) == 0
}

// noteRead remembers a read. Past limit keys, others are invalidated to make room.
func (tr *tracking) noteRead(key string, id uint64, limit int) {
	tr.mu.Lock()
	defer tr.unlock()
	ids := tr.readers[key]
	at, known := slices.BinarySearch(ids, id)
	if known {
		return
	}
	if len(ids) == cap(ids) { // before the list grows, so that it follows the open connections
		ids = slices.DeleteFunc(ids, func(id uint64) bool { return tr.trackers[id] == nil })
		at, _ = slices.BinarySearch(ids, id)
	}
	tr.readers = put(tr.readers, key, slices.Insert(ids, at, id))
	if limit == 0 || len(tr.readers) <= limit {
		return
	}
	for other := range tr.readers {
		if other != key {
			tr.forget(other, 0)
		}
		if len(tr.readers) <= limit {
			return
		}
	}
}

func (tr *tracking) forget(key string, writer uint64) {
	for _, id := range tr.readers[key] {
		if t := tr.trackers[id]; t != nil && !t.broadcast && (!t.noLoop || id != writer) {
			t.invalidate(&key)
		}
	}
	delete(tr.readers, key)
}

func (tr *tracking) changed(key string, writer uint64) {
	if !tr.busy.Load() {
		return
	}
	tr.mu.Lock()
	defer tr.unlock()
	tr.forget(key, writer)
	covers := func(prefix string) bool { return strings.HasPrefix(key, prefix) }
	for id, t := range tr.broadcasts {
		if (!t.noLoop || id != writer) && slices.ContainsFunc(t.prefixes, covers) && t.mayKnowOf(key) {
			t.invalidate(&key)
		}
	}
}

// mayKnowOf keeps broadcasts from naming keys outside the user's rules.
func (t *tracker) mayKnowOf(key string) bool {
	selectors := t.session.user.Load().Rights().Selectors
	for i := range selectors {
		if selectors[i].AllowsKey(key, 0) {
			return true
		}
	}
	return false
}

func (tr *tracking) flushed() {
	tr.mu.Lock()
	defer tr.unlock()
	tr.readers = nil
	for _, t := range tr.trackers {
		t.invalidate(nil)
	}
}
