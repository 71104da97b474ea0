package persistence

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/hash"
)

// sample returns a closed folder with a snapshot and segments 2 to 4, and the digests after each of those four.
func sample(t testing.TB) (files, []uint64) {
	dir := t.TempDir()
	n := start(t, dir)
	n.fill("saved", 3)
	must(t, n.Save())
	digests := []uint64{n.Keyspace.Digest()}
	for i := range 3 {
		if i > 0 {
			n.rotate()
		}
		n.fill(fmt.Sprint("logged", i), 2)
		digests = append(digests, n.Keyspace.Digest())
	}
	must(t, n.Close())
	return readFiles(t, dir), digests
}

func flip(content string, bit int) string {
	b := []byte(content)
	b[bit/8] ^= 1 << (bit % 8)
	return string(b)
}

// wantRefusal checks that a start names the file, and changes none.
func wantRefusal(t *testing.T, folder files, path, reason string) {
	t.Helper()
	dir := folder.write(t)
	err := startError(t, dir)
	if err == nil || !strings.Contains(err.Error(), filepath.Join(dir, path)+", offset ") ||
		!strings.Contains(err.Error(), reason) {
		t.Fatalf("got %v, want an error about %s that says %q", err, path, reason)
	}
	if !maps.Equal(readFiles(t, dir), folder) {
		t.Fatalf("a start that failed with %q changed files", err)
	}
}

func TestRestartKeepsDataPositionAndHistory(t *testing.T) {
	dir := t.TempDir()
	n := start(t, dir)
	for round := range 4 {
		n.fill(fmt.Sprint("key", round), 10)
		must(t, n.SetHistory(n.Cut().History.Branch(n.Cut().Position)))
		if round%2 == 1 {
			must(t, n.Save())
		}
		n.apply("unawaited", "round", fmt.Sprint(round))
		digest, cut := n.Keyspace.Digest(), n.Cut()
		must(t, n.Close())
		n = start(t, dir)
		n.wantDigest(digest)
		if n.Cut() != cut {
			t.Fatalf("round %d: restarted at %+v, want %+v", round, n.Cut(), cut)
		}
	}
}

func TestSecondStoreOnAFolderIsRefused(t *testing.T) {
	dir := t.TempDir()
	first := start(t, dir)
	_, err := openNode(t, dir)
	_, checkErr := Check(dir, newKeyspace())
	for _, err := range []error{err, checkErr} {
		if err == nil || !strings.Contains(err.Error(), "in use") {
			t.Fatalf("got %v", err)
		}
	}
	must(t, first.Close())
	start(t, dir)
}

func TestLogCutAtEveryByteRecovers(t *testing.T) {
	dir := t.TempDir()
	n := start(t, dir)
	n.fill("early", 2)
	n.rotate()
	// The digest of the data when the last segment had each size. The long value needs two length bytes.
	digests := map[int]uint64{headerSize: n.Keyspace.Digest()}
	for _, value := range []string{"short", strings.Repeat("long", 30), "last"} {
		n.put("late", value, "x")
		digests[int(n.journal.current.size.Load())] = n.Keyspace.Digest()
	}
	folder := readFiles(t, dir)
	whole, want := folder[segmentPath(2)], uint64(0)
	work := folder.write(t)
	for size := headerSize; size <= len(whole); size++ {
		if digest, ok := digests[size]; ok {
			want = digest
		}
		for _, padding := range []int{0, 4096} {
			torn := whole[:size] + strings.Repeat("\x00", padding)
			must(t, os.WriteFile(filepath.Join(work, segmentPath(2)), []byte(torn), filePerms))
			ks := newKeyspace()
			if _, err := Check(work, ks); err != nil || ks.Digest() != want {
				t.Fatalf("cut at %d with %d zeros: %v, digest %x, want %x", size, padding, err, ks.Digest(), want)
			}
			if size%23 != 0 {
				continue // a whole start costs several syncs
			}
			n := start(t, work, cachedOnly)
			n.wantDigest(want)
			n.put("after", "the", "cut")
			must(t, n.Close())
			again := start(t, work, cachedOnly)
			again.wantDigest(n.Keyspace.Digest())
			must(t, again.Close())
		}
	}
}

