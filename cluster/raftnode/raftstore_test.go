package raftnode

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// termlessDisk can be made to fail for the term alone.
type termlessDisk struct {
	*raft.InmemStore
	failing bool
}

func (d *termlessDisk) SetUint64(key []byte, value uint64) error {
	if d.failing && string(key) == currentTermKey {
		return errors.New("no space left")
	}
	return d.InmemStore.SetUint64(key, value)
}

func TestNothingIsWrittenAheadOfTheTerm(t *testing.T) {
	disk := &termlessDisk{InmemStore: raft.NewInmemStore(), failing: true}
	store := &raftStore{raftFiles: disk, errorLog: &dedupLog{logger: slog.New(slog.DiscardHandler)}}
	if err := store.SetUint64([]byte(currentTermKey), 7); err != nil || store.err() == nil {
		t.Fatalf("Raft got %v, on which it would panic, and the operator %v", err, store.err())
	}
	entry := &raft.Log{Index: 1, Term: 7}
	if store.SetUint64([]byte("LastVoteTerm"), 7) == nil || store.Set([]byte("LastVoteCand"), nil) == nil ||
		store.StoreLog(entry) == nil {
		t.Error("a vote or an entry was kept in a term that a restart would forget")
	}
	disk.failing = false
	if err := errors.Join(store.StoreLog(entry), store.err()); err != nil {
		t.Fatal(err)
	}
	if term, _ := disk.GetUint64([]byte(currentTermKey)); term != 7 {
		t.Errorf("the disk has term %d", term)
	}
}

func TestRaftsErrorsAreLoggedAndItsRepeatsAreNot(t *testing.T) {
	var out strings.Builder
	n := &Node{Options: Options{Logger: slog.New(slog.NewTextHandler(&out, nil))}, stopping: t.Context()}
	n.errorLog.logger = n.Logger
	logger := newRaftLogger(n)
	for range 3 {
		logger.Named("snapshot").Error("failed to take snapshot", "error", errors.New("no space left"))
		logger.Error("failed to heartbeat to", "peer", "a", "error", errors.New("refused"))
		logger.Error("failed to heartbeat to", "peer", "b", "error", errors.New("refused"))
		logger.Warn("odd", "servers", hclog.Fmt("%d of %d", 1, 2))
		logger.Info("routine")
	}
	if got := out.String(); strings.Count(got, "level=ERROR") != 3 || strings.Count(got, "\n") != 4 ||
		!strings.Contains(got, `error="no space left"`) || !strings.Contains(got, `level=WARN msg="raft: odd" servers="1 of 2"`) {
		t.Errorf("the log holds:\n%s", got)
	}
}
