// Package persistence keeps a keyspace in a data folder: a log of its records, snapshots that replace the older part
// of the log, and recovery from both. docs/file-formats.md describes the files. It is not a supported API.
package persistence

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/config"
)

const (
	// minSegmentSize is small because the wal library keeps the whole of an open segment in memory.
	minSegmentSize = 2 << 20
	// tick is how long a record that no client waits for stays unwritten, and how often a failed log is retried.
	tick = 100 * time.Millisecond
)

// Options are what a Store works with. All are required.
type Options struct {
	Keyspace *engine.Keyspace
	// Settings returns the current settings. Dir and AppendOnly are read once.
	Settings func() *config.Settings
	Logger   *slog.Logger
	// OnFailure hears that the log cannot be written, and then nil once it can. Meanwhile new writes must be refused.
	// It must not wait or call the Store.
	OnFailure func(error)
}

// A Store is the stream of a keyspace's records and the folder that keeps them. Without a folder, or with the log
// off, it still counts positions and feeds its Tap.
//
//	Open -> Recover -> Await, Save... -> Close
type Store struct {
	Options
	folder      folder // empty for none
	lock        *flock.Flock
	journal     *journal
	segmentSize int64

	// stopping is done once Close has been called.
	stopping context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup
	closing  func() error

	// snapshotMu is held by whoever takes or receives a snapshot. It comes before the journal's locks.
	snapshotMu sync.Mutex
	requested  chan struct{}

	mu    sync.Mutex
	state state
}

// Open makes the data folder if need be, and locks it.
func Open(options Options) (*Store, error) { return open(options, realDisk()) }

func open(options Options, disk disk) (*Store, error) {
	s := &Store{Options: options, segmentSize: minSegmentSize, requested: make(chan struct{}, 1)}
	if dir := options.Settings().Dir; dir != "" {
		dir, err := filepath.Abs(dir)
		if err == nil {
			err = os.MkdirAll(dir, dirPerms)
		}
		if err != nil {
			return nil, fmt.Errorf("making the data folder: %w", err)
		}
		_ = syncDir(filepath.Dir(dir)) // a parent that we may not read was not changed by us
		s.folder = folder(dir)
		if s.lock, err = s.folder.lock(); err != nil {
			return nil, err
		}
	}
	s.journal = newJournal(options.Settings, s.announceFailure, disk)
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.closing = sync.OnceValue(s.close)
	s.state.Loading, s.state.LoadStart = true, s.Keyspace.Now()
	s.state.LastSave = s.state.LoadStart
	return s, nil
}

func (s *Store) announceFailure(err error) {
	s.OnFailure(err)
	if err != nil {
		s.Logger.Error("the log cannot be written; refusing writes until it can", "error", err)
	} else {
		s.Logger.Info("the log can be written again; accepting writes")
	}
}

// Await returns once every record appended so far is as safe as appendfsync asks. A connection calls it, holding no
// keys, before it sends replies. While the log is failing, a caller that only read goes on at once; one that wrote
// waits until its records are safe, or gets ErrClosed if cancel or the store closes first.
func (s *Store) Await(wrote bool, cancel <-chan struct{}) error {
	j := s.journal
	for target := j.appended.Load(); j.acked.Load() < target; {
		mended := j.await(target)
		if mended == nil || !wrote {
			break
		}
		if errors.Is(j.err(), ErrClosed) {
			return ErrClosed
		}
		select {
		case <-mended:
		case <-cancel:
			return ErrClosed
		}
	}
	return nil
}

// tend does the log's work that no client waits for.
func (s *Store) tend() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	j, lastSync := s.journal, time.Now()
	for {
		select {
		case <-s.stopping.Done():
			return
		case <-j.full:
			if _, err := j.rotate(j.limit.Load()); err != nil {
				s.Logger.Warn("cannot start a new segment of the log", "error", err)
				time.Sleep(tick)
			}
		case <-ticker.C:
			// Failures reach OnFailure, so their errors are not needed here.
			if j.err() != nil {
				_ = j.mend()
			}
			_ = s.Await(false, nil)
			if s.Settings().AppendFsync != config.FsyncNo && time.Since(lastSync) > time.Second-tick/2 {
				lastSync = time.Now()
				_ = j.sync()
			}
		}
	}
}

// Close abandons a running snapshot, puts the log on the disk and unlocks the folder. Recover must have returned.
func (s *Store) Close() error { return s.closing() }

func (s *Store) close() error {
	s.stop()
	s.workers.Wait()
	s.snapshotMu.Lock()
	defer s.snapshotMu.Unlock()
	err := s.journal.close()
	if s.lock != nil {
		err = errors.Join(err, s.lock.Close())
	}
	return err
}