func TestFlippedBitStopsTheStart(t *testing.T) {
	folder, digests := sample(t)
	dir := folder.write(t)
	finalMark := entryPrefix + 1 + 41 + 1 + 8 + 8
	for path, content := range folder {
		for i := range content {
			must(t, os.WriteFile(filepath.Join(dir, path), []byte(flip(content, 8*i+i%8)), filePerms))
			ks := newKeyspace()
			_, err := Check(dir, ks)
			if err == nil && path == segmentPath(4) && i >= len(content)-finalMark && ks.Digest() == digests[3] {
				continue // the final mark holds no data, and may pass for a torn tail
			}
			failure, ok := errors.AsType[*FileError](err)
			if !ok || failure.Path != filepath.Join(dir, path) ||
				failure.Offset > int64(i) || failure.Offset < int64(i-150) {
				t.Fatalf("a flip in byte %d of %s gave %v", i, path, err)
			}
		}
		must(t, os.WriteFile(filepath.Join(dir, path), []byte(content), filePerms))
		wantRefusal(t, folder.with(path, flip(content, 8*(headerSize+5))), path, "the entry")
	}
}

func TestLostSectorIsATornTailOnlyIfItWasNotSynced(t *testing.T) {
	dir := t.TempDir()
	n := mustOpen(t, dir)
	must(t, n.load(t.Context()))
	n.fill("early", 2)
	early := n.Keyspace.Digest()
	n.put("across", "sectors", strings.Repeat("x", 3*sectorSize))
	n.fill("late", 2)
	withHole := func() files {
		folder := readFiles(t, dir)
		whole := folder[segmentPath(1)]
		return folder.with(segmentPath(1), whole[:sectorSize]+strings.Repeat("\x00", sectorSize)+whole[2*sectorSize:])
	}
	start(t, withHole().write(t)).wantDigest(early)
	must(t, n.Sync())
	n.journal.markSynced()
	wantRefusal(t, withHole(), segmentPath(1), "intact ones follow")

	size := n.journal.current.size.Load()
	must(t, n.Sync())
	n.journal.markSynced()
	if n.journal.current.size.Load() != size {
		t.Error("an idle log grows")
	}
}

func TestMissingOrForeignFileStopsTheStart(t *testing.T) {
	folder, _ := sample(t)
	for number := 2; number <= 4; number++ {
		wantRefusal(t, folder.without(segmentPath(number)), segmentPath(number), "missing")
	}
	wantRefusal(t, folder.without("snapshot"), segmentPath(1), "or the snapshot")
	wantRefusal(t, folder.with("snapshot", folder["snapshot"][:60]), "snapshot", "ends too soon")
	for number := 2; number <= 3; number++ {
		path := segmentPath(number)
		wantRefusal(t, folder.with(path, folder[path][:len(folder[path])-30]), path, "cut short")
	}
	other, _ := sample(t)
	wantRefusal(t, folder.with("snapshot", other["snapshot"]), segmentPath(2), "another data folder")
}

func TestNewerFormatIsRefusedByName(t *testing.T) {
	folder, _ := sample(t)
	for _, path := range []string{"snapshot", segmentPath(3)} {
		b := []byte(folder[path])
		b[10] = formatVersion + 1
		binary.LittleEndian.PutUint64(b[28:], xxhash.Sum64(b[:28]))
		newer := folder.with(path, string(b))
		wantRefusal(t, newer, path, "format version 2")
		if _, err := Repair(newer.write(t), newKeyspace()); !errors.Is(err, ErrNewerFormat) {
			t.Fatalf("repair gave %v", err)
		}
	}
}

// After a switch of segments the old one is synced in the background, and a power cut may come first.
func TestPowerCutBetweenSegmentsLosesOnlyTheTail(t *testing.T) {
	dir := t.TempDir()
	n := start(t, dir)
	n.fill("kept", 2)
	kept, size := n.Keyspace.Digest(), n.journal.current.size.Load()
	n.fill("unsynced", 2)
	n.journal.rotateMu.Lock()
	next, err := n.journal.createNext()
	must(t, err)
	must(t, n.journal.switchTo(next))
	n.journal.rotateMu.Unlock()
	n.fill("in the next segment", 2)

	folder := readFiles(t, dir)
	start(t, folder.write(t)).wantDigest(n.Keyspace.Digest())
	after := folder.with(segmentPath(1), folder[segmentPath(1)][:size+3]).write(t)
	recovered := start(t, after)
	recovered.wantDigest(kept)
	recovered.put("new", "field", "value")
	must(t, recovered.Close())
	start(t, after).wantDigest(recovered.Keyspace.Digest())
}

