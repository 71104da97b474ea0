package commands

import (
	"context"
	"net"

	"github.com/ninegrid/ninegrid/commands/host"
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/role"
)

// noHost is the Host of an Instance that no server surrounds.
type noHost struct{}

func (noHost) Reconfigure(*config.Settings) {}

func (noHost) Port() int { return 0 }

func (noHost) Traffic() host.Traffic { return host.Traffic{} }

func (noHost) AwaitMemory() {}

func (noHost) ResetTraffic() {}

func (noHost) Shutdown(host.Shutdown) error { return call.Errorf("there is no server to stop") }

const errNoStorage call.Error = "ERR the server has no data folder"

// noStorage is the Storage of an Instance that no server surrounds.
type noStorage struct{}

func (noStorage) Save() error { return errNoStorage }

func (noStorage) SaveInBackground() error { return errNoStorage }

func (noStorage) Compact() error { return errNoStorage }

func (noStorage) Status() host.StorageStatus { return host.StorageStatus{} }

const errNoReplication call.Error = "ERR there is no server to replicate"

// noReplication is the Replication of an Instance that no server surrounds.
type noReplication struct{}

func (noReplication) Status() role.Status { return role.Status{} }

func (noReplication) Offset() int64 { return 0 }

func (noReplication) Follow(string) error { return errNoReplication }

func (noReplication) Promote() error { return errNoReplication }

func (noReplication) Admit(role.Request) error { return errNoReplication }

func (noReplication) Serve(net.Conn, role.Request) {}

func (noReplication) Forward(role.Message) {}

func (noReplication) Acknowledged(int64) int { return 0 }

func (noReplication) Synced(int64) (int, int) { return 0, 0 }

func (noReplication) AbortFailover() {}

func (noReplication) BecomePrimary(string) error { return errNoReplication }

func (noReplication) Failover(role.Failover, func()) bool { return false }

func (noReplication) AwaitSynced(ctx context.Context, _ int64, _, _ int) { <-ctx.Done() }

func (noReplication) AwaitReplicas(ctx context.Context, _ int64, _ int) int {
	<-ctx.Done()
	return 0
}
