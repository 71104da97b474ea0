package commands

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/topology"
)

func clusterFamily() family {
	row := func(name string, arity int, flags flag, run func(*call, *topology.View) error, syntax, summary string) spec {
		return spec{name: name, arity: arity, flags: flags, syntax: syntax, summary: summary, run: func(c *call) error {
			if c.inst.cluster == nil { // clients probe for this text
				return errorf("This instance has cluster support disabled")
			}
			view, _ := c.inst.cluster.View()
			return run(c, view)
		}}
	}
	const admin = flagAdmin | flagStale | flagNoMulti
	return family{group: "cluster", specs: []spec{
		{name: "cluster", arity: -2, summary: "Describes and controls the cluster.", sub: []spec{
			row("info", 2, anytime, runClusterInfo, "", "Returns the cluster's state and size."),
			row("slots", 2, anytime, runClusterSlots, "", "Lists the ranges of slots, each with its nodes."),
			row("shards", 2, anytime, runClusterShards, "", "Lists the shards, each with its slots and nodes."),
			row("nodes", 2, anytime, runClusterNodes, "", "Describes each node on a line."),
			row("myid", 2, anytime, runClusterMyID, "", "Returns this node's id."),
			row("keyslot", 3, anytime, runClusterKeySlot, "name", "Returns the slot of a key."),
			row("countkeysinslot", 3, flagStale, runCountKeysInSlot, "slot", "Counts this node's keys in a slot."),
			row("getkeysinslot", 4, flagStale, runGetKeysInSlot, "slot count", "Lists some of this node's keys in a slot."),
			row("failover", -2, admin, runClusterFailover, "[FORCE]",
				"Makes this replica its shard's primary; with FORCE, of a shard that has none, whatever it holds."),
			row("link", 4, admin|flagLoading, runClusterLink, "purpose node", "Is how nodes and tools open their links."),
			helpSpec(),
		}},
		row("readonly", 1, anytime|flagFast, readsReplicas(true), "", "Lets a cluster's replica answer this client's reads."),
		row("readwrite", 1, anytime|flagFast, readsReplicas(false), "", "Ends READONLY."),
		row("asking", 1, anytime|flagFast, func(c *call, _ *topology.View) error { c.out.OK(); return nil }, "",
			"Is accepted but never needed, since a slot changes hands at one instant."),
	}}
}

func (inst *Instance) modeName() string {
	if inst.cluster != nil {
		return "cluster"
	}
	return "standalone"
}

func readsReplicas(reads bool) func(*call, *topology.View) error {
	return func(c *call, _ *topology.View) error {
		c.session.readsReplicas = reads
		c.out.OK()
		return nil
	}
}

// redisAddress leaves out the brackets of an IPv6 address, as Redis does.
func redisAddress(addr string) string {
	host, port := config.SplitAddress(addr)
	return fmt.Sprintf("%s:%d", host, port)
}

func runClusterInfo(c *call, _ *topology.View) error {
	view, leased := c.inst.cluster.View()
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
	lags := c.inst.cluster.MirrorLags()
	c.out.Verbatim(fmt.Sprintf("cluster_state:%s\r\ncluster_slots_assigned:%d\r\ncluster_slots_ok:%d\r\n"+
		"cluster_slots_pfail:0\r\ncluster_slots_fail:%d\r\ncluster_known_nodes:%d\r\ncluster_size:%d\r\n"+
		"cluster_current_epoch:%d\r\ncluster_my_epoch:%d\r\ncluster_mirrors:%d\r\ncluster_mirror_max_age_ms:%d\r\n",
		state, assigned, served, assigned-served, max(len(view.Nodes), 1), size, view.Version, epoch,
		len(lags), slices.Max(append(lags, time.Duration(0))).Milliseconds()) +
		describeOwnShard(view, c.inst.cluster.Fault()))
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
	fmt.Fprintf(&text, "cluster_disk_status:%s\r\n", okOrErr(fault != ""))
	if fault != "" {
		fmt.Fprintf(&text, "cluster_disk_error:%s\r\n", fault)
	}
	return text.String()
}

func runClusterSlots(c *call, view *topology.View) error {
	health := c.inst.cluster.Health()
	at, count := c.out.Begin(), 0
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
		c.out.Array(2 + len(nodes))
		c.out.Int(int64(first))
		c.out.Int(int64(slot))
		for _, n := range nodes {
			host, port := config.SplitAddress(n.Addr)
			c.out.Array(4)
			c.out.BulkString(host)
			c.out.Int(int64(port))
			c.out.BulkString(n.ID)
			c.out.Map(0)
		}
	}
	c.out.EndArray(at, count)
	return nil
}

