package persistence

import (
	"context"
	"time"
)

// Recover loads the folder into the empty keyspace and starts to log its changes. If a file is damaged it returns a
// *FileError and has changed no file. After any error the caller closes the store and drops the keyspace.
func (s *Store) Recover(ctx context.Context) error {
	if err := s.load(ctx); err != nil {
		return err
	}
	s.workers.Go(s.flushLoop)
	if s.folder.exists() {
		s.workers.Go(s.compact)
	}
	return nil
}

// load is Recover without the background work.
func (s *Store) load(ctx context.Context) error {
	if !s.folder.exists() {
		s.journal.history.Store(new(History{}.Branch(0)))
	} else if err := s.recoverFolder(ctx); err != nil {
		return err
	}
	s.Keyspace.SetLog(s.journal)
	s.update(func(st *state) { st.Loading = false })
	return nil
}

func (s *Store) recoverFolder(ctx context.Context) error {
	start := time.Now()
	found := &scan{
		folder: s.folder, keyspace: s.Keyspace, tap: s.journal.tap, progress: s.loadProgress(ctx),
	}
	if err := found.run(); err != nil {
		return err
	}
	adopted, err := s.adopt(found)
	if err != nil {
		return err
	}
	if err := s.folder.removeUnfinished(); err != nil {
		return err
	}
	keys, bytes := s.dataSize()
	if found.total > 0 {
		s.Logger.Info("loaded the data", "dir", s.folder.path, "keys", keys, "snapshot_bytes", found.snapshotSize,
			"log_bytes", found.logBytes, "took", time.Since(start).Round(time.Millisecond))
	}
	if found.tornBytes > 0 {
		s.Logger.Warn("cutting the torn tail of the log, left by a crash or power cut",
			"file", s.folder.log().segment(found.last), "offset", found.lastSize, "bytes", found.tornBytes)
	}
	j := s.journal
	j.logID = found.base.logID
	j.shift.Store(found.Position)
	j.history.Store(&found.History)
	s.noteSnapshot(baseline{size: found.snapshotSize, dataBytes: bytes, logBytes: -found.logBytes})
	s.update(func(st *state) { st.KeysLoaded = keys })
	if adopted { // before there is a log, so that the folder is still fresh after a crash on the way
		if err := s.writeSnapshot(found.last); err != nil {
			return err
		}
	}
	if s.Settings().AppendOnly {
		return s.resumeLog(found)
	}
	return s.retireLog(found)
}

func (s *Store) adopt(found *scan) (adopted bool, err error) {
	if s.Adopt == nil {
		return false, nil
	}
	return s.Adopt(!found.hasLog && found.snapshotSize == 0, found.progress)
}

func (s *Store) loadProgress(ctx context.Context) func(read, total int64) error {
	reported := time.Now()
	return func(read, total int64) error {
		s.update(func(st *state) { st.LoadedBytes, st.LoadTotal = read, total })
		if time.Since(reported) >= time.Second {
			reported = time.Now()
			s.Logger.Info("loading the data", "percent", 100*read/max(total, 1), "bytes", read, "of", total)
		}
		return ctx.Err()
	}
}

func (s *Store) resumeLog(found *scan) (err error) {
	j := s.journal
	if found.hasLog {
		err = found.cutLog(found.last, found.lastSize)
	} else {
		err = s.folder.createLog(j.logID, found.last)
		found.lastSize = int64(headerSize)
	}
	if err != nil {
		return err
	}
	j.current, err = openSegment(s.folder.log(), found.last, found.lastSize, false)
	if err != nil {
		return err
	}
	j.folder = s.folder
	_ = j.recoverLog() // on a disk that is still full, serve reads and refuse writes
	return nil
}

// retireLog is for a start with the log off. It replaces the log of an earlier run with a snapshot.
func (s *Store) retireLog(found *scan) error {
	if !found.hasLog {
		return nil
	}
	s.Logger.Info("appendonly is off: replacing the log with a snapshot")
	if err := s.writeSnapshot(found.last); err != nil {
		return err
	}
	return s.folder.removeLog()
}
