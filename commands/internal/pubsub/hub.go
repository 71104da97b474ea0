package pubsub

import (
	"maps"
	"slices"
	"sync"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/client"
	"github.com/ninegrid/ninegrid/commands/internal/container"
	"github.com/ninegrid/ninegrid/internal/glob"
	"github.com/ninegrid/ninegrid/internal/resp"
)

type subscriptionKind int

const (
	ToChannel subscriptionKind = iota
	ToPattern
	ToShard
	subscriptionKinds
)

// prefix starts the names of the kind's commands and messages.
func (kind subscriptionKind) prefix() string { return [...]string{"", "p", "s"}[kind] }

// subscriptions are the names that one client listens to.
type subscriptions [subscriptionKinds]map[string]struct{}

// A Hub delivers published messages. Its one lock gives all subscribers the same order; it may be taken under data
// locks, and only mailboxes are locked under it.
type Hub struct {
	mu          sync.Mutex
	subscribers [subscriptionKinds]map[string]map[*client.Client]struct{}
	byClient    map[*client.Client]subscriptions
}

func (h *Hub) subscribe(cl *client.Client, kind subscriptionKind, name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	own := h.byClient[cl]
	own[kind] = container.Put(own[kind], name, struct{}{})
	h.byClient = container.Put(h.byClient, cl, own)
	cl.Subscribed.Store(true)
	h.subscribers[kind] = container.Put(h.subscribers[kind], name, container.Put(h.subscribers[kind][name], cl, struct{}{}))
}

func (h *Hub) unsubscribe(cl *client.Client, kind subscriptionKind, name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	own := h.byClient[cl]
	delete(own[kind], name)
	if len(own[ToChannel])+len(own[ToPattern])+len(own[ToShard]) == 0 {
		delete(h.byClient, cl)
		cl.Subscribed.Store(false)
	}
	delete(h.subscribers[kind][name], cl)
	if len(h.subscribers[kind][name]) == 0 {
		delete(h.subscribers[kind], name)
	}
}

func (h *Hub) namesOf(cl *client.Client, kind subscriptionKind) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Sorted(maps.Keys(h.byClient[cl][kind]))
}

func (h *Hub) CountsOf(cl *client.Client) (counts [subscriptionKinds]int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for kind, names := range h.byClient[cl] {
		counts[kind] = len(names)
	}
	return counts
}

// names lists, in no order, all that someone subscribes to.
func (h *Hub) names(kind subscriptionKind) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(h.subscribers[kind]))
}

func (h *Hub) CountNames(kind subscriptionKind) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.subscribers[kind])
}

func (h *Hub) countSubscribers(kind subscriptionKind, name string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.subscribers[kind][name])
}

// Publish posts to the subscribers of a channel or shard channel, and returns the number of deliveries.
func (h *Hub) Publish(kind subscriptionKind, channel, payload string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	deliveries := postAll(h.subscribers[kind][channel], kind.prefix()+"message", channel, payload)
	if kind == ToChannel {
		for pattern, clients := range h.subscribers[ToPattern] {
			if glob.Match(pattern, channel) {
				deliveries += postAll(clients, "pmessage", pattern, channel, payload)
			}
		}
	}
	return deliveries
}

func postAll(clients map[*client.Client]struct{}, fields ...string) int {
	msg := client.Message{Write: func(out *resp.Writer) {
		out.Push(len(fields))
		call.WriteStrings(out, fields...)
	}}
	for cl := range clients {
		cl.Post(&msg)
	}
	return len(clients)
}

// UnsubscribeAll ends a client's subscriptions without telling it.
func (h *Hub) UnsubscribeAll(cl *client.Client) {
	for kind := range subscriptionKinds {
		for _, name := range h.namesOf(cl, kind) {
			h.unsubscribe(cl, kind, name)
		}
	}
}

// LeaveShardChannels ends, and confirms, a client's subscriptions to the shard channels that have moved away.
func (h *Hub) LeaveShardChannels(cl *client.Client, moved func(channel string) bool) {
	for _, channel := range h.namesOf(cl, ToShard) {
		if !moved(channel) {
			continue
		}
		h.unsubscribe(cl, ToShard, channel)
		left := int64(h.CountsOf(cl)[ToShard])
		cl.Post(&client.Message{Write: func(out *resp.Writer) {
			out.Push(3)
			call.WriteStrings(out, "sunsubscribe", channel)
			out.Int(left)
		}})
	}
}

// WithinRights reports that a client's user may still listen to all that it subscribes to.
func (h *Hub) WithinRights(cl *client.Client) bool {
	rights := cl.User.Load().Rights()
	for kind := range subscriptionKinds {
		for _, name := range h.namesOf(cl, kind) {
			if !rights.AllowsChannel(name, kind == ToPattern) {
				return false
			}
		}
	}
	return true
}

// CountClients returns how many clients subscribe to something.
func (h *Hub) CountClients() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.byClient)
}

// receivers counts the deliveries that Publish would make.
func (h *Hub) receivers(kind subscriptionKind, channel string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	count := len(h.subscribers[kind][channel])
	for pattern, clients := range h.subscribers[ToPattern] {
		if kind == ToChannel && glob.Match(pattern, channel) {
			count += len(clients)
		}
	}
	return count
}
