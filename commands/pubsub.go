package commands

import (
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/internal/glob"
	"github.com/ninegrid/ninegrid/internal/role"
)

func pubSubFamily() family {
	const flags = anytime | flagPubSub
	return family{group: "pubsub", specs: []spec{
		{name: "subscribe", arity: -2, flags: flags, run: toChannel.subscribe, syntax: "channel [channel ...]",
			summary: "Receives the messages of channels."},
		{name: "psubscribe", arity: -2, flags: flags, run: toPattern.subscribe, syntax: "pattern [pattern ...]",
			summary: "Receives the messages of every channel that matches a pattern."},
		{name: "ssubscribe", arity: -2, flags: flags, run: toShard.subscribe, syntax: "channel [channel ...]",
			summary: "Receives the messages of shard channels."},
		{name: "unsubscribe", arity: -1, flags: flags, run: toChannel.unsubscribe, syntax: "[channel [channel ...]]",
			summary: "Leaves some channels, or all."},
		{name: "punsubscribe", arity: -1, flags: flags, run: toPattern.unsubscribe, syntax: "[pattern [pattern ...]]",
			summary: "Leaves some patterns, or all."},
		{name: "sunsubscribe", arity: -1, flags: flags, run: toShard.unsubscribe, syntax: "[channel [channel ...]]",
			summary: "Leaves some shard channels, or all."},
		{name: "publish", arity: 3, flags: flags | flagFast, run: toChannel.publish, syntax: "channel message",
			summary: "Sends a message to a channel and counts the deliveries."},
		{name: "spublish", arity: 3, flags: flags | flagFast, run: toShard.publish, syntax: "channel message",
			summary: "Sends a message to a shard channel and counts the deliveries."},
		{name: "pubsub", arity: -2, summary: "Inspects subscriptions.", sub: []spec{
			{name: "channels", arity: -2, flags: flags, run: toChannel.list, syntax: "[pattern]",
				summary: "Lists the channels that have subscribers."},
			{name: "shardchannels", arity: -2, flags: flags, run: toShard.list, syntax: "[pattern]",
				summary: "Lists the shard channels that have subscribers."},
			{name: "numsub", arity: -2, flags: flags, run: toChannel.count, syntax: "[channel [channel ...]]",
				summary: "Counts the subscribers of each channel."},
			{name: "shardnumsub", arity: -2, flags: flags, run: toShard.count, syntax: "[channel [channel ...]]",
				summary: "Counts the subscribers of each shard channel."},
			{name: "numpat", arity: 2, flags: flags, run: runPubSubNumPat,
				summary: "Counts the distinct patterns that have subscribers."},
			helpRow(),
		}},
	}}
}

// channelsOf returns the arguments that a user's channel rules must allow.
func channelsOf(sp *spec, args [][]byte) (channels [][]byte, arePatterns bool) {
	switch sp.fullName {
	case "publish", "spublish":
		return args[1:2], false
	case "subscribe", "ssubscribe", "psubscribe":
		return args[1:], sp.name == "psubscribe"
	}
	return nil, false
}

// onlyListens reports that the session could not tell most replies from messages.
func (s *Session) onlyListens() bool { return s.modes&modeSubscribed != 0 && !s.Out.RESP3 }

func servesSubscribers(sp *spec) bool {
	return strings.HasSuffix(sp.name, "subscribe") || sp.name == "ping" || sp.name == "quit" || sp.fullName == "reset"
}

func (kind subscriptionKind) subscribe(c *call) error {
	for c.more() {
		name := string(c.bytes())
		c.inst.hub.subscribe(c.session, kind, name)
		kind.confirm(c, &name)
	}
	return nil
}

func (kind subscriptionKind) unsubscribe(c *call) error {
	names := c.restAsStrings()
	if len(names) == 0 {
		names = c.inst.hub.namesOf(c.session, kind)
	}
	if len(names) == 0 {
		kind.confirm(c, nil)
	}
	for _, name := range names {
		c.inst.hub.unsubscribe(c.session, kind, name)
		c.session.deliverFirst() // no message may follow the confirmation
		kind.confirm(c, &name)
	}
	return nil
}

// confirm reports one change of subscription, with the number that remain.
func (kind subscriptionKind) confirm(c *call, name *string) {
	s := c.session
	counts := c.inst.hub.countsOf(s)
	s.modes &^= modeSubscribed
	if counts != [subscriptionKinds]int{} {
		s.modes |= modeSubscribed
	}
	c.out.Push(3)
	c.out.BulkString(c.spec.name)
	if name == nil {
		c.out.Null()
	} else {
		c.out.BulkString(*name)
	}
	if kind == toShard {
		c.out.Int(int64(counts[toShard]))
	} else {
		c.out.Int(int64(counts[toChannel] + counts[toPattern]))
	}
	if c.mode == callDirect {
		s.replyStart = len(c.out.Buf) // like a message, it is sent even when replies are off
	}
}

func (kind subscriptionKind) publish(c *call) error {
	m := role.Message{Shard: kind == toShard, Channel: string(c.args[1]), Payload: string(c.args[2])}
	c.out.Int(int64(c.inst.hub.publish(kind, m.Channel, m.Payload)))
	c.forward(m)
	return nil
}

func (kind subscriptionKind) list(c *call) error {
	if c.remaining() > 1 {
		return subcommandSyntax(c)
	}
	names := c.inst.hub.names(kind)
	if c.more() {
		pattern := string(c.bytes())
		names = slices.DeleteFunc(names, func(name string) bool { return !glob.Match(pattern, name) })
	}
	slices.Sort(names)
	writeTexts(c.out, names)
	return nil
}

func (kind subscriptionKind) count(c *call) error {
	c.out.Array(2 * c.remaining())
	for _, name := range c.rest() {
		c.out.Bulk(name)
		c.out.Int(int64(c.inst.hub.countSubscribers(kind, string(name))))
	}
	return nil
}

func runPubSubNumPat(c *call) error {
	c.out.Int(int64(c.inst.hub.countNames(toPattern)))
	return nil
}
