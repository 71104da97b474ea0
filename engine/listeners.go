package engine

import (
	"container/list"
	"strings"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/engine/internal/table"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// listeners are those who want to hear of changes to one key. The stripe's sideMu guards them.
type listeners struct {
	key      dbKey
	watches  map[*Watch]struct{}
	waiters  list.List // of *Waiter, oldest first
	onDelete int       // waiters with OnDelete
}

// listen changes the listeners of a key, which exist for as long as anyone listens.
func (ks *Keyspace) listen(k dbKey, change func(*listeners)) {
	s := ks.lockSide(table.SumString(k.key))
	defer s.sideMu.Unlock()
	l := s.listeners[k]
	if l == nil {
		l = &listeners{key: k}
		s.setListeners(k, l)
	}
	change(l)
	if len(l.watches) == 0 && l.waiters.Len() == 0 {
		s.setListeners(k, nil)
	}
}

// lockSide returns the stripe of a key, which need not be held, with its sideMu locked.
func (ks *Keyspace) lockSide(sum uint64) *stripe {
	for {
		index := ks.stripeOf(sum)
		s := &ks.stripes[index]
		s.sideMu.Lock()
		if ks.stripeOf(sum) == index {
			return s
		}
		s.sideMu.Unlock()
	}
}

// setListeners files a key's listeners, or with nil drops them.
func (s *stripe) setListeners(k dbKey, l *listeners) {
	switch {
	case l == nil:
		delete(s.listeners, k)
	case s.listeners == nil:
		s.listeners = map[dbKey]*listeners{k: l}
	default:
		s.listeners[k] = l
	}
	s.listening.Store(int32(len(s.listeners)))
}

// alert tells the listeners of a key that it has changed: it breaks their watches and queues their waiters for Release.
func (tx *Tx) alert(s *stripe, k dbKey) {
	s.sideMu.Lock()
	defer s.sideMu.Unlock()
	if l := s.listeners[k]; l != nil {
		tx.alertAll(l)
	}
}

func (tx *Tx) alertAll(l *listeners) {
	for w := range l.watches {
		w.broken.Store(true)
	}
	if n := len(tx.ready); l.waiters.Len() > 0 && (n == 0 || tx.ready[n-1] != l.key) {
		tx.ready = append(tx.ready, l.key)
	}
}

// A Watch is the set of keys that a transaction depends on. The zero value is empty.
type Watch struct {
	existed map[dbKey]bool
	broken  atomic.Bool
}

// Watch adds a key to w.
func (tx *Tx) Watch(w *Watch, key []byte) error {
	// Exclusive, so that no write is half done, and so that reclaiming an expired key does not count as a change.
	fx, err := tx.open(raw.String(key), Exclusive)
	if err != nil {
		return err
	}
	k := dbKey{tx.DB, strings.Clone(fx.key)}
	if _, watched := w.existed[k]; watched {
		return nil
	}
	if fx.entry != nil && !tx.visible(fx.entry) && !tx.ks.replica.Load() && len(linksOf(fx.entry)) == 0 { // links need more locks
		fx.expire()
	}
	if w.existed == nil {
		w.existed = map[dbKey]bool{}
	}
	w.existed[k] = tx.visible(fx.entry)
	tx.EndCommand()
	tx.ks.listen(k, func(l *listeners) {
		if l.watches == nil {
			l.watches = map[*Watch]struct{}{}
		}
		l.watches[w] = struct{}{}
	})
	return nil
}

// Len is the number of keys watched.
func (w *Watch) Len() int { return len(w.existed) }

// WantWatched makes the next Lock take w's keys.
func (tx *Tx) WantWatched(w *Watch) {
	for k := range w.existed {
		tx.Want([]byte(k.key), Exclusive)
	}
}

// Intact reports that none of w's keys, which are held, has been written or has expired.
func (tx *Tx) Intact(w *Watch) bool {
	defer func(db int) { tx.DB = db }(tx.DB)
	for k, existed := range w.existed {
		var p place
		tx.DB = k.db
		if tx.locate(&p, k.key, table.SumString(k.key), Exclusive) != nil || existed != tx.visible(p.entry) {
			return false
		}
	}
	return !w.broken.Load()
}

// Unwatch empties w.
func (ks *Keyspace) Unwatch(w *Watch) {
	for k := range w.existed {
		ks.listen(k, func(l *listeners) { delete(l.watches, w) })
	}
	w.existed = nil
	w.broken.Store(false)
}

// A Waiter is a blocked command.
type Waiter struct {
	// Retry is called after one of the keys has changed, by the goroutine that changed it and on its Tx, which holds
	// no locks. Waiters are tried oldest first. It may be called concurrently, and after StopWaiting.
	Retry func(tx *Tx)
	// OnDelete asks for Retry even when the key is missing.
	OnDelete bool

	queued map[dbKey]*list.Element
}

// Wait queues w on keys, which are held, so no change can slip between the command's look and its wait.
func (tx *Tx) Wait(w *Waiter, keys [][]byte) {
	w.queued = make(map[dbKey]*list.Element, len(keys))
	for _, key := range keys {
		if k := (dbKey{tx.DB, string(key)}); w.queued[k] == nil {
			tx.ks.listen(k, func(l *listeners) {
				w.queued[k] = l.waiters.PushBack(w)
				if w.OnDelete {
					l.onDelete++
				}
			})
		}
	}
}

// StopWaiting takes w out of its queues.
func (ks *Keyspace) StopWaiting(w *Waiter) {
	for k, element := range w.queued {
		ks.listen(k, func(l *listeners) {
			l.waiters.Remove(element)
			if w.OnDelete {
				l.onDelete--
			}
		})
	}
	w.queued = nil
}

// Wake makes Release retry the waiters of a key although the key has not changed. It is for a change elsewhere that
// they also depend on.
func (tx *Tx) Wake(key []byte) { tx.ready = append(tx.ready, dbKey{tx.DB, string(key)}) }

// HasWaiters reports that Release has blocked commands to serve.
func (tx *Tx) HasWaiters() bool { return len(tx.ready) > 0 }

// Release unlocks, and then serves the commands that were blocked on the keys that tx changed. The writer serves
// them itself, so they are served in order and before it gets its own reply.
func (tx *Tx) Release() {
	tx.Unlock()
	for len(tx.ready) > 0 {
		k := tx.ready[0]
		tx.ready = tx.ready[1:]
		// One push usually feeds one waiter, so a long queue is copied only if the key outlasts its head.
		if head := tx.serve(k, 1, nil); head != nil {
			tx.serve(k, -1, head)
		}
	}
}

// serve retries up to limit waiters of k, all if it is negative, but not skip. It returns the last one tried.
func (tx *Tx) serve(k dbKey, limit int, skip *Waiter) (last *Waiter) {
	var queue []*Waiter
	exists := tx.exists(k)
	tx.ks.listen(k, func(l *listeners) {
		if !exists && l.onDelete == 0 {
			return
		}
		for e := l.waiters.Front(); e != nil && len(queue) != limit; e = e.Next() {
			queue = append(queue, e.Value.(*Waiter))
		}
	})
	for _, last = range queue {
		if last != skip && (last.OnDelete || tx.exists(k)) {
			last.Retry(tx)
			tx.Unlock()
		}
	}
	return last
}

func (tx *Tx) exists(k dbKey) bool {
	defer func(db int) { tx.DB = db }(tx.DB)
	tx.DB = k.db
	tx.Want([]byte(k.key), Shared)
	tx.Lock()
	defer tx.Unlock()
	var p place
	return tx.locate(&p, k.key, table.SumString(k.key), Shared) == nil && p.entry != nil
}
