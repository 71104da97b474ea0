// Package cluster has CLUSTER and the other commands with which a client learns about a cluster.
package cluster

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/ninegrid/ninegrid/commands/host"
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// Server is what these commands need of the server.
type Server interface {
	// Cluster returns the cluster to describe to the caller, or nil.
	Cluster() host.Cluster
	Host() host.Host
	// ReadFromReplicas says whether a replica may answer the caller's reads.
	ReadFromReplicas(bool)
	// Hijack gives the caller's connection to serve, once the reply has been sent.
	Hijack(serve func(net.Conn))
}

// Family returns the rows of this package for the command table.
func Family() call.Family {
	row := func(name string, arity int, flags call.Flag, run func(*call.Call, Server, *topology.View) error, syntax, summary string) call.Spec {
		return call.Spec{Name: name, Arity: arity, Flags: flags, Syntax: syntax, Summary: summary, Run: call.With(func(c *call.Call, srv Server) error {
			if srv.Cluster() == nil { // clients probe for this text
				return call.Errorf("This instance has cluster support disabled")
			}
			view, _ := srv.Cluster().View()
			return run(c, srv, view)
		})}
	}
	const admin = call.FlagAdmin | call.FlagStale | call.FlagNoMulti
	return call.Family{Group: "cluster", Specs: []call.Spec{
		{Name: "cluster", Arity: -2, Summary: "Describes and controls the cluster.", Sub: []call.Spec{
			row("info", 2, call.Anytime, runClusterInfo, "", "Returns the cluster's state and size."),
			row("slots", 2, call.Anytime, runClusterSlots, "", "Lists the ranges of slots, each with its nodes."),
			row("shards", 2, call.Anytime, runClusterShards, "", "Lists the shards, each with its slots and nodes."),
			row("nodes", 2, call.Anytime, runClusterNodes, "", "Describes each node on a line."),
			row("replicas", 3, call.FlagAdmin|call.FlagStale, runClusterReplicas, "node-id",
				"Returns the lines of CLUSTER NODES for the replicas of a primary."),
			row("slaves", 3, call.FlagAdmin|call.FlagStale, runClusterReplicas, "node-id",
				"Is the old name of CLUSTER REPLICAS."),
			row("myid", 2, call.Anytime, runClusterMyID, "", "Returns this node's id."),
			row("keyslot", 3, call.Anytime, runClusterKeySlot, "name", "Returns the slot of a key."),
			row("countkeysinslot", 3, call.FlagStale, runCountKeysInSlot, "slot", "Counts this node's keys in a slot."),
			row("getkeysinslot", 4, call.FlagStale, runGetKeysInSlot, "slot count", "Lists some of this node's keys in a slot."),
			row("failover", -2, admin, runClusterFailover, "[FORCE]",
				"Makes this replica its shard's primary; with FORCE, of a shard that has none, whatever it holds."),
			row("link", 4, admin|call.FlagLoading, runClusterLink, "purpose node", "Is how nodes and tools open their links."),
			call.HelpRow(),
		}},
		row("readonly", 1, call.Anytime|call.FlagFast, readsReplicas(true), "", "Lets a cluster's replica answer this client's reads."),
		row("readwrite", 1, call.Anytime|call.FlagFast, readsReplicas(false), "", "Ends READONLY."),
		row("asking", 1, call.Anytime|call.FlagFast, runAsking, "",
			"Is accepted but never needed, since a slot changes hands at one instant."),
	}}
}

func readsReplicas(reads bool) func(*call.Call, Server, *topology.View) error {
	return func(c *call.Call, srv Server, _ *topology.View) error {
		srv.ReadFromReplicas(reads)
		c.Out.OK()
		return nil
	}
}

func runClusterInfo(c *call.Call, srv Server, _ *topology.View) error {
	view, leased := srv.Cluster().View()
	state, assigned, served, size, epoch := "ok", 0, 0, 0, uint64(0)
	for _, s := range view.Shards {
		assigned, size = assigned+s.Slots.Count(), size+min(len(s.Slots), 1)
		if s.State == topology.Serving {
			served += s.Slots.Count()
		}
	}
	if !leased || served < topology.SlotCount || view.Own == nil {
		state = "fail"
	}
	if view.Own != nil {
		epoch = view.Own.Epoch
	}
	lags := srv.Cluster().MirrorLags()
	c.Out.Verbatim(fmt.Sprintf("cluster_state:%s\r\ncluster_slots_assigned:%d\r\ncluster_slots_ok:%d\r\n"+
		"cluster_slots_pfail:0\r\ncluster_slots_fail:%d\r\ncluster_known_nodes:%d\r\ncluster_size:%d\r\n"+
		"cluster_current_epoch:%d\r\ncluster_my_epoch:%d\r\ncluster_mirrors:%d\r\ncluster_mirror_max_age_ms:%d\r\n",
		state, assigned, served, assigned-served, max(len(view.Nodes), 1), size, view.Version, epoch,
		len(lags), slices.Max(append(lags, time.Duration(0))).Milliseconds()) +
		describeOwnShard(view, srv.Cluster().Fault()))
	return nil
}

