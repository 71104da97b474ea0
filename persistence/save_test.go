package persistence

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/hash"
	"github.com/ninegrid/ninegrid/internal/config"
)

// A tapLog keeps a stream from its start.
type tapLog struct {
	mu      sync.Mutex
	records []byte
	gaps    int
}

func (l *tapLog) tap(position int64, records []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if position != int64(len(l.records)) {
		l.gaps++
	}
	l.records = append(l.records, records...)
}

func (l *tapLog) digestAt(t *testing.T, position int64) uint64 {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.gaps > 0 || position > int64(len(l.records)) {
		t.Fatalf("the tap saw %d bytes with %d gaps, want %d", len(l.records), l.gaps, position)
	}
	ks := newKeyspace()
	must(t, ks.NewApplier().Apply(l.records[:position]))
	return ks.Digest()
}

// churn changes one large hash and many small ones until it is stopped.
func (n *node) churn() (stop func()) {
	for i := range 5000 {
		n.apply("large", strconv.Itoa(i), "a value of some length")
	}
	var stopped atomic.Bool
	var writers sync.WaitGroup
	for w := range 3 {
		writers.Go(func() {
			random, tx := rand.New(rand.NewPCG(1, uint64(w))), n.Keyspace.NewTx()
			for i := 0; !stopped.Load() && i < 30_000; i++ {
				key := []string{"large", strconv.Itoa(random.IntN(500))}[i%2]
				n.change(tx, key, func(h *hash.Hash, fx *engine.Effects) {
					if field := []byte(strconv.Itoa(random.IntN(6000))); !h.Delete(fx, field) {
						h.Put(fx, field, []byte(strconv.Itoa(i)))
					}
				})
				if i%4 == 0 {
					_ = n.Await(true, nil)
				}
			}
		})
	}
	return func() { stopped.Store(true); writers.Wait() }
}

func TestSnapshotUnderLoadEqualsTheLogAtItsCut(t *testing.T) {
	dir := t.TempDir()
	n := mustOpen(t, dir)
	n.segmentSize = 32 << 10
	tapped := new(tapLog)
	n.SetTap(tapped.tap)
	must(t, n.Recover(t.Context()))
	stop := n.churn()
	var snapshots []files
	for range 3 {
		must(t, n.Save())
		content, err := os.ReadFile(n.folder.snapshot())
		must(t, err)
		snapshots = append(snapshots, files{"snapshot": string(content)})
	}
	stop()
	must(t, n.Close())
	for _, snapshot := range snapshots {
		ks := newKeyspace()
		report, err := Check(snapshot.write(t), ks)
		must(t, err)
		if ks.Digest() != tapped.digestAt(t, report.Position) {
			t.Fatalf("the snapshot differs from the log at %d", report.Position)
		}
	}
	start(t, dir).wantDigest(n.Keyspace.Digest())
}

func TestDiskUseFollowsTheData(t *testing.T) {
	const minSize = 64 << 10
	dir := t.TempDir()
	n := start(t, dir, func(s *config.Settings, _ *disk) { s.AutoAOFRewriteMinSize = minSize })
	diskUse := func() int64 {
		size := fileSize(n.folder.snapshot())
		numbers, _ := n.folder.log().list()
		for _, number := range numbers {
			size += fileSize(n.folder.log().segment(number))
		}
		return size
	}
	padding := strings.Repeat("x", 1000)
	for i := range 500 {
		n.put("key", "field", fmt.Sprint(padding, i))
	}
	eventually(t, "the history is dropped", func() bool { return diskUse() < minSize+5000 })

	for i := range 500 {
		n.put("key", strconv.Itoa(i), padding)
	}
	must(t, n.Save())
	n.change(n.Keyspace.NewTx(), "key", func(_ *hash.Hash, fx *engine.Effects) { fx.Delete() })
	n.put("small", "field", "value")
	eventually(t, "deleted data is dropped", func() bool { return diskUse() < 1000 })
	must(t, n.Close())
	start(t, dir).wantDigest(n.Keyspace.Digest())
}

