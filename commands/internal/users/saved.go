package users

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/internal/acl"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const usersVersion = 1

// A usersFile is what commands have changed of the configured users. It holds passwords only as hashes.
type usersFile struct {
	Version int `json:"version"`
	// RequirePass is the setting's last value, as an ACL rule.
	RequirePass string      `json:"requirepass"`
	Users       []savedUser `json:"users"`
}

// A savedUser overrides one definition in the configuration, and lapses when that changes. Its fields are words as a
// configuration file quotes them, and a definition is empty for a user who does not exist.
type savedUser struct {
	Name       string `json:"name"`
	Rules      string `json:"rules"`
	Configured string `json:"configured"`
}

// A userSource is what defines users at the start.
type userSource struct {
	password string // requirepass, as an ACL rule
	lines    [][]string
}

// userFiles keeps the files that hold users in step: the configuration, the ACL file and that in the data folder.
type userFiles struct {
	// password is requirepass as an ACL rule. The setting itself is empty if only a hash has outlived a restart.
	password atomic.Pointer[string]

	// mu is held while a file is read or written, and so never with a key.
	mu sync.Mutex
	// configured is what the next start will find, unless the operator changes it.
	configured userSource
	write      func(content []byte) error // nil without a data folder
	written    usersFile
}

// definitions spells each user's rules, by name.
func definitions(users *acl.Users) map[string]string {
	byName := map[string]string{}
	for _, user := range users.All() {
		byName[config.JoinWords([]string{user.Name})] = config.JoinWords(user.Rights().Rules())
	}
	return byName
}

// Restore applies what an earlier run gave to write, or nil, and has later changes given to write too. It comes
// after Load and before the first session. After an error no client may be served.
func (st *Store) Restore(saved []byte, write func(content []byte) error) error {
	files := &st.files
	files.mu.Lock()
	defer files.mu.Unlock()
	files.write = write
	if saved == nil {
		return nil
	}
	if err := json.Unmarshal(saved, &files.written); err != nil {
		return err
	}
	if version := files.written.Version; version != usersVersion {
		return fmt.Errorf("the file has format version %d, and this program reads %d", version, usersVersion)
	}
	configured := definitions(st.Users)
	for _, user := range files.written.Users {
		if user.Configured != configured[user.Name] {
			st.logger.Warn("the configuration has changed a user, so what was set at run time is dropped", "user", user.Name)
			continue
		}
		if err := st.restoreUser(user); err != nil {
			return fmt.Errorf("user %s: %w", user.Name, err)
		}
		st.logger.Info("restored a user as it was set at run time", "user", user.Name, "deleted", user.Rules == "")
	}
	return st.saveLocked() // or a dropped change would return with the former configuration
}

func (st *Store) restoreUser(user savedUser) error {
	line, err := resp.Split(user.Name + " " + user.Rules)
	if err != nil {
		return err
	}
	if len(line) == 1 { // a name alone
		st.Users.Delete(line[0])
		return nil
	}
	files := &st.files
	if password := files.written.RequirePass; user.Name == acl.DefaultName && password != files.configured.password {
		next := *st.settings.Load()
		next.RequirePass = ""
		st.settings.Store(&next)
		files.password.Store(&password)
	}
	return st.Users.Load([][]string{line})
}

// Save makes the users as they are now outlive a restart. The caller holds no keys.
func (st *Store) Save() error {
	st.files.mu.Lock()
	defer st.files.mu.Unlock()
	return st.saveLocked()
}

func (st *Store) saveLocked() error {
	files := &st.files
	if files.write == nil {
		return nil
	}
	fromConfiguration, err := st.usersFrom(files.configured)
	if err != nil {
		return err
	}
	file := usersFile{usersVersion, *files.password.Load(), changedUsers(definitions(fromConfiguration), definitions(st.Users))}
	if slices.Equal(file.Users, files.written.Users) && (file.Users == nil || file.RequirePass == files.written.RequirePass) {
		return nil
	}
	content, err := json.MarshalIndent(file, "", "\t")
	if err == nil {
		err = files.write(append(content, '\n'))
	}
	if err != nil {
		st.logger.Error("the users could not be saved", "error", err)
		return call.Errorf("the change is in force, but a restart would undo it: the users could not be saved in the data " +
			"folder; see the server's log, and repeat the command")
	}
	files.written = file
	return nil
}

func changedUsers(configured, current map[string]string) (changed []savedUser) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(configured)), maps.Keys(current))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if current[name] != configured[name] {
			changed = append(changed, savedUser{name, current[name], configured[name]})
		}
	}
	return changed
}

// RewriteConfiguration writes the settings and users to the configuration file. The caller holds no keys.
func (st *Store) RewriteConfiguration() error {
	files := &st.files
	files.mu.Lock()
	defer files.mu.Unlock()
	settings := *st.settings.Load()
	settings.Users = st.userLines(&settings)
	if err := settings.Rewrite(); err != nil {
		return call.Errorf("Rewriting config file: %v", err)
	}
	if err := settings.Apply(settings.Overrides); err != nil {
		return err
	}
	files.configured.password = acl.PasswordRule(settings.RequirePass)
	if settings.ACLFile == "" {
		files.configured.lines = settings.Users
	}
	return st.saveLocked()
}
