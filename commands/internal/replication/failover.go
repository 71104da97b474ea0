package replication

import (
	"math"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/internal/role"
)

const errFailingOver call.Error = "ERR FAILOVER already in progress."

func runFailover(c *call.Call, srv Server) error {
	if c.InCluster() {
		return call.Errorf("FAILOVER not allowed in cluster mode.")
	}
	if c.Remaining() == 1 && c.Accept("ABORT") {
		if srv.Replication().Status().Failover == role.NoFailover {
			return call.Errorf("No failover in progress.")
		}
		srv.Afterwards(srv.Replication().AbortFailover)
		c.Out.OK()
		return nil
	}
	order, err := parseFailover(c)
	if err != nil {
		return err
	}
	call.LockEverything(c.Tx) // as for CLIENT PAUSE
	if err := checkFailover(order, srv.Replication().Status()); err != nil {
		return err
	}
	srv.PauseForFailover(true)
	if !srv.Replication().Failover(order, func() { srv.PauseForFailover(false) }) {
		return errFailingOver
	}
	c.Out.OK()
	return nil
}

func parseFailover(c *call.Call) (order role.Failover, err error) {
	for c.More() {
		switch word := c.Keyword(); {
		case word == "TIMEOUT" && c.Remaining() >= 1 && order.Timeout == 0:
			millis := c.Integer()
			if c.Err == nil && millis <= 0 {
				return order, call.Errorf("FAILOVER timeout must be greater than 0")
			}
			order.Timeout = time.Duration(min(millis, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
		case word == "TO" && c.Remaining() >= 2 && order.Target == "":
			order.Target = net.JoinHostPort(string(c.Bytes()), strconv.FormatInt(c.Integer(), 10))
		case word == "FORCE" && !order.Force:
			order.Force = true
		default:
			return order, call.ErrSyntax
		}
	}
	return order, c.Done()
}

func checkFailover(order role.Failover, st role.Status) error {
	target := slices.IndexFunc(st.Replicas, func(r role.Replica) bool { return r.Addr() == order.Target })
	switch {
	case st.Failover != role.NoFailover:
		return errFailingOver
	case st.IsReplica:
		return call.Errorf("FAILOVER is not valid when server is a replica.")
	case len(st.Replicas) == 0:
		return call.Errorf("FAILOVER requires connected replicas.")
	case order.Force && (order.Timeout == 0 || order.Target == ""):
		return call.Errorf("FAILOVER with force option requires both a timeout and target HOST and IP.")
	case order.Target != "" && target < 0:
		return call.Errorf("FAILOVER target HOST and PORT is not a replica.")
	case order.Target != "" && !st.Replicas[target].Online:
		return call.Errorf("FAILOVER target replica is not online.")
	}
	return nil
}

// runBecomePrimary is the target's side of FAILOVER.
func runBecomePrimary(c *call.Call, srv Server) error {
	history := string(c.Bytes())
	if err := c.Done(); err != nil {
		return err
	}
	c.Tx.Release()
	if err := srv.Replication().BecomePrimary(history); err != nil {
		return err
	}
	c.Out.OK()
	return nil
}
