package commands

import (
	"fmt"
	"slices"

	"github.com/ninegrid/ninegrid/internal/acl"
	"github.com/ninegrid/ninegrid/internal/config"
)

const (
	errNoAuth    replyError = "NOAUTH Authentication required."
	errWrongPass replyError = "WRONGPASS invalid username-password pair or user is disabled."
)

// PasswordFree reports that a new connection needs no AUTH.
func (inst *Instance) PasswordFree() bool { return inst.users.Default().Rights().Open() }

// Authenticated reports that the session has logged in, or need not.
func (s *Session) Authenticated() bool { return s.loggedIn || s.inst.PasswordFree() }

// Trust gives the session every right, whatever the users' rules say, until it logs in as someone.
func (s *Session) Trust() {
	s.trusted = true
	s.logOut()
}

// MayRead reports whether some rule lets the session's user read a key. Unlike a command, asking leaves ACL LOG alone.
func (s *Session) MayRead(key string) bool {
	selectors := s.user.Load().Rights().Selectors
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
	user := s.inst.users.Default()
	if s.trusted {
		user = acl.NewUsers(nil).Default()
	}
	s.user.Store(user)
	s.loggedIn = user.Rights().Open()
}

func (c *call) logIn(name string, password []byte) error {
	user := c.inst.users.Authenticate(name, password)
	if user == nil {
		c.inst.denials.add(c.session, denial{deniedLogin, "AUTH", string(excerpt([]byte(name)))}, c.mode)
		return errWrongPass
	}
	c.session.user.Store(user)
	c.session.loggedIn = true
	return nil
}

// settingsChanged follows a CONFIG SET. It may lock every key.
func (s *Session) settingsChanged(old *config.Settings) {
	next := s.inst.Settings()
	if next.MaxMemory != old.MaxMemory {
		s.inst.meter(s.tx)
	}
	if next.NotifyKeyspaceEvents != old.NotifyKeyspaceEvents {
		s.inst.reviewObserver(s.tx)
	}
}

// categories derives a command's ACL categories from its row.
func (sp *spec) categories() acl.Categories {
	categories := acl.Slow
	if sp.is(flagFast) {
		categories = acl.Fast
	}
	for _, implied := range [...]struct {
		flag       flag
		categories acl.Categories
	}{
		{flagWrite, acl.Write}, {flagReadOnly, acl.Read}, {flagAdmin, acl.Admin | acl.Dangerous},
		{flagDangerous, acl.Dangerous}, {flagPubSub, acl.PubSub}, {flagBlocking, acl.Blocking},
	} {
		if sp.is(implied.flag) {
			categories |= implied.categories
		}
	}
	if sp.run == nil {
		return categories
	}
	switch sp.fullName { // Redis's exceptions
	case "sort", "sort_ro":
		return categories | acl.CategoryNamed("list") | acl.CategoryNamed("set") | acl.SortedSet
	case "wait", "waitaof":
		return acl.Slow | acl.Connection
	case "lastsave", "role":
		return categories | acl.Admin | acl.Dangerous
	}
	return categories | sp.groupCategory()
}

func (sp *spec) groupCategory() acl.Categories {
	switch sp.group {
	case "generic":
		return acl.Keyspace
	case "server":
		if sp.is(flagWrite|flagReadOnly) && sp.parent == nil {
			return acl.Keyspace
		}
	case "cluster":
		if sp.is(flagFast) {
			return acl.Connection
		}
	case "grid":
		return acl.Geo
	case "sorted-set":
		return acl.SortedSet
	case "transactions":
		return acl.Transaction
	case "pubsub": // by its flag
	default:
		return acl.CategoryNamed(sp.group)
	}
	return 0
}

// authorize checks a command against the session's user, and sets the guard of the keys that it opens.
func (s *Session) authorize(c *call) error {
	c.tx.Guard = nil
	if c.spec.is(flagNoAuth) {
		return nil
	}
	if !s.Authenticated() {
		return errNoAuth
	}
	user := s.user.Load()
	g := &s.guard
	*g = guard{session: s, mode: c.mode, selectors: g.selectors[:0]}
	g.tracks = c.mode != callRetry && s.tracksReads(c.spec)
	if rights := user.Rights(); !rights.Unrestricted {
		var refused denial
		g.selectors, refused = allowing(rights, c, g.selectors)
		if len(g.selectors) == 0 {
			return g.deny(refused)
		}
		g.opens = reads
		if !c.spec.is(flagAnyKey|flagJoins) &&
			slices.ContainsFunc(c.keys, func(k keyRef) bool { return k.access&reads == 0 }) {
			g.opens = inspects
		}
	}
	if g.tracks || len(g.selectors) > 0 {
		c.tx.Guard = g
	}
	return nil
}

