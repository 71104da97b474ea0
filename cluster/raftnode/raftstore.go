package raftnode

import (
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// currentTermKey is where Raft keeps its term.
const currentTermKey = "CurrentTerm"

// raftFiles is where Raft keeps its log and its votes.
type raftFiles interface {
	raft.LogStore
	raft.StableStore
}

// A raftStore lets Raft outlive a disk that fails. Raft copes with a failed write of a vote or an entry, but panics if
// it cannot write its term. So the store hides that failure, keeps the term in pendingTerm, and fails all other writes
// until the term is on the disk. Meanwhile the node follows the leader and takes leases, but neither votes nor stores
// an entry in a term that a restart would forget.
type raftStore struct {
	raftFiles
	errorLog *dedupLog
	// failure is set from a failed write until one succeeds.
	failure atomic.Pointer[error]

	mu          sync.Mutex
	pendingTerm uint64 // 0 for none
}

func (s *raftStore) write(do func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.writePendingTerm()
	if err == nil {
		err = do()
	}
	if err != nil {
		s.failure.Store(&err)
		s.errorLog.log(slog.LevelError, "Raft's files cannot be written; this node has no vote until they can",
			rootCause(err), "error", err)
	}
	return err
}

func (s *raftStore) writePendingTerm() error {
	if s.pendingTerm == 0 {
		return nil
	}
	err := s.raftFiles.SetUint64([]byte(currentTermKey), s.pendingTerm)
	if err == nil {
		s.pendingTerm = 0
	}
	return err
}

func (s *raftStore) SetUint64(key []byte, value uint64) error {
	if string(key) != currentTermKey {
		return s.write(func() error { return s.raftFiles.SetUint64(key, value) })
	}
	s.mu.Lock()
	s.pendingTerm = max(s.pendingTerm, value)
	s.mu.Unlock()
	_ = s.write(func() error { return nil }) // on failure the term stays pending
	return nil
}

func (s *raftStore) Set(key, value []byte) error {
	return s.write(func() error { return s.raftFiles.Set(key, value) })
}

func (s *raftStore) DeleteRange(first, last uint64) error {
	return s.write(func() error { return s.raftFiles.DeleteRange(first, last) })
}

func (s *raftStore) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs alone ends a failure, since a full disk may still take the writes that need no new room.
func (s *raftStore) StoreLogs(entries []*raft.Log) error {
	err := s.write(func() error { return s.raftFiles.StoreLogs(entries) })
	if err == nil && s.failure.Swap(nil) != nil {
		s.errorLog.logger.Info("Raft's files can be written again")
	}
	return err
}

func (s *raftStore) err() error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}
