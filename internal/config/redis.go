package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ninegrid/ninegrid/internal/glob"
)

// FromRedis is what a configuration file said with settings that only Redis or Valkey has.
type FromRedis struct {
	// Ignored names those settings, each once.
	Ignored []string
	// DumpFile, AppendFile and AppendDir are the names that it gave to Redis's files, or empty.
	DumpFile, AppendFile, AppendDir string
}

// meaningless holds the patterns of the settings that tune Redis's insides, or that lift a restriction which then stays.
const meaningless = `acl-pubsub-default active-defrag-* active-expire-effort activedefrag activerehashing
	always-show-logo aof-* appenddirname appendfilename array-* availability-zone bind-source-addr *[-_]cpulist
	cluster-allow-* cluster-announce-* cluster-blacklist-ttl cluster-compatibility-sample-ratio cluster-config-*
	cluster-databases cluster-link-sendbuf-limit cluster-manual-failover-timeout cluster-migration-barrier cluster-port
	cluster-preferred-endpoint-type cluster-*-validity-factor cluster-require-full-coverage cluster-slot-* commandlog-*
	crash-* daemonize dbfilename disable-thp dual-channel-replication-enabled dynamic-hz enable-debug-command
	enable-module-command enable-protected-configs extended-redis-compatibility gopher-enabled hash-max-* hash-seed
	hide-user-data-from-log hll-sparse-max-bytes ignore-warnings import-mode io-threads* jemalloc-bg-thread
	key-load-delay key-memory-histograms latency-tracking* lazyfree-* lfu-* list-compress-depth list-max-* locale-collate
	log-format log-timestamp-format lookahead lua-* max-new-* maxmemory-eviction-tenacity mptcp
	no-appendfsync-on-rewrite oom-score-adj* pidfile prefetch-batch-max-size proc-title-template
	propagation-error-behavior rdb* rdma-* repl-backlog-ttl repl-disable-tcp-nodelay repl-diskless-* repl-mptcp
	repl-ping-* replica-announced replica-full-sync-buffer-limit replica-ignore-* replica-lazy-flush replica-read-only
	sanitize-dump-payload set-max-* set-proc-title shutdown-on-sig* slot-migration-* slowlog-entry-* socket-mark-id
	stop-writes-on-bgsave-error stream-idmp-* stream-node-* supervised syslog-* tcp-backlog tls-auto-reload-interval
	tls-dh-params-file tls-prefer-server-ciphers tls-session-* use-exit-on-panic vset-* watchdog-period zset-max-*`

// currentName returns a setting's name for its former one, or for Valkey's.
func currentName(name string) string {
	return strings.NewReplacer("slave", "replica", "primary", "master", "lua-time-limit", "busy-reply-threshold").
		Replace(strings.ToLower(name))
}

// refusal judges a setting that cannot always be ignored. The remedy is empty if this value does no harm.
func refusal(name, value string) (remedy string, known bool) {
	unless := func(harmless bool, remedy string) (string, bool) {
		if harmless {
			return "", true
		}
		return remedy, true
	}
	switch name {
	case "rename-command":
		return "commands keep their names; deny the command to its users, as with the line `user default ... -flushall`", true
	case "include":
		return "put that file's lines in this one", true
	case "loadmodule": // Redis 8 comes with these four, which only add types; another may guard the server
		bundled := []string{"redisbloom.so", "redisearch.so", "rejson.so", "redistimeseries.so"}
		return unless(slices.Contains(bundled, filepath.Base(value)), "there are no modules")
	case "tls-protocols":
		return unless(strings.Contains(value, "tlsv1.2"), "TLS 1.2 and 1.3 are always offered")
	case "tls-ciphers", "tls-ciphersuites":
		return "Go's default ciphers are always offered", true
	case "tls-ca-cert-dir":
		return "put the authorities in tls-ca-cert-file", true
	case "tls-key-file-pass", "tls-client-cert-file", "tls-client-key-file", "tls-client-key-file-pass":
		return "tls-cert-file and tls-key-file, without a password, serve for every connection", true
	case "tls-auth-clients-user":
		return unless(value == "off", "a certificate names no user; clients log in with AUTH")
	case "tls-cluster":
		return unless(value == "no", "`tls-replication yes` covers the links of a cluster too")
	case "unixsocketgroup":
		return "the socket has the server's own group", true
	case "cluster-replica-no-failover":
		return unless(value == "no", "any replica that is in sync may be promoted")
	}
	return "", false
}

// applyRedisLine takes a line whose setting ninegrid lacks, and reports whether it is one of Redis's.
func (s *Settings) applyRedisLine(words []string) (known bool, err error) {
	written, name, value := strings.ToLower(words[0]), currentName(words[0]), ""
	if len(words) > 1 {
		value = words[1]
	}
	remedy, known := refusal(name, strings.ToLower(value))
	if remedy != "" {
		return true, fmt.Errorf("%s is not supported, and ignoring it would not be safe: %s", written, remedy)
	}
	matches := func(pattern string) bool { return glob.Match(pattern, name) }
	if !known && !slices.ContainsFunc(strings.Fields(meaningless), matches) {
		return false, nil
	}
	switch name {
	case "dbfilename":
		s.FromRedis.DumpFile = value
	case "appendfilename":
		s.FromRedis.AppendFile = value
	case "appenddirname":
		s.FromRedis.AppendDir = value
	}
	if !slices.Contains(s.FromRedis.Ignored, written) {
		s.FromRedis.Ignored = append(slices.Clip(s.FromRedis.Ignored), written)
	}
	return true, nil
}

// keepRedisSnapshots gives Redis's default save points to a redis.conf that turns the log off and relies on them.
func (s *Settings) keepRedisSnapshots(lines []string) {
	setsSave := func(line string) bool {
		row, found := settingOf(line)
		return found && row.Name == "save"
	}
	if len(s.FromRedis.Ignored) > 0 && !s.AppendOnly && !slices.ContainsFunc(lines, setsSave) {
		s.Save = []SavePoint{{time.Hour, 1}, {5 * time.Minute, 100}, {time.Minute, 10000}}
	}
}
