package commands

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ninegrid/ninegrid/internal/usage"
	"github.com/ninegrid/ninegrid/internal/version"
)

// An infoSection is one heading of INFO.
type infoSection struct {
	title string
	// write may return engine.ErrRelock, like a handler.
	write func(*call, *infoText) error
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

func runInfo(c *call) error {
	names := c.rest()
	asked := func(word string) bool {
		return slices.ContainsFunc(names, func(name []byte) bool { return isWord(name, word) })
	}
	all, usual := asked("all") || asked("everything"), len(names) == 0 || asked("default")
	c.session.flushCounts()
	var text infoText
	for _, section := range infoSections() {
		if wanted := all || usual && !section.onRequest || asked(section.title); !wanted {
			continue
		}
		if text.Len() > 0 {
			text.WriteString("\r\n")
		}
		text.WriteString("# " + section.title + "\r\n")
		if err := section.write(c, &text); err != nil {
			return err
		}
	}
	c.out.Verbatim(text.String())
	return nil
}

// newRunID returns forty random hexadecimal digits.
func newRunID() string {
	var id [20]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

func infoServer(c *call, t *infoText) error {
	settings, uptime := c.inst.Settings(), int64(c.inst.uptime()/time.Second)
	t.text("redis_version", version.Redis)
	t.text("ninegrid_version", version.String())
	t.text("redis_mode", c.inst.modeName())
	t.text("os", runtime.GOOS+" "+runtime.GOARCH)
	t.count("arch_bits", strconv.IntSize)
	t.text("go_version", runtime.Version())
	t.count("process_id", os.Getpid())
	t.text("run_id", c.inst.runID)
	t.count("tcp_port", c.inst.host.Port())
	t.int("server_time_usec", c.tx.Now()*1000)
	t.int("uptime_in_seconds", uptime)
	t.int("uptime_in_days", uptime/(24*60*60))
	t.count("hz", settings.Hz)
	t.text("config_file", settings.File)
	return nil
}

func infoClients(c *call, t *infoText) error {
	figures := c.inst.clientFigures()
	t.count("connected_clients", len(c.inst.openSessions()))
	t.count("maxclients", c.inst.Settings().MaxClients)
	t.int("blocked_clients", c.inst.blocked.Load())
	t.count("tracking_clients", figures.trackers)
	t.count("pubsub_clients", figures.subscribers)
	return nil
}

func infoMemory(c *call, t *infoText) error {
	databases, err := c.tx.Census()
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
	t.int("used_memory_dataset", dataset)
	clients, _ := c.inst.clientMemory.Stats()
	t.int("used_memory_clients", clients)
	t.bytes("maxmemory", c.inst.Settings().MaxMemory)
	t.text("maxmemory_policy", string(c.inst.Settings().MaxMemoryPolicy))
	t.decimal("mem_fragmentation_ratio", float64(memory.Resident)/float64(memory.Heap), 2)
	t.text("mem_allocator", "go")
	t.int("gc_cycles", memory.Collections)
	return nil
}

func infoStats(c *call, t *infoText) error {
	inst := c.inst
	traffic, now, keys, figures := inst.host.Traffic(), inst.progress(), inst.stats.keyspace(), inst.clientFigures()
	rates := inst.gauges.rates(now)
	var errorReplies int64
	for _, count := range inst.stats.errorsByCode() {
		errorReplies += count
	}
	t.int("total_connections_received", traffic.Accepted)
	t.int("total_commands_processed", now.commands)
	t.int("instantaneous_ops_per_sec", rates.commands)
	t.int("total_net_input_bytes", traffic.BytesIn)
	t.int("total_net_output_bytes", traffic.BytesOut)
	t.decimal("instantaneous_input_kbps", float64(rates.bytesIn)/1024, 2)
	t.decimal("instantaneous_output_kbps", float64(rates.bytesOut)/1024, 2)
	t.int("rejected_connections", traffic.Rejected)
	infoSyncs(c, t)
	t.int("expired_keys", inst.gauges.expiredKeys(inst.keyspace))
	t.int("evicted_keys", inst.evictor.evicted.Load())
	_, evictedClients := inst.clientMemory.Stats()
	t.int("evicted_clients", evictedClients)
	t.int("keyspace_hits", keys.Hits)
	t.int("keyspace_misses", keys.Misses)
	t.count("pubsub_channels", figures.channels)
	t.count("pubsub_patterns", figures.patterns)
	t.count("pubsubshard_channels", figures.shardChannels)
	t.count("tracking_total_keys", figures.trackedKeys)
	t.int("total_error_replies", errorReplies)
	t.int("client_query_buffer_limit_disconnections", traffic.InputDrops)
	t.int("client_output_buffer_limit_disconnections", traffic.OutputDrops+inst.stats.slowSubscribers.Load())
	return nil
}

func infoCPU(_ *call, t *infoText) error {
	user, system := usage.ProcessorTime()
	t.decimal("used_cpu_sys", system.Seconds(), 6)
	t.decimal("used_cpu_user", user.Seconds(), 6)
	return nil
}

func infoCommands(c *call, t *infoText) error {
	for _, sp := range c.inst.table.all {
		if total := c.inst.stats.command(sp); total != (commandTotals{}) {
			micros := float64(total.took) / float64(time.Microsecond)
			t.text("cmdstat_"+sp.fullName, fmt.Sprintf(
				"calls=%d,usec=%.0f,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
				total.calls, micros, micros/float64(max(total.calls, 1)), total.rejected, total.failed))
		}
	}
	return nil
}

func infoErrors(c *call, t *infoText) error {
	counts := c.inst.stats.errorsByCode()
	for _, code := range slices.Sorted(maps.Keys(counts)) {
		t.text("errorstat_"+code, fmt.Sprintf("count=%d", counts[code]))
	}
	return nil
}

func infoCluster(c *call, t *infoText) error {
	t.flag("cluster_enabled", c.inst.cluster != nil)
	return nil
}

func infoKeyspace(c *call, t *infoText) error {
	databases, err := c.tx.Census()
	for i, db := range databases {
		if db.Keys > 0 {
			t.text(fmt.Sprint("db", i), fmt.Sprintf("keys=%d,expires=%d,avg_ttl=%d",
				db.Keys, db.WithDeadline, max(db.MeanDeadline-c.tx.Now(), 0)))
		}
	}
	return err
}
