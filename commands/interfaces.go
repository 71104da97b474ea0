package commands

import (
	"github.com/ninegrid/ninegrid/commands/host"
	"github.com/ninegrid/ninegrid/commands/internal/admin"
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/client"
	"github.com/ninegrid/ninegrid/commands/internal/cluster"
	"github.com/ninegrid/ninegrid/commands/internal/connection"
	"github.com/ninegrid/ninegrid/commands/internal/grids"
	"github.com/ninegrid/ninegrid/commands/internal/info"
	"github.com/ninegrid/ninegrid/commands/internal/introspection"
	"github.com/ninegrid/ninegrid/commands/internal/metrics"
	"github.com/ninegrid/ninegrid/commands/internal/monitor"
	"github.com/ninegrid/ninegrid/commands/internal/pubsub"
	"github.com/ninegrid/ninegrid/commands/internal/replication"
	"github.com/ninegrid/ninegrid/commands/internal/rules"
	"github.com/ninegrid/ninegrid/commands/internal/scripts"
	"github.com/ninegrid/ninegrid/commands/internal/tracking"
	"github.com/ninegrid/ninegrid/commands/internal/users"
	"github.com/ninegrid/ninegrid/internal/acl"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/quota"
)

// A family that needs more than call.Server declares an interface, and its handlers get it from call.With. An execution
// implements them all: here for the server, in interfaces_session.go for the caller's connection, and beside the
// mechanism where that is more than a few lines.
var (
	_ admin.Configurer     = (*execution)(nil)
	_ admin.Process        = (*execution)(nil)
	_ cluster.Server       = (*execution)(nil)
	_ connection.Clients   = (*execution)(nil)
	_ connection.Session   = (*execution)(nil)
	_ grids.Server         = (*execution)(nil)
	_ info.Server          = (*execution)(nil)
	_ introspection.Server = (*execution)(nil)
	_ monitor.Server       = (*execution)(nil)
	_ pubsub.Session       = (*execution)(nil)
	_ replication.Server   = (*execution)(nil)
	_ rules.Session        = (*execution)(nil)
	_ scripts.Server       = (*execution)(nil)
	_ tracking.Session     = (*execution)(nil)
	_ users.Server         = (*execution)(nil)
)

func (c *execution) Table() *call.Table            { return c.inst.table }
func (c *execution) Host() host.Host               { return c.inst.host }
func (c *execution) Storage() host.Storage         { return c.inst.storage }
func (c *execution) Replication() host.Replication { return c.inst.replication }
func (c *execution) Hub() *pubsub.Hub              { return &c.inst.hub }
func (c *execution) Spikes() *monitor.Spikes       { return &c.inst.spikes }
func (c *execution) Slowlog() *monitor.Slowlog     { return &c.inst.slowlog }
func (c *execution) Rules() *rules.Runners         { return c.inst.rules }
func (c *execution) Users() *users.Store           { return c.inst.access }

func (c *execution) WatchGroups() *grids.WatchGroups { return &c.inst.watchGroups }

func (c *execution) IsReplica() bool              { return c.inst.isReplica.Load() }
func (c *execution) NoteReplicaOf(primary string) { c.inst.noteReplicaOf(primary) }

func (c *execution) UserNamed(name string) *acl.User { return c.inst.access.Users.Get(name) }
func (c *execution) RequirePassword(password string) { c.inst.access.ChangePassword(password) }
func (c *execution) SaveUsers() error                { return c.inst.access.Save() }
func (c *execution) RewriteConfiguration() error     { return c.inst.access.RewriteConfiguration() }

func (c *execution) Reconfigure(next *config.Settings) {
	old := c.inst.settings.Swap(next)
	if next.MaxMemory != old.MaxMemory {
		c.inst.meter(c.Tx)
	}
	if next.NotifyKeyspaceEvents != old.NotifyKeyspaceEvents {
		c.inst.reviewObserver(c.Tx)
	}
	c.inst.host.Reconfigure(next)
}

func (c *execution) Metrics() *metrics.Metrics {
	c.session.flushCounts()
	return c.inst.metrics
}

func (c *execution) ResetStats() {
	c.Metrics().Reset(c.inst.keyspace)
	c.inst.clientMemory.ResetStats()
	c.inst.host.ResetTraffic()
}

func (c *execution) Figures() info.Figures {
	inst := c.inst
	figures := info.Figures{
		RunID: inst.runID, Loading: inst.loading.Load(), ExpiredKeys: inst.metrics.ExpiredKeys(inst.keyspace),
		Blocked: int(inst.blocked.Load()), Subscribers: inst.hub.CountClients(),
		Trackers: inst.tracking.Clients(), TrackedKeys: inst.tracking.Keys(),
		Channels: inst.hub.CountNames(pubsub.ToChannel), Patterns: inst.hub.CountNames(pubsub.ToPattern),
		ShardChannels: inst.hub.CountNames(pubsub.ToShard),
	}
	figures.Scripts, figures.ScriptMemory = inst.scripts.Cached()
	figures.ClientMemory, figures.EvictedClients = inst.clientMemory.Stats()
	inst.mu.Lock()
	defer inst.mu.Unlock()
	figures.Connected = len(inst.sessions)
	return figures
}

func (c *execution) Clients() (clients []*client.Client) {
	for _, s := range c.inst.openSessions() {
		clients = append(clients, &s.client)
	}
	return clients
}

func (c *execution) ClientByID(id uint64) *client.Client {
	if s := c.inst.sessionByID(id); s != nil {
		return &s.client
	}
	return nil
}

func (c *execution) Describe(cl *client.Client) string {
	s := c.inst.sessionByID(cl.ID)
	if s == nil {
		return ""
	}
	if s == c.session {
		s.showActivity()
	}
	return s.describe()
}

func (c *execution) Kill(matches func(*client.Client) bool) (killed int64) {
	for _, cl := range c.Clients() {
		if !matches(cl) {
			continue
		}
		killed++
		if cl == c.Client() {
			c.Quit()
		} else {
			cl.Drop()
		}
	}
	return killed
}

func (c *execution) DropUnauthorized() {
	c.Kill(func(cl *client.Client) bool {
		user := cl.User.Load()
		return !c.inst.hub.WithinRights(cl) || user.Name != acl.DefaultName && c.UserNamed(user.Name) != user
	})
}

func (c *execution) OutOfClientMemory(what string) error { return c.inst.outOfClientMemory(what) }

func (c *execution) NewHolder(evict func(reason string)) *quota.Holder {
	inst := c.inst // the holder may outlive the session
	return inst.clientMemory.NewHolder(func() { evict(inst.ClientMemoryReason()) })
}
