package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/persistence"
)

const foldersDir = "testdata/folders"

// docs/file-formats.md says how to add a folder.
func TestFoldersOfEarlierVersions(t *testing.T) {
	if name := os.Getenv("NINEGRID_WRITE_FOLDER"); name != "" {
		writeFolder(t, filepath.Join(foldersDir, name))
	}
	folders, _ := filepath.Glob(filepath.Join(foldersDir, "[^.]*"))
	held := map[engine.TypeID]bool{}
	for _, folder := range folders {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS(filepath.Join(folder, "data"))); err != nil {
			t.Fatal(err)
		}
		noteTypes(t, dir, held)
		server := startServer(t, peer.Options{Binary: ninegridBinary(t), Dir: dir})
		got, want := runFolderScript(t, server, folder, true), mustRead(t, filepath.Join(folder, "replies.txt"))
		if got != string(want) {
			t.Errorf("%s now gives:\n%s\nwant:\n%s", folder, got, want)
		}
	}
	for _, dataType := range commands.Types() {
		if !held[dataType.ID] {
			t.Errorf("no folder holds type %d (%s); see docs/file-formats.md", dataType.ID, dataType.Name)
		}
	}
}

// The folder's rules are paused, since their user does not exist, and most of their events have been trimmed.
func TestRulesRunTheTrimmedEventsOfAFolder(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(foldersDir, "held-events-and-pinned-zones", "data"))); err != nil {
		t.Fatal(err)
	}
	c := dial(t, startServer(t, peer.Options{Binary: ninegridBinary(t), Dir: dir}).Addr)
	mustDo(t, c, "ACL", "SETUSER", "absent", "+@all", "~*")
	for _, key := range []string{"saved:seen", "logged:seen"} {
		eventually(t, "the rule has run every event", func() bool {
			return strings.Join(mustDo(t, c, "LRANGE", key, "0", "-1").Strings(), " ") == "1 2 3"
		})
	}
}

func noteTypes(t *testing.T, dir string, held map[engine.TypeID]bool) {
	keyspace := engine.New(engine.Options{Types: commands.Types()})
	_, err := persistence.Check(dir, keyspace)
	if err == nil {
		_, err = keyspace.NewTx().Scan(0, 1<<20, func(e *engine.Entry) { held[e.Type().ID] = true })
	}
	if err != nil {
		t.Fatal(err)
	}
}

// runFolderScript runs either the reads or the writes of a folder's script, and returns the replies.
func runFolderScript(t *testing.T, server *peer.Server, folder string, reads bool) string {
	c := dial(t, server.Addr)
	var replies strings.Builder
	for line := range strings.Lines(string(mustRead(t, filepath.Join(folder, "script.txt")))) {
		command, isRead := strings.CutPrefix(strings.TrimSpace(line), "? ")
		args, err := resp.Split(command)
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		if isRead == reads && len(args) > 0 {
			fmt.Fprintf(&replies, "%s\n  %s\n", command, spellReply(mustDo(t, c, args...)))
		}
	}
	return replies.String()
}

func spellReply(v resp.Value) string {
	switch v.Kind {
	case resp.KindNull:
		return "nil"
	case resp.KindInt:
		return fmt.Sprint(v.Int)
	case resp.KindArray:
		elems := make([]string, len(v.Elems))
		for i, elem := range v.Elems {
			elems[i] = spellReply(elem)
		}
		return "[" + strings.Join(elems, " ") + "]"
	}
	return resp.Quote(v.Text)
}

// writeFolder records the replies of the server that made the writes, and so owes nothing to the files.
func writeFolder(t *testing.T, folder string) {
	server := startNinegrid(t)
	runFolderScript(t, server, folder, false)
	replies := runFolderScript(t, server, folder, true)
	if err := server.Stop(); err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(filepath.Join(server.Dir, "lock")); err != nil {
		t.Fatal(err)
	}
	if err := os.CopyFS(filepath.Join(folder, "data"), os.DirFS(server.Dir)); err != nil {
		t.Fatalf("a folder is never rewritten: %v", err)
	}
	mustWrite(t, filepath.Join(folder, "replies.txt"), []byte(replies))
}
