package persistence

import (
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/ninegrid/ninegrid/internal/config"
)

// A faultyDisk fails on demand under a store that runs as it does in a server.
type faultyDisk struct {
	*simDisk
	full, syncFails atomic.Bool
	syncs           atomic.Int64
	holdsSyncs      sync.Mutex
}

func newFaultyDisk() *faultyDisk {
	f := &faultyDisk{simDisk: newSimDisk(1)}
	f.before = func(op operation, path string) error {
		switch {
		case !strings.Contains(path, "log"):
		case op == opWrite && f.full.Load():
			return syscall.ENOSPC
		case op == opSync && f.syncFails.Load() && strings.HasSuffix(path, segmentPath(1)):
			return syscall.EIO
		case op == opSync:
			f.holdsSyncs.Lock()
			defer f.holdsSyncs.Unlock()
			f.syncs.Add(1)
		}
		return nil
	}
	return f
}

func TestAlwaysSurvivesAPowerCut(t *testing.T) {
	d := newFaultyDisk()
	n := start(t, simFolder, fsync(config.FsyncAlways), on(d.simDisk))
	var writers sync.WaitGroup
	for w := range 8 {
		writers.Go(func() { n.fill(fmt.Sprint("key", w), 200) })
	}
	n.rotate()
	n.rotate()
	writers.Wait()
	start(t, simFolder, on(d.afterPowerCut())).wantDigest(n.Keyspace.Digest())
}

func TestEverySecSyncsWithoutBeingAsked(t *testing.T) {
	t.Parallel()
	d := newFaultyDisk()
	n := start(t, simFolder, on(d.simDisk))
	n.apply("nobody", "waits", "for this")
	eventually(t, "the record is on the disk", func() bool {
		synced, _ := n.Synced()
		return synced == n.Cut().Position
	})
	start(t, simFolder, on(d.afterPowerCut())).wantDigest(n.Keyspace.Digest())
}

func TestWaitersShareASync(t *testing.T) {
	d := newFaultyDisk()
	n := start(t, simFolder, fsync(config.FsyncAlways), on(d.simDisk))
	before := d.syncs.Load()
	d.holdsSyncs.Lock() // holds up the first sync
	var writers sync.WaitGroup
	for w := range 50 {
		writers.Go(func() { n.put("key", strconv.Itoa(w), "v") })
	}
	eventually(t, "all have written", func() bool { return n.Status().Changes == 50 })
	d.holdsSyncs.Unlock()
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
			d := newFaultyDisk()
			policy := config.FsyncEverySec
			if fault == "sync before the reply" {
				policy = config.FsyncAlways
			}
			n := start(t, simFolder, fsync(policy), on(d.simDisk))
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
				_, _ = n.journal.rotate(0)
				if !n.failing.Load() {
					t.Fatal("the sync of the old segment did not fail")
				}
			}

			n.apply("in flight", "f", "v")
			acknowledged := make(chan error, 1)
			go func() { acknowledged <- n.Await(true, nil) }()
			must(t, n.Await(false, nil)) // a reader goes on
			if n.journal.recoverLog() == nil || !n.failing.Load() || n.Status().LogErr == nil || len(acknowledged) > 0 {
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
			start(t, simFolder, on(d.afterPowerCut())).wantDigest(n.Keyspace.Digest())
			n.fill("afterwards", 5)
			start(t, simFolder, on(d.afterKill())).wantDigest(n.Keyspace.Digest())
			n.wantDigest(tapped.digestAt(t, n.Cut().Position))
		})
	}
}

func TestCloseDuringAFailureReportsItAndReleasesWriters(t *testing.T) {
	d := newFaultyDisk()
	n := start(t, simFolder, on(d.simDisk))
	n.fill("acknowledged", 5)
	digest := n.Keyspace.Digest()
	d.full.Store(true)
	n.apply("in flight", "f", "v")
	released := make(chan error)
	go func() { released <- n.Await(true, nil) }()
	if err := n.Close(); !errors.Is(err, syscall.ENOSPC) || !errors.Is(<-released, ErrClosed) {
		t.Fatalf("Close gave %v, or the writer was acknowledged", err)
	}
	start(t, simFolder, on(d.afterKill())).wantDigest(digest)
}

