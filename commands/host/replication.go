package host

import (
	"context"
	"net"

	"github.com/ninegrid/ninegrid/internal/role"
)

// Replication is an Instance's primary and replicas. Follow, Promote, AbortFailover, BecomePrimary, Serve and the Await
// methods wait, so their callers hold no keys.
type Replication interface {
	Status() role.Status
	Offset() int64
	Follow(addr string) error
	Promote() error
	Admit(role.Request) error
	Serve(net.Conn, role.Request)
	Forward(role.Message)
	Acknowledged(offset int64) int
	AwaitReplicas(ctx context.Context, offset int64, want int) int
	Synced(offset int64) (local, replicas int)
	AwaitSynced(ctx context.Context, offset int64, wantLocal, wantReplicas int)
	Failover(order role.Failover, resume func()) (started bool)
	AbortFailover()
	BecomePrimary(history string) error
}
