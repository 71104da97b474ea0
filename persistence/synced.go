package persistence

import (
	"errors"
	"sync"

	"github.com/ninegrid/ninegrid/internal/base/wakeup"
)

// ErrNoLog says that records are not written to a folder, and so are never synced.
var ErrNoLog = errors.New("the log is off")

// A watermark is a position that others can wait on.
type watermark struct {
	mu       sync.Mutex
	position int64
	moved    chan struct{} // nil while nobody has asked
}

func (w *watermark) get() (position int64, moved <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.moved == nil {
		w.moved = make(chan struct{})
	}
	return w.position, w.moved
}

func (w *watermark) set(position int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if position != w.position && w.moved != nil {
		close(w.moved)
		w.moved = nil
	}
	w.position = position
}

// Synced returns the position up to which the records would survive a power cut, or -1 if there is no log, and a
// channel that closes when that changes. It may be called with keys held.
func (s *Store) Synced() (position int64, advanced <-chan struct{}) { return s.journal.synced.get() }

// Sync forces the records that are written to the disk, whatever appendfsync says.
func (s *Store) Sync() error { return s.journal.sync() }

// RequestSync has the records appended so far written and synced in the background, whatever appendfsync says.
func (s *Store) RequestSync() { wakeup.Send(s.syncWanted) }

// AwaitSynced requests a sync and returns once Synced has reached a position that has been appended. It goes on waiting
// while the log fails, and returns ErrClosed if cancel or the store closes first.
func (s *Store) AwaitSynced(position int64, cancel <-chan struct{}) error {
	if !s.Status().Logging {
		return ErrNoLog
	}
	for {
		synced, advanced := s.Synced()
		if synced >= position {
			return nil
		}
		s.RequestSync()
		select {
		case <-advanced:
		case <-cancel:
			return ErrClosed
		case <-s.stopping.Done():
			return ErrClosed
		}
	}
}
