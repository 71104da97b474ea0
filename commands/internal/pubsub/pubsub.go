// Package pubsub has the commands that subscribe and publish, and the hub that delivers messages.
package pubsub

import (
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/client"
	"github.com/ninegrid/ninegrid/internal/glob"
	"github.com/ninegrid/ninegrid/internal/role"
)

// Session is what these commands need of the caller's connection.
type Session interface {
	Client() *client.Client
	Hub() *Hub
	// Withhold keeps a script's message until the script ends, and reports whether it did.
	Withhold(role.Message) bool
	// DeliverFirst puts the waiting messages before the command's reply.
	DeliverFirst()
	// Confirmed follows the reply to a change of subscription, which is sent even when replies are off.
	Confirmed()
	// Forward passes a published message on to other nodes, behind the writes of its transaction.
	Forward(role.Message)
}

// Family returns the rows of this package for the command table.
func Family() call.Family {
	const flags = call.Anytime | call.FlagPubSub
	const listens = flags | call.FlagSubscriber | call.FlagNoScript
	const publishes = flags | call.FlagFast | call.FlagPublishes
	return call.Family{Group: "pubsub", Specs: []call.Spec{
		{Name: "subscribe", Arity: -2, Flags: listens, Run: call.With(ToChannel.subscribe),
			Syntax: "channel [channel ...]", Channels: call.ChannelRange{First: 1, Last: -1},
			Summary: "Receives the messages of channels."},
		{Name: "psubscribe", Arity: -2, Flags: listens, Run: call.With(ToPattern.subscribe),
			Syntax: "pattern [pattern ...]", Channels: call.ChannelRange{First: 1, Last: -1, Patterns: true},
			Summary: "Receives the messages of every channel that matches a pattern."},
		{Name: "ssubscribe", Arity: -2, Flags: listens, Run: call.With(ToShard.subscribe), Syntax: "channel [channel ...]",
			Channels: call.ChannelRange{First: 1, Last: -1, Sharded: true},
			Summary:  "Receives the messages of shard channels."},
		{Name: "unsubscribe", Arity: -1, Flags: listens, Run: call.With(ToChannel.unsubscribe),
			Syntax: "[channel [channel ...]]", Summary: "Leaves some channels, or all."},
		{Name: "punsubscribe", Arity: -1, Flags: listens, Run: call.With(ToPattern.unsubscribe),
			Syntax: "[pattern [pattern ...]]", Summary: "Leaves some patterns, or all."},
		{Name: "sunsubscribe", Arity: -1, Flags: listens, Run: call.With(ToShard.unsubscribe),
			Syntax:   "[channel [channel ...]]",
			Channels: call.ChannelRange{First: 1, Last: -1, Sharded: true, Leaves: true},
			Summary:  "Leaves some shard channels, or all."},
		{Name: "publish", Arity: 3, Flags: publishes, Run: call.With(ToChannel.publish), Syntax: "channel message",
			Channels: call.ChannelRange{First: 1, Last: 1},
			Summary:  "Sends a message to a channel and counts the deliveries."},
		{Name: "spublish", Arity: 3, Flags: publishes, Run: call.With(ToShard.publish), Syntax: "channel message",
			Channels: call.ChannelRange{First: 1, Last: 1, Sharded: true},
			Summary:  "Sends a message to a shard channel and counts the deliveries."},
		{Name: "pubsub", Arity: -2, Summary: "Inspects subscriptions.", Sub: []call.Spec{
			{Name: "channels", Arity: -2, Flags: flags, Run: call.With(ToChannel.list), Syntax: "[pattern]",
				Summary: "Lists the channels that have subscribers."},
			{Name: "shardchannels", Arity: -2, Flags: flags, Run: call.With(ToShard.list), Syntax: "[pattern]",
				Summary: "Lists the shard channels that have subscribers."},
			{Name: "numsub", Arity: -2, Flags: flags, Run: call.With(ToChannel.count), Syntax: "[channel [channel ...]]",
				Summary: "Counts the subscribers of each channel."},
			{Name: "shardnumsub", Arity: -2, Flags: flags, Run: call.With(ToShard.count),
				Syntax: "[channel [channel ...]]", Summary: "Counts the subscribers of each shard channel."},
			{Name: "numpat", Arity: 2, Flags: flags, Run: call.With(runPubSubNumPat),
				Summary: "Counts the distinct patterns that have subscribers."},
			call.HelpRow(),
		}},
	}}
}

func (kind subscriptionKind) subscribe(c *call.Call, s Session) error {
	for c.More() {
		name := string(c.Bytes())
		s.Hub().subscribe(s.Client(), kind, name)
		kind.confirm(c, s, &name)
	}
	return nil
}

func (kind subscriptionKind) unsubscribe(c *call.Call, s Session) error {
	names := call.StringsOf(c.Rest())
	if len(names) == 0 {
		names = s.Hub().namesOf(s.Client(), kind)
	}
	if len(names) == 0 {
		kind.confirm(c, s, nil)
	}
	for _, name := range names {
		s.Hub().unsubscribe(s.Client(), kind, name)
		s.DeliverFirst() // no message may follow the confirmation
		kind.confirm(c, s, &name)
	}
	return nil
}

// confirm reports one change of subscription, with the number that remain.
func (kind subscriptionKind) confirm(c *call.Call, s Session, name *string) {
	counts := s.Hub().CountsOf(s.Client())
	c.Out.Push(3)
	c.Out.BulkString(c.Spec.Name)
	if name == nil {
		c.Out.Null()
	} else {
		c.Out.BulkString(*name)
	}
	if kind == ToShard {
		c.Out.Int(int64(counts[ToShard]))
	} else {
		c.Out.Int(int64(counts[ToChannel] + counts[ToPattern]))
	}
	s.Confirmed()
}

func (kind subscriptionKind) publish(c *call.Call, s Session) error {
	m := role.Message{Shard: kind == ToShard, Channel: string(c.Args[1]), Payload: string(c.Args[2])}
	if s.Withhold(m) {
		c.Out.Int(int64(s.Hub().receivers(kind, m.Channel)))
	} else {
		c.Out.Int(int64(s.Hub().Publish(kind, m.Channel, m.Payload)))
	}
	s.Forward(m)
	return nil
}

func (kind subscriptionKind) list(c *call.Call, s Session) error {
	if c.Remaining() > 1 {
		return call.SubcommandSyntax(c)
	}
	names := s.Hub().names(kind)
	if c.More() {
		pattern := string(c.Bytes())
		names = slices.DeleteFunc(names, func(name string) bool { return !glob.Match(pattern, name) })
	}
	slices.Sort(names)
	call.WriteStringArray(c.Out, names)
	return nil
}

func (kind subscriptionKind) count(c *call.Call, s Session) error {
	c.Out.Array(2 * c.Remaining())
	for _, name := range c.Rest() {
		c.Out.Bulk(name)
		c.Out.Int(int64(s.Hub().countSubscribers(kind, string(name))))
	}
	return nil
}

func runPubSubNumPat(c *call.Call, s Session) error {
	c.Out.Int(int64(s.Hub().CountNames(ToPattern)))
	return nil
}
