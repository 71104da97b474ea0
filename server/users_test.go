package server_test

import (
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/server"
)

// A site is a data folder and a configuration file, on which servers start one after another.
type site struct {
	t         *testing.T
	dir, file string
	running   *server.Server
}

func newSite(t *testing.T, configuration string) *site {
	s := &site{t: t, dir: t.TempDir(), file: filepath.Join(t.TempDir(), "ninegrid.conf")}
	s.write(s.file, configuration)
	t.Cleanup(s.stop)
	return s
}

func (s *site) write(path, content string) {
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) stop() {
	if s.running != nil {
		_ = s.running.Close() // start has returned the same
	}
}

func (s *site) start(flags settings) (err error) {
	s.stop()
	all := settings{"dir": s.dir}
	maps.Copy(all, flags)
	s.running, err = server.New(server.Config{
		Addr: "127.0.0.1:0", File: s.file, Settings: all, Logger: slog.New(slog.NewTextHandler(s.t.Output(), nil)),
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return s.running.Start()
}

// restart returns a connection to the new server, on which the lines have succeeded.
func (s *site) restart(flags settings, lines ...string) client {
	s.t.Helper()
	if err := s.start(flags); err != nil {
		s.t.Fatal(err)
	}
	c := dial(s.t, s.running)
	for _, line := range lines {
		if err := c.do(strings.Fields(line)...).Err(); err != nil {
			s.t.Fatalf("%s: %v", line, err)
		}
	}
	return c
}

func (c client) wantError(line, part string) {
	c.t.Helper()
	if got := c.do(strings.Fields(line)...); got.Err() == nil || !strings.Contains(got.Text, part) {
		c.t.Errorf("%s: got %.200s, want an error with %q", line, got, part)
	}
}

func TestUsersSetAtRunTimeSurviveARestart(t *testing.T) {
	s := newSite(t, "user gone on >old +@all\nuser kept on >old +@all\n")
	c := s.restart(nil, "ACL SETUSER kept resetpass >hunter2", "ACL DELUSER gone", "CONFIG SET requirepass hunter3")
	c.do("ACL", "SETUSER", "n\xff\"w", "on", ">hunter4", "~\xfe*", "+get", "(+set ~a:*)")
	before := c.do("ACL", "LIST").String()
	for range 2 {
		c = s.restart(nil)
		c.wantError("PING", "NOAUTH")
		c.want("AUTH hunter3", "OK")
		if after := c.do("ACL", "LIST").String(); after != before {
			t.Errorf("the users were\n%s\nand are\n%s", before, after)
		}
	}
	if saved, err := os.ReadFile(filepath.Join(s.dir, "users")); err != nil || strings.Contains(string(saved), "hunter") {
		t.Errorf("the file holds %s (%v)", saved, err)
	}
	c.want("CONFIG SET hz 11", "OK")
	c.do("CONFIG", "SET", "requirepass", "")
	s.restart(nil).want("PING", "PONG")
}

func TestTheConfigurationWinsOnceItChangesAUser(t *testing.T) {
	s := newSite(t, "user ada on >one +@all\n")
	first := settings{"requirepass": "first"}
	s.restart(first, "AUTH first", "CONFIG SET requirepass lost", "ACL SETUSER ada resetpass >two", "ACL SETUSER bob on >b")
	c := s.restart(first, "AUTH lost")
	c.wantError("AUTH first", "WRONGPASS")
	c.want("CONFIG GET requirepass", `["requirepass" ""]`)
	s.restart(settings{"requirepass": "second"}, "AUTH second", "AUTH ada two").wantError("AUTH lost", "WRONGPASS")
	s.write(s.file, "")
	c = s.restart(first, "AUTH first", "AUTH bob b")
	c.wantError("AUTH ada two", "WRONGPASS")
	c.wantError("AUTH lost", "WRONGPASS")
}

func TestFilesThatCommandsRewriteAreTheNewConfiguration(t *testing.T) {
	for _, save := range []string{"CONFIG REWRITE", "ACL SAVE"} {
		s, flags := newSite(t, ""), settings{}
		edited := s.file
		if save == "ACL SAVE" {
			edited = filepath.Join(t.TempDir(), "users.acl")
			flags["aclfile"] = edited
			s.write(edited, "")
		}
		s.restart(flags, "ACL SETUSER ada on >one +@all", "ACL SETUSER bob on >b", save, "ACL SETUSER ada resetpass >two")
		s.restart(flags, "AUTH ada two", "AUTH bob b")
		s.write(edited, "")
		s.restart(flags).want("ACL USERS", `["default"]`)
	}
}

func TestASavedPasswordOutlastsRewritesAndLoads(t *testing.T) {
	s := newSite(t, "")
	flags := settings{"requirepass": "flag", "aclfile": filepath.Join(t.TempDir(), "users.acl")}
	s.write(flags["aclfile"], "")
	s.restart(flags, "AUTH flag", "CONFIG SET requirepass set", "CONFIG REWRITE", "ACL SETUSER ada on >a")
	s.restart(flags, "AUTH set", "ACL LOAD", "CONFIG REWRITE")
	dial(t, s.running).wantError("PING", "NOAUTH")
	s.restart(flags, "AUTH set").want("ACL USERS", `["default"]`)
}

func TestADamagedFileOfUsersStopsTheStart(t *testing.T) {
	s := newSite(t, "")
	path := filepath.Join(s.dir, "users")
	for _, content := range []string{
		"", `{"version": 1, "users": [`, `{"version": 2}`, `{"version": 1, "users": [{"name": "a", "rules": "+nosuch"}]}`,
		`{"version": 1, "users": [{}]}`,
	} {
		s.write(path, content)
		if err := s.start(nil); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: %v", content, err)
		}
	}
}
