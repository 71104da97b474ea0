package persistence

import (
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/hash"
	"github.com/ninegrid/ninegrid/internal/config"
)

// A node is a keyspace of hashes with its store.
type node struct {
	*Store
	t       testing.TB
	failing atomic.Bool
	clock   atomic.Int64
}

// A setup changes a node's settings or disk before it starts.
type setup func(*config.Settings, *disk)

func fsync(policy config.Fsync) setup {
	return func(s *config.Settings, _ *disk) { s.AppendFsync = policy }
}

func logOff(s *config.Settings, _ *disk) { s.AppendOnly = false }

// cachedOnly skips the syncs of folders, for tests that start many times.
func cachedOnly(_ *config.Settings, d *disk) { *d = noSyncDir{*d} }

type noSyncDir struct{ disk }

func (noSyncDir) SyncDir(string) error { return nil }

func on(sim *simDisk) setup { return func(_ *config.Settings, d *disk) { *d = sim } }

func fileSize(path string) int64 {
	size, _ := osDisk{}.Size(path)
	return size
}

func newKeyspace() *engine.Keyspace {
	return engine.New(engine.Options{Types: []*engine.Type{hash.Type}})
}

func openNode(t testing.TB, dir string, setups ...setup) (*node, error) {
	settings, disk := config.Default(), disk(osDisk{})
	settings.Dir = dir
	for _, change := range setups {
		change(&settings, &disk)
	}
	n := &node{t: t}
	n.clock.Store(1_000_000)
	var err error
	n.Store, err = open(Options{
		Keyspace:  engine.New(engine.Options{Types: []*engine.Type{hash.Type}, Clock: n.clock.Load}),
		Settings:  func() *config.Settings { return &settings },
		Logger:    slog.New(slog.DiscardHandler),
		OnFailure: func(err error) { n.failing.Store(err != nil) },
	}, disk)
	if err == nil {
		t.Cleanup(func() { _ = n.Close() })
	}
	return n, err
}

func mustOpen(t testing.TB, dir string, setups ...setup) *node {
	t.Helper()
	n, err := openNode(t, dir, setups...)
	must(t, err)
	return n
}

func start(t testing.TB, dir string, setups ...setup) *node {
	t.Helper()
	n := mustOpen(t, dir, setups...)
	must(t, n.Recover(t.Context()))
	return n
}

// startError returns why a folder cannot be started.
func startError(t *testing.T, dir string) error {
	t.Helper()
	n := mustOpen(t, dir)
	defer n.Close()
	return n.Recover(t.Context())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (n *node) change(tx *engine.Tx, key string, do func(*hash.Hash, *engine.Effects)) {
	tx.Want([]byte(key), engine.Exclusive)
	tx.Lock()
	defer tx.Release()
	h, fx, err := engine.Create[*hash.Hash](tx, []byte(key), hash.Type)
	if err != nil {
		n.t.Error(err)
		return
	}
	do(h, fx)
	tx.Commit()
}

// apply sets a field without waiting for the log.
func (n *node) apply(key, field, value string) {
	n.change(n.Keyspace.NewTx(), key, func(h *hash.Hash, fx *engine.Effects) {
		h.Put(fx, []byte(field), []byte(value))
	})
}

// put returns once the write is acknowledged.
func (n *node) put(key, field, value string) {
	n.apply(key, field, value)
	if err := n.Await(true, nil); err != nil {
		n.t.Error(err)
	}
}

// fill makes that many writes, each an entry of its own.
func (n *node) fill(key string, count int) {
	for i := range count {
		n.put(key, fmt.Sprint("field", i), fmt.Sprint("value", i))
	}
}

func (n *node) rotate() {
	_, err := n.journal.rotate(0)
	must(n.t, err)
}

func (n *node) wantDigest(want uint64) {
	n.t.Helper()
	if got := n.Keyspace.Digest(); got != want {
		n.t.Fatalf("the data has digest %x, want %x", got, want)
	}
}

// files maps the paths inside a folder to their contents.
type files map[string]string

// readFiles returns a folder as kill -9 would leave it, provided that nothing is being written.
func readFiles(t testing.TB, dir string) files {
	t.Helper()
	all, fsys := files{}, os.DirFS(dir)
	must(t, fs.WalkDir(fsys, ".", func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || path == "lock" {
			return err
		}
		data, err := fs.ReadFile(fsys, path)
		all[path] = string(data)
		return err
	}))
	return all
}

func (f files) with(path, content string) files {
	changed := maps.Clone(f)
	changed[path] = content
	return changed
}

func (f files) without(path string) files {
	changed := maps.Clone(f)
	delete(changed, path)
	return changed
}

func (f files) write(t testing.TB) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for path, content := range f {
		path = filepath.Join(dir, path)
		must(t, os.MkdirAll(filepath.Dir(path), dirPerms))
		must(t, os.WriteFile(path, []byte(content), filePerms))
	}
	return dir
}

func segmentPath(number int) string { return fmt.Sprintf("log/%020d", number) }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
