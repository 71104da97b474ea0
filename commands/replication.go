package commands

import (
	"context"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/role"
)

// Replication is an Instance's primary and replicas. Follow, Promote, AbortFailover, Succeed, Serve and the Await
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
	Succeed(history string) error
}

// noReplication is the Replication of an Instance that no server surrounds.
type noReplication struct{}

const errNoReplication replyError = "ERR there is no server to replicate"

func (noReplication) Status() role.Status          { return role.Status{} }
func (noReplication) Offset() int64                { return 0 }
func (noReplication) Follow(string) error          { return errNoReplication }
func (noReplication) Promote() error               { return errNoReplication }
func (noReplication) Admit(role.Request) error     { return errNoReplication }
func (noReplication) Serve(net.Conn, role.Request) {}
func (noReplication) Forward(role.Message)         {}
func (noReplication) Acknowledged(int64) int       { return 0 }
func (noReplication) Synced(int64) (int, int)      { return 0, 0 }
func (noReplication) AbortFailover()               {}
func (noReplication) Succeed(string) error         { return errNoReplication }

func (noReplication) Failover(role.Failover, func()) bool { return false }

func (noReplication) AwaitSynced(ctx context.Context, _ int64, _, _ int) { <-ctx.Done() }

func (noReplication) AwaitReplicas(ctx context.Context, _ int64, _ int) int {
	<-ctx.Done()
	return 0
}

// SetReplication is called before the first session opens.
func (inst *Instance) SetReplication(replication Replication) { inst.replication = replication }

func replicationFamily() family {
	const syntax = "<host port|NO ONE>"
	return family{group: "server", specs: []spec{
		{name: "replicaof", arity: 3, flags: flagAdmin | flagStale, run: runReplicaOf, syntax: syntax,
			summary: "Makes the server a replica of another, or a primary."},
		{name: "slaveof", arity: 3, flags: flagAdmin | flagStale, run: runReplicaOf, syntax: syntax,
			summary: "Is REPLICAOF by its old name."},
		{name: "role", arity: 1, flags: anytime | flagFast | flagDangerous, run: runRole,
			summary: "Returns the server's role, with its replicas or its primary."},
		{name: "wait", arity: 3, flags: flagBlocking, run: runWait, syntax: "numreplicas timeout",
			summary: "Waits until that many replicas hold every earlier write, and counts those that do."},
		{name: "waitaof", arity: 4, flags: flagBlocking, run: runWaitAOF, syntax: "numlocal numreplicas timeout",
			summary: "Waits until this server and that many replicas have every earlier write on their disks."},
		{name: "failover", arity: -1, flags: flagAdmin | flagStale, run: runFailover,
			syntax:  "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]",
			summary: "Starts to swap roles with a replica, once that has every write."},
		{name: "datadigest", arity: 1, flags: flagAdmin | flagStale, run: runDataDigest,
			summary: "Returns the history, the offset and a hash of all the data, for comparing servers."},
		{name: "replsync", arity: -2, flags: flagAdmin | flagStale | flagNoMulti, run: runReplSync,
			syntax: "version node history offset host port", summary: "Is how a replica asks for the log."},
	}}
}

const (
	errReadOnly   = "READONLY You can't write against a read only replica."
	errNoReplicas = "NOREPLICAS Not enough good replicas to write."
	errDemoted    = "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"

	errMasterDown replyError = "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'."
)

// SetRole starts or stops refusing writes as a replica, and returns once no earlier write is running. The caller
// holds no keys.
func (inst *Instance) SetRole(isReplica bool, primary string) {
	tx := inst.keyspace.NewTx()
	lockEverything(tx)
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
	kind := toChannel
	if m.Shard {
		kind = toShard
	}
	inst.hub.publish(kind, m.Channel, m.Payload)
}

