package web

import (
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// info is the fields of INFO.
type info map[string]string

func readInfo(r *request, sections ...string) info {
	return parseInfo(r.do(append([]string{"INFO"}, sections...)...).Text)
}

func parseInfo(text string) info {
	fields := info{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = value
		}
	}
	return fields
}

// partsOf reads a value such as keys=1,expires=0.
func partsOf(value string) info {
	parts := info{}
	for part := range strings.SplitSeq(value, ",") {
		name, text, _ := strings.Cut(part, "=")
		parts[name] = text
	}
	return parts
}

// A series is a field of INFO under its name in Prometheus, where a counter's ends in _total.
type series struct{ field, name, help string }

func plainSeries() []series {
	return []series{
		{"uptime_in_seconds", "uptime_seconds", "Time since the start."},
		{"connected_clients", "clients", "Open connections."},
		{"blocked_clients", "blocked_clients", "Clients that wait in a blocking command."},
		{"total_connections_received", "connections_total", "Connections accepted."},
		{"rejected_connections", "rejected_connections_total", "Connections refused by maxclients or protected mode."},
		{"client_output_buffer_limit_disconnections", "slow_clients_dropped_total", "Clients dropped for unread output."},
		{"total_net_input_bytes", "received_bytes_total", "Bytes read from clients."},
		{"total_net_output_bytes", "sent_bytes_total", "Bytes written to clients."},
		{"used_memory_dataset", "dataset_bytes", "Size of the data, which may reach four fifths of maxmemory."},
		{"used_memory_clients", "client_memory_bytes", "Buffers and watch groups, which maxmemory-clients bounds."},
		{"evicted_clients", "evicted_clients_total", "Clients and watch groups dropped for maxmemory-clients."},
		{"maxmemory", "maxmemory_bytes", "The maxmemory setting; 0 is no limit."},
		{"expired_keys", "expired_keys_total", "Keys removed at their deadline."},
		{"evicted_keys", "evicted_keys_total", "Keys removed for maxmemory."},
		{"keyspace_hits", "keyspace_hits_total", "Reads that found their key."},
		{"keyspace_misses", "keyspace_misses_total", "Reads of missing keys."},
		{"loading", "loading", "1 while the data is being loaded."},
		{"aof_current_size", "storage_bytes", "Size of the snapshot and the log."},
		{"aof_last_write_status", "log_ok", "0 while the log cannot be written."},
		{"rdb_last_bgsave_status", "snapshot_ok", "0 if the last snapshot failed."},
		{"rdb_last_save_time", "snapshot_timestamp_seconds", "Unix time of the last snapshot."},
		{"connected_slaves", "replicas", "Connected replicas."},
		{"master_link_status", "primary_link_up", "On a replica, 1 while it follows its primary."},
		{"sync_data_set_aside", "data_set_aside_total", "Copies kept of data with writes that a new primary may lack."},
		{"cluster_state", "cluster_ok", "1 while the node has a lease and every slot is served."},
		{"cluster_shard_replicas", "cluster_shard_replicas", "Replicas that the node's shard should have."},
		{"cluster_shard_in_sync_replicas", "cluster_shard_in_sync_replicas", "Those that hold every acknowledged write."},
		{"cluster_my_in_sync", "cluster_in_sync", "1 if the node is its shard's primary or an in-sync replica."},
		{"cluster_disk_status", "cluster_disk_ok", "0 while the log or Raft's files cannot be written."},
	}
}

// Describe sends nothing, since which series exist depends on the fields.
func (info) Describe(chan<- *prometheus.Desc) {}

// A seriesWriter sends series to a registry.
type seriesWriter chan<- prometheus.Metric

func (out seriesWriter) add(name, help string, value float64, labels prometheus.Labels) {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	// It fails for a label that is not UTF-8, which a replica may have announced.
	desc := prometheus.NewDesc("ninegrid_"+name, help, nil, labels)
	if m, err := prometheus.NewConstMetric(desc, kind, value); err == nil {
		out <- m
	}
}

func (fields info) number(name string) float64 {
	if fields[name] == "ok" || fields[name] == "up" {
		return 1
	}
	n, _ := strconv.ParseFloat(fields[name], 64)
	return n
}

func (fields info) Collect(metrics chan<- prometheus.Metric) {
	out := seriesWriter(metrics)
	out.add("info", "Always 1.", 1, prometheus.Labels{"version": fields["ninegrid_version"], "role": fields["role"]})
	for _, s := range plainSeries() {
		if fields[s.field] != "" {
			out.add(s.name, s.help, fields.number(s.field), nil)
		}
	}
	for field, value := range fields {
		parts := partsOf(value)
		if command, ok := strings.CutPrefix(field, "cmdstat_"); ok {
			labels := prometheus.Labels{"command": command}
			out.add("commands_total", "Commands run.", parts.number("calls"), labels)
			out.add("command_seconds_total", "Time spent in commands.", parts.number("usec")/1e6, labels)
		} else if code, ok := strings.CutPrefix(field, "errorstat_"); ok {
			out.add("errors_total", "Error replies.", parts.number("count"), prometheus.Labels{"code": code})
		} else if db, ok := strings.CutPrefix(field, "db"); ok && parts["keys"] != "" {
			out.add("keys", "Keys in a database.", parts.number("keys"), prometheus.Labels{"db": db})
		} else if strings.HasPrefix(field, "slave") && parts["offset"] != "" {
			labels := prometheus.Labels{"replica": parts["ip"] + ":" + parts["port"]}
			behind := max(0, fields.number("master_repl_offset")-parts.number("offset"))
			out.add("replica_lag_bytes", "Log that a replica has yet to confirm.", behind, labels)
			out.add("replica_lag_seconds", "A replica's lag, as INFO has it.", parts.number("lag"), labels)
		}
	}
}

func serveMetrics(w http.ResponseWriter, r *request) {
	fields := readInfo(r, "everything")
	if r.err != nil {
		plain(w, statusOf(r.err), r.err.Error())
		return
	}
	if fields["cluster_enabled"] == "1" {
		maps.Copy(fields, parseInfo(r.do("CLUSTER", "INFO").Text)) // a user who may not ask gets the rest
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(fields, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// A replica that has just reconnected may be listed twice, which must not cost the whole scrape.
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(w, r.Request)
}
