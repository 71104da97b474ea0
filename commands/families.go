package commands

import (
	"slices"
	"sync"

	"github.com/ninegrid/ninegrid/commands/internal/admin"
	"github.com/ninegrid/ninegrid/commands/internal/boards"
	"github.com/ninegrid/ninegrid/commands/internal/cache"
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/cluster"
	"github.com/ninegrid/ninegrid/commands/internal/connection"
	"github.com/ninegrid/ninegrid/commands/internal/fences"
	geocmd "github.com/ninegrid/ninegrid/commands/internal/geo"
	"github.com/ninegrid/ninegrid/commands/internal/grids"
	"github.com/ninegrid/ninegrid/commands/internal/hashes"
	"github.com/ninegrid/ninegrid/commands/internal/info"
	"github.com/ninegrid/ninegrid/commands/internal/introspection"
	"github.com/ninegrid/ninegrid/commands/internal/keys"
	"github.com/ninegrid/ninegrid/commands/internal/lists"
	"github.com/ninegrid/ninegrid/commands/internal/monitor"
	"github.com/ninegrid/ninegrid/commands/internal/phases"
	"github.com/ninegrid/ninegrid/commands/internal/pubsub"
	"github.com/ninegrid/ninegrid/commands/internal/relations"
	"github.com/ninegrid/ninegrid/commands/internal/replication"
	"github.com/ninegrid/ninegrid/commands/internal/rules"
	"github.com/ninegrid/ninegrid/commands/internal/scripts"
	"github.com/ninegrid/ninegrid/commands/internal/sets"
	"github.com/ninegrid/ninegrid/commands/internal/sorting"
	"github.com/ninegrid/ninegrid/commands/internal/statistics"
	"github.com/ninegrid/ninegrid/commands/internal/streams"
	"github.com/ninegrid/ninegrid/commands/internal/strings"
	"github.com/ninegrid/ninegrid/commands/internal/tiles"
	"github.com/ninegrid/ninegrid/commands/internal/tracking"
	"github.com/ninegrid/ninegrid/commands/internal/users"
	"github.com/ninegrid/ninegrid/commands/internal/zsets"
	"github.com/ninegrid/ninegrid/engine"
)

// families lists every command and data type.
func families() []call.Family {
	return []call.Family{
		transactionFamily(), scripts.Family(),

		// Connections
		connection.Family(tracking.ClientRows()), introspection.Family(), pubsub.Family(), users.Family(), monitor.Family(),

		// The server
		cluster.Family(), admin.ConfigFamily(), info.Family(), admin.StorageFamily(), replication.Family(),

		// Redis's data types
		keys.Family(), keys.ExpiryFamily(), keys.MemoryFamily(), sorting.Family(),
		strings.Family(), strings.BitmapFamily(), strings.HyperLogLogFamily(),
		hashes.Family(),
		sets.Family(),
		lists.Family(),
		zsets.Family(),
		streams.Family(),

		// Boards, the cache, relations and events
		boards.Family(),
		cache.Family(),
		relations.Family(),
		rules.Family(),
		statistics.Family(),

		// Places
		geocmd.RedisFamily(), geocmd.Family(),
		fences.Family(),
		tiles.Family(),
		grids.Family(),
		phases.Family(),
	}
}

// commandTable and dataTypes never change, so all the servers of a process share them.
var (
	commandTable = sync.OnceValue(func() *call.Table { return call.NewTable(families()) })
	dataTypes    = sync.OnceValue(func() (types []*engine.Type) {
		for _, f := range families() {
			types = append(types, f.Types...)
		}
		return types
	})
)

// Types returns the data types that commands make, for engine.Options.
func Types() []*engine.Type { return slices.Clone(dataTypes()) }
