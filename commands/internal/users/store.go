package users

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/internal/acl"
	"github.com/ninegrid/ninegrid/internal/config"
)

// A Store holds a server's users, keeps them in step with the files that define them, and logs what they were denied.
type Store struct {
	Users   *acl.Users
	denials denialLog
	files   userFiles

	table    *call.Table
	settings *atomic.Pointer[config.Settings]
	logger   *slog.Logger
}

// NewStore returns a store with only the default user, whose password is that of the settings.
func NewStore(commands *call.Table, settings *atomic.Pointer[config.Settings], logger *slog.Logger) *Store {
	st := &Store{Users: acl.NewUsers(commands.Catalog), table: commands, settings: settings, logger: logger}
	st.requirePassword(settings.Load().RequirePass)
	st.files.configured.password = *st.files.password.Load()
	return st
}

// ChangePassword follows a CONFIG SET of requirepass.
func (st *Store) ChangePassword(password string) {
	if acl.PasswordRule(password) != *st.files.password.Load() {
		st.requirePassword(password)
	}
}

func (st *Store) requirePassword(password string) {
	rule := acl.PasswordRule(password)
	st.files.password.Store(&rule)
	_ = st.Users.RequirePassword(rule) // the rule cannot be wrong
}

func (st *Store) usersFrom(source userSource) (*acl.Users, error) {
	users := acl.NewUsers(st.table.Catalog)
	if err := users.RequirePassword(source.password); err != nil {
		return nil, err
	}
	return users, users.Load(source.lines)
}

// Load replaces the users with those of the settings or of the ACL file. After an error nothing has changed.
func (st *Store) Load() error {
	files, settings := &st.files, st.settings.Load()
	files.mu.Lock()
	defer files.mu.Unlock()
	lines, source := settings.Users, "the user setting"
	if settings.ACLFile != "" {
		if len(lines) > 0 {
			return errors.New("users come either from the user setting or from aclfile, not both")
		}
		text, err := os.ReadFile(settings.ACLFile)
		if err != nil {
			return fmt.Errorf("aclfile: %w", err)
		}
		lines, err = acl.ParseFile(string(text))
		if err != nil {
			return fmt.Errorf("%s: %w", settings.ACLFile, err)
		}
		source = settings.ACLFile
	}
	users, err := st.usersFrom(userSource{*files.password.Load(), lines})
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	st.Users.Replace(users)
	files.configured.lines = lines
	return nil
}

// userLines returns the users as the user setting holds them, for CONFIG REWRITE. The default user is left out while
// requirepass says all there is to say of it.
func (st *Store) userLines(settings *config.Settings) [][]string {
	if settings.ACLFile != "" {
		return nil
	}
	plain, _ := st.usersFrom(userSource{password: acl.PasswordRule(settings.RequirePass)}) // no rule can be wrong
	var lines [][]string
	for _, user := range st.Users.All() {
		if line := user.Line(); !slices.Equal(line, plain.Default().Line()) {
			lines = append(lines, line)
		}
	}
	return lines
}

// aclFileLines spells the users as ACL LIST and the ACL file do.
func (st *Store) aclFileLines() (lines []string) {
	for _, user := range st.Users.All() {
		lines = append(lines, "user "+strings.Join(user.Line(), " "))
	}
	return lines
}

func (st *Store) saveACLFile() error {
	files := &st.files
	files.mu.Lock()
	defer files.mu.Unlock()
	text := strings.Join(st.aclFileLines(), "\n") + "\n"
	lines, err := acl.ParseFile(text)
	if err == nil {
		err = config.ReplaceFile(st.settings.Load().ACLFile, text, 0o600)
	}
	if err != nil {
		return fmt.Errorf("the users could not be saved: %w", err)
	}
	files.configured.lines = lines
	return st.saveLocked()
}
