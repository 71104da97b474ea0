package persistence

import "time"

// segmentsPerSnapshot makes segments grow with large data, so that the log stays a moderate number of files.
const segmentsPerSnapshot = 128

// A Status is what a Store is doing. Times that are numbers are the keyspace's, in Unix milliseconds.
type Status struct {
	Loading                bool
	LoadStart              int64
	LoadedBytes, LoadTotal int64
	KeysLoaded             int

	// Logging says that records go to a folder.
	Logging bool
	LogErr  error
	// LogBytes and Changes count the log's bytes and records since the last snapshot.
	LogBytes, Changes int64
	// PendingBytes are records that have not been acknowledged.
	PendingBytes int64

	SnapshotBytes int64
	// Busy says which jobs are waiting or running.
	Busy [jobs]bool
	// SaveStart is zero unless a snapshot is being written.
	SaveStart time.Time
	// LastSave is the time of the last good snapshot, or of the start.
	LastSave int64
	// SaveTook and SaveErr tell of the last attempt. SaveTook is 0 if there was none.
	SaveTook time.Duration
	SaveErr  error
	// Saves counts snapshots, and Compactions those among them that served JobCompact.
	Saves, Compactions int64
	// SetAsides counts the folders that SetAside has made.
	SetAsides int64
}

// A baseline is how things stood at the last snapshot's cut.
type baseline struct {
	size, dataBytes, logBytes, records int64
}

type state struct {
	Status
	base    baseline
	lastTry time.Time
}

func (st *state) finish(served [jobs]bool, err error) {
	for job := range served {
		st.Busy[job] = st.Busy[job] && !served[job]
	}
	if served[JobCompact] && err == nil {
		st.Compactions++
	}
}

func (s *Store) update(change func(*state)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
}

func (s *Store) noteSnapshot(base baseline) {
	s.journal.limit.Store(max(s.segmentSize, base.size/segmentsPerSnapshot))
	s.update(func(st *state) { st.base = base })
}

// Status may be called at any time, also with keys held.
func (s *Store) Status() Status { return s.current().Status }

func (s *Store) current() state {
	s.mu.Lock()
	st, j := s.state, s.journal
	s.mu.Unlock()
	st.Logging, st.LogErr = s.folder.exists() && s.Settings().AppendOnly, j.err()
	st.SnapshotBytes, st.LogBytes = st.base.size, j.logBytes.Load()-st.base.logBytes
	st.Changes = j.recordCount() - st.base.records
	acked := j.acked.Load()
	st.PendingBytes = j.appended.Load() - acked
	return st
}