func TestFailedSnapshotKeepsTheOldOneAndTheLog(t *testing.T) {
	var fails atomic.Bool
	d := newSimDisk(1)
	d.before = func(op operation, path string) error {
		if fails.Load() && op == opSync && strings.HasSuffix(path, tempSuffix) {
			return syscall.ENOSPC
		}
		return nil
	}
	n := start(t, simFolder, on(d))
	n.fill("saved", 3)
	must(t, n.Save())
	n.fill("logged", 3)
	fails.Store(true)
	if err := n.Save(); !errors.Is(err, syscall.ENOSPC) || n.Status().SaveErr == nil || n.failing.Load() {
		t.Fatalf("got %v, with status %+v", err, n.Status())
	}
	if _, err := d.Size(n.folder.snapshot() + tempSuffix); err == nil {
		t.Error("the draft was left to fill the disk")
	}
	start(t, simFolder, on(d.afterKill())).wantDigest(n.Keyspace.Digest())
}

func TestAwaitSyncedSyncsUnderAnyPolicyAndOutwaitsAFailure(t *testing.T) {
	d := newFaultyDisk()
	n := start(t, simFolder, fsync(config.FsyncNo), on(d.simDisk))
	n.fill("written", 3)
	n.apply("pending", "f", "v")
	synced, advanced := n.Synced()
	if synced != 0 {
		t.Fatalf("synced up to %d without a sync", synced)
	}
	must(t, n.AwaitSynced(n.Cut().Position, nil))
	<-advanced
	start(t, simFolder, on(d.afterPowerCut())).wantDigest(n.Keyspace.Digest())

	d.syncFails.Store(true)
	n.put("at risk", "f", "v")
	done, cancel := make(chan error, 1), make(chan struct{})
	go func() { done <- n.AwaitSynced(n.Cut().Position, nil) }()
	eventually(t, "the sync fails", n.failing.Load)
	close(cancel)
	if err := n.AwaitSynced(n.Cut().Position, cancel); !errors.Is(err, ErrClosed) || len(done) > 0 {
		t.Fatalf("got %v, or a failed sync counted", err)
	}
	d.syncFails.Store(false)
	must(t, <-done)
	start(t, simFolder, on(d.afterPowerCut())).wantDigest(n.Keyspace.Digest())

	off := start(t, t.TempDir(), logOff)
	if synced, _ := off.Synced(); synced != -1 || !errors.Is(off.AwaitSynced(0, nil), ErrNoLog) {
		t.Fatalf("without a log, synced up to %d", synced)
	}
}

func TestTheLibraryAndDirectWritesMakeTheSameFile(t *testing.T) {
	var contents []string
	for _, direct := range []bool{false, true} {
		dir := logDir{osDisk{}, t.TempDir()}
		must(t, dir.create(7, 1))
		must(t, dir.create(7, 2))
		s, err := openSegment(dir, 2, int64(headerSize), direct)
		must(t, err)
		for _, size := range []int{17, 127, 128, 70_000, 20} {
			must(t, s.append([]byte(strings.Repeat("e", size))))
			if size == 128 {
				must(t, s.sync())
			}
		}
		s.close()
		content, err := readFile(dir.disk, dir.segment(2))
		must(t, err)
		if int64(len(content)) != s.size.Load() || string(content[s.synced.Load():]) != string(s.unsynced()) {
			t.Fatalf("direct %v: the segment does not know its file", direct)
		}
		contents = append(contents, string(content))
	}
	if contents[0] != contents[1] {
		t.Fatal("the files differ")
	}
}

func TestBuffersAreReusedUnderLoadAndReleasedAfterIt(t *testing.T) {
	n := mustOpen(t, t.TempDir())
	must(t, n.load(t.Context()))
	j, record := n.journal, make([]byte, 1000)
	j.heavyLoad = 0
	fillSegment := func() {
		for range 1000 {
			j.Append(record)
			must(t, n.Await(true, nil))
		}
		n.rotate()
	}
	fillSegment()
	fillSegment()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fillSegment()
	fillSegment()
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 500_000 {
		t.Errorf("logging 2 MB allocated %d bytes", allocated)
	}
	j.Append(make([]byte, 3<<20))
	must(t, j.recoverLog())
	j.releaseBuffers(0)
	if kept := cap(j.batch) + cap(j.pending) + cap(j.current.tail); kept > smallBuffer || j.spare.Load() != nil {
		t.Errorf("an idle log keeps %d bytes, or a spare buffer", kept)
	}
}
