// Package replication has the commands between a primary and its replicas: REPLICAOF, ROLE, WAIT and FAILOVER.
package replication

import (
	"context"
	"fmt"
	"math"
	"net"
	"strconv"

	"github.com/ninegrid/ninegrid/commands/host"
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/client"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/acl"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/role"
)

// Server is what these commands need of the server.
type Server interface {
	Client() *client.Client
	Replication() host.Replication
	Storage() host.Storage
	IsReplica() bool
	// NoteReplicaOf changes the replicaof setting alone. The caller holds every key.
	NoteReplicaOf(primary string)
	// PauseForFailover holds writes back, or lets them go on. Any goroutine may call it.
	PauseForFailover(paused bool)
	// Afterwards runs do once the command, or its transaction, has committed and released its keys.
	Afterwards(do func())
	// Hijack gives the caller's connection to serve, once the reply has been sent.
	Hijack(serve func(net.Conn))
}

// Family returns the rows of this package for the command table.
func Family() call.Family {
	const syntax = "<host port|NO ONE>"
	return call.Family{Group: "server", Specs: []call.Spec{
		{Name: "replicaof", Arity: 3, Flags: call.FlagAdmin | call.FlagStale, Run: call.With(runReplicaOf), Syntax: syntax,
			Summary: "Makes the server a replica of another, or a primary."},
		{Name: "slaveof", Arity: 3, Flags: call.FlagAdmin | call.FlagStale, Run: call.With(runReplicaOf), Syntax: syntax,
			Summary: "Is REPLICAOF by its old name."},
		{Name: "role", Arity: 1, Flags: call.Anytime | call.FlagFast | call.FlagDangerous | call.FlagNoScript,
			Run:           call.With(runRole),
			ACLCategories: acl.Admin | acl.Fast | acl.Dangerous,
			Summary:       "Returns the server's role, with its replicas or its primary."},
		{Name: "wait", Arity: 3, Flags: call.FlagBlocking, Run: call.With(runWait), Syntax: "numreplicas timeout",
			ACLCategories: acl.Slow | acl.Connection,
			Summary:       "Waits until that many replicas hold every earlier write, and counts those that do."},
		{Name: "waitaof", Arity: 4, Flags: call.FlagBlocking, Run: call.With(runWaitAOF),
			Syntax: "numlocal numreplicas timeout", ACLCategories: acl.Slow | acl.Connection,
			Summary: "Waits until this server and that many replicas have every earlier write on their disks."},
		{Name: "failover", Arity: -1, Flags: call.FlagAdmin | call.FlagStale, Run: call.With(runFailover),
			Syntax:  "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]",
			Summary: "Starts to swap roles with a replica, once that has every write."},
		{Name: "datadigest", Arity: 1, Flags: call.FlagAdmin | call.FlagStale, Run: call.With(runDataDigest),
			Summary: "Returns the history, the offset and a hash of all the data, for comparing servers."},
		{Name: "replsync", Arity: -2, Flags: call.FlagAdmin | call.FlagStale | call.FlagNoMulti,
			Run: call.With(runReplSync), Syntax: "version node history offset host port",
			Summary: "Is how a replica asks for the log."},
	}}
}

func runReplicaOf(c *call.Call, srv Server) error {
	if c.InCluster() {
		return call.Errorf("REPLICAOF not allowed in cluster mode.")
	}
	st := srv.Replication().Status()
	if st.Failover != role.NoFailover {
		return call.Errorf("REPLICAOF not allowed while failing over.")
	}
	primary, change := "", srv.Replication().Promote
	if !call.IsWord(c.Args[1], "NO") || !call.IsWord(c.Args[2], "ONE") {
		var err error
		primary, err = config.JoinAddress(string(c.Args[1]), string(c.Args[2]))
		if err != nil {
			return err
		}
		change = func() error { return srv.Replication().Follow(primary) }
	}
	reply := "OK"
	if primary != "" && primary == c.Server.Settings().ReplicaOf && !st.Refusing {
		reply = "OK Already connected to specified master"
	}
	if c.Mode == call.Queued {
		// Sentinel follows it with CONFIG REWRITE, in a transaction that holds the keys which the link may need.
		srv.NoteReplicaOf(primary)
		srv.Afterwards(func() { _ = change() }) // an error is logged, and the role holds
	} else {
		c.Tx.Release()
		if err := change(); err != nil {
			return err
		}
	}
	c.Out.Status(reply)
	return nil
}

