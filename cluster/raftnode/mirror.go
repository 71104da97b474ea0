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
	// marksPerLag is how many marks a mirror asks for within the lag that it may have.
	marksPerLag = 10
)

// mirrors are local copies of other nodes' keys, in a keyspace of their own that is neither logged nor replicated.
type mirrors struct {
	keyspace *engine.Keyspace

	mu     sync.RWMutex
	byKey  map[string]*mirror
	closed bool
}

// A mirror's times are on the clock of uptime.
type mirror struct {
	key string
	// asOf is a time at which the source had nothing that the copy lacks. It is 0 while the copy is incomplete.
	asOf    atomic.Int64
	lastUse atomic.Int64
	trouble atomic.Pointer[error]
	changed chan struct{}
}

func (ms *mirrors) close() {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	ms.closed = true
}

// Mirrors returns the keyspace that holds the copies.
func (m *Member) Mirrors() *engine.Keyspace { return m.mirrors.keyspace }

// MirrorIsFresh reports whether a key's copy is within the allowed lag. The caller holds the key in Mirrors.
func (m *Member) MirrorIsFresh(key []byte) bool {
	m.mirrors.mu.RLock()
	copied := m.mirrors.byKey[string(key)]
	m.mirrors.mu.RUnlock()
	return copied != nil && m.useMirror(copied)
}

func (m *Member) useMirror(copied *mirror) (fresh bool) {
	now, asOf := m.uptime(), time.Duration(copied.asOf.Load())
	if now-time.Duration(copied.lastUse.Load()) > time.Second {
		copied.lastUse.Store(int64(now))
	}
	return asOf != 0 && now-asOf <= m.Settings().ClusterMirrorMaxLag
}

// AwaitMirrors starts the mirrors that are missing, and waits for at most the allowed lag until all are fresh.
func (m *Member) AwaitMirrors(keys []string) error {
	lag := m.Settings().ClusterMirrorMaxLag
	ctx, cancel := context.WithTimeout(m.stopping, lag)
	defer cancel()
	copies := make([]*mirror, len(keys))
	for i, key := range keys {
		var err error
		copies[i], err = m.startMirror(key)
		if err != nil {
			return err
		}
	}
	for _, copied := range copies {
		for !m.useMirror(copied) {
			if !pause(ctx, time.Millisecond) {
				return fmt.Errorf("the phase %.64q cannot be read within cluster-mirror-max-lag (%s): %w",
					copied.key, lag, *copied.trouble.Load())
			}
		}
	}
	return nil
}

// MirrorLags returns how far behind each complete copy may be.
func (m *Member) MirrorLags() (lags []time.Duration) {
	m.mirrors.mu.RLock()
	defer m.mirrors.mu.RUnlock()
	for _, copied := range m.mirrors.byKey {
		if asOf := copied.asOf.Load(); asOf != 0 {
			lags = append(lags, m.uptime()-time.Duration(asOf))
		}
	}
	return lags
}

var errMirrorBehind = errors.New("its copy has not caught up")

func (m *Member) startMirror(key string) (*mirror, error) {
	ms := &m.mirrors
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if copied := ms.byKey[key]; copied != nil {
		return copied, nil
	}
	if limit := m.Settings().ClusterMaxMirrors; len(ms.byKey) >= limit || ms.closed {
		return nil, fmt.Errorf("the node mirrors as many phases as cluster-max-mirrors allows (%d)", limit)
	}
	if ms.byKey == nil {
		ms.byKey = map[string]*mirror{}
	}
	copied := &mirror{key: key, changed: make(chan struct{}, 1)}
	copied.lastUse.Store(int64(m.uptime()))
	copied.trouble.Store(&errMirrorBehind)
	ms.byKey[key] = copied
	m.workers.Go(func() { m.keepMirror(copied) })
	return copied, nil
}

func (m *Member) mirrorInUse(copied *mirror) bool {
	return m.uptime()-time.Duration(copied.lastUse.Load()) < mirrorIdle
}

// keepMirror follows the key from node to node, for as long as anyone reads it.
func (m *Member) keepMirror(copied *mirror) {
	ctx, cancel := context.WithCancel(m.stopping)
	defer cancel()
	m.workers.Go(func() { m.wakeReaders(ctx, copied) })
	for more := true; more && m.mirrorInUse(copied); more = pause(m.stopping, m.tick()/10) {
		err := m.followKey(copied)
		copied.trouble.Store(&err)
	}
	m.mirrors.discard(copied)
	m.mirrors.mu.Lock()
	defer m.mirrors.mu.Unlock()
	delete(m.mirrors.byKey, copied.key)
}

// wakeReaders retries the commands that are blocked on the key: when its copy changes, and often enough to find out
// that it has fallen behind.
func (m *Member) wakeReaders(ctx context.Context, copied *mirror) {
	tx, key := m.Keyspace.NewTx(), []byte(copied.key)
	for {
		select {
		case <-copied.changed:
		case <-time.After(m.Settings().ClusterMirrorMaxLag / 2):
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
	_, fx, _ := tx.Write(key) // it is held, and there is no guard
	fx.Delete()
	tx.Commit()
}

// followKey copies the key afresh from its primary, and keeps up with it. It always ends with an error.
func (m *Member) followKey(copied *mirror) error {
	slot := topology.Slot(copied.key)
	source := m.view.Load().PrimaryOf(slot)
	if source == nil {
		return errors.New("its slot has no primary")
	}
	ctx, cancel := m.while(m.stopping, func(v *topology.View) bool {
		now := v.PrimaryOf(slot)
		return now != nil && now.ID == source.ID
	})
	defer cancel()
	feed, err := m.openFeed(ctx, *source, m.mirrors.keyspace)
	if err != nil {
		return err
	}
	feed.applied = copied.changed
	m.mirrors.discard(copied)
	copied.trouble.Store(&errMirrorBehind)
	asked := m.uptime()
	for err = feed.catchUp(feedAsk{Key: copied.key}); err == nil && m.mirrorInUse(copied); {
		copied.asOf.Store(int64(asked))
		// Changes are applied as they come, while the next ask waits for its time.
		wait := m.Settings().ClusterMirrorMaxLag/marksPerLag - (m.uptime() - asked)
		asked = m.uptime() + max(wait, 0)
		timer := time.AfterFunc(wait, func() {
			if feed.ask(feedAsk{}) != nil {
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
