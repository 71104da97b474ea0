// Package role holds the plain values that replication and the commands exchange.
package role

import (
	"net"
	"strconv"
	"time"
)

// A Link is the state of a replica's connection to its primary, as ROLE spells it.
type Link string

// The states of a link.
const (
	Connecting Link = "connecting"
	Syncing    Link = "sync"
	Connected  Link = "connected"
)

// A Status is a node's place in replication.
type Status struct {
	// IsReplica says that the node refuses writes. Primary is the host:port that it follows, if any.
	IsReplica bool
	Primary   string

	// Offset counts the bytes of records applied. Up to FormerEnd, the history is also the one called FormerID.
	HistoryID, FormerID string
	Offset, FormerEnd   int64

	Link Link
	// LinkError says why the last connection ended, until one succeeds.
	LinkError string
	// Refusing says that the reason is a primary with an unrelated history.
	Refusing bool
	// DownSince is zero while the link is up, and if it never was.
	DownSince, LastHeard time.Time

	Replicas     []Replica
	GoodReplicas int

	BacklogLimit, BacklogStart, BacklogBytes int64
	FullSyncs, PartialSyncs, RefusedPartials int64
	// SetAsides counts the copies that were kept of data before a primary's replaced it.
	SetAsides int64

	Failover FailoverState
}

// A FailoverState is how far FAILOVER has come.
type FailoverState int

// The states of a failover.
const (
	NoFailover FailoverState = iota
	WaitingForSync
	FailoverInProgress
)

// String spells the state as INFO does.
func (s FailoverState) String() string {
	return [...]string{"no-failover", "waiting-for-sync", "failover-in-progress"}[s]
}

// A Failover holds the options of FAILOVER.
type Failover struct {
	// Target is a replica's Addr, or empty for the first that catches up.
	Target string
	// Timeout, unless it is 0, bounds the wait for that. Force then goes on all the same.
	Timeout time.Duration
	Force   bool
}

// A Replica is one that this node feeds.
type Replica struct {
	// ID names its process.
	ID   string
	Host string
	Port int
	// Online says that it has loaded the data. Offset is then what it has acknowledged.
	Online bool
	Offset int64
	// Lag is the time since it was last known to hold everything.
	Lag time.Duration
}

// Addr is where the replica serves, as host:port.
func (r Replica) Addr() string { return net.JoinHostPort(r.Host, strconv.Itoa(r.Port)) }

// A Request is a replica's opening message.
type Request struct {
	Version   int64
	NodeID    string
	HistoryID string
	Offset    int64
	// Host and Port are where it serves clients. An empty Host stands for the address that it connects from.
	Host string
	Port int
}

// A Message was published on a primary.
type Message struct {
	Shard            bool
	Channel, Payload string
}
