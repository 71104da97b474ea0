package commands

import (
	"sync"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// A mailbox holds encoded messages that other goroutines have for a session.
type mailbox struct {
	filled atomic.Bool

	mu         sync.Mutex
	messages   []byte
	overflowed bool
}

// post copies a message to the session without waiting. A session that would hold more than limit unread bytes is
// disconnected; 0 is no limit.
func (s *Session) post(message []byte, limit int64) {
	m := &s.mailbox
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.overflowed:
	case limit > 0 && int64(len(m.messages)+len(message)) > limit:
		m.messages, m.overflowed = nil, true
		s.conn.Disconnect()
	default:
		m.messages = append(m.messages, message...)
		if !m.filled.Swap(true) {
			s.conn.Wake()
		}
	}
}

func (m *mailbox) drain(out *resp.Writer) {
	if !m.filled.Load() {
		return
	}
	m.mu.Lock()
	messages := m.messages
	m.messages = nil
	m.filled.Store(false)
	m.mu.Unlock()
	out.Buf = append(out.Buf, messages...)
}
