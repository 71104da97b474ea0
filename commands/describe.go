package commands

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/client"
	"github.com/ninegrid/ninegrid/commands/internal/pubsub"
)

// showActivity updates the profile, once for a batch.
func (s *Session) showActivity() {
	p, queued := &s.client.Profile, int64(0)
	if s.clock != 0 {
		p.Active.Store(int64(s.clock))
	}
	if p.LastCommand.Load() != s.command.Spec {
		p.LastCommand.Store(s.command.Spec)
	}
	if s.transaction != nil {
		queued = int64(len(s.transaction.commands)) + 1
	}
	if p.Queued.Load() != queued {
		p.Queued.Store(queued)
	}
}

// describe returns the session's line in CLIENT LIST. Any goroutine may call it.
func (s *Session) describe() string {
	p, traits, now := &s.client.Profile, s.client.Profile.Read(), s.inst.metrics.Uptime()
	remote, local := s.client.Conn.Addrs()
	counts := s.inst.hub.CountsOf(&s.client)
	command, redirect := "NULL", int64(-1)
	if sp := p.LastCommand.Load(); sp != nil {
		command = sp.FullName
	}
	if t := s.tracker.Load(); t != nil {
		redirect = t.RedirectID()
	}
	resp3, unread := s.client.Mailbox.State()
	return fmt.Sprintf("id=%d addr=%s laddr=%s name=%s age=%d idle=%d flags=%s db=%d sub=%d psub=%d ssub=%d multi=%d "+
		"omem=%d cmd=%s user=%s redir=%d resp=%d lib-name=%s lib-ver=%s",
		s.client.ID, remote, local, traits.Name, (now-p.Opened)/time.Second, (now-time.Duration(p.Active.Load()))/time.Second,
		s.flagLetters(traits), traits.DB, counts[pubsub.ToChannel], counts[pubsub.ToPattern], counts[pubsub.ToShard], p.Queued.Load()-1,
		unread, command, s.client.User.Load().Name, redirect, client.ProtocolVersion(resp3), traits.LibName, traits.LibVersion)
}

func (s *Session) flagLetters(traits client.Traits) string {
	var letters strings.Builder
	add := func(letter byte, holds bool) {
		if holds {
			letters.WriteByte(letter)
		}
	}
	t := s.tracker.Load()
	add('O', s.inst.monitors.Has(&s.client))
	add('S', traits.Replica)
	add('P', s.client.Subscribed.Load())
	add('x', s.client.Profile.Queued.Load() != 0)
	add('b', s.blocked.Load() != nil)
	add('t', t != nil)
	add('R', t != nil && t.Broken())
	add('B', t != nil && t.Broadcast)
	add('e', traits.NoEvict)
	add('T', traits.NoTouch)
	return cmp.Or(letters.String(), "N")
}
