package info

import (
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/call"
)

func infoPersistence(c *call.Call, srv Server, t *infoText) error {
	st, loading := srv.Storage().Status(), srv.Figures().Loading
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
	t.text("rdb_last_bgsave_status", call.OKOrErr(st.SaveFailed))
	t.int("rdb_last_bgsave_time_sec", took)
	t.int("rdb_current_bgsave_time_sec", running)
	t.int("rdb_saves", st.Saves)
	t.count("rdb_last_load_keys_loaded", st.KeysLoaded)
	t.flag("aof_enabled", st.Logging)
	t.flag("aof_rewrite_in_progress", st.Compacting)
	t.flag("aof_rewrite_scheduled", false)
	t.int("aof_rewrites", st.Compactions)
	t.text("aof_last_bgrewrite_status", call.OKOrErr(st.SaveFailed))
	t.text("aof_last_write_status", call.OKOrErr(st.LogFailing))
	if st.Logging {
		t.int("aof_current_size", st.SnapshotBytes+st.LogBytes)
		t.int("aof_base_size", st.SnapshotBytes)
		t.int("aof_buffer_length", st.PendingBytes)
	}
	return nil
}
