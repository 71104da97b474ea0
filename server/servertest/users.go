package servertest

import "sync"

// logins are the passwords that a test has required, by user.
type logins struct {
	mu        sync.Mutex
	passwords map[string]string
}

// RequireAuth makes new clients log in, as the default user with this password. The empty password takes that back.
func (s *Server) RequireAuth(password string) { s.RequireUserAuth("default", password) }

// RequireUserAuth makes new clients log in, and adds a user who has every right. The empty password removes the user,
// and once none is left, clients need not log in. For narrower rights, follow it with Do("ACL", "SETUSER", ...).
// It panics on a name that ACL SETUSER refuses, such as one with a space.
func (s *Server) RequireUserAuth(user, password string) {
	l := &s.logins
	l.mu.Lock()
	defer l.mu.Unlock()
	client := &localClient{node: s.node} // Do's own session may be inside MULTI
	defer client.close()
	acl := func(words ...string) {
		if _, err := client.do(append([]string{"ACL"}, words...)...); err != nil {
			panic("servertest: " + err.Error())
		}
	}
	if l.passwords == nil {
		l.passwords = map[string]string{}
	}
	if password != "" {
		acl("SETUSER", user, "reset", "on", ">"+password, "allkeys", "allchannels", "allcommands")
		l.passwords[user] = password
	} else {
		delete(l.passwords, user)
	}
	if password == "" && user != "default" {
		acl("DELUSER", user)
	}
	switch {
	case len(l.passwords) == 0:
		acl("SETUSER", "default", "nopass")
	case l.passwords["default"] == "":
		acl("SETUSER", "default", "resetpass")
	}
}
