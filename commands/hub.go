package commands

import (
	"maps"
	"slices"
	"sync"

	"github.com/ninegrid/ninegrid/internal/glob"
	"github.com/ninegrid/ninegrid/internal/resp"
)

type subscriptionKind int

const (
	toChannel subscriptionKind = iota
	toPattern
	toShard
	subscriptionKinds
)

// prefix starts the names of the kind's commands and messages.
func (kind subscriptionKind) prefix() string { return [...]string{"", "p", "s"}[kind] }

// subscriptions are the names that one session listens to. The hub's lock guards them.
type subscriptions [subscriptionKinds]map[string]struct{}

// A hub delivers published messages. Its one lock gives all subscribers the same order; it may be taken under data
// locks, and only mailboxes are locked under it.
type hub struct {
	mu          sync.Mutex
	subscribers [subscriptionKinds]map[string]map[*Session]struct{}
}

// put adds to a map that may be nil.
func put[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = value
	return m
}

func (h *hub) subscribe(s *Session, kind subscriptionKind, name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s.subscriptions[kind] = put(s.subscriptions[kind], name, struct{}{})
	h.subscribers[kind] = put(h.subscribers[kind], name, put(h.subscribers[kind][name], s, struct{}{}))
}

func (h *hub) unsubscribe(s *Session, kind subscriptionKind, name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(s.subscriptions[kind], name)
	delete(h.subscribers[kind][name], s)
	if len(h.subscribers[kind][name]) == 0 {
		delete(h.subscribers[kind], name)
	}
}

func (h *hub) namesOf(s *Session, kind subscriptionKind) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Sorted(maps.Keys(s.subscriptions[kind]))
}

func (h *hub) countsOf(s *Session) (counts [subscriptionKinds]int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for kind, names := range s.subscriptions {
		counts[kind] = len(names)
	}
	return counts
}

func (h *hub) hasSubscriber(s *Session) bool { return h.countsOf(s) != [subscriptionKinds]int{} }

// names lists, in no order, all that someone subscribes to.
func (h *hub) names(kind subscriptionKind) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(h.subscribers[kind]))
}

func (h *hub) countNames(kind subscriptionKind) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.subscribers[kind])
}

func (h *hub) countSubscribers(kind subscriptionKind, name string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.subscribers[kind][name])
}

// publish posts to the subscribers of a channel or shard channel, and returns the number of deliveries.
func (h *hub) publish(kind subscriptionKind, channel, payload string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	deliveries := postAll(h.subscribers[kind][channel], kind.prefix()+"message", channel, payload)
	if kind == toChannel {
		for pattern, sessions := range h.subscribers[toPattern] {
			if glob.Match(pattern, channel) {
				deliveries += postAll(sessions, "pmessage", pattern, channel, payload)
			}
		}
	}
	return deliveries
}

func postAll(sessions map[*Session]struct{}, fields ...string) int {
	msg := message{write: func(out *resp.Writer) {
		out.Push(len(fields))
		writeFields(out, fields...)
	}}
	for s := range sessions {
		s.post(&msg)
	}
	return len(sessions)
}

// writeFields writes strings inside an aggregate that has been started.
func writeFields(out *resp.Writer, fields ...string) {
	for _, field := range fields {
		out.BulkString(field)
	}
}

// writeTexts writes an array of strings.
func writeTexts(out *resp.Writer, texts []string) {
	out.Array(len(texts))
	writeFields(out, texts...)
}