// allowing appends the selectors that allow a command with its declared keys and channels. If there are none, the
// denial is that of the selector that came nearest.
func allowing(rights *acl.Rights, c *call, found []*acl.Selector) (_ []*acl.Selector, nearest denial) {
	for i := range rights.Selectors {
		if refused := denialBy(&rights.Selectors[i], c); refused.reason == 0 {
			found = append(found, &rights.Selectors[i])
		} else if refused.reason > nearest.reason {
			nearest = refused
		}
	}
	return found, nearest
}

func denialBy(selector *acl.Selector, c *call) denial {
	var firstArg []byte
	if len(c.args) > 1 {
		firstArg = c.args[1]
	}
	if !selector.AllowsCommand(acl.Command{Name: c.spec.fullName, Categories: c.spec.aclCategories}, firstArg) {
		return denial{reason: deniedCommand, object: c.spec.fullName}
	}
	for _, k := range c.keys {
		if !selector.AllowsKey(string(c.args[k.index]), k.access.right()) {
			return denial{reason: deniedKey, object: string(excerpt(c.args[k.index]))}
		}
	}
	channels, arePatterns := channelsOf(c.spec, c.args)
	for _, channel := range channels {
		if !selector.AllowsChannel(string(channel), arePatterns) {
			return denial{reason: deniedChannel, object: string(excerpt(channel))}
		}
	}
	return denial{}
}

func (a access) right() acl.Access {
	return [...]acl.Access{reads: acl.Reads, writes: acl.Writes, updates: acl.Reads | acl.Writes}[a]
}

// A guard sees every key that one command opens, declared or not, for a user with rules or a client that caches.
type guard struct {
	session *Session
	mode    callMode
	tracks  bool
	// selectors allow all that the command has done so far. There are none for a user who may do everything.
	selectors []*acl.Selector
	// opens is what a key needs to be opened for reading: less than reads if the command declares such keys.
	opens access
}

func (g *guard) Touch(key []byte, write bool) error {
	if len(g.selectors) > 0 {
		need := g.opens.right()
		if write {
			need = acl.Writes
		}
		allows := func(s *acl.Selector) bool { return s.AllowsKey(string(key), need) }
		if !slices.ContainsFunc(g.selectors, allows) {
			return g.deny(denial{reason: deniedKey, object: string(excerpt(key))})
		}
		if len(g.selectors) > 1 {
			g.selectors = slices.DeleteFunc(g.selectors, func(s *acl.Selector) bool { return !allows(s) })
		}
	}
	if s := g.session; g.tracks {
		s.inst.tracking.noteRead(string(key), s.id, s.inst.Settings().TrackingTableMaxKeys)
	}
	return nil
}

// needReadRight is for an option that returns what a key holds, when the row declares only that it is written.
func (c *call) needReadRight(key []byte) error {
	g, guarded := c.tx.Guard.(*guard)
	if !guarded {
		return nil
	}
	g.opens = reads
	return g.Touch(key, false)
}

func (g *guard) deny(d denial) error {
	d.user = g.session.user.Load().Name
	g.session.inst.denials.add(g.session, d, g.mode)
	if d.reason == deniedCommand {
		return replyError("NOPERM " + d.explain())
	}
	return replyError("NOPERM No permissions to access a " + d.reason.String())
}

// A denial is one refusal by the access rules.
type denial struct {
	reason       denialReason
	object, user string
}

type denialReason int

const (
	deniedCommand denialReason = iota + 1
	deniedKey
	deniedChannel
	deniedLogin
	denialReasons
)

func (r denialReason) String() string { return [...]string{"", "command", "key", "channel", "auth"}[r] }

func (d denial) explain() string {
	if d.reason == deniedCommand {
		return fmt.Sprintf("User %s has no permissions to run the '%s' command", d.user, d.object)
	}
	return fmt.Sprintf("User %s has no permissions to access the '%s' %s", d.user, d.object, d.reason)
}