// describeOwnShard returns the lines of CLUSTER INFO about the in-sync set and this node's disk.
func describeOwnShard(view *topology.View, fault string) string {
	var text strings.Builder
	if s := view.Own; s != nil {
		inSync := 0
		if view.InSync() {
			inSync = 1
		}
		fmt.Fprintf(&text, "cluster_shard_replicas:%d\r\ncluster_shard_in_sync_replicas:%d\r\ncluster_my_in_sync:%d\r\n",
			len(view.NodesOf(s))-1, len(s.InSync), inSync)
	}
	fmt.Fprintf(&text, "cluster_disk_status:%s\r\n", call.OKOrErr(fault != ""))
	if fault != "" {
		fmt.Fprintf(&text, "cluster_disk_error:%s\r\n", fault)
	}
	return text.String()
}

func runClusterSlots(c *call.Call, srv Server, view *topology.View) error {
	health := srv.Cluster().Health()
	at, count := c.Out.Begin(), 0
	for slot := 0; slot < topology.SlotCount; slot++ {
		first, shard := slot, view.Owner(slot)
		for slot+1 < topology.SlotCount && view.Owner(slot+1) == shard {
			slot++
		}
		if shard == nil {
			continue
		}
		nodes := slices.DeleteFunc(view.NodesOf(shard), func(n topology.Node) bool {
			return n.ID != shard.Primary && health[n.ID].Down
		})
		count++
		c.Out.Array(2 + len(nodes))
		c.Out.Int(int64(first))
		c.Out.Int(int64(slot))
		for _, n := range nodes {
			host, port := config.SplitAddress(n.Addr)
			c.Out.Array(4)
			c.Out.BulkString(host)
			c.Out.Int(int64(port))
			c.Out.BulkString(n.ID)
			c.Out.Map(0)
		}
	}
	c.Out.EndArray(at, count)
	return nil
}

func runClusterShards(c *call.Call, srv Server, view *topology.View) error {
	health, portName := srv.Cluster().Health(), "port"
	if c.Server.Settings().TLSReplication {
		portName = "tls-port"
	}
	c.Out.Array(len(view.Shards))
	for _, s := range view.Shards {
		c.Out.Map(2)
		c.Out.BulkString("slots")
		c.Out.Array(2 * len(s.Slots))
		for _, r := range s.Slots {
			c.Out.Int(int64(r.First))
			c.Out.Int(int64(r.Last))
		}
		nodes := view.NodesOf(&s)
		c.Out.BulkString("nodes")
		c.Out.Array(len(nodes))
		for _, n := range nodes {
			host, port := config.SplitAddress(n.Addr)
			role, state := "replica", "online"
			if n.ID == s.Primary {
				role = "master"
			}
			if health[n.ID].Down {
				state = "fail"
			}
			c.Out.Map(7)
			call.WriteStrings(c.Out, "id", n.ID, portName)
			c.Out.Int(int64(port))
			call.WriteStrings(c.Out, "ip", host, "endpoint", host, "role", role, "replication-offset")
			c.Out.Int(health[n.ID].Position)
			call.WriteStrings(c.Out, "health", state)
		}
	}
	return nil
}

func runClusterNodes(c *call.Call, srv Server, view *topology.View) error {
	var text strings.Builder
	if view.Own == nil {
		port := srv.Host().Port()
		fmt.Fprintf(&text, "%s :%d@%d myself,master - 0 0 0 connected\n", view.Self, port, port)
	}
	for _, line := range describeNodes(srv, view, view.Nodes) {
		text.WriteString(line + "\n")
	}
	c.Out.Verbatim(text.String())
	return nil
}

