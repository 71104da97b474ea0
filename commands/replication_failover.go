package commands

import (
	"math"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/ninegrid/ninegrid/internal/role"
)

const errFailingOver replyError = "ERR FAILOVER already in progress."

func runFailover(c *call) error {
	inst := c.inst
	if inst.cluster != nil {
		return errorf("FAILOVER not allowed in cluster mode.")
	}
	if c.remaining() == 1 && c.accept("ABORT") {
		if inst.replication.Status().Failover == role.NoFailover {
			return errorf("No failover in progress.")
		}
		c.session.afterwards(inst.replication.AbortFailover)
		c.out.OK()
		return nil
	}
	order, err := parseFailover(c)
	if err != nil {
		return err
	}
	lockEverything(c.tx) // as for CLIENT PAUSE
	if err := checkFailover(order, inst.replication.Status()); err != nil {
		return err
	}
	inst.pauseForFailover(true)
	if !inst.replication.Failover(order, func() { inst.pauseForFailover(false) }) {
		return errFailingOver
	}
	c.out.OK()
	return nil
}

func parseFailover(c *call) (order role.Failover, err error) {
	for c.more() {
		switch word := c.keyword(); {
		case word == "TIMEOUT" && c.remaining() >= 1 && order.Timeout == 0:
			millis := c.integer()
			if c.err == nil && millis <= 0 {
				return order, errorf("FAILOVER timeout must be greater than 0")
			}
			order.Timeout = time.Duration(min(millis, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
		case word == "TO" && c.remaining() >= 2 && order.Target == "":
			order.Target = net.JoinHostPort(string(c.bytes()), strconv.FormatInt(c.integer(), 10))
		case word == "FORCE" && !order.Force:
			order.Force = true
		default:
			return order, errSyntax
		}
	}
	return order, c.done()
}

func checkFailover(order role.Failover, st role.Status) error {
	target := slices.IndexFunc(st.Replicas, func(r role.Replica) bool { return r.Addr() == order.Target })
	switch {
	case st.Failover != role.NoFailover:
		return errFailingOver
	case st.IsReplica:
		return errorf("FAILOVER is not valid when server is a replica.")
	case len(st.Replicas) == 0:
		return errorf("FAILOVER requires connected replicas.")
	case order.Force && (order.Timeout == 0 || order.Target == ""):
		return errorf("FAILOVER with force option requires both a timeout and target HOST and IP.")
	case order.Target != "" && target < 0:
		return errorf("FAILOVER target HOST and PORT is not a replica.")
	case order.Target != "" && !st.Replicas[target].Online:
		return errorf("FAILOVER target replica is not online.")
	}
	return nil
}

// runSucceed is the target's side of FAILOVER.
func runSucceed(c *call) error {
	history := string(c.bytes())
	if err := c.done(); err != nil {
		return err
	}
	c.tx.Release()
	if err := c.inst.replication.Succeed(history); err != nil {
		return err
	}
	c.out.OK()
	return nil
}
