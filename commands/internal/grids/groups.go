package grids

import (
	"crypto/rand"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine/grid"
	"github.com/ninegrid/ninegrid/internal/quota"
)

// Server is what the commands on watch groups need of the server.
type Server interface {
	WatchGroups() *WatchGroups
	// NewHolder opens an account in the clients' memory, which pays for watch groups.
	// evict is called, under any lock, if the pool needs the memory back.
	NewHolder(evict func(reason string)) *quota.Holder
}

// groupLapse is how many milliseconds a watch group lasts without a poll.
const groupLapse = 60_000

// A watchGroup belongs to a key's name on this node, whatever the key holds, so it outlasts a grid that is deleted or
// replaced.
type watchGroup struct {
	// polled is in Unix milliseconds. It lies apart, so that a poll that waits does not keep an evicted group alive.
	polled *atomic.Int64
	holder *quota.Holder
	// evicted is the reason, in an empty group without a holder that takes the place of an evicted one.
	evicted string

	// mu is taken after any key.
	mu sync.Mutex
	grid.Group
	charge   quota.Charge
	overhead int64 // the bytes of its names and its place among the groups
	// phases, filters and fields are as GRID.WATCH gave them.
	phases, filters, fields [][]byte
	// frame names the views as last told. It is empty before the first poll and when they must be told afresh.
	frame  string
	origin string // makes frames unique to the group
	frames uint64
}

func (g *watchGroup) nextFrame() {
	g.frames++
	g.frame = g.origin + "-" + strconv.FormatUint(g.frames, 10)
}

// settle follows a command: the group gives up what it no longer needs, and is charged for the rest.
func (g *watchGroup) settle() {
	g.Shrink()
	size := g.overhead + g.Size()
	const perArgument = 24
	for _, args := range [...][][]byte{g.phases, g.filters, g.fields} {
		for _, arg := range args {
			size += perArgument + int64(len(arg))
		}
	}
	g.charge.Set(size)
}

func (g *watchGroup) close() {
	if g.holder != nil {
		g.holder.Close()
	}
}

type watchedKey struct {
	db  int
	key string
}

// WatchGroups are those of one server. The zero value has none.
type WatchGroups struct {
	mu       sync.Mutex
	byKey    map[watchedKey]map[string]*watchGroup
	earliest int64 // no group was last polled before it
}

func (w *WatchGroups) count(db int, key []byte) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	count := 0
	for _, g := range w.byKey[watchedKey{db, string(key)}] {
		if g.evicted == "" {
			count++
		}
	}
	return count
}

func (w *WatchGroups) find(db int, key, name []byte) (*watchGroup, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	g, why := w.byKey[watchedKey{db, string(key)}][string(name)], "a group lapses after 60 s without a poll"
	if g != nil && g.evicted == "" {
		return g, nil
	} else if g != nil {
		why = "it was dropped: " + g.evicted
	}
	return nil, call.Error("NOGROUP no watch group '" + string(call.Excerpt(name)) + "' on key '" + string(call.Excerpt(key)) +
		"'; " + why)
}

// findOrAdd returns a group that the command is about to give observers.
func (w *WatchGroups) findOrAdd(c *call.Call, srv Server, key, name []byte) *watchGroup {
	now := c.Tx.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	k, groupName := watchedKey{c.Tx.DB, string(key)}, string(name)
	if g := w.byKey[k][groupName]; g != nil && g.evicted == "" {
		return g
	}
	if w.byKey == nil {
		w.byKey = map[watchedKey]map[string]*watchGroup{}
	}
	if w.byKey[k] == nil {
		w.byKey[k] = map[string]*watchGroup{}
	}
	g := &watchGroup{origin: rand.Text()[:16], polled: new(atomic.Int64), overhead: int64(512 + len(key) + len(name))}
	g.holder = srv.NewHolder(func(reason string) { w.evict(k, groupName, g, reason) })
	g.charge = g.holder.NewCharge()
	g.Budget = g.charge.Request
	g.polled.Store(now)
	w.byKey[k][groupName], w.earliest = g, min(w.earliest, now)
	return g
}

func (w *WatchGroups) evict(k watchedKey, name string, g *watchGroup, reason string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byKey[k][name] == g {
		w.byKey[k][name] = &watchGroup{polled: g.polled, evicted: reason}
	}
}

func (w *WatchGroups) remove(db int, key, name []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	k := watchedKey{db, string(key)}
	if g := w.byKey[k][string(name)]; g != nil {
		g.close()
	}
	delete(w.byKey[k], string(name))
	if len(w.byKey[k]) == 0 {
		delete(w.byKey, k)
	}
}

// Sweep removes the groups that have lapsed.
func (w *WatchGroups) Sweep(now int64) {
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
				g.close()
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
