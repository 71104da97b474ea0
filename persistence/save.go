package persistence

import (
	"errors"
	"math"
	"runtime"
	"time"

	"github.com/ninegrid/ninegrid/internal/base/wakeup"
	"github.com/ninegrid/ninegrid/internal/config"
)

const (
	// retryDelay separates a failed snapshot from the next automatic one.
	retryDelay = 5 * time.Second
	// maxRest bounds one pause of the saver.
	maxRest = 2 * time.Millisecond
)

// The reasons to refuse a snapshot.
var (
	ErrNoFolder = errors.New("the server has no data folder")
	ErrRunning  = errors.New("a snapshot of that kind is already under way")
)

// A Job is a reason for a background snapshot. All make the same file; they are told apart for their callers' sake.
type Job int

// The jobs.
const (
	JobSave Job = iota
	JobCompact
	jobs
)

// Request starts a snapshot in the background, as soon as a running one has ended.
func (s *Store) Request(job Job) error {
	if !s.folder.exists() {
		return ErrNoFolder
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state.Busy[job] {
		return ErrRunning
	}
	s.state.Busy[job] = true
	wakeup.Send(s.requested)
	return nil
}

// Save writes a snapshot of the data as it is now, and removes the log that it replaces. The caller holds no keys.
func (s *Store) Save() error {
	if !s.folder.exists() {
		return ErrNoFolder
	}
	s.snapshotMu.Lock()
	defer s.snapshotMu.Unlock()
	if err := s.canSnapshot(); err != nil {
		return err
	}
	start := time.Now()
	s.update(func(st *state) { st.SaveStart = start })
	err := s.save()
	took := time.Since(start)
	s.update(func(st *state) {
		st.SaveStart, st.SaveTook, st.SaveErr, st.lastTry = time.Time{}, took, err, time.Now()
	})
	if err == nil {
		s.Logger.Info("saved a snapshot", "bytes", s.Status().SnapshotBytes, "took", took.Round(time.Millisecond))
	}
	s.logSnapshotError("cannot save a snapshot", err)
	return err
}

func (s *Store) canSnapshot() error {
	if s.stopping.Err() != nil {
		return ErrClosed
	}
	if s.Status().Loading {
		return errors.New("the data has not been loaded")
	}
	return nil
}

// logSnapshotError logs how a snapshot failed, if it did.
func (s *Store) logSnapshotError(message string, err error) {
	if errors.Is(err, ErrClosed) {
		s.Logger.Info(message, "error", err)
	} else if err != nil {
		s.Logger.Error(message, "error", err)
	}
}

func (s *Store) save() error {
	if !s.journal.folder.exists() {
		return s.writeSnapshot(1)
	}
	// Without a new segment the snapshot merely replaces less of the log.
	first, _ := s.rotate(0)
	if err := s.writeSnapshot(first); err != nil {
		return err
	}
	return s.folder.log().keep(first, math.MaxUint64)
}

// writeSnapshot replaces the snapshot file. No segment before firstSegment will be written to again.
func (s *Store) writeSnapshot(firstSegment uint64) error {
	_, base, err := s.snapshotInto(s.folder, firstSegment)
	if err != nil {
		return err
	}
	if err := s.folder.sync(); err != nil {
		return err
	}
	s.noteSnapshot(base)
	s.update(func(st *state) { st.LastSave, st.Saves = s.Keyspace.Now(), st.Saves+1 })
	return nil
}

// snapshotInto makes the present data a folder's snapshot. The caller syncs the folder.
func (s *Store) snapshotInto(f folder, firstSegment uint64) (t trailer, base baseline, err error) {
	d, err := newTempSnapshot(f.disk, f.snapshot()+tempSuffix)
	if err != nil {
		return t, base, err
	}
	defer d.discard()
	j := s.journal
	t.logID, t.firstSegment = j.logID, firstSegment
	_, base.dataBytes = s.dataSize()
	err = s.Keyspace.Snapshot(func() {
		t.Cut, t.savedAt, base.logBytes, base.records = j.cut(), s.Keyspace.Now(), j.logBytes.Load(), j.recordCount()
	}, s.throttled(d.records))
	if err == nil {
		err = d.publish(f, t)
	}
	base.size = d.size
	return t, base, err
}

// throttled makes the snapshot pause after each chunk. While clients write, it sleeps for as long as it worked.
// Yielding would not be enough: the scheduler would resume it before it polled the network for waiting connections.
func (s *Store) throttled(emit func([]byte) error) func([]byte) error {
	resumed, seen := time.Now(), s.journal.appended.Load()
	return func(chunk []byte) error {
		worked := time.Since(resumed)
		if s.stopping.Err() != nil {
			return ErrClosed
		}
		err := emit(chunk)
		if appended := s.journal.appended.Load(); appended != seen {
			seen = appended
			time.Sleep(min(worked, maxRest))
		} else {
			runtime.Gosched()
		}
		resumed = time.Now()
		return err
	}
}

// compact takes the background snapshots.
func (s *Store) compact() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-s.stopping.Done():
			return
		case <-ticker.C:
			if job, due := s.dueJob(); due {
				_ = s.Request(job) // or it has been requested already
			}
		case <-s.requested:
			if served := s.Status().Busy; served != [jobs]bool{} {
				err := s.Save()
				s.update(func(st *state) { st.finish(served, err) })
			}
		}
	}
}

func (s *Store) dueJob() (job Job, due bool) {
	st, settings := s.current(), s.Settings()
	if st.Changes == 0 && st.LogBytes == 0 || st.SaveErr != nil && time.Since(st.lastTry) < retryDelay {
		return 0, false
	}
	for _, point := range settings.Save {
		if st.Changes >= max(point.Changes, 1) && s.Keyspace.Now()-st.LastSave >= point.After.Milliseconds() {
			return JobSave, true
		}
	}
	return JobCompact, st.Logging && s.worthCompacting(st, settings)
}

// worthCompacting reports that the log has outgrown the snapshot, or that most of the snapshot's data has gone.
func (s *Store) worthCompacting(st state, settings *config.Settings) bool {
	percent, minSize := settings.AutoAOFRewritePercentage, settings.AutoAOFRewriteMinSize
	if percent == 0 || st.SnapshotBytes+st.LogBytes < minSize || st.Changes == 0 && st.LogBytes < minSegmentSize {
		return false
	}
	if st.LogBytes >= minSize && float64(st.LogBytes) >= float64(st.SnapshotBytes)*float64(percent)/100 {
		return true
	}
	_, dataBytes := s.dataSize()
	return dataBytes < st.base.dataBytes/2
}

// dataSize returns the number of keys and the memory that they take.
func (s *Store) dataSize() (keys int, bytes int64) {
	databases, _ := s.Keyspace.NewTx().Census() // cannot fail in a Tx that holds nothing
	for _, db := range databases {
		keys, bytes = keys+db.Keys, bytes+db.Bytes
	}
	return keys, bytes
}