func runRole(c *call.Call, srv Server) error {
	st := srv.Replication().Status()
	if st.IsReplica {
		host, port := config.SplitAddress(st.Primary)
		c.Out.Array(5)
		call.WriteStrings(c.Out, "slave", host)
		c.Out.Int(int64(port))
		c.Out.BulkString(string(st.Link))
		c.Out.Int(st.Offset)
		return nil
	}
	c.Out.Array(3)
	c.Out.BulkString("master")
	c.Out.Int(st.Offset)
	at, online := c.Out.Begin(), 0
	for _, r := range st.Replicas {
		if r.Online {
			call.WriteStringArray(c.Out, []string{r.Host, strconv.Itoa(r.Port), strconv.FormatInt(r.Offset, 10)})
			online++
		}
	}
	c.Out.EndArray(at, online)
	return nil
}

func runWait(c *call.Call, srv Server) error {
	if srv.IsReplica() {
		return call.Errorf("WAIT cannot be used with replica instances.")
	}
	want, timeout := int(min(max(c.Integer(), 0), math.MaxInt32)), c.TimeoutMillis()
	if err := c.Done(); err != nil {
		return err
	}
	replication := srv.Replication()
	offset := replication.Offset()
	count := func(out *resp.Writer) { out.Int(int64(replication.Acknowledged(offset))) }
	if have := replication.Acknowledged(offset); have >= want || c.Mode == call.Queued {
		c.Out.Int(int64(have))
		return nil
	}
	return c.Server.Block(call.Wait{Timeout: timeout, TimedOut: count, Await: func(ctx context.Context) func(*resp.Writer) {
		have := replication.AwaitReplicas(ctx, offset, want)
		return func(out *resp.Writer) { out.Int(int64(have)) }
	}})
}

func runWaitAOF(c *call.Call, srv Server) error {
	wantLocal := int(c.IntegerBetween(0, 1))
	wantReplicas := int(min(c.IntegerIn(0, math.MaxInt64, call.ErrNotPositive), math.MaxInt32))
	timeout := c.TimeoutMillis()
	if err := c.Done(); err != nil {
		return err
	}
	if srv.IsReplica() {
		return call.Errorf("WAITAOF cannot be used with replica instances.")
	}
	if wantLocal > 0 && !srv.Storage().Status().Logging {
		return call.Errorf("WAITAOF cannot be used when numlocal is set but appendonly is disabled.")
	}
	replication := srv.Replication()
	offset := replication.Offset()
	counts := func(out *resp.Writer) {
		local, replicas := replication.Synced(offset)
		out.Array(2)
		out.Int(int64(local))
		out.Int(int64(replicas))
	}
	if local, replicas := replication.Synced(offset); local >= wantLocal && replicas >= wantReplicas ||
		c.Mode == call.Queued {
		counts(c.Out)
		return nil
	}
	return c.Server.Block(call.Wait{Timeout: timeout, TimedOut: counts, Await: func(ctx context.Context) func(*resp.Writer) {
		replication.AwaitSynced(ctx, offset, wantLocal, wantReplicas)
		return counts
	}})
}

func runDataDigest(c *call.Call, srv Server) error {
	if err := c.Tx.NeedAll(engine.Exclusive); err != nil {
		return err
	}
	digest, err := c.Tx.Digest()
	st := srv.Replication().Status()
	c.Out.Map(3)
	call.WriteStrings(c.Out, "history", st.HistoryID, "offset")
	c.Out.Int(st.Offset)
	call.WriteStrings(c.Out, "digest", fmt.Sprintf("%016x", digest))
	return err
}

func runReplSync(c *call.Call, srv Server) error {
	if c.Accept("FAILOVER") {
		return runBecomePrimary(c, srv)
	}
	request := role.Request{Version: c.Integer()}
	if c.More() {
		request.NodeID = string(c.Bytes())
	}
	if c.Err == nil { // before the rest, which another version may spell differently
		c.Fail(srv.Replication().Admit(request))
	}
	request.HistoryID, request.Offset = string(c.Bytes()), c.IntegerIn(0, math.MaxInt64, call.ErrNotPositive)
	request.Host, request.Port = string(c.Bytes()), int(c.IntegerIn(0, math.MaxUint16, call.ErrNotInteger))
	if err := c.Done(); err != nil {
		return err
	}
	if request.Host != "" && !config.IsHost(request.Host) {
		return call.Errorf("replica-announce-ip is neither a host name nor an IP address")
	}
	srv.Client().Profile.Change(func(p *client.Traits) { p.Replica = true })
	replication := srv.Replication()
	srv.Hijack(func(conn net.Conn) { replication.Serve(conn, request) })
	c.Out.OK()
	return nil
}
