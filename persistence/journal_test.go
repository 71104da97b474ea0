package persistence

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tidwall/wal"

	"github.com/ninegrid/ninegrid/internal/config"
)

// A faultyDisk fails on demand as real ones do, and knows what a power cut would leave.
type faultyDisk struct {
	full, syncFails atomic.Bool
	syncs           atomic.Int64

	mu     sync.Mutex
	synced map[string]int64
}

func (f *faultyDisk) install(s *config.Settings, d *disk) {
	f.synced = map[string]int64{}
	dir := folder(s.Dir).log()
	d.write = func(log *wal.Log, index uint64, entry []byte) error {
		if !f.full.Load() {
			return log.Write(index, entry)
		}
		// The library has taken the entry, and the file only a part of it.
		numbers, _ := dir.list()
		last := dir.segment(numbers[len(numbers)-1])
		size := fileSize(last)
		return errors.Join(syscall.ENOSPC, log.Write(index, entry), os.Truncate(last, size+5))
	}
	d.sync = func(file *os.File) error {
		f.mu.Lock()
		defer f.mu.Unlock()
		size, synced := fileSize(file.Name()), max(f.synced[file.Name()], int64(headerSize))
		if f.syncFails.Load() {
			// The system drops the pages that it could not write.
			_, err := file.WriteAt(make([]byte, max(0, size-synced)), synced)
			return errors.Join(syscall.EIO, err)
		}
		f.synced[file.Name()] = size
		f.syncs.Add(1)
		return nil
	}
}

// afterPowerCut returns a copy of a quiet folder without the log's unsynced bytes.
func (f *faultyDisk) afterPowerCut(t *testing.T, dir string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	folder := readFiles(t, dir)
	for path, content := range folder {
		if strings.HasPrefix(path, "log/") {
			folder[path] = content[:max(f.synced[filepath.Join(dir, path)], int64(headerSize))]
		}
	}
	return folder.write(t)
}

func TestAlwaysSurvivesAPowerCut(t *testing.T) {
	var d faultyDisk
	dir := t.TempDir()
	n := start(t, dir, fsync(config.FsyncAlways), d.install)
	var writers sync.WaitGroup
	for w := range 8 {
		writers.Go(func() { n.fill(fmt.Sprint("key", w), 200) })
	}
	n.rotate()
	n.rotate()
	writers.Wait()
	start(t, d.afterPowerCut(t, dir)).wantDigest(n.Keyspace.Digest())
}

func TestEverySecSyncsWithoutBeingAsked(t *testing.T) {
	t.Parallel()
	var d faultyDisk
	dir := t.TempDir()
	n := start(t, dir, d.install)
	n.apply("nobody", "waits", "for this")
	eventually(t, "the record is on the disk", func() bool {
		ks := newKeyspace()
		_, err := Check(d.afterPowerCut(t, dir), ks)
		return err == nil && ks.Digest() == n.Keyspace.Digest()
	})
}

func TestWaitersShareASync(t *testing.T) {
	var d faultyDisk
	n := start(t, t.TempDir(), fsync(config.FsyncAlways), d.install)
	before := d.syncs.Load()
	d.mu.Lock() // holds up the first sync
	var writers sync.WaitGroup
	for w := range 50 {
		writers.Go(func() { n.put("key", strconv.Itoa(w), "v") })
	}
	eventually(t, "all have written", func() bool { return n.Status().Changes == 50 })
	d.mu.Unlock()
	writers.Wait()
	if syncs := d.syncs.Load() - before; syncs < 1 || syncs > 2 {
		t.Fatalf("50 writers took %d syncs", syncs)
	}
}

