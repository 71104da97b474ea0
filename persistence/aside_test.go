package persistence

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/config"
)

func TestSetAsideKeepsTheLatestTwoAsDataFolders(t *testing.T) {
	for _, logging := range []bool{true, false} {
		dir := t.TempDir()
		n := start(t, dir, func(s *config.Settings, _ *disk) { s.AppendOnly = logging })
		var paths []string
		var digests []uint64
		for _, key := range []string{"first", "second", "third"} {
			n.fill(key, 3)
			path, err := n.SetAside("before the " + key + " sync")
			must(t, err)
			if again, err := n.SetAside("a retry"); again != path || err != nil {
				t.Fatalf("the same data went to %s and to %s: %v", path, again, err)
			}
			paths, digests = append(paths, path), append(digests, n.Keyspace.Digest())
		}
		must(t, n.Close())
		start(t, dir)
		if kept, _ := filepath.Glob(filepath.Join(dir, "set-aside*")); !slices.Equal(kept, paths[1:]) {
			t.Fatalf("kept %q of %q", kept, paths)
		}
		start(t, paths[1]).wantDigest(digests[1])
		start(t, paths[2]).wantDigest(digests[2])
		note, err := os.ReadFile(filepath.Join(paths[2], "note"))
		must(t, err)
		if !strings.Contains(string(note), "before the third sync") || n.Status().SetAsides != 3 {
			t.Fatalf("the note is %s, and the count %d", note, n.Status().SetAsides)
		}
	}
	if _, err := start(t, "").SetAside("nowhere"); !errors.Is(err, ErrNoFolder) {
		t.Fatalf("without a folder: %v", err)
	}
}
