package client

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/quota"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// A mailbox holds encoded messages that other goroutines have for a client.
type mailbox struct {
	filled atomic.Bool

	mu       sync.Mutex
	resp3    bool
	messages []byte
	charge   quota.Charge  // for messages
	overSoft time.Duration // the uptime since which messages has been over the soft limit, or 0
}

// A Message is sent without having been asked for. It is encoded once for each protocol version that is needed.
type Message struct {
	// Write may write nothing, for a version that cannot carry the message.
	Write        func(*resp.Writer)
	resp2, resp3 []byte
}

func (m *Message) encoded(resp3 bool) []byte {
	cached := &m.resp2
	if resp3 {
		cached = &m.resp3
	}
	if *cached == nil {
		out := resp.Writer{RESP3: resp3}
		m.Write(&out)
		*cached = out.Buf
	}
	return *cached
}

// Post copies a message to the client without waiting. A client that leaves more unread than the pubsub class of
// client-output-buffer-limit allows, or than client memory does, is disconnected.
func (c *Client) Post(msg *Message) {
	m := &c.Mailbox
	m.mu.Lock()
	defer m.mu.Unlock()
	if c.Ended.Load() {
		return
	}
	encoded := msg.encoded(m.resp3)
	if m.exceeds(c.settings.Load().OutputLimits.PubSub, int64(len(m.messages)+len(encoded)), c.metrics.Uptime) {
		m.messages = nil
		c.metrics.SlowSubscribers.Add(1)
		c.Drop()
		return
	}
	size := int64(len(m.messages) + len(encoded))
	if size > max(m.charge.Size(), FreeBacklog) && !m.charge.Request(size+size/4) {
		m.messages = nil
		c.Memory.Evict()
		return
	}
	m.messages = append(m.messages, encoded...)
	if !m.filled.Swap(true) {
		c.Conn.Wake()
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

func (m *mailbox) State() (resp3 bool, unread int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.resp3, len(m.messages)
}

// Take empties the mailbox.
func (m *mailbox) Take() []byte {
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

// SetProtocol chooses the version in which later messages are encoded.
func (m *mailbox) SetProtocol(resp3 bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.resp3 = resp3
}
