package commands

import (
	"errors"
	"time"
)

// Storage is the data folder behind an Instance. Only Save waits, and its caller holds no keys.
type Storage interface {
	Save() error
	// SaveInBackground and Compact return ErrSnapshotRunning while an earlier request of theirs is unfinished.
	SaveInBackground() error
	Compact() error
	Status() StorageStatus
}

// ErrSnapshotRunning is described at Storage.
var ErrSnapshotRunning = errors.New("a snapshot is already under way")

// StorageStatus is what INFO persistence shows. Times that are numbers are Unix milliseconds.
type StorageStatus struct {
	LoadStart, LoadedBytes, LoadTotal int64
	KeysLoaded                        int

	Logging, LogFailing bool
	// LogBytes and Changes are counted from the last snapshot.
	LogBytes, Changes, PendingBytes int64

	Saving, Compacting, SaveFailed bool
	SaveStart                      time.Time     // zero unless a snapshot is being written
	SaveTook                       time.Duration // zero before the first
	LastSave, SnapshotBytes        int64
	Saves, Compactions             int64
}

// noStorage is the Storage of an Instance that no server surrounds.
type noStorage struct{}

const errNoStorage replyError = "ERR the server has no data folder"

func (noStorage) Save() error             { return errNoStorage }
func (noStorage) SaveInBackground() error { return errNoStorage }
func (noStorage) Compact() error          { return errNoStorage }
func (noStorage) Status() StorageStatus   { return StorageStatus{} }

// SetStorage is called before the first session opens.
func (inst *Instance) SetStorage(storage Storage) { inst.storage = storage }

func storageFamily() family {
	const admin = flagAdmin | flagStale
	return family{group: "server", specs: []spec{
		{name: "save", arity: 1, flags: admin | flagNoMulti, run: runSave,
			summary: "Writes a snapshot and replies once it is on the disk. Other clients go on."},
		{name: "bgsave", arity: -1, flags: admin, run: runBGSave, syntax: "[SCHEDULE]",
			summary: "Starts a snapshot."},
		{name: "bgrewriteaof", arity: 1, flags: admin, run: runBGRewriteAOF,
			summary: "Starts to replace the log with a snapshot."},
		{name: "lastsave", arity: 1, flags: anytime | flagFast | flagDangerous, run: runLastSave,
			summary: "Returns the Unix time of the last snapshot, or of the start."},
		{name: "shutdown", arity: -1, flags: admin | flagLoading | flagNoMulti, run: runShutdown,
			syntax: "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]", summary: "Stops the server."},
	}}
}

func runSave(c *call) error {
	c.tx.Release()
	if err := c.inst.storage.Save(); err != nil {
		return err
	}
	c.out.OK()
	return nil
}

func runBGSave(c *call) error {
	c.accept("SCHEDULE") // a request always waits its turn
	if err := c.done(); err != nil {
		return err
	}
	return c.replyStarted(c.inst.storage.SaveInBackground(), "Background saving", "Background save")
}

func runBGRewriteAOF(c *call) error {
	const job = "Background append only file rewriting"
	return c.replyStarted(c.inst.storage.Compact(), job, job)
}

func (c *call) replyStarted(err error, started, running string) error {
	if errors.Is(err, ErrSnapshotRunning) {
		return errorf("%s already in progress", running)
	}
	c.out.Status(started + " started")
	return err
}

func runLastSave(c *call) error {
	c.out.Int(c.inst.storage.Status().LastSave / 1000)
	return nil
}

func runShutdown(c *call) error {
	var request Shutdown
	abort := false
	for c.more() {
		switch c.keyword() {
		case "SAVE":
			request.Save = true
		case "NOSAVE":
			request.NoSave = true
		case "FORCE":
			request.Force = true
		case "NOW":
			request.Now = true
		case "ABORT":
			abort = true
		default:
			return errSyntax
		}
	}
	switch {
	case request.Save && request.NoSave || abort && request != Shutdown{}:
		return errSyntax
	case abort:
		return errorf("No shutdown in progress.")
	}
	c.tx.Release()
	if err := c.inst.host.Shutdown(request); err != nil {
		return errorf("Errors trying to SHUTDOWN. Check logs.")
	}
	c.session.closing = true // success has no reply
	return nil
}

func infoPersistence(c *call, t *infoText) error {
	st, loading := c.inst.storage.Status(), c.inst.loading.Load()
	t.flag("loading", loading)
	if loading {
		t.int("loading_start_time", st.LoadStart/1000)
		t.int("loading_total_bytes", st.LoadTotal)
		t.int("loading_loaded_bytes", st.LoadedBytes)
		t.decimal("loading_loaded_perc", 100*float64(st.LoadedBytes)/float64(max(st.LoadTotal, 1)), 2)
	}
	took, running := int64(-1), int64(-1)
	if st.SaveTook > 0 {
		took = int64(st.SaveTook / time.Second)
	}
	if !st.SaveStart.IsZero() {
		running = int64(time.Since(st.SaveStart) / time.Second)
	}
	t.int("rdb_changes_since_last_save", st.Changes)
	t.flag("rdb_bgsave_in_progress", st.Saving)
	t.int("rdb_last_save_time", st.LastSave/1000)
	t.text("rdb_last_bgsave_status", okOrErr(st.SaveFailed))
	t.int("rdb_last_bgsave_time_sec", took)
	t.int("rdb_current_bgsave_time_sec", running)
	t.int("rdb_saves", st.Saves)
	t.count("rdb_last_load_keys_loaded", st.KeysLoaded)
	t.flag("aof_enabled", st.Logging)
	t.flag("aof_rewrite_in_progress", st.Compacting)
	t.flag("aof_rewrite_scheduled", false)
	t.int("aof_rewrites", st.Compactions)
	t.text("aof_last_bgrewrite_status", okOrErr(st.SaveFailed))
	t.text("aof_last_write_status", okOrErr(st.LogFailing))
	if st.Logging {
		t.int("aof_current_size", st.SnapshotBytes+st.LogBytes)
		t.int("aof_base_size", st.SnapshotBytes)
		t.int("aof_buffer_length", st.PendingBytes)
	}
	return nil
}

func okOrErr(failed bool) string {
	if failed {
		return "err"
	}
	return "ok"
}
