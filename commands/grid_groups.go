package commands

import (
	"crypto/rand"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/engine/grid"
)

// groupLapse is how many milliseconds a watch group lasts without a poll.
const groupLapse = 60_000

// A watchGroup belongs to a key's name on this node, whatever the key holds, so it outlasts a grid that is deleted or
// replaced.
type watchGroup struct {
	polled atomic.Int64 // when, in Unix milliseconds

	// mu is taken after any key.
	mu sync.Mutex
	grid.Group
	phases [][]byte
	// frame names the views as last told. It is empty before the first poll and when they must be told afresh.
	frame  string
	origin string // makes frames unique to the group
	frames uint64
}

func (g *watchGroup) nextFrame() {
	g.frames++
	g.frame = g.origin + "-" + strconv.FormatUint(g.frames, 10)
}

type watchedKey struct {
	db  int
	key string
}

// watchGroups are those of one server. The zero value has none.
type watchGroups struct {
	mu       sync.Mutex
	byKey    map[watchedKey]map[string]*watchGroup
	earliest int64 // no group was last polled before it
}

func (w *watchGroups) count(db int, key []byte) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.byKey[watchedKey{db, string(key)}])
}

func (w *watchGroups) find(db int, key, name []byte) (*watchGroup, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if g := w.byKey[watchedKey{db, string(key)}][string(name)]; g != nil {
		return g, nil
	}
	return nil, replyError("NOGROUP no watch group '" + string(excerpt(name)) + "' on key '" + string(excerpt(key)) +
		"'; a group lapses after 60 s without a poll")
}

func (w *watchGroups) findOrAdd(db int, key, name []byte, now int64) *watchGroup {
	w.mu.Lock()
	defer w.mu.Unlock()
	k := watchedKey{db, string(key)}
	if g := w.byKey[k][string(name)]; g != nil {
		return g
	}
	if w.byKey == nil {
		w.byKey = map[watchedKey]map[string]*watchGroup{}
	}
	if w.byKey[k] == nil {
		w.byKey[k] = map[string]*watchGroup{}
	}
	g := &watchGroup{origin: rand.Text()[:16]}
	g.polled.Store(now)
	w.byKey[k][string(name)], w.earliest = g, min(w.earliest, now)
	return g
}

func (w *watchGroups) remove(db int, key, name []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	k := watchedKey{db, string(key)}
	if delete(w.byKey[k], string(name)); len(w.byKey[k]) == 0 {
		delete(w.byKey, k)
	}
}

// sweep removes the groups that have lapsed.
func (w *watchGroups) sweep(now int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now-w.earliest <= groupLapse {
		return
	}
	w.earliest = now
	for k, groups := range w.byKey {
		maps.DeleteFunc(groups, func(_ string, g *watchGroup) bool {
			polled := g.polled.Load()
			if now-polled > groupLapse {
				return true
			}
			w.earliest = min(w.earliest, polled)
			return false
		})
		if len(groups) == 0 {
			delete(w.byKey, k)
		}
	}
}