func runClusterShards(c *call, view *topology.View) error {
	health, portName := c.inst.cluster.Health(), "port"
	if c.inst.Settings().TLSReplication {
		portName = "tls-port"
	}
	c.out.Array(len(view.Shards))
	for _, s := range view.Shards {
		c.out.Map(2)
		c.out.BulkString("slots")
		c.out.Array(2 * len(s.Slots))
		for _, r := range s.Slots {
			c.out.Int(int64(r.First))
			c.out.Int(int64(r.Last))
		}
		nodes := view.NodesOf(&s)
		c.out.BulkString("nodes")
		c.out.Array(len(nodes))
		for _, n := range nodes {
			host, port := config.SplitAddress(n.Addr)
			role, state := "replica", "online"
			if n.ID == s.Primary {
				role = "master"
			}
			if health[n.ID].Down {
				state = "fail"
			}
			c.out.Map(7)
			writeFields(c.out, "id", n.ID, portName)
			c.out.Int(int64(port))
			writeFields(c.out, "ip", host, "endpoint", host, "role", role, "replication-offset")
			c.out.Int(health[n.ID].Position)
			writeFields(c.out, "health", state)
		}
	}
	return nil
}

func runClusterNodes(c *call, view *topology.View) error {
	var text strings.Builder
	if view.Own == nil {
		port := c.inst.host.Port()
		fmt.Fprintf(&text, "%s :%d@%d myself,master - 0 0 0 connected\n", view.Self, port, port)
	}
	health := c.inst.cluster.Health()
	for _, n := range view.Nodes {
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
		line := fmt.Sprintf("%s %s@%d %s %s 0 0 %d %s %s", n.ID, redisAddress(n.Addr), port, flags, primary, s.Epoch,
			link, slots)
		text.WriteString(strings.TrimSpace(line) + "\n")
	}
	c.out.Verbatim(text.String())
	return nil
}

func runClusterMyID(c *call, view *topology.View) error {
	c.out.BulkString(view.Self)
	return nil
}

func runClusterKeySlot(c *call, _ *topology.View) error {
	c.out.Int(int64(topology.SlotOfBytes(c.bytes())))
	return nil
}

// eachKeyInSlot walks all keys, a few at a time, for as long as visit says so.
func (c *call) eachKeyInSlot(slot int64, visit func(key string) (more bool)) (err error) {
	for cursor, more := uint64(0), true; more && err == nil; more = more && cursor != 0 {
		cursor, err = c.tx.Scan(cursor, 1000, func(e *engine.Entry) {
			more = more && (topology.Slot(e.Key()) != int(slot) || visit(e.Key()))
		})
	}
	return err
}

func runCountKeysInSlot(c *call, _ *topology.View) error {
	slot, count := c.integerIn(0, topology.SlotCount-1, replyError("ERR Invalid slot")), int64(0)
	if err := c.done(); err != nil {
		return err
	}
	err := c.eachKeyInSlot(slot, func(string) bool { count++; return true })
	c.out.Int(count)
	return err
}

func runGetKeysInSlot(c *call, _ *topology.View) error {
	slot, count := c.integer(), c.integer()
	if err := c.done(); err != nil {
		return err
	}
	if slot < 0 || slot >= topology.SlotCount || count < 0 {
		return errorf("Invalid slot or number of keys")
	}
	var keys []string
	err := c.eachKeyInSlot(slot, func(key string) bool {
		keys = append(keys, key)
		return int64(len(keys)) < count
	})
	writeTexts(c.out, keys[:min(int64(len(keys)), count)])
	return err
}

func runClusterFailover(c *call, view *topology.View) error {
	force := c.accept("FORCE")
	if !force && c.accept("TAKEOVER") {
		return errorf("CLUSTER FAILOVER TAKEOVER is not supported: only a majority of the nodes can change a primary")
	}
	if err := c.done(); err != nil {
		return err
	}
	promote := c.inst.cluster.Succeed
	switch {
	case force:
		promote = c.inst.cluster.TakeOver
	case view.Own == nil || view.Primary:
		return errorf("You should send CLUSTER FAILOVER to a replica")
	case view.Own.State == topology.Vacant && view.Own.Heir == "":
		return errorf("Master is down or failed, please use CLUSTER FAILOVER FORCE")
	}
	c.tx.Release()
	if err := promote(); err != nil {
		return err
	}
	c.out.OK()
	return nil
}

func runClusterLink(c *call, _ *topology.View) error {
	serve, err := c.inst.cluster.Serve(string(c.bytes()), string(c.bytes()))
	if err == nil {
		c.takeOver(serve)
		c.out.OK()
	}
	return err
}
