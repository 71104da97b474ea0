// Package persistence keeps a keyspace in a data folder: a log of its records, snapshots that replace the older part
// of the log, and recovery from both. docs/file-formats.md describes the files. It is not a supported API.
package persistence

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/config"
)

const (
	// minSegmentSize is small because an open segment may be in memory whole.
	minSegmentSize = 2 << 20
	// tick is how long a record that no client waits for stays unwritten, and how often a failed log is retried.
	tick = 100 * time.Millisecond
)

// Options are what a Store works with. All but Adopt are required.
type Options struct {
	Keyspace *engine.Keyspace
	// Settings returns the current settings. Dir and AppendOnly are read once.
	Settings func() *config.Settings
	Logger   *slog.Logger
	// OnFailure is called with the error when the log cannot be written, and with nil once it can again. Meanwhile new
	// writes must be refused. It must not wait or call the Store.
	OnFailure func(error)
	// Adopt is called once the folder has been read. If it was fresh, with neither a snapshot nor a log, Adopt may fill
	// the keyspace from another program's files, which then becomes the first snapshot.
	Adopt func(fresh bool, progress func(read, total int64) error) (adopted bool, err error)
}

// A Store is the stream of a keyspace's records and the folder that keeps them. Without a folder, or with the log
// off, it still counts positions and feeds its Tap.
//
//	Open -> Recover -> Await, Save... -> Close
type Store struct {
	Options
	folder      folder
	lock        io.Closer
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
	syncWanted chan struct{}

	smallFileMu sync.Mutex

	mu    sync.Mutex
	state state
}

// Open makes the data folder if need be, and locks it.
func Open(options Options) (*Store, error) { return open(options, osDisk{}) }

func open(options Options, disk disk) (*Store, error) {
	s := &Store{
		Options: options, segmentSize: minSegmentSize,
		requested: make(chan struct{}, 1), syncWanted: make(chan struct{}, 1),
	}
	if dir := options.Settings().Dir; dir != "" {
		dir, err := filepath.Abs(dir)
		if err == nil {
			s.folder = folder{disk, dir}
			err = s.folder.create()
		}
		if err != nil {
			return nil, fmt.Errorf("making the data folder: %w", err)
		}
		s.lock, err = s.folder.lock()
		if err != nil {
			return nil, err
		}
	}
	s.journal = newJournal(options.Settings, s.announceFailure)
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
	return s.AwaitOrGiveUp(wrote, cancel, nil)
}

// AwaitOrGiveUp is Await with a second channel that cancels it.
func (s *Store) AwaitOrGiveUp(wrote bool, cancel, giveUp <-chan struct{}) error {
	j := s.journal
	for target := j.appended.Load(); j.acked.Load() < target; {
		recovered := j.await(target)
		if recovered == nil || !wrote {
			break
		}
		if errors.Is(j.err(), ErrClosed) {
			return ErrClosed
		}
		select {
		case <-recovered:
		case <-cancel:
			return ErrClosed
		case <-giveUp:
			return ErrClosed
		}
	}
	return nil
}

// flushLoop does the log's work that no client waits for. Failures reach OnFailure, so their errors are not needed.
func (s *Store) flushLoop() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	j, lastSecond, logged := s.journal, time.Now(), int64(0)
	for {
		select {
		case <-s.stopping.Done():
			return
		case <-j.full:
			if _, err := s.rotate(j.limit.Load()); err != nil {
				time.Sleep(tick)
			}
		case <-s.syncWanted:
			_ = s.Await(false, nil)
			_ = j.sync()
		case <-ticker.C:
			if j.err() != nil {
				_ = j.recoverLog()
			}
			_ = s.Await(false, nil)
			if time.Since(lastSecond) > time.Second-tick/2 {
				lastSecond = time.Now()
				if s.Settings().AppendFsync != config.FsyncNo {
					_ = j.sync()
				}
				j.markSynced()
				j.releaseBuffers(j.appended.Load() - logged)
				logged = j.appended.Load()
			}
		}
	}
}

func (s *Store) rotate(atLeast int64) (number uint64, err error) {
	number, err = s.journal.rotate(atLeast)
	if err != nil {
		s.Logger.Warn("cannot start a new segment of the log", "error", err)
	}
	return number, err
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
