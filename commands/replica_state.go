package commands

import (
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/pubsub"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/role"
)

const (
	errReadOnly   = "READONLY You can't write against a read only replica."
	errNoReplicas = "NOREPLICAS Not enough good replicas to write."
	errDemoted    = "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"

	errMasterDown call.Error = "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'."
)

// SetRole starts or stops refusing writes as a replica, and returns once no earlier write is running. The caller
// holds no keys.
func (inst *Instance) SetRole(isReplica bool, primary string) {
	tx := inst.keyspace.NewTx()
	call.LockEverything(tx)
	wasReplica := inst.isReplica.Swap(isReplica)
	inst.refuseWritesIf(isReplica, RefusedByRole, errReadOnly)
	inst.noteReplicaOf(primary)
	tx.Release()
	if !isReplica || wasReplica {
		return
	}
	for _, s := range inst.openSessions() {
		if b := s.blocked.Load(); b != nil {
			b.finish(func(out *resp.Writer) { out.Error(errDemoted) })
		}
	}
}

// noteReplicaOf keeps the setting true, for CONFIG GET and CONFIG REWRITE. Every key is locked.
func (inst *Instance) noteReplicaOf(primary string) {
	next := *inst.Settings()
	next.ReplicaOf = primary
	inst.settings.Store(&next)
}

func (inst *Instance) refuseWritesIf(refuse bool, cause RefusalCause, text string) {
	if !refuse {
		text = ""
	}
	inst.RefuseWrites(cause, text)
}

// SetLinkDown says whether the server is a replica whose data may be stale.
func (inst *Instance) SetLinkDown(down bool) { inst.linkDown.Store(down) }

// SetShortOfReplicas refuses writes for the sake of min-replicas-to-write, or ends that.
func (inst *Instance) SetShortOfReplicas(short bool) {
	inst.refuseWritesIf(short, RefusedByReplicas, errNoReplicas)
}

// Deliver gives a primary's message to the subscribers here.
func (inst *Instance) Deliver(m role.Message) {
	kind := pubsub.ToChannel
	if m.Shard {
		kind = pubsub.ToShard
	}
	inst.hub.Publish(kind, m.Channel, m.Payload)
}

// Forward implements pubsub.Session.
func (c *execution) Forward(m role.Message) {
	if inst := c.inst; c.Mode == call.Queued {
		c.session.afterwards(func() { inst.forward(m) })
	} else {
		inst.forward(m)
	}
}

func (inst *Instance) forward(m role.Message) {
	if inst.cluster != nil && !m.Shard {
		inst.cluster.Relay(m.Channel, m.Payload)
	} else if !inst.isReplica.Load() {
		inst.replication.Forward(m)
	}
}