func runClusterReplicas(c *call.Call, srv Server, view *topology.View) error {
	id := string(c.Bytes())
	at := slices.IndexFunc(view.Nodes, func(n topology.Node) bool { return n.ID == id })
	switch {
	case at < 0 && id == view.Self: // it has joined no cluster yet
		c.Out.Array(0)
		return nil
	case at < 0:
		return call.Errorf("Unknown node %s", c.Previous())
	}
	shard := view.Shard(view.Nodes[at].Shard)
	if shard.Primary != id {
		return call.Errorf("The specified node is not a master")
	}
	replicas := slices.DeleteFunc(view.NodesOf(shard), func(n topology.Node) bool { return n.ID == id })
	call.WriteStringArray(c.Out, describeNodes(srv, view, replicas))
	return nil
}

// describeNodes returns a line of CLUSTER NODES for each.
func describeNodes(srv Server, view *topology.View, nodes []topology.Node) (lines []string) {
	health := srv.Cluster().Health()
	for _, n := range nodes {
		s := view.Shard(n.Shard)
		flags, primary, link, slots := "slave", s.Primary, "connected", ""
		if n.ID == s.Primary {
			flags, primary, slots = "master", "-", s.Slots.String()
		}
		if n.ID == view.Self {
			flags = "myself," + flags
		} else if health[n.ID].Down {
			flags, link = flags+",fail", "disconnected"
		}
		_, port := config.SplitAddress(n.Addr)
		line := fmt.Sprintf("%s %s@%d %s %s 0 0 %d %s %s", n.ID, host.RedisAddress(n.Addr), port, flags, primary, s.Epoch,
			link, slots)
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

func runClusterMyID(c *call.Call, srv Server, view *topology.View) error {
	c.Out.BulkString(view.Self)
	return nil
}

func runClusterKeySlot(c *call.Call, srv Server, _ *topology.View) error {
	c.Out.Int(int64(topology.SlotOfBytes(c.Bytes())))
	return nil
}

// eachKeyInSlot walks all keys, a few at a time, for as long as visit says so.
func eachKeyInSlot(c *call.Call, slot int64, visit func(key string) (more bool)) (err error) {
	for cursor, more := uint64(0), true; more && err == nil; more = more && cursor != 0 {
		cursor, err = c.Tx.Scan(cursor, 1000, func(e *engine.Entry) {
			more = more && (topology.Slot(e.Key()) != int(slot) || visit(e.Key()))
		})
	}
	return err
}

func runCountKeysInSlot(c *call.Call, srv Server, _ *topology.View) error {
	slot, count := c.IntegerIn(0, topology.SlotCount-1, call.Error("ERR Invalid slot")), int64(0)
	if err := c.Done(); err != nil {
		return err
	}
	err := eachKeyInSlot(c, slot, func(string) bool { count++; return true })
	c.Out.Int(count)
	return err
}

func runGetKeysInSlot(c *call.Call, srv Server, _ *topology.View) error {
	slot, count := c.Integer(), c.Integer()
	if err := c.Done(); err != nil {
		return err
	}
	if slot < 0 || slot >= topology.SlotCount || count < 0 {
		return call.Errorf("Invalid slot or number of keys")
	}
	var keys []string
	err := eachKeyInSlot(c, slot, func(key string) bool {
		keys = append(keys, key)
		return int64(len(keys)) < count
	})
	call.WriteStringArray(c.Out, keys[:min(int64(len(keys)), count)])
	return err
}

func runClusterFailover(c *call.Call, srv Server, view *topology.View) error {
	force := c.Accept("FORCE")
	if !force && c.Accept("TAKEOVER") {
		return call.Errorf("CLUSTER FAILOVER TAKEOVER is not supported: only a majority of the nodes can change a primary")
	}
	if err := c.Done(); err != nil {
		return err
	}
	promote := srv.Cluster().BecomePrimary
	switch {
	case force:
		promote = srv.Cluster().ForceFailover
	case view.Own == nil || view.Primary:
		return call.Errorf("You should send CLUSTER FAILOVER to a replica")
	case view.Own.State == topology.Vacant && view.Own.Heir == "":
		return call.Errorf("Master is down or failed, please use CLUSTER FAILOVER FORCE")
	}
	c.Tx.Release()
	if err := promote(); err != nil {
		return err
	}
	c.Out.OK()
	return nil
}

func runClusterLink(c *call.Call, srv Server, _ *topology.View) error {
	serve, err := srv.Cluster().Serve(string(c.Bytes()), string(c.Bytes()))
	if err == nil {
		srv.Hijack(serve)
		c.Out.OK()
	}
	return err
}

func runAsking(c *call.Call, _ Server, _ *topology.View) error {
	c.Out.OK()
	return nil
}
