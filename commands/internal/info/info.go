// Package info has INFO.
package info

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ninegrid/ninegrid/commands/host"
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/metrics"
	"github.com/ninegrid/ninegrid/internal/usage"
	"github.com/ninegrid/ninegrid/internal/version"
)

// Server is what INFO reads of the server.
type Server interface {
	// Metrics includes all that the caller has done so far.
	Metrics() *metrics.Metrics
	Figures() Figures
	Table() *call.Table
	Host() host.Host
	Storage() host.Storage
	Replication() host.Replication
}

// Figures are the server's state at one moment.
type Figures struct {
	RunID   string
	Loading bool
	// These count clients.
	Connected, Blocked, Subscribers, Trackers int
	// These count names that some client listens to or has cached.
	Channels, Patterns, ShardChannels, TrackedKeys int
	ClientMemory, EvictedClients, ExpiredKeys      int64
	Scripts                                        int // in the cache
	ScriptMemory                                   int64
}

// Family returns the rows of this package for the command table.
func Family() call.Family {
	return call.Family{Group: "server", Specs: []call.Spec{
		{Name: "info", Arity: -1, Flags: call.FlagDangerous | call.Anytime, Run: call.With(runInfo),
			Syntax: "[section [section ...]]", Summary: "Returns figures about the server."},
	}}
}

// An infoSection is one heading of INFO.
type infoSection struct {
	title string
	// write may return engine.ErrRelock, like a handler.
	write func(*call.Call, Server, *infoText) error
	// onRequest leaves it out of a plain INFO.
	onRequest bool
}

func infoSections() []infoSection {
	return []infoSection{
		{title: "Server", write: infoServer},
		{title: "Clients", write: infoClients},
		{title: "Memory", write: infoMemory},
		{title: "Persistence", write: infoPersistence},
		{title: "Stats", write: infoStats},
		{title: "Replication", write: infoReplication},
		{title: "CPU", write: infoCPU},
		{title: "Commandstats", write: infoCommands, onRequest: true},
		{title: "Errorstats", write: infoErrors},
		{title: "Cluster", write: infoCluster},
		{title: "Keyspace", write: infoKeyspace},
	}
}

// infoText collects name:value lines.
type infoText struct{ strings.Builder }

// text keeps the value on its line, whatever it holds.
func (t *infoText) text(name, value string) {
	t.WriteString(name + ":" + strings.ReplaceAll(strings.ReplaceAll(value, "\r", " "), "\n", " ") + "\r\n")
}

func (t *infoText) int(name string, value int64) { t.text(name, strconv.FormatInt(value, 10)) }
func (t *infoText) count(name string, value int) { t.int(name, int64(value)) }

func (t *infoText) flag(name string, value bool) {
	if value {
		t.int(name, 1)
	} else {
		t.int(name, 0)
	}
}

func (t *infoText) decimal(name string, value float64, places int) {
	t.text(name, strconv.FormatFloat(value, 'f', places, 64))
}

// bytes adds a size, and the same in a unit for people.
func (t *infoText) bytes(name string, size int64) {
	t.int(name, size)
	human := strconv.FormatInt(size, 10) + "B"
	for scaled, units := float64(size)/1024, "KMGTP"; scaled >= 1 && units != ""; scaled, units = scaled/1024, units[1:] {
		human = fmt.Sprintf("%.2f%c", scaled, units[0])
	}
	t.text(name+"_human", human)
}

func runInfo(c *call.Call, srv Server) error {
	names := c.Rest()
	asked := func(word string) bool {
		return slices.ContainsFunc(names, func(name []byte) bool { return call.IsWord(name, word) })
	}
	all, usual := asked("all") || asked("everything"), len(names) == 0 || asked("default")
	var text infoText
	for _, section := range infoSections() {
		if wanted := all || usual && !section.onRequest || asked(section.title); !wanted {
			continue
		}
		if text.Len() > 0 {
			text.WriteString("\r\n")
		}
		text.WriteString("# " + section.title + "\r\n")
		if err := section.write(c, srv, &text); err != nil {
			return err
		}
	}
	c.Out.Verbatim(text.String())
	return nil
}

func infoServer(c *call.Call, srv Server, t *infoText) error {
	settings, uptime := c.Server.Settings(), int64(srv.Metrics().Uptime()/time.Second)
	t.text("redis_version", version.Redis)
	t.text("ninegrid_version", version.String())
	t.text("redis_mode", c.ServerMode())
	t.text("os", runtime.GOOS+" "+runtime.GOARCH)
	t.count("arch_bits", strconv.IntSize)
	t.text("go_version", runtime.Version())
	t.count("process_id", os.Getpid())
	t.text("run_id", srv.Figures().RunID)
	t.count("tcp_port", srv.Host().Port())
	t.int("server_time_usec", c.Tx.Now()*1000)
	t.int("uptime_in_seconds", uptime)
	t.int("uptime_in_days", uptime/(24*60*60))
	t.count("hz", settings.Hz)
	t.text("config_file", settings.File)
	return nil
}

func infoClients(c *call.Call, srv Server, t *infoText) error {
	figures := srv.Figures()
	t.count("connected_clients", figures.Connected)
	t.count("maxclients", c.Server.Settings().MaxClients)
	t.count("blocked_clients", figures.Blocked)
	t.count("tracking_clients", figures.Trackers)
	t.count("pubsub_clients", figures.Subscribers)
	return nil
}

