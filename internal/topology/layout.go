package topology

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// A Layout is the cluster's nodes, shards and slots, and is all that Raft stores. It is stored as JSON, so its field
// names must not change. A Layout that has been shared is never modified: Next returns a copy to edit.
type Layout struct {
	// Cluster is a random name, which keeps clusters apart.
	Cluster string `json:"cluster"`
	Version uint64 `json:"version"`
	// Lease is at least as long as any lease that a node may still hold.
	Lease  time.Duration `json:"lease"`
	Nodes  []Node        `json:"nodes"`
	Shards []Shard       `json:"shards"`
	Move   *Move         `json:"move,omitempty"`
}

// A Node is one server.
type Node struct {
	ID    string `json:"id"`
	Addr  string `json:"addr"`
	Shard uint64 `json:"shard"`
}

// A Shard is a primary, its replicas and their slots.
type Shard struct {
	ID    uint64     `json:"id"`
	Slots Slots      `json:"slots"`
	State ShardState `json:"state"`
	// Epoch is the Version in which the shard last became Vacant or got a primary.
	Epoch uint64 `json:"epoch"`
	// Primary is the id of the primary or, while the shard is Vacant, of the last one.
	Primary string `json:"primary"`
	// Run names the primary's process. A restart may lose data, so after one the primary is chosen again.
	Run string `json:"run"`
	// History names the stream of records in which the shard last served.
	History string `json:"history"`
	// InSync are the replicas that hold every acknowledged write. The slice is replaced, never changed.
	InSync []Process `json:"in_sync,omitempty"`
	// Heir is the node to which the shard is being handed over, until it is served again.
	Heir string `json:"heir,omitempty"`
	// Revision is the Version in which InSync or Heir was last set.
	Revision uint64 `json:"revision,omitempty"`
}

// A Process is one run of a node. What is known of its data does not hold for the next, as a restart may lose some.
type Process struct {
	Node string `json:"node"`
	Run  string `json:"run"`
}

// HasInSync reports whether some process of a node is in the in-sync set.
func (s *Shard) HasInSync(node string) bool {
	return slices.ContainsFunc(s.InSync, func(p Process) bool { return p.Node == node })
}

// A ShardState is a step of Serving -> Vacant -> Starting -> Serving.
type ShardState string

// The states.
const (
	Serving  ShardState = "serving"
	Vacant   ShardState = "vacant"   // no primary; its nodes apply nothing, so that their positions can be compared
	Starting ShardState = "starting" // the chosen node is promoting itself
)

// A Move is a set of slots on its way from one shard to another. From owns them until it is finished.
type Move struct {
	ID    uint64 `json:"id"`
	From  uint64 `json:"from"`
	To    uint64 `json:"to"`
	Slots Slots  `json:"slots"`
}

// Involves reports whether the shard is the move's source or target. A nil Move involves none.
func (m *Move) Involves(shard uint64) bool { return m != nil && (m.From == shard || m.To == shard) }

// Node returns nil for an unknown id.
func (l *Layout) Node(id string) *Node {
	if i := slices.IndexFunc(l.Nodes, func(n Node) bool { return n.ID == id }); i >= 0 {
		return &l.Nodes[i]
	}
	return nil
}

// Shard returns nil for an unknown id.
func (l *Layout) Shard(id uint64) *Shard {
	if i := slices.IndexFunc(l.Shards, func(s Shard) bool { return s.ID == id }); i >= 0 {
		return &l.Shards[i]
	}
	return nil
}

// NodesOf lists a shard's nodes, the primary first.
func (l *Layout) NodesOf(s *Shard) []Node {
	nodes := []Node{*l.Node(s.Primary)}
	for _, n := range l.Nodes {
		if n.Shard == s.ID && n.ID != s.Primary {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// Next returns a copy to change, with the next Version.
func (l *Layout) Next() *Layout {
	next := *l
	next.Version++
	next.Nodes, next.Shards = slices.Clone(l.Nodes), slices.Clone(l.Shards)
	return &next
}

// Create fills an empty layout. The first nodes become primaries with equal shares, and the rest their replicas.
func (l *Layout) Create(name string, nodes []Node, replicas int) error {
	if len(l.Nodes) > 0 {
		return errors.New("the node is in a cluster already")
	}
	if replicas < 0 || len(nodes) == 0 || replicas >= len(nodes) || len(nodes)%(replicas+1) != 0 {
		return fmt.Errorf("%d nodes do not divide into primaries with %d replicas each", len(nodes), replicas)
	}
	l.Cluster = name
	primaries := len(nodes) / (replicas + 1)
	for i, n := range nodes {
		n.Shard = 0
		if i >= primaries {
			n.Shard = l.Shards[i%primaries].ID
		}
		if err := l.Add(n); err != nil {
			return err
		}
	}
	for i := range l.Shards {
		l.Shards[i].Slots = Slots{{i * SlotCount / primaries, (i+1)*SlotCount/primaries - 1}}
	}
	return nil
}

// Add makes the node a replica in its Shard or, if that is 0, the primary of a new one without slots.
func (l *Layout) Add(n Node) error {
	if slices.ContainsFunc(l.Nodes, func(old Node) bool { return old.ID == n.ID || old.Addr == n.Addr }) {
		return fmt.Errorf("%s is in the cluster already", n.Addr)
	}
	if n.Shard == 0 {
		for _, s := range l.Shards {
			n.Shard = max(n.Shard, s.ID)
		}
		n.Shard++
		l.Shards = append(l.Shards, Shard{ID: n.Shard, State: Vacant, Epoch: l.Version, Primary: n.ID})
	} else if l.Shard(n.Shard) == nil {
		return fmt.Errorf("there is no shard %d", n.Shard)
	}
	l.Nodes = append(l.Nodes, n)
	return nil
}

// Remove takes out a replica, or a primary without slots. That one's replicas go to the shards that have the fewest.
func (l *Layout) Remove(id string) error {
	n := l.Node(id)
	if n == nil {
		return fmt.Errorf("there is no node %s", id)
	}
	if shard := *l.Shard(n.Shard); shard.Primary == id {
		if len(shard.Slots) > 0 || l.Move.Involves(shard.ID) {
			return fmt.Errorf("%s still has slots", n.Addr)
		}
		l.Shards = slices.DeleteFunc(l.Shards, func(s Shard) bool { return s.ID == shard.ID })
		for i := range l.Nodes {
			if orphan := &l.Nodes[i]; orphan.Shard == shard.ID && orphan.ID != id {
				orphan.Shard = slices.MinFunc(l.Shards, func(a, b Shard) int {
					return len(l.NodesOf(&a)) - len(l.NodesOf(&b))
				}).ID
			}
		}
	}
	if s := l.Shard(n.Shard); s != nil && s.HasInSync(id) {
		s.InSync = slices.DeleteFunc(slices.Clone(s.InSync), func(p Process) bool { return p.Node == id })
		s.Revision = l.Version
	}
	l.Nodes = slices.DeleteFunc(l.Nodes, func(n Node) bool { return n.ID == id })
	return nil
}
