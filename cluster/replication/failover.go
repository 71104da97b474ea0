package replication

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/role"
)

// A failover is a FAILOVER under way. The node stops taking writes before its target starts, and takes them again only
// if the target surely has not, or on ABORT. So there are never two primaries unless an operator says so.
type failover struct {
	role.Failover
	node  *Node
	state role.FailoverState // under the node's mu
	abort context.CancelCauseFunc
	done  chan struct{}
}

// Failover starts to swap roles with a replica. The caller has paused writes, and resume ends that. It never waits, and
// returns false if another is under way.
func (n *Node) Failover(order role.Failover, resume func()) (started bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.failover != nil {
		return false
	}
	ctx, abort := context.WithCancelCause(context.Background())
	f := &failover{Failover: order, node: n, state: role.WaitingForSync, abort: abort, done: make(chan struct{})}
	n.failover = f
	go func() {
		defer close(f.done)
		defer abort(nil)
		if err := f.run(ctx); err != nil {
			n.Logger.Warn("FAILOVER has been given up", "cause", err)
		}
		resume() // first, so that it cannot end the pause of the next failover
		n.mu.Lock()
		defer n.mu.Unlock()
		n.failover = nil
	}()
	return true
}

// AbortFailover returns once no failover is under way. The caller holds no keys.
func (n *Node) AbortFailover() {
	n.mu.Lock()
	f := n.failover
	n.mu.Unlock()
	if f != nil {
		f.abort(errors.New("it was aborted"))
		<-f.done
	}
}

func (f *failover) run(ctx context.Context) error {
	n := f.node
	if err := f.awaitTarget(ctx); err != nil {
		return err
	}
	n.mu.Lock()
	f.state = role.FailoverInProgress
	n.mu.Unlock()
	err := n.demote(f.Target)
	if err == nil && !f.Force { // a transaction may have written after its FAILOVER
		err = f.awaitTarget(ctx)
	}
	if err == nil {
		err = f.promoteTarget(ctx)
	}
	if err != nil {
		return errors.Join(err, n.Promote())
	}
	n.Logger.Info("FAILOVER has promoted a replica", "primary", f.Target)
	return n.connect()
}

// awaitTarget returns once the target has every record. Without a target, the first replica that has becomes it.
func (f *failover) awaitTarget(ctx context.Context) error {
	var timeout <-chan time.Time
	if f.Timeout > 0 {
		timeout = time.After(f.Timeout)
	}
	for n := f.node; ; {
		n.Flush()
		changed, offset, replicas := n.feeds.watch(), n.Offset(), n.Replicas()
		i := slices.IndexFunc(replicas, func(r role.Replica) bool {
			return r.Online && r.Offset >= offset && (f.Target == "" || f.Target == r.Addr())
		})
		if i >= 0 {
			f.Target = replicas[i].Addr()
			return nil
		}
		select {
		case <-changed:
		case <-timeout:
			if f.Force {
				return nil
			}
			return errors.New("no replica caught up in time")
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// promoteTarget asks until it knows the outcome.
func (f *failover) promoteTarget(ctx context.Context) error {
	for unsure := false; ; {
		unanswered, err := f.askTarget(ctx)
		if err == nil || !unsure && !unanswered {
			return err
		}
		if !unsure {
			f.node.Logger.Warn("FAILOVER does not know whether its target is the primary; asking again", "error", err)
		}
		unsure = true
		select {
		case <-time.After(lastRetry):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (f *failover) askTarget(ctx context.Context) (unanswered bool, err error) {
	settings := f.node.Settings()
	ctx, cancel := context.WithTimeout(ctx, settings.ReplTimeout)
	defer cancel()
	conn, err := Dial(ctx, f.Target, settings)
	if err != nil {
		return false, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	reply, err := resp.NewClient(conn).Do("REPLSYNC", "FAILOVER", f.node.Store.Cut().History.ID)
	if err != nil {
		return true, err
	}
	if err := reply.Err(); err != nil {
		return false, fmt.Errorf("%s refused: %w", f.Target, err)
	}
	return false, nil
}

// BecomePrimary runs on the target of a FAILOVER. It promotes the node if it follows that history. Calling it twice is safe.
func (n *Node) BecomePrimary(history string) error {
	switch st := n.Status(); {
	case n.Managed:
		return errors.New("this node's role is the cluster's to give")
	case !st.IsReplica && st.FormerID == history && history != "":
		return nil
	case !st.IsReplica || st.HistoryID != history:
		return errors.New("this server is not a replica of that history")
	}
	err := n.Promote()
	if errors.Is(err, ErrClosed) {
		return err
	}
	return nil // it is the primary, even if that could not be saved, which has been logged
}