// forward passes a published message on to other nodes, behind the writes of its transaction.
func (c *call) forward(m role.Message) {
	if inst := c.inst; c.mode == callQueued {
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

func runReplicaOf(c *call) error {
	if c.inst.cluster != nil {
		return errorf("REPLICAOF not allowed in cluster mode.")
	}
	st := c.inst.replication.Status()
	if st.Failover != role.NoFailover {
		return errorf("REPLICAOF not allowed while failing over.")
	}
	primary, change := "", c.inst.replication.Promote
	if !isWord(c.args[1], "NO") || !isWord(c.args[2], "ONE") {
		var err error
		primary, err = config.JoinAddress(string(c.args[1]), string(c.args[2]))
		if err != nil {
			return err
		}
		change = func() error { return c.inst.replication.Follow(primary) }
	}
	reply := "OK"
	if primary != "" && primary == c.inst.Settings().ReplicaOf && !st.Refusing {
		reply = "OK Already connected to specified master"
	}
	if c.mode == callQueued {
		// Sentinel follows it with CONFIG REWRITE, in a transaction that holds the keys which the link may need.
		c.inst.noteReplicaOf(primary)
		c.session.afterwards(func() { _ = change() }) // an error is logged, and the role holds
	} else {
		c.tx.Release()
		if err := change(); err != nil {
			return err
		}
	}
	c.out.Status(reply)
	return nil
}

func runRole(c *call) error {
	st := c.inst.replication.Status()
	if st.IsReplica {
		host, port := config.SplitAddress(st.Primary)
		c.out.Array(5)
		writeFields(c.out, "slave", host)
		c.out.Int(int64(port))
		c.out.BulkString(string(st.Link))
		c.out.Int(st.Offset)
		return nil
	}
	c.out.Array(3)
	c.out.BulkString("master")
	c.out.Int(st.Offset)
	at, online := c.out.Begin(), 0
	for _, r := range st.Replicas {
		if r.Online {
			writeTexts(c.out, []string{r.Host, strconv.Itoa(r.Port), strconv.FormatInt(r.Offset, 10)})
			online++
		}
	}
	c.out.EndArray(at, online)
	return nil
}

func runWait(c *call) error {
	if c.inst.isReplica.Load() {
		return errorf("WAIT cannot be used with replica instances.")
	}
	want, timeout := int(min(max(c.integer(), 0), math.MaxInt32)), c.timeoutMillis()
	if err := c.done(); err != nil {
		return err
	}
	replication := c.inst.replication
	offset := replication.Offset()
	count := func(out *resp.Writer) { out.Int(int64(replication.Acknowledged(offset))) }
	if have := replication.Acknowledged(offset); have >= want || c.mode == callQueued {
		c.out.Int(int64(have))
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	err := c.block(wait{timeout: timeout, timedOut: count, onEnd: cancel})
	b := c.session.blocked.Load()
	go func() {
		have := replication.AwaitReplicas(ctx, offset, want)
		b.finish(func(out *resp.Writer) { out.Int(int64(have)) })
	}()
	return err
}

func runWaitAOF(c *call) error {
	wantLocal := int(c.integerBetween(0, 1))
	wantReplicas := int(min(c.integerIn(0, math.MaxInt64, errNotPositive), math.MaxInt32))
	timeout := c.timeoutMillis()
	if err := c.done(); err != nil {
		return err
	}
	if c.inst.isReplica.Load() {
		return errorf("WAITAOF cannot be used with replica instances.")
	}
	if wantLocal > 0 && !c.inst.storage.Status().Logging {
		return errorf("WAITAOF cannot be used when numlocal is set but appendonly is disabled.")
	}
	replication := c.inst.replication
	offset := replication.Offset()
	counts := func(out *resp.Writer) {
		local, replicas := replication.Synced(offset)
		out.Array(2)
		out.Int(int64(local))
		out.Int(int64(replicas))
	}
	if local, replicas := replication.Synced(offset); local >= wantLocal && replicas >= wantReplicas ||
		c.mode == callQueued {
		counts(c.out)
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	err := c.block(wait{timeout: timeout, timedOut: counts, onEnd: cancel})
	b := c.session.blocked.Load()
	go func() {
		replication.AwaitSynced(ctx, offset, wantLocal, wantReplicas)
		b.finish(counts)
	}()
	return err
}

func runDataDigest(c *call) error {
	if err := c.tx.NeedAll(engine.Exclusive); err != nil {
		return err
	}
	digest, err := c.tx.Digest()
	st := c.inst.replication.Status()
	c.out.Map(3)
	writeFields(c.out, "history", st.HistoryID, "offset")
	c.out.Int(st.Offset)
	writeFields(c.out, "digest", fmt.Sprintf("%016x", digest))
	return err
}

func runReplSync(c *call) error {
	if c.accept("FAILOVER") {
		return runSucceed(c)
	}
	request := role.Request{Version: c.integer()}
	if c.more() {
		request.NodeID = string(c.bytes())
	}
	if c.err == nil { // before the rest, which another version may spell differently
		c.fail(c.inst.replication.Admit(request))
	}
	request.HistoryID, request.Offset = string(c.bytes()), c.integerIn(0, math.MaxInt64, errNotPositive)
	request.Host, request.Port = string(c.bytes()), int(c.integerIn(0, math.MaxUint16, errNotInteger))
	if err := c.done(); err != nil {
		return err
	}
	if request.Host != "" && !config.IsHost(request.Host) {
		return errorf("replica-announce-ip is neither a host name nor an IP address")
	}
	c.session.profile.change(func(p *traits) { p.replica = true })
	replication := c.inst.replication
	c.takeOver(func(conn net.Conn) { replication.Serve(conn, request) })
	c.out.OK()
	return nil
}

// roleName is the role as HELLO spells it.
func (inst *Instance) roleName() string {
	if inst.isReplica.Load() {
		return "replica"
	}
	return "master"
}

// orZeros spells a missing history as Redis does.
func orZeros(id string) string {
	if id == "" {
		return strings.Repeat("0", 40)
	}
	return id
}
