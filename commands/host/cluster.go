package host

import (
	"fmt"
	"net"
	"time"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// A Cluster is the other nodes around an Instance. ForceFailover, BecomePrimary, Fetch and AwaitMirrors wait, so their callers
// hold no keys.
type Cluster interface {
	View() (view *topology.View, leased bool)
	Health() map[string]topology.Health
	Serve(purpose, id string) (func(net.Conn), error)
	Fault() string
	ForceFailover() error
	BecomePrimary() error
	Relay(channel, payload string)
	Fetch(reads [][]string) ([]resp.Value, error)

	Mirrors() *engine.Keyspace
	MirrorIsFresh(key []byte) bool
	AwaitMirrors(keys []string) error
	MirrorLags() []time.Duration
}

// RedisAddress leaves out the brackets of an IPv6 address, as Redis does.
func RedisAddress(addr string) string {
	host, port := config.SplitAddress(addr)
	return fmt.Sprintf("%s:%d", host, port)
}
