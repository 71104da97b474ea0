package commands

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A profile is what other goroutines may know of a session. Only the session changes it.
type profile struct {
	opened      time.Duration // by the uptime, as is active
	active      atomic.Int64
	lastCommand atomic.Pointer[spec]
	queued      atomic.Int64 // one more than the commands queued since MULTI; 0 outside it

	mu     sync.Mutex
	traits traits
}

// traits are the parts of a profile that seldom change.
type traits struct {
	name, libName, libVersion string
	db                        int
	noEvict, noTouch, replica bool
}

func (p *profile) read() traits {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.traits
}

func (p *profile) change(change func(*traits)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.traits)
}

// showActivity updates the profile, once for a batch.
func (s *Session) showActivity() {
	p, queued := &s.profile, int64(0)
	if s.clock != 0 {
		p.active.Store(int64(s.clock))
	}
	if p.lastCommand.Load() != s.call.spec {
		p.lastCommand.Store(s.call.spec)
	}
	if s.transaction != nil {
		queued = int64(len(s.transaction.commands)) + 1
	}
	if p.queued.Load() != queued {
		p.queued.Store(queued)
	}
}

// describe returns the session's line in CLIENT LIST. Any goroutine may call it.
func (s *Session) describe() string {
	p, traits, now := &s.profile, s.profile.read(), s.inst.uptime()
	remote, local := s.conn.Addrs()
	counts := s.inst.hub.countsOf(s)
	command, redirect := "NULL", int64(-1)
	if sp := p.lastCommand.Load(); sp != nil {
		command = sp.fullName
	}
	if t := s.tracker.Load(); t != nil {
		redirect = t.redirectID()
	}
	resp3, unread := s.mailbox.state()
	return fmt.Sprintf("id=%d addr=%s laddr=%s name=%s age=%d idle=%d flags=%s db=%d sub=%d psub=%d ssub=%d multi=%d "+
		"omem=%d cmd=%s user=%s redir=%d resp=%d lib-name=%s lib-ver=%s",
		s.id, remote, local, traits.name, (now-p.opened)/time.Second, (now-time.Duration(p.active.Load()))/time.Second,
		s.flagLetters(traits), traits.db, counts[toChannel], counts[toPattern], counts[toShard], p.queued.Load()-1,
		unread, command, s.user.Load().Name, redirect, protocolVersion(resp3), traits.libName, traits.libVersion)
}

func (s *Session) flagLetters(traits traits) string {
	var letters strings.Builder
	add := func(letter byte, holds bool) {
		if holds {
			letters.WriteByte(letter)
		}
	}
	t := s.tracker.Load()
	add('O', s.inst.monitors.has(s))
	add('S', traits.replica)
	add('P', s.inst.hub.hasSubscriber(s))
	add('x', s.profile.queued.Load() != 0)
	add('b', s.blocked.Load() != nil)
	add('t', t != nil)
	add('R', t != nil && t.broken())
	add('B', t != nil && t.broadcast)
	add('e', traits.noEvict)
	add('T', traits.noTouch)
	return cmp.Or(letters.String(), "N")
}
