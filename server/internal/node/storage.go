package node

import (
	"context"
	"errors"
	"io/fs"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/commands/host"
	"github.com/ninegrid/ninegrid/persistence"
)

// storage joins the data folder to the commands.
type storage struct {
	store    *persistence.Store
	instance *commands.Instance
	// demoted holds a channel that is closed while the node is a replica.
	demoted atomic.Pointer[chan struct{}]
}

// openStorage locks the data folder. Data commands answer LOADING from now on.
func (n *Node) openStorage() (*storage, error) {
	inst := n.Instance
	store, err := persistence.Open(persistence.Options{
		Keyspace: n.Keyspace, Settings: inst.Settings, Logger: n.logger, Adopt: n.adoptRedisData,
		OnFailure: func(err error) { inst.RefuseWrites(commands.RefusedByStorage, storageRefusal(err)) },
	})
	if err != nil {
		return nil, err
	}
	s := &storage{store: store, instance: inst}
	s.demoted.Store(new(make(chan struct{})))
	inst.SetLoading(true)
	inst.SetStorage(s)
	return s, nil
}

// storageRefusal is the error reply to writes while the log fails. It starts as Redis's does, and shows no paths.
func storageRefusal(err error) string {
	if err == nil {
		return ""
	}
	if inFile, ok := errors.AsType[*fs.PathError](err); ok {
		err = inFile.Err
	}
	return "MISCONF Errors writing to the AOF file: " + err.Error() + ". Writes resume once the log can be written."
}

func (s *storage) load(ctx context.Context) error {
	err := s.store.Recover(ctx)
	if damage, ok := errors.AsType[*persistence.FileError](err); ok && damage.Repairable {
		return errors.Join(err, errors.New("no file was changed; restore a backup, or see `ninegrid check --help`"))
	}
	return err
}

// await waits for the log. A writer outwaits a failure of the log only while the node is a primary: no replica has its
// write, so the next primary will undo it.
func (s *storage) await(wrote bool, cancel <-chan struct{}) error {
	return s.store.AwaitOrGiveUp(wrote, cancel, *s.demoted.Load())
}

// setRole is called for one change of role at a time.
func (s *storage) setRole(isReplica bool) {
	demoted := *s.demoted.Load()
	select {
	case <-demoted:
		if !isReplica {
			s.demoted.Store(new(make(chan struct{})))
		}
	default:
		if isReplica {
			close(demoted)
		}
	}
}

func (s *storage) savesAtShutdown() bool {
	settings := s.instance.Settings()
	return settings.Dir != "" && (!settings.AppendOnly || len(settings.Save) > 0) && !s.store.Status().Loading
}

func (s *storage) close() error { return s.store.Close() }

func (s *storage) Save() error { return s.store.Save() }

func (s *storage) SaveInBackground() error { return s.request(persistence.JobSave) }

func (s *storage) Compact() error { return s.request(persistence.JobCompact) }

func (s *storage) request(job persistence.Job) error {
	err := s.store.Request(job)
	if errors.Is(err, persistence.ErrRunning) {
		return host.ErrSnapshotRunning
	}
	return err
}

func (s *storage) Status() host.StorageStatus {
	st := s.store.Status()
	return host.StorageStatus{
		LoadStart: st.LoadStart, LoadedBytes: st.LoadedBytes, LoadTotal: st.LoadTotal, KeysLoaded: st.KeysLoaded,
		Logging: st.Logging, LogFailing: st.LogErr != nil, LogBytes: st.LogBytes, PendingBytes: st.PendingBytes,
		Changes: st.Changes, SnapshotBytes: st.SnapshotBytes,
		Saving: st.Busy[persistence.JobSave], Compacting: st.Busy[persistence.JobCompact],
		SaveStart: st.SaveStart, LastSave: st.LastSave, SaveTook: st.SaveTook, SaveFailed: st.SaveErr != nil,
		Saves: st.Saves, Compactions: st.Compactions,
	}
}
