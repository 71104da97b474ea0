package commands

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/quota"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// A mailbox holds encoded messages that other goroutines have for a session.
type mailbox struct {
	filled atomic.Bool

	mu       sync.Mutex
	resp3    bool
	messages []byte
	charge   quota.Charge  // for messages
	overSoft time.Duration // the uptime since which messages has been over the soft limit, or 0
}

// A message is sent without having been asked for. It is encoded once for each protocol version that is needed.
type message struct {
	// write may write nothing, for a version that cannot carry the message.
	write        func(*resp.Writer)
	resp2, resp3 []byte
}

func (m *message) encoded(resp3 bool) []byte {
	cached := &m.resp2
	if resp3 {
		cached = &m.resp3
	}
	if *cached == nil {
		out := resp.Writer{RESP3: resp3}
		m.write(&out)
		*cached = out.Buf
	}
	return *cached
}

// post copies a message to the session without waiting. A session that leaves more unread than the pubsub class of
// client-output-buffer-limit allows, or than client memory does, is disconnected.
func (s *Session) post(msg *message) {
	m := &s.mailbox
	m.mu.Lock()
	defer m.mu.Unlock()
	if s.ended.Load() {
		return
	}
	encoded := msg.encoded(m.resp3)
	if m.exceeds(s.inst.Settings().OutputLimits.PubSub, int64(len(m.messages)+len(encoded)), s.inst.uptime) {
		m.messages = nil
		s.ended.Store(true)
		s.inst.stats.slowSubscribers.Add(1)
		s.conn.Disconnect()
		return
	}
	size := int64(len(m.messages) + len(encoded))
	if size > max(m.charge.Size(), FreeBacklog) && !m.charge.Request(size+size/4) {
		m.messages = nil
		s.memory.holder.Evict()
		return
	}
	m.messages = append(m.messages, encoded...)
	if !m.filled.Swap(true) {
		s.conn.Wake()
	}
}

func (m *mailbox) exceeds(limit config.OutputLimit, size int64, now func() time.Duration) bool {
	switch {
	case limit.Hard > 0 && size > limit.Hard:
		return true
	case limit.Soft == 0 || size <= limit.Soft:
		m.overSoft = 0
	case m.overSoft == 0:
		m.overSoft = now()
	default:
		return now()-m.overSoft >= limit.SoftFor
	}
	return false
}

func (m *mailbox) state() (resp3 bool, unread int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.resp3, len(m.messages)
}

// take empties the mailbox.
func (m *mailbox) take() []byte {
	if !m.filled.Load() {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	messages := m.messages
	m.messages, m.overSoft = nil, 0
	m.charge.Set(0)
	m.filled.Store(false)
	return messages
}

// deliverFirst puts the waiting messages before the reply of the running command, which must not fail afterwards.
func (s *Session) deliverFirst() {
	messages := s.mailbox.take()
	if messages == nil {
		return
	}
	s.replaceOut(replySpan{s.replyStart, s.replyStart}, messages)
	s.replyStart += len(messages)
}

func (s *Session) setProtocol(resp3 bool) {
	s.deliverFirst()
	s.mailbox.mu.Lock()
	defer s.mailbox.mu.Unlock()
	s.mailbox.resp3, s.Out.RESP3 = resp3, resp3
}
