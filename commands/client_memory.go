package commands

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/client"
	"github.com/ninegrid/ninegrid/internal/quota"
)

// All that clients make the server hold is charged to one pool: input, replies, messages, queued transactions and watch
// groups. Small buffers go free, which keeps the pool's lock off the path of ordinary commands.
const (
	// FreeBacklog is how many bytes may wait in a buffer without being charged.
	FreeBacklog = client.FreeBacklog
	// freeReplyBuffer is the capacity that an ordinary batch of replies needs.
	freeReplyBuffer = 128 << 10
	// shortReply is the length up to which a reply is never refused, since the error would be no shorter.
	shortReply = 256
	// minClientMemory is what clients have however small maxmemory is.
	minClientMemory = 16 << 20
)

// clientMemoryLimit is maxmemory-clients, or what the data leaves of maxmemory if that is less.
func (inst *Instance) clientMemoryLimit() int64 {
	settings := inst.Settings()
	limit := settings.MaxMemoryClients
	if limit == 0 {
		return math.MaxInt64
	}
	if all := settings.MaxMemory; all > 0 {
		limit = min(limit, max(all-inst.keyspace.Bytes(), all/5, minClientMemory))
	}
	return limit
}

// ClientMemoryReason says why a holder of client memory was refused or dropped.
func (inst *Instance) ClientMemoryReason() string {
	limit, setting := inst.clientMemory.Limit(), "maxmemory-clients"
	if limit != inst.Settings().MaxMemoryClients {
		setting = "what maxmemory leaves for clients"
	}
	return fmt.Sprintf("client memory would pass %s (%d bytes), and it is the largest holder", setting, limit)
}

func (inst *Instance) outOfClientMemory(what string) error {
	return call.Error("OOM " + what + " is too large: " + inst.ClientMemoryReason())
}

// sessionMemory is a session's account.
type sessionMemory struct {
	replies     replyBudget
	transaction quota.Charge
	// dropped is why the session was evicted, if it was.
	dropped atomic.Pointer[string]
}

func (s *Session) openAccount() {
	m := &s.memory
	s.client.Open(s.inst.clientMemory.NewHolder(s.evict), &s.inst.settings, s.inst.metrics)
	m.transaction = s.client.Memory.NewCharge()
	m.replies.attach(&s.command)
}

// evict may be called under any lock, so the log hears of it later.
func (s *Session) evict() {
	reason := s.inst.ClientMemoryReason()
	s.memory.dropped.Store(&reason)
	s.client.Drop()
}

func (s *Session) closeAccount() {
	s.client.Memory.Close()
	if reason := s.memory.dropped.Load(); reason != nil {
		remote, _ := s.client.Conn.Addrs()
		s.inst.logger.Warn("dropped a client", "client", remote, "reason", *reason)
	}
}

// NewCharge is for a buffer that the connection holds on the session's behalf.
func (s *Session) NewCharge() quota.Charge { return s.client.Memory.NewCharge() }

// HoldOut charges the replies in Out, which have to wait for the client.
func (s *Session) HoldOut() {
	if charge, size := &s.memory.replies.buffer, int64(len(s.Out.Buf)); size > FreeBacklog {
		charge.Set(max(charge.Size(), size))
	}
}

// EmptyOut follows the sending of Out. A large buffer stays only while memory is plentiful.
func (s *Session) EmptyOut() {
	s.Out.Buf = s.Out.Buf[:0]
	if charge := &s.memory.replies.buffer; cap(s.Out.Buf) <= freeReplyBuffer {
		charge.Set(0)
	} else if !charge.Keep(int64(cap(s.Out.Buf))) {
		s.Out.Buf = nil
	}
}

// A replyBudget pays for replies while they are built. Only a read is refused: a write has happened, and what it
// returns, such as popped elements, may exist nowhere else.
type replyBudget struct {
	holder          *quota.Holder
	running         *execution
	buffer, scratch quota.Charge
	// busy says that the running command has asked for memory. Dropping its client would not free that, so it is
	// refused when it asks for more.
	busy, refused bool
}

func (b *replyBudget) attach(c *execution) {
	holder := c.session.client.Memory
	*b = replyBudget{holder: holder, running: c, buffer: holder.NewCharge(), scratch: holder.NewCharge()}
	c.budget, c.Out.Budget = b, b
}

// Grant implements resp.Budget.
func (b *replyBudget) Grant(length, capacity int) bool {
	switch c := b.running; {
	case b.refused:
	case capacity <= freeReplyBuffer || b.request(&b.buffer, capacity):
	case c.Spec != nil && c.Spec.Is(call.FlagReadOnly|call.FlagAnyKey) && length-c.replyStart > shortReply:
		b.refused = true
	default:
		b.buffer.Set(int64(capacity))
	}
	return !b.refused
}

// TryCharge implements call.Server.
func (c *execution) TryCharge(size int) bool {
	b := c.budget
	if b == nil || size <= freeReplyBuffer || int64(size) <= b.scratch.Size() {
		return true
	}
	return b.request(&b.scratch, size)
}

func (b *replyBudget) request(charge *quota.Charge, size int) bool {
	if !b.busy {
		b.busy = true
		b.holder.SetBusy(true)
	}
	return charge.Request(int64(size))
}

// settleReply follows the writing of a reply, and takes back one that has failed or was refused.
func (c *execution) settleReply(err error) error {
	if b := c.budget; b != nil && b.busy {
		if b.refused && err == nil {
			err = c.inst.outOfClientMemory("the reply")
		}
		b.busy, b.refused = false, false
		b.scratch.Set(0)
		b.holder.SetBusy(false)
	}
	if err != nil {
		c.Out.Buf = c.Out.Buf[:c.replyStart]
	}
	return err
}
