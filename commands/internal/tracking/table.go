package tracking

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/client"
	"github.com/ninegrid/ninegrid/commands/internal/container"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// A Tracker is one client's choices for CLIENT TRACKING. It never changes.
type Tracker struct {
	client                           *client.Client
	redirect                         *client.Client // gets the invalidations instead; may be nil
	Broadcast, OptIn, OptOut, noLoop bool
	prefixes                         []string
}

func (t *Tracker) RedirectID() int64 {
	if t.redirect == nil {
		return 0
	}
	return int64(t.redirect.ID)
}

func (t *Tracker) Broken() bool { return t.redirect != nil && t.redirect.Ended.Load() }

// invalidate says that a key has changed, or with nil that all have.
func (t *Tracker) invalidate(key *string) {
	if t.Broken() {
		t.client.Post(&client.Message{Write: func(out *resp.Writer) {
			if out.RESP3 {
				out.Push(2)
				out.BulkString("tracking-redir-broken")
				out.Int(t.RedirectID())
			}
		}})
		return
	}
	target, subscribed := t.client, false
	if t.redirect != nil {
		target, subscribed = t.redirect, t.redirect.Subscribed.Load()
	}
	target.Post(&client.Message{Write: func(out *resp.Writer) {
		switch {
		case out.RESP3:
			out.Push(2)
			out.BulkString("invalidate")
		case subscribed:
			out.Push(3)
			call.WriteStrings(out, "message", "__redis__:invalidate")
		default:
			return
		}
		if key == nil {
			out.Null()
		} else {
			call.WriteStringArray(out, []string{*key})
		}
	}})
}

// Table remembers who may have cached which key, whatever its database. A read is noted before the key is opened
// and a change is told after it is made, so no cached value can outlive a change unannounced.
type Table struct {
	// busy says that a change may concern someone. It spares writers the lock while nobody caches anything.
	busy atomic.Bool

	mu         sync.Mutex
	trackers   map[uint64]*Tracker // by session id
	broadcasts map[uint64]*Tracker // those of them that asked for BCAST
	readers    map[string][]uint64 // sorted ids, some perhaps of sessions that have gone
}

func (tr *Table) unlock() {
	tr.busy.Store(len(tr.readers)+len(tr.broadcasts) > 0)
	tr.mu.Unlock()
}

func (tr *Table) Clients() int {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return len(tr.trackers)
}

func (tr *Table) Keys() int {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return len(tr.readers)
}

func (tr *Table) Add(t *Tracker) {
	tr.mu.Lock()
	defer tr.unlock()
	tr.trackers = container.Put(tr.trackers, t.client.ID, t)
	if t.Broadcast {
		tr.broadcasts = container.Put(tr.broadcasts, t.client.ID, t)
	}
}

// Remove reports whether the session was the last that tracked.
func (tr *Table) Remove(id uint64) bool {
	tr.mu.Lock()
	defer tr.unlock()
	delete(tr.broadcasts, id)
	delete(tr.trackers, id)
	if len(tr.trackers) == 0 {
		tr.readers = nil
	}
	return len(tr.trackers) == 0
}

// NoteRead remembers a read. Past limit keys, others are invalidated to make room.
func (tr *Table) NoteRead(key string, id uint64, limit int) {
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
	tr.readers = container.Put(tr.readers, key, slices.Insert(ids, at, id))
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

func (tr *Table) forget(key string, writer uint64) {
	for _, id := range tr.readers[key] {
		if t := tr.trackers[id]; t != nil && !t.Broadcast && (!t.noLoop || id != writer) {
			t.invalidate(&key)
		}
	}
	delete(tr.readers, key)
}

func (tr *Table) Changed(key string, writer uint64) {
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
func (t *Tracker) mayKnowOf(key string) bool {
	selectors := t.client.User.Load().Rights().Selectors
	for i := range selectors {
		if selectors[i].AllowsKey(key, 0) {
			return true
		}
	}
	return false
}

func (tr *Table) Flushed() {
	tr.mu.Lock()
	defer tr.unlock()
	tr.readers = nil
	for _, t := range tr.trackers {
		t.invalidate(nil)
	}
}
