package raftnode

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/topology"
)

const (
	// mirrorIdle is how long a mirror outlives its last reader.
	mirrorIdle = time.Minute
	// marksPerLag is how often a mirror checks that it is current (see feed.go) within cluster-mirror-max-lag.
	marksPerLag = 10
)

// mirrors are local copies of other nodes' keys, in a keyspace of their own that is neither logged nor replicated.
type mirrors struct {
	keyspace *engine.Keyspace

	mu     sync.RWMutex
	byKey  map[string]*mirror
	closed bool
}

// A mirror is the state of one copied key. Its times are values of Node.uptime.
type mirror struct {
	key string
	// asOf is a time at which the source had nothing that the copy lacks. It is 0 while the copy is incomplete.
	asOf    atomic.Int64
	lastUse atomic.Int64
	lastErr atomic.Pointer[error]
	changed chan struct{}
}

func (ms *mirrors) close() {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	ms.closed = true
}

// Mirrors returns the keyspace that holds the copies.
func (n *Node) Mirrors() *engine.Keyspace { return n.mirrors.keyspace }

// MirrorIsFresh reports whether a key's copy is within the allowed lag. The caller holds the key in Mirrors.
func (n *Node) MirrorIsFresh(key []byte) bool {
	n.mirrors.mu.RLock()
	copied := n.mirrors.byKey[string(key)]
	n.mirrors.mu.RUnlock()
	return copied != nil && n.useMirror(copied)
}

func (n *Node) useMirror(copied *mirror) (fresh bool) {
	now, asOf := n.uptime(), time.Duration(copied.asOf.Load())
	if now-time.Duration(copied.lastUse.Load()) > time.Second {
		copied.lastUse.Store(int64(now))
	}
	return asOf != 0 && now-asOf <= n.Settings().ClusterMirrorMaxLag
}

// AwaitMirrors starts the mirrors that are missing, and waits for at most the allowed lag until all are fresh.
func (n *Node) AwaitMirrors(keys []string) error {
	lag := n.Settings().ClusterMirrorMaxLag
	ctx, cancel := context.WithTimeout(n.stopping, lag)
	defer cancel()
	copies := make([]*mirror, len(keys))
	for i, key := range keys {
		var err error
		copies[i], err = n.startMirror(key)
		if err != nil {
			return err
		}
	}
	for _, copied := range copies {
		for !n.useMirror(copied) {
			if !sleep(ctx, time.Millisecond) {
				return fmt.Errorf("the phase %.64q cannot be read within cluster-mirror-max-lag (%s): %w",
					copied.key, lag, *copied.lastErr.Load())
			}
		}
	}
	return nil
}

// MirrorLags returns how far behind each complete copy may be.
func (n *Node) MirrorLags() (lags []time.Duration) {
	n.mirrors.mu.RLock()
	defer n.mirrors.mu.RUnlock()
	for _, copied := range n.mirrors.byKey {
		if asOf := copied.asOf.Load(); asOf != 0 {
			lags = append(lags, n.uptime()-time.Duration(asOf))
		}
	}
	return lags
}

var errMirrorBehind = errors.New("its copy has not caught up")

func (n *Node) startMirror(key string) (*mirror, error) {
	ms := &n.mirrors
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if copied := ms.byKey[key]; copied != nil {
		return copied, nil
	}
	if limit := n.Settings().ClusterMaxMirrors; len(ms.byKey) >= limit || ms.closed {
		return nil, fmt.Errorf("the node mirrors as many phases as cluster-max-mirrors allows (%d)", limit)
	}
	if ms.byKey == nil {
		ms.byKey = map[string]*mirror{}
	}
	copied := &mirror{key: key, changed: make(chan struct{}, 1)}
	copied.lastUse.Store(int64(n.uptime()))
	copied.lastErr.Store(&errMirrorBehind)
	ms.byKey[key] = copied
	n.workers.Go(func() { n.keepMirror(copied) })
	return copied, nil
}

func (n *Node) mirrorInUse(copied *mirror) bool {
	return n.uptime()-time.Duration(copied.lastUse.Load()) < mirrorIdle
}

// keepMirror follows the key from node to node, for as long as anyone reads it.
func (n *Node) keepMirror(copied *mirror) {
	ctx, cancel := context.WithCancel(n.stopping)
	defer cancel()
	n.workers.Go(func() { n.wakeReaders(ctx, copied) })
	for more := true; more && n.mirrorInUse(copied); more = sleep(n.stopping, n.tick()/10) {
		err := n.followKey(copied)
		copied.lastErr.Store(&err)
	}
	n.mirrors.discard(copied)
	n.mirrors.mu.Lock()
	defer n.mirrors.mu.Unlock()
	delete(n.mirrors.byKey, copied.key)
}

// wakeReaders retries the commands that are blocked on the key: when its copy changes, and often enough to find out
// that it has fallen behind.
func (n *Node) wakeReaders(ctx context.Context, copied *mirror) {
	tx, key := n.Keyspace.NewTx(), []byte(copied.key)
	for {
		select {
		case <-copied.changed:
		case <-time.After(n.Settings().ClusterMirrorMaxLag / 2):
		case <-ctx.Done():
			return
		}
		tx.Wake(key)
		tx.Release()
	}
}

func (ms *mirrors) discard(copied *mirror) {
	copied.asOf.Store(0)
	tx, key := ms.keyspace.NewTx(), []byte(copied.key)
	tx.Want(key, engine.Exclusive)
	tx.Lock()
	defer tx.Release()
	tx.Discard(key)
	tx.Commit()
}

// followKey copies the key afresh from its primary, and keeps up with it. It always ends with an error.
func (n *Node) followKey(copied *mirror) error {
	slot := topology.Slot(copied.key)
	source := n.view.Load().PrimaryOf(slot)
	if source == nil {
		return errors.New("its slot has no primary")
	}
	ctx, cancel := n.whileView(n.stopping, func(v *topology.View) bool {
		now := v.PrimaryOf(slot)
		return now != nil && now.ID == source.ID
	})
	defer cancel()
	feed, err := n.openFeed(ctx, *source, n.mirrors.keyspace)
	if err != nil {
		return err
	}
	feed.applied = copied.changed
	n.mirrors.discard(copied)
	copied.lastErr.Store(&errMirrorBehind)
	asked := n.uptime()
	for err = feed.catchUp(feedRequest{Key: copied.key}); err == nil && n.mirrorInUse(copied); {
		copied.asOf.Store(int64(asked))
		// Changes are applied as they come, while a timer sends the next request for a mark.
		wait := n.Settings().ClusterMirrorMaxLag/marksPerLag - (n.uptime() - asked)
		asked = n.uptime() + max(wait, 0)
		timer := time.AfterFunc(wait, func() {
			if feed.request(feedRequest{}) != nil {
				cancel()
			}
		})
		err = feed.applyToMark()
		timer.Stop()
	}
	if err == nil {
		return errMirrorBehind
	}
	return err
}
