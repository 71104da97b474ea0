// Package config holds the server's settings and the one table that serves flags, environment variables, the
// configuration file, CONFIG and the manual.
package config

import (
	"io/fs"
	"log/slog"
	"time"

	"github.com/ninegrid/ninegrid/internal/webhook"
)

// Settings has one field for each row of the table. A value that has been shared is never changed: copy it, and
// replace slices whole.
type Settings struct {
	// File is the absolute path of the configuration file, or empty. It is not a setting.
	File string
	// Overrides are the values, by name, that were given beside the file and take its place at the start.
	Overrides map[string]string
	FromRedis FromRedis

	Bind              []string
	Port              int
	UnixSocket        string
	UnixSocketPerm    fs.FileMode
	TCPKeepAlive      time.Duration
	Timeout           time.Duration
	ShutdownTimeout   time.Duration
	HTTP              string
	HTTPHosts         []string
	HTTPOrigins       []string
	HTTPBasemap       Basemap
	HTTPBasemapCredit string

	ProtectedMode  bool
	RequirePass    string
	Users          [][]string // each a name and its rules
	ACLFile        string
	ACLLogMaxLen   int
	TLSPort        int
	TLSCertFile    string
	TLSKeyFile     string
	TLSCACertFile  string
	TLSAuthClients ClientAuth

	Dir                      string // empty: no files at all
	AppendOnly               bool
	AppendFsync              Fsync
	Save                     []SavePoint
	AutoAOFRewritePercentage int
	AutoAOFRewriteMinSize    int64

	ReplicaOf             string // host:port, or empty
	MasterUser            string
	MasterAuth            string
	TLSReplication        bool
	ReplicaServeStaleData bool
	ReplicaPriority       int
	ReplicaAnnounceIP     string
	ReplicaAnnouncePort   int
	ReplBacklogSize       int64
	ReplTimeout           time.Duration
	MinReplicasToWrite    int
	MinReplicasMaxLag     time.Duration

	ClusterEnabled      bool
	ClusterNodeTimeout  time.Duration
	ClusterAsync        bool // replies do not wait for the in-sync replicas
	ClusterMirrorMaxLag time.Duration
	ClusterMaxMirrors   int

	MaxMemory              int64
	MaxMemoryPolicy        EvictionPolicy
	MaxMemorySamples       int
	MaxMemoryClients       int64
	MaxClients             int
	ProtoMaxBulkLen        int
	ProtoMaxArgs           int
	ProtoMaxInlineLen      int
	PreAuthMaxBulkLen      int
	PreAuthMaxArgs         int
	ClientQueryBufferLimit int
	OutputLimits           OutputLimits
	GridMaxPairs           int
	ShapeMaxVertices       int
	QueryMaxWork           int
	TrackingTableMaxKeys   int

	RuleMaxText    int
	StatMaxGroups  int
	WebhookAllow   webhook.AllowList
	WebhookSecret  string
	WebhookTimeout time.Duration

	Databases                          int
	Hz                                 int
	NotifyKeyspaceEvents               EventClasses
	Scripts                            bool
	ScriptMemoryLimit, ScriptCacheSize int64
	BusyReplyThreshold                 time.Duration

	SlowlogLogSlowerThan time.Duration // negative: off
	SlowlogMaxLen        int
	// LatencyMonitorThreshold is 0 for off.
	LatencyMonitorThreshold time.Duration
	LogLevel                LogLevel
	LogFile                 string
}

// Fsync says when the log is forced to the disk.
type Fsync string

// The values of appendfsync.
const (
	FsyncEverySec Fsync = "everysec"
	FsyncAlways   Fsync = "always"
	FsyncNo       Fsync = "no"
)

// An EvictionPolicy says what happens at maxmemory.
type EvictionPolicy string

// The values of maxmemory-policy.
const (
	NoEviction     EvictionPolicy = "noeviction"
	AllKeysLRU     EvictionPolicy = "allkeys-lru"
	AllKeysRandom  EvictionPolicy = "allkeys-random"
	VolatileLRU    EvictionPolicy = "volatile-lru"
	VolatileRandom EvictionPolicy = "volatile-random"
	VolatileTTL    EvictionPolicy = "volatile-ttl"
)

// ClientAuth says whether TLS clients must show a certificate.
type ClientAuth string

// The values of tls-auth-clients.
const (
	ClientAuthNo       ClientAuth = "no"
	ClientAuthYes      ClientAuth = "yes"
	ClientAuthOptional ClientAuth = "optional"
)

// LogLevel is a level by Redis's name.
type LogLevel string

// Level returns the lowest level that is logged.
func (l LogLevel) Level() slog.Level {
	switch l {
	case "debug", "verbose":
		return slog.LevelDebug
	case "warning":
		return slog.LevelWarn
	case "nothing":
		return slog.LevelError + 1
	}
	return slog.LevelInfo
}

// A SavePoint asks for a snapshot once After has passed since the last one and there were that many Changes.
type SavePoint struct {
	After   time.Duration
	Changes int64
}

// An OutputLimit drops a client whose unsent replies pass Hard bytes, or stay above Soft for SoftFor. 0 is no limit.
type OutputLimit struct {
	Hard, Soft int64
	SoftFor    time.Duration
}

// OutputLimits has a limit for each class of client.
type OutputLimits struct {
	Normal, Replica, PubSub OutputLimit
}

// Default returns the settings of a server that was given none.
func Default() Settings {
	var s Settings
	for _, row := range table {
		if err := row.Set(&s, row.Default); err != nil {
			panic("the default of " + row.Name + ": " + err.Error())
		}
	}
	return s
}
