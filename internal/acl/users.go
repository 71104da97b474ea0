package acl

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// DefaultName is the user that a connection is before AUTH. It always exists.
const DefaultName = "default"

var errBadName = errors.New("Usernames can't contain spaces or null characters") //nolint:staticcheck // Redis's text

// A User is shared by its connections, which see new rules at their next command.
type User struct {
	Name   string
	rights atomic.Pointer[Rights]
}

// Rights returns what the user may do now. A deleted user may do nothing.
func (u *User) Rights() *Rights { return u.rights.Load() }

// Line returns the user's name and rules, as Load takes them.
func (u *User) Line() []string { return append([]string{u.Name}, u.Rights().Rules()...) }

// Users are the users of one server. They are safe for concurrent use.
type Users struct {
	catalog  Catalog
	standard *User

	mu     sync.RWMutex
	byName map[string]*User
}

// NewUsers returns only the default user, who needs no password and may do everything.
func NewUsers(catalog Catalog) *Users {
	standard := &User{Name: DefaultName}
	standard.rights.Store(&Rights{
		Selectors:    []Selector{{allCommands: true, allKeys: true, allChannels: true}},
		Unrestricted: true, enabled: true, noPassword: true,
	})
	return &Users{catalog: catalog, standard: standard, byName: map[string]*User{DefaultName: standard}}
}

// Default returns the default user.
func (us *Users) Default() *User { return us.standard }

// Get returns a user, or nil.
func (us *Users) Get(name string) *User {
	us.mu.RLock()
	defer us.mu.RUnlock()
	return us.byName[name]
}

// All lists the users by name.
func (us *Users) All() []*User {
	us.mu.RLock()
	defer us.mu.RUnlock()
	var users []*User
	for _, name := range slices.Sorted(maps.Keys(us.byName)) {
		users = append(users, us.byName[name])
	}
	return users
}

// Set applies rules to a user, who is created without any rights if new. After an error nothing has changed.
func (us *Users) Set(name string, rules ...string) (*User, error) {
	if name == "" {
		return nil, errors.New("a user needs a name")
	}
	if hasSpace(name) {
		return nil, errBadName
	}
	us.mu.Lock()
	defer us.mu.Unlock()
	user := us.byName[name]
	if user == nil {
		user = &User{Name: name}
		user.rights.Store(noRights())
	}
	rights, err := user.Rights().with(rules, us.catalog)
	if err != nil {
		return nil, err
	}
	user.rights.Store(rights)
	us.byName[name] = user
	return user, nil
}

// Load defines users from a configuration: each line is a name and then all of that user's rules.
func (us *Users) Load(lines [][]string) error {
	seen := map[string]bool{}
	for _, line := range lines {
		if len(line) == 0 {
			return errors.New("a user needs a name")
		}
		if seen[line[0]] {
			return fmt.Errorf("user %q is defined twice", line[0])
		}
		seen[line[0]] = true
		if _, err := us.Set(line[0], append([]string{"reset"}, line[1:]...)...); err != nil {
			return fmt.Errorf("user %q: %w", line[0], err)
		}
	}
	return nil
}

// ParseFile reads the lines for Load from an ACL file, in which each starts with "user". # starts a comment line.
func ParseFile(text string) (lines [][]string, err error) {
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		words := strings.FieldsFunc(line, func(c rune) bool { return c == ' ' || c == '\t' || c == '\r' })
		if len(words) == 0 || words[0][0] == '#' {
			continue
		}
		if len(words) < 2 || !strings.EqualFold(words[0], "user") {
			return nil, fmt.Errorf(`line %d does not start with "user" and a name`, i+1)
		}
		lines = append(lines, words[1:])
	}
	return lines, nil
}

// Replace makes the users equal to next. Those who stay keep their identity, and so their connections.
func (us *Users) Replace(next *Users) {
	us.mu.Lock()
	defer us.mu.Unlock()
	for name, user := range us.byName {
		if next.Get(name) == nil {
			user.rights.Store(noRights())
			delete(us.byName, name)
		}
	}
	for _, user := range next.All() {
		if old := us.byName[user.Name]; old != nil {
			old.rights.Store(user.Rights())
		} else {
			us.byName[user.Name] = user
		}
	}
}

// PasswordRule is the rule that accepts a password, which it holds as a hash, or any if that is empty.
func PasswordRule(password string) string {
	if password == "" {
		return "nopass"
	}
	return fmt.Sprintf("#%x", sha256.Sum256([]byte(password)))
}

// RequirePassword replaces the default user's passwords with a PasswordRule.
func (us *Users) RequirePassword(rule string) error {
	_, err := us.Set(DefaultName, "resetpass", rule)
	return err
}

// Delete removes a user and returns it. It returns nil for an unknown user and for the default one, which stays.
func (us *Users) Delete(name string) *User {
	us.mu.Lock()
	defer us.mu.Unlock()
	user := us.byName[name]
	if user == nil || user == us.standard {
		return nil
	}
	delete(us.byName, name)
	user.rights.Store(noRights())
	return user
}

// Authenticate returns the user if it exists, is on and has that password, and otherwise nil.
func (us *Users) Authenticate(name string, password []byte) *User {
	user, rights := us.Get(name), noRights()
	if user != nil {
		rights = user.Rights()
	}
	if !rights.accepts(password) { // hashes for an unknown name too, so that timing does not tell names
		return nil
	}
	return user
}