func TestSavePointNeedsBothTimeAndChanges(t *testing.T) {
	n := start(t, t.TempDir(), logOff, func(s *config.Settings, _ *disk) {
		s.Save = []config.SavePoint{{After: time.Minute, Changes: 3}}
	})
	wantNotDue := func() {
		t.Helper()
		if _, due := n.dueJob(); due {
			t.Fatalf("a snapshot is due with %+v", n.Status())
		}
	}
	n.fill("a", 3)
	wantNotDue()
	n.clock.Add(60_000)
	eventually(t, "it saves", func() bool { return n.Status().Saves > 0 && !n.Status().Busy[JobSave] })
	n.fill("b", 2)
	n.clock.Add(60_000)
	wantNotDue()
}

func TestRequestWaitsItsTurnAndIsNotDoubled(t *testing.T) {
	n := start(t, t.TempDir())
	n.snapshotMu.Lock()
	must(t, n.Request(JobCompact))
	must(t, n.Request(JobSave))
	err := n.Request(JobSave)
	n.snapshotMu.Unlock()
	eventually(t, "both are done", func() bool { return n.Status().Busy == [jobs]bool{} })
	if st := n.Status(); !errors.Is(err, ErrRunning) || st.Compactions != 1 || st.SnapshotBytes == 0 {
		t.Fatalf("got %v and %+v", err, st)
	}
	if err := start(t, "").Request(JobSave); !errors.Is(err, ErrNoFolder) {
		t.Fatalf("without a folder: %v", err)
	}
}

func TestReceiveReplacesEverythingAndFollowsOn(t *testing.T) {
	primary := start(t, "")
	tapped := new(tapLog)
	primary.SetTap(tapped.tap)
	stop := primary.churn()
	var sent bytes.Buffer
	var cut Cut
	must(t, primary.Send(&sent, func(c Cut) { cut = c }))
	atCut := tapped.digestAt(t, cut.Position)
	stop()
	primary.put("last", "f", "v")

	for name, dir := range map[string]string{"log": t.TempDir(), "no log": t.TempDir(), "no folder": ""} {
		mode := func(s *config.Settings, _ *disk) { s.AppendOnly = name != "no log" }
		replica := start(t, dir, mode)
		replica.fill("old", 5)
		_ = replica.Save() // leaves the keyspace's parity unlike a new one's
		in := bufio.NewReader(strings.NewReader(sent.String() + "rest"))
		got, err := replica.Receive("primary", in)
		must(t, err)
		if rest, _ := in.ReadString(0); got != cut || replica.Cut() != cut || rest != "rest" {
			t.Fatalf("%s: got %+v with %q unread, want %+v", name, got, rest, cut)
		}
		replica.wantDigest(atCut)
		must(t, replica.Keyspace.NewApplier().Apply(tapped.records[cut.Position:]))
		replica.wantDigest(primary.Keyspace.Digest())
		if name == "no log" {
			must(t, replica.Save())
		}
		must(t, replica.Close())
		if dir != "" {
			replica = start(t, dir, mode)
			replica.wantDigest(primary.Keyspace.Digest())
		}
		if replica.Cut() != primary.Cut() {
			t.Fatalf("%s: at %+v, want %+v", name, replica.Cut(), primary.Cut())
		}
	}
}

func TestDamagedStreamLeavesTheDataAsItWas(t *testing.T) {
	folder, _ := sample(t)
	good, dir := folder["snapshot"], t.TempDir()
	n := start(t, dir)
	n.fill("old", 5)
	must(t, n.journal.recoverLog()) // leaves the background nothing to write
	digest, cut, before := n.Keyspace.Digest(), n.Cut(), readFiles(t, dir)
	for _, bad := range []string{"", "REDIS0011" + good, good[:len(good)-1], flip(good, 8*70)} {
		if _, err := n.Receive("primary", bufio.NewReader(strings.NewReader(bad))); err == nil {
			t.Fatalf("accepted %q", bad)
		}
		n.wantDigest(digest)
		if n.Cut() != cut || !maps.Equal(readFiles(t, dir), before) {
			t.Fatalf("%q changed the position or the files", bad)
		}
	}
}