func infoMemory(c *call.Call, srv Server, t *infoText) error {
	databases, err := c.Tx.Census()
	if err != nil {
		return err
	}
	var dataset int64
	for _, db := range databases {
		dataset += db.Bytes
	}
	memory := usage.ReadMemory()
	t.bytes("used_memory", memory.Heap)
	t.bytes("used_memory_rss", memory.Resident)
	t.bytes("used_memory_peak", srv.Metrics().NoteHeap(memory.Heap))
	t.int("used_memory_overhead", max(memory.Heap-dataset, 0))
	t.int("used_memory_dataset", dataset)
	t.int("used_memory_clients", srv.Figures().ClientMemory)
	t.int("used_memory_scripts", srv.Figures().ScriptMemory)
	t.int("number_of_cached_scripts", int64(srv.Figures().Scripts))
	t.bytes("maxmemory", c.Server.Settings().MaxMemory)
	t.text("maxmemory_policy", string(c.Server.Settings().MaxMemoryPolicy))
	t.decimal("mem_fragmentation_ratio", float64(memory.Resident)/float64(memory.Heap), 2)
	t.int("mem_fragmentation_bytes", memory.Resident-memory.Heap)
	t.int("mem_clients_normal", srv.Figures().ClientMemory)
	t.int("mem_replication_backlog", srv.Replication().Status().BacklogBytes)
	t.int("mem_aof_buffer", srv.Storage().Status().PendingBytes)
	t.text("mem_allocator", "go")
	t.int("gc_cycles", memory.Collections)
	return nil
}

func infoStats(c *call.Call, srv Server, t *infoText) error {
	counts, traffic, figures := srv.Metrics(), srv.Host().Traffic(), srv.Figures()
	now, keys := counts.Progress(traffic), counts.Keyspace()
	rates := counts.Rates(now)
	var errorReplies int64
	for _, count := range counts.ErrorsByCode() {
		errorReplies += count
	}
	t.int("total_connections_received", traffic.Accepted)
	t.int("total_commands_processed", now.Commands)
	t.int("instantaneous_ops_per_sec", rates.Commands)
	t.int("total_net_input_bytes", traffic.BytesIn)
	t.int("total_net_output_bytes", traffic.BytesOut)
	t.decimal("instantaneous_input_kbps", float64(rates.BytesIn)/1024, 2)
	t.decimal("instantaneous_output_kbps", float64(rates.BytesOut)/1024, 2)
	t.int("rejected_connections", traffic.Rejected)
	infoSyncs(c, srv, t)
	t.int("expired_keys", figures.ExpiredKeys)
	t.int("evicted_keys", counts.EvictedKeys.Load())
	t.int("evicted_clients", figures.EvictedClients)
	t.int("keyspace_hits", keys.Hits)
	t.int("keyspace_misses", keys.Misses)
	t.count("pubsub_channels", figures.Channels)
	t.count("pubsub_patterns", figures.Patterns)
	t.count("pubsubshard_channels", figures.ShardChannels)
	t.count("tracking_total_keys", figures.TrackedKeys)
	t.int("total_forks", 0) // a snapshot needs none
	t.int("latest_fork_usec", 0)
	t.int("total_error_replies", errorReplies)
	t.int("client_query_buffer_limit_disconnections", traffic.InputDrops)
	t.int("client_output_buffer_limit_disconnections", traffic.OutputDrops+counts.SlowSubscribers.Load())
	return nil
}

func infoCPU(_ *call.Call, srv Server, t *infoText) error {
	user, system := usage.ProcessorTime()
	t.decimal("used_cpu_sys", system.Seconds(), 6)
	t.decimal("used_cpu_user", user.Seconds(), 6)
	t.decimal("used_cpu_sys_children", 0, 6) // the server starts no process
	t.decimal("used_cpu_user_children", 0, 6)
	return nil
}

func infoCommands(c *call.Call, srv Server, t *infoText) error {
	for _, sp := range srv.Table().All {
		if total := srv.Metrics().Command(sp); total != (metrics.CommandTotals{}) {
			micros := float64(total.Took) / float64(time.Microsecond)
			t.text("cmdstat_"+sp.FullName, fmt.Sprintf(
				"calls=%d,usec=%.0f,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
				total.Calls, micros, micros/float64(max(total.Calls, 1)), total.Rejected, total.Failed))
		}
	}
	return nil
}

func infoErrors(c *call.Call, srv Server, t *infoText) error {
	counts := srv.Metrics().ErrorsByCode()
	for _, code := range slices.Sorted(maps.Keys(counts)) {
		t.text("errorstat_"+code, fmt.Sprintf("count=%d", counts[code]))
	}
	return nil
}

func infoCluster(c *call.Call, srv Server, t *infoText) error {
	t.flag("cluster_enabled", c.InCluster())
	return nil
}

func infoKeyspace(c *call.Call, srv Server, t *infoText) error {
	databases, err := c.Tx.Census()
	for i, db := range databases {
		if db.Keys > 0 {
			t.text(fmt.Sprint("db", i), fmt.Sprintf("keys=%d,expires=%d,avg_ttl=%d",
				db.Keys, db.WithDeadline, max(db.MeanDeadline-c.Tx.Now(), 0)))
		}
	}
	return err
}
