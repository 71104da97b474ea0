package integration

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// checkFolder runs ninegrid check, and returns what it printed and whether it succeeded.
func checkFolder(t *testing.T, args ...string) (string, bool) {
	t.Helper()
	output, err := exec.Command(ninegridBinary(t), append([]string{"check"}, args...)...).CombinedOutput()
	return string(output), err == nil
}

func mustContain(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

// errorOf returns the text of the error that a command must give.
func errorOf(t *testing.T, c *resp.Client, args ...string) string {
	t.Helper()
	reply, err := c.Do(args...)
	if err != nil || reply.Err() == nil {
		t.Fatalf("%q: got %v, %v; want an error reply", args, reply, err)
	}
	return reply.Text
}

func mustRestart(t *testing.T, server *peer.Server) *resp.Client {
	t.Helper()
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	return dial(t, server.Addr)
}

func digestOf(t *testing.T, c *resp.Client) string {
	t.Helper()
	return mustDo(t, c, "DATADIGEST").Elems[5].Text
}

func mustRead(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func mustWrite(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestShutdownSavesWhatItPromises(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		appendOnly, how string
		kept, snapshot  bool
	}{
		{"yes", "SHUTDOWN", true, false},
		{"yes", "SHUTDOWN SAVE", true, true},
		{"yes", "SHUTDOWN NOSAVE NOW", true, false},
		{"no", "SHUTDOWN", true, true},
		{"no", "SIGTERM", true, true},
		{"no", "SHUTDOWN NOSAVE", false, false},
	} {
		server := startNinegrid(t, "--appendonly", c.appendOnly)
		client := dial(t, server.Addr)
		mustDo(t, client, "SET", "k", "v")
		stop := server.Stop
		if c.how != "SIGTERM" {
			if reply, err := client.Do(strings.Fields(c.how)...); !errors.Is(err, io.EOF) {
				t.Fatalf("%+v: got %v, %v; want the connection closed", c, reply, err)
			}
			stop = server.Wait
		}
		if err := stop(); err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		_, noSnapshot := os.Stat(filepath.Join(server.Dir, "snapshot"))
		_, noLog := os.Stat(filepath.Join(server.Dir, "log"))
		kept := mustDo(t, mustRestart(t, server), "GET", "k").Text == "v"
		if kept != c.kept || (noSnapshot == nil) != c.snapshot || (noLog == nil) != (c.appendOnly == "yes") {
			t.Errorf("%+v: kept %v; snapshot: %v; log: %v", c, kept, noSnapshot, noLog)
		}
	}
}

func TestShutdownThatCannotSaveKeepsServing(t *testing.T) {
	t.Parallel()
	server := startNinegrid(t, "--appendonly", "no")
	c := dial(t, server.Addr)
	if err := os.MkdirAll(filepath.Join(server.Dir, "snapshot.tmp", "in the way"), 0o700); err != nil {
		t.Fatal(err)
	}
	mustContain(t, errorOf(t, c, "SHUTDOWN"), "Errors trying to SHUTDOWN")
	mustContain(t, errorOf(t, c, "SHUTDOWN", "SAVE", "NOSAVE"), "syntax error")
	mustContain(t, errorOf(t, c, "SHUTDOWN", "ABORT"), "No shutdown in progress")
	mustDo(t, c, "SET", "k", "v")
	mustContain(t, mustDo(t, c, "INFO", "persistence").Text, "rdb_last_bgsave_status:err")
}

func TestBackupOfARunningServerRestores(t *testing.T) {
	t.Parallel()
	server := startNinegrid(t)
	c := dial(t, server.Addr)
	mustDo(t, c, "SET", "greeting", "hello", "EX", "1000")
	mustDo(t, c, "SELECT", "3")
	mustDo(t, c, "GEOUPDATE", "places", "2.35", "48.85", "paris")
	mustContain(t, mustDo(t, c, "INFO", "persistence").Text, "rdb_changes_since_last_save:2\r", "aof_enabled:1")
	mustDo(t, c, "SAVE")
	mustContain(t, mustDo(t, c, "INFO", "persistence").Text, "rdb_changes_since_last_save:0\r", "rdb_saves:1\r")
	if age := time.Now().Unix() - mustDo(t, c, "LASTSAVE").Int; age < 0 || age > 60 {
		t.Errorf("LASTSAVE is %d s old", age)
	}
	backup, want := t.TempDir(), digestOf(t, c)
	mustDo(t, c, "SET", "later", "v")
	mustWrite(t, filepath.Join(backup, "snapshot"), mustRead(t, filepath.Join(server.Dir, "snapshot")))

	output, sound := checkFolder(t, backup)
	mustContain(t, output, want, "keys: 1 (1 string), with a deadline: 1", "db3", "1 zset")
	restored := startServer(t, peer.Options{Binary: server.Binary, Dir: backup})
	if got := digestOf(t, dial(t, restored.Addr)); got != want || !sound {
		t.Errorf("restored digest %s, want %s; sound: %v", got, want, sound)
	}

	output, _ = checkFolder(t, server.Dir)
	mustContain(t, output, "in use by another ninegrid")
	second, err := peer.Start(peer.Options{Binary: server.Binary, Dir: server.Dir})
	if err == nil {
		second.Kill()
	}
	mustContain(t, fmt.Sprint(err), "in use by another ninegrid")
}

func TestDamageStopsTheStartUntilItIsRepaired(t *testing.T) {
	t.Parallel()
	server := startNinegrid(t)
	c := dial(t, server.Addr)
	for _, key := range []string{"before", "damaged", "after"} {
		mustDo(t, c, "SET", key, "v")
	}
	server.Kill()
	segment := filepath.Join(server.Dir, "log", fmt.Sprintf("%020d", 1))
	damaged := bytes.Replace(mustRead(t, segment), []byte("damaged"), []byte("dameged"), 1)
	mustWrite(t, segment, damaged)

	mustContain(t, fmt.Sprint(server.Restart()), segment+", offset ", "ninegrid check")
	output, sound := checkFolder(t, server.Dir)
	mustContain(t, output, segment+", offset ", "--repair")
	if sound || !bytes.Equal(mustRead(t, segment), damaged) {
		t.Fatal("the damage was accepted, or the file was changed")
	}

	output, sound = checkFolder(t, "--repair", server.Dir)
	copies, _ := filepath.Glob(filepath.Join(server.Dir, "before-repair-*", "*"))
	if !sound || len(copies) != 1 || !bytes.Equal(mustRead(t, copies[0]), damaged) {
		t.Fatalf("no repair, or no copy in %q:\n%s", copies, output)
	}
	if keys := mustDo(t, mustRestart(t, server), "KEYS", "*").Strings(); fmt.Sprint(keys) != "[before]" {
		t.Errorf("the repaired folder holds %q", keys)
	}
}

func TestLogIsCompactedWithoutBeingAsked(t *testing.T) {
	t.Parallel()
	server := startNinegrid(t, "--auto-aof-rewrite-min-size", "1mb")
	c := dial(t, server.Addr)
	for i := range 100 {
		mustDo(t, c, "SET", "k", fmt.Sprint(i, strings.Repeat("x", 100_000)))
	}
	eventually(t, "ten megabytes of log have shrunk", func() bool {
		files, _ := filepath.Glob(filepath.Join(server.Dir, "log", "*"))
		var size int64
		for _, file := range files {
			if info, err := os.Stat(file); err == nil {
				size += info.Size()
			}
		}
		return size < 2<<20
	})
	if got := mustDo(t, mustRestart(t, server), "GETRANGE", "k", "0", "2").Text; got != "99x" {
		t.Errorf("got %q", got)
	}
}
