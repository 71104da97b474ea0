package info

import (
	"fmt"
	"strings"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/role"
)

// infoReplication keeps Redis's names and order, which Sentinel depends on.
func infoReplication(c *call.Call, srv Server, t *infoText) error {
	st, settings := srv.Replication().Status(), c.Server.Settings()
	if st.IsReplica {
		t.text("role", "slave")
		infoLink(t, &st, settings)
	} else {
		t.text("role", "master")
	}
	t.count("connected_slaves", len(st.Replicas))
	if settings.MinReplicasToWrite > 0 && settings.MinReplicasMaxLag > 0 {
		t.count("min_slaves_good_slaves", st.GoodReplicas)
	}
	for i, r := range st.Replicas {
		state := "send_bulk"
		if r.Online {
			state = "online"
		}
		t.text(fmt.Sprint("slave", i), fmt.Sprintf("ip=%s,port=%d,state=%s,offset=%d,lag=%d",
			r.Host, r.Port, state, r.Offset, r.Lag/time.Second))
	}
	t.text("master_failover_state", st.Failover.String())
	if st.FormerID == "" {
		st.FormerEnd = -1
	}
	t.text("master_replid", orZeros(st.HistoryID))
	t.text("master_replid2", orZeros(st.FormerID))
	t.int("master_repl_offset", st.Offset)
	t.int("second_repl_offset", st.FormerEnd)
	t.flag("repl_backlog_active", true)
	t.int("repl_backlog_size", st.BacklogLimit)
	t.int("repl_backlog_first_byte_offset", st.BacklogStart)
	t.int("repl_backlog_histlen", st.BacklogBytes)
	return nil
}

func infoLink(t *infoText, st *role.Status, settings *config.Settings) {
	host, port := config.SplitAddress(st.Primary)
	t.text("master_host", host)
	t.count("master_port", port)
	if st.Link == role.Connected {
		t.text("master_link_status", "up")
		t.int("master_last_io_seconds_ago", max(secondsSince(st.LastHeard), 0))
	} else {
		t.text("master_link_status", "down")
		t.int("master_last_io_seconds_ago", -1)
		t.int("master_link_down_since_seconds", secondsSince(st.DownSince))
	}
	if st.LinkError != "" {
		t.text("master_link_error", st.LinkError)
	}
	t.flag("master_sync_in_progress", st.Link == role.Syncing)
	t.int("slave_repl_offset", st.Offset)
	t.count("slave_priority", settings.ReplicaPriority)
	t.flag("slave_read_only", true)
}

// secondsSince returns -1 for the zero time.
func secondsSince(then time.Time) int64 {
	if then.IsZero() {
		return -1
	}
	return int64(time.Since(then) / time.Second)
}

func infoSyncs(c *call.Call, srv Server, t *infoText) {
	st := srv.Replication().Status()
	t.int("sync_full", st.FullSyncs)
	t.int("sync_partial_ok", st.PartialSyncs)
	t.int("sync_partial_err", st.RefusedPartials)
	t.int("sync_data_set_aside", st.SetAsides)
}

// orZeros spells a missing history as Redis does.
func orZeros(id string) string {
	if id == "" {
		return strings.Repeat("0", 40)
	}
	return id
}
