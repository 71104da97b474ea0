package commands

import (
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/internal/acl"
)

const (
	errNoAuth    call.Error = "NOAUTH Authentication required."
	errWrongPass call.Error = "WRONGPASS invalid username-password pair or user is disabled."
)

// PasswordFree reports that a new connection needs no AUTH.
func (inst *Instance) PasswordFree() bool { return inst.access.Users.Default().Rights().Open() }

// Authenticated reports that the session has logged in, or need not.
func (s *Session) Authenticated() bool { return s.loggedIn || s.inst.PasswordFree() }

// Trust gives the session every right, whatever the users' rules say, until it logs in as someone.
func (s *Session) Trust() {
	s.trusted = true
	s.logOut()
}

// MayRead reports whether some rule lets the session's user read a key. Unlike a command, asking leaves ACL LOG alone.
func (s *Session) MayRead(key string) bool {
	selectors := s.client.User.Load().Rights().Selectors
	for i := range selectors {
		if selectors[i].AllowsKey(key, acl.Reads) {
			return true
		}
	}
	return false
}

// Subscribed reports that the session waits for messages, as a subscriber or a monitor.
func (s *Session) Subscribed() bool { return s.modes&(modeSubscribed|modeMonitor) != 0 }

func (s *Session) logOut() {
	user := s.inst.access.Users.Default()
	if s.trusted {
		user = acl.NewUsers(nil).Default()
	}
	s.client.User.Store(user)
	s.loggedIn = user.Rights().Open()
}

// LogIn implements connection.Session.
func (c *execution) LogIn(name string, password []byte) error {
	user := c.inst.access.Users.Authenticate(name, password)
	if user == nil {
		c.session.logDenial(call.Denial{Reason: call.DeniedLogin, Object: "AUTH", User: string(call.Excerpt([]byte(name)))}, c.Mode)
		return errWrongPass
	}
	c.session.client.User.Store(user)
	c.session.loggedIn = true
	return nil
}

// authorize checks a command against the session's user, and sets the guard of the keys that it opens.
func (s *Session) authorize(c *execution) error {
	c.Tx.Guard = nil
	if c.Spec.Is(call.FlagNoAuth) {
		return nil
	}
	if !s.Authenticated() {
		return errNoAuth
	}
	user := s.client.User.Load()
	g := &s.guard
	*g = guard{session: s, mode: c.Mode, selectors: g.selectors[:0]}
	g.tracks = c.Mode != call.Retry && s.tracksReads(c.Spec)
	if rights := user.Rights(); !rights.Unrestricted {
		var refused call.Denial
		g.selectors, refused = call.Allowing(rights, &c.Call, g.selectors)
		if len(g.selectors) == 0 {
			return g.deny(refused)
		}
		g.opens = call.Reads
		if !c.Spec.Is(call.FlagAnyKey|call.FlagJoins) &&
			slices.ContainsFunc(c.Keys, func(k call.KeyRef) bool { return k.Access&call.Reads == 0 }) {
			g.opens = call.Inspects
		}
	}
	if g.tracks || len(g.selectors) > 0 {
		c.Tx.Guard = g
	}
	return nil
}

// A guard sees every key that one command opens, declared or not, for a user with rules or a client that caches.
type guard struct {
	session *Session
	mode    call.Mode
	tracks  bool
	// selectors allow all that the command has done so far. There are none for a user who may do everything.
	selectors []*acl.Selector
	// opens is what a key needs to be opened for reading: call.Inspects in place of call.Reads if the command declares such keys.
	opens call.Access
}

func (g *guard) Touch(key []byte, write bool) error {
	if len(g.selectors) > 0 {
		need := g.opens.Right()
		if write {
			need = acl.Writes
		}
		allows := func(s *acl.Selector) bool { return s.AllowsKey(string(key), need) }
		if !slices.ContainsFunc(g.selectors, allows) {
			return g.deny(call.Denial{Reason: call.DeniedKey, Object: string(call.Excerpt(key))})
		}
		if len(g.selectors) > 1 {
			g.selectors = slices.DeleteFunc(g.selectors, func(s *acl.Selector) bool { return !allows(s) })
		}
	}
	if s := g.session; g.tracks {
		s.inst.tracking.NoteRead(string(key), s.client.ID, s.inst.Settings().TrackingTableMaxKeys)
	}
	return nil
}

// NeedReadRight is for an option that returns what a key holds, when the row declares only that it is written.
func (c *execution) NeedReadRight(key []byte) error {
	g, guarded := c.Tx.Guard.(*guard)
	if !guarded {
		return nil
	}
	g.opens = call.Reads
	return g.Touch(key, false)
}

func (g *guard) deny(d call.Denial) error {
	d.User = g.session.client.User.Load().Name
	g.session.logDenial(d, g.mode)
	if d.Reason == call.DeniedCommand {
		return call.Error("NOPERM " + d.Explain())
	}
	return call.Error("NOPERM No permissions to access a " + d.Reason.String())
}

func (s *Session) logDenial(d call.Denial, mode call.Mode) {
	context := "toplevel"
	if s.inScript {
		context = "lua"
	} else if mode == call.Queued {
		context = "multi"
	}
	s.inst.access.LogDenial(d, s.describe(), context, s.inst.keyspace.Now())
}

// LoadUsers replaces the users with those of the settings or of the ACL file. After an error nothing has changed.
func (inst *Instance) LoadUsers() error { return inst.access.Load() }

// RestoreUsers applies what an earlier run gave to write, or nil, and has later changes given to write too. It comes
// after LoadUsers and before the first session. After an error no client may be served.
func (inst *Instance) RestoreUsers(saved []byte, write func(content []byte) error) error {
	return inst.access.Restore(saved, write)
}