func TestFailureHoldsWritersAndLosesNothing(t *testing.T) {
	faults := []string{"full disk", "sync before the reply", "sync in the background", "switch of segments"}
	for _, fault := range faults {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			var d faultyDisk
			dir, policy := t.TempDir(), config.FsyncEverySec
			if fault == "sync before the reply" {
				policy = config.FsyncAlways
			}
			n := start(t, dir, fsync(policy), d.install)
			tapped := new(tapLog)
			n.SetTap(tapped.tap)
			n.fill("acknowledged", 5)
			d.full.Store(fault == "full disk")
			d.syncFails.Store(fault != "full disk")
			if policy == config.FsyncEverySec && fault != "full disk" {
				n.apply("unsynced", "f", "v") // in case the rest has just been synced
				must(t, n.Await(false, nil))
			}
			switch fault {
			case "sync in the background":
				eventually(t, "the sync fails", n.failing.Load)
			case "switch of segments":
				if _, _ = n.journal.rotate(0); !n.failing.Load() {
					t.Fatal("the sync of the old segment did not fail")
				}
			}

			n.apply("in flight", "f", "v")
			acknowledged := make(chan error, 1)
			go func() { acknowledged <- n.Await(true, nil) }()
			must(t, n.Await(false, nil)) // a reader goes on
			if n.journal.mend() == nil || !n.failing.Load() || n.Status().LogErr == nil || len(acknowledged) > 0 {
				t.Fatal("the failure went unnoticed")
			}
			cancelled := make(chan struct{})
			close(cancelled)
			if err := n.Await(true, cancelled); !errors.Is(err, ErrClosed) {
				t.Fatalf("a writer that gave up got %v", err)
			}

			d.full.Store(false)
			d.syncFails.Store(false)
			must(t, <-acknowledged)
			eventually(t, "writes are accepted", func() bool { return !n.failing.Load() })
			start(t, d.afterPowerCut(t, dir)).wantDigest(n.Keyspace.Digest())
			n.fill("afterwards", 5)
			start(t, readFiles(t, dir).write(t)).wantDigest(n.Keyspace.Digest())
			n.wantDigest(tapped.digestAt(t, n.Cut().Position))
		})
	}
}

func TestCloseDuringAFailureReportsItAndReleasesWriters(t *testing.T) {
	var d faultyDisk
	dir := t.TempDir()
	n := start(t, dir, d.install)
	n.fill("acknowledged", 5)
	digest := n.Keyspace.Digest()
	d.full.Store(true)
	n.apply("in flight", "f", "v")
	released := make(chan error)
	go func() { released <- n.Await(true, nil) }()
	if err := n.Close(); !errors.Is(err, syscall.ENOSPC) || !errors.Is(<-released, ErrClosed) {
		t.Fatalf("Close gave %v, or the writer was acknowledged", err)
	}
	start(t, dir).wantDigest(digest)
}

func TestFailedSnapshotKeepsTheOldOneAndTheLog(t *testing.T) {
	var fails atomic.Bool
	dir := t.TempDir()
	n := start(t, dir, func(_ *config.Settings, d *disk) {
		d.sync = func(file *os.File) error {
			if fails.Load() && strings.HasSuffix(file.Name(), unfinished) {
				return syscall.ENOSPC
			}
			return nil
		}
	})
	n.fill("saved", 3)
	must(t, n.Save())
	n.fill("logged", 3)
	fails.Store(true)
	if err := n.Save(); !errors.Is(err, syscall.ENOSPC) || n.Status().SaveErr == nil || n.failing.Load() {
		t.Fatalf("got %v, with status %+v", err, n.Status())
	}
	folder := readFiles(t, dir)
	if _, left := folder["snapshot"+unfinished]; left {
		t.Error("the draft was left to fill the disk")
	}
	start(t, folder.write(t)).wantDigest(n.Keyspace.Digest())
}

// BenchmarkCommit appends records of a geo update's size and waits for the log as pipelined clients do.
func BenchmarkCommit(b *testing.B) {
	for _, load := range []struct{ clients, pipeline int }{{1, 1}, {50, 1}, {8, 128}} {
		b.Run(fmt.Sprintf("%dx%d", load.clients, load.pipeline), func(b *testing.B) {
			n := start(b, b.TempDir(), func(s *config.Settings, _ *disk) { s.AutoAOFRewritePercentage = 0 })
			record := make([]byte, 26)
			b.ReportAllocs()
			b.ResetTimer()
			var clients sync.WaitGroup
			for range load.clients {
				clients.Go(func() {
					for range b.N / load.clients / load.pipeline {
						for range load.pipeline {
							n.journal.Append(record)
						}
						_ = n.Await(true, nil)
					}
				})
			}
			clients.Wait()
		})
	}
}