func TestSnapshotMayBeAheadOfTheLog(t *testing.T) {
	dir := t.TempDir()
	n := start(t, dir)
	n.fill("key", 3)
	folder := readFiles(t, dir)
	n.fill("lost from the log", 3)
	must(t, n.writeSnapshot(1))
	dir = folder.with("snapshot", readFiles(t, dir)["snapshot"]).write(t)

	recovered := start(t, dir)
	recovered.wantDigest(n.Keyspace.Digest())
	recovered.fill("later", 2)
	must(t, recovered.Close())
	start(t, dir).wantDigest(recovered.Keyspace.Digest())
}

func TestSnapshotAloneIsABackup(t *testing.T) {
	folder, digests := sample(t)
	dir := files{"snapshot": folder["snapshot"]}.write(t)
	n := start(t, dir)
	n.wantDigest(digests[0])
	n.fill("later", 2)
	must(t, n.Close())
	start(t, dir).wantDigest(n.Keyspace.Digest())
}

func TestSwitchingTheLogOffAndOnKeepsTheData(t *testing.T) {
	folder, digests := sample(t)
	dir := folder.write(t)
	n := start(t, dir, logOff)
	n.fill("never saved", 2)
	must(t, n.Close())
	if left := readFiles(t, dir); len(left) != 1 || left["snapshot"] == "" {
		t.Fatalf("without a log the folder holds %d files", len(left))
	}
	n = start(t, dir, logOff)
	n.wantDigest(digests[3])
	n.fill("saved", 5)
	must(t, n.Save())
	must(t, n.Close())
	start(t, dir).wantDigest(n.Keyspace.Digest())
}

func TestDeadlinesAreAbsolute(t *testing.T) {
	dir := t.TempDir()
	n := start(t, dir)
	for _, key := range []string{"saved", "logged"} {
		n.change(n.Keyspace.NewTx(), key, func(h *hash.Hash, fx *engine.Effects) {
			h.Put(fx, []byte("f"), []byte("v"))
			fx.SetDeadline(2_000_000)
		})
		if key == "saved" {
			must(t, n.Save())
		}
	}
	must(t, n.Close())
	for i, now := range []int64{2_000_000, 2_000_001} {
		n = mustOpen(t, dir)
		n.clock.Store(now)
		must(t, n.Recover(t.Context()))
		n.Keyspace.Sweep(0)
		if keys, _ := n.dataSize(); keys != 2-2*i {
			t.Fatalf("%d keys at %d", keys, now)
		}
		must(t, n.Close())
	}
}

func TestCancelledRecoveryChangesNothing(t *testing.T) {
	folder, _ := sample(t)
	dir := folder.write(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	n := mustOpen(t, dir)
	if err := n.Recover(ctx); !errors.Is(err, context.Canceled) || n.Save() == nil {
		t.Fatalf("got %v, or a snapshot of half the data", err)
	}
	must(t, n.Close())
	if !maps.Equal(readFiles(t, dir), folder) {
		t.Fatal("files changed")
	}
}

func TestRepairKeepsACopyAndCutsAtTheDamage(t *testing.T) {
	folder, digests := sample(t)
	third := segmentPath(3)
	for name, damaged := range map[string]files{
		"entry":   folder.with(third, flip(folder[third], 8*(headerSize+20))),
		"header":  folder.with(third, flip(folder[third], 8*20)),
		"missing": folder.without(third),
	} {
		dir := damaged.write(t)
		done, err := Repair(dir, newKeyspace())
		must(t, err)
		copied := readFiles(t, done.Copy)
		for _, path := range []string{third, segmentPath(4)} {
			if copied[filepath.Base(path)] != damaged[path] {
				t.Errorf("%s: the copy of %s differs", name, path)
			}
		}
		start(t, dir).wantDigest(digests[1])
	}
}

func TestRepairLeavesAloneWhatItCannotOrNeedNotCut(t *testing.T) {
	folder, _ := sample(t)
	damaged := folder.with("snapshot", flip(folder["snapshot"], 500))
	for i, f := range []files{folder, folder.without("snapshot"), damaged} {
		dir := f.write(t)
		if _, err := Repair(dir, newKeyspace()); (err == nil) != (i == 0) || !maps.Equal(readFiles(t, dir), f) {
			t.Errorf("case %d: got %v, or files changed", i, err)
		}
	}
}
