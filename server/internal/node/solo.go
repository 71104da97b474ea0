package node

import (
	"errors"
	"net"
	"sync"
	"time"

	"github.com/ninegrid/ninegrid/commands/host"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// A soloCluster describes a server on its own as a cluster of one node with all slots.
type soloCluster struct {
	// Cluster is nil. Only the CLUSTER command sees a soloCluster, and it calls none of the other methods.
	host.Cluster
	view func() *topology.View
}

var errSolo = errors.New("this server only poses as a cluster")

func newSoloCluster(n *Node) soloCluster {
	return soloCluster{view: sync.OnceValue(func() *topology.View {
		const id = "0000000000000000000000000000000000000001"
		return topology.NewView(&topology.Layout{
			Nodes: []topology.Node{{ID: id, Addr: n.Addr().String(), Shard: 1}},
			Shards: []topology.Shard{{
				ID: 1, Slots: topology.Slots{{First: 0, Last: topology.SlotCount - 1}}, State: topology.Serving, Primary: id,
			}},
		}, id, "")
	})}
}

func (s soloCluster) View() (view *topology.View, leased bool) { return s.view(), true }

func (soloCluster) Health() map[string]topology.Health           { return nil }
func (soloCluster) MirrorLags() []time.Duration                  { return nil }
func (soloCluster) Fault() string                                { return "" }
func (soloCluster) ForceFailover() error                         { return errSolo }
func (soloCluster) BecomePrimary() error                         { return errSolo }
func (soloCluster) Serve(string, string) (func(net.Conn), error) { return nil, errSolo }
