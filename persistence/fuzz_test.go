package persistence

import (
	"bufio"
	"bytes"
	"testing"
)

// FuzzSnapshot requires that whatever is accepted reads the same after it has been written again.
func FuzzSnapshot(f *testing.F) {
	folder, _ := sample(f)
	f.Add([]byte(folder["snapshot"]))
	f.Add(append(header{kind: snapshotFile}.frame(), 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f))
	f.Fuzz(func(t *testing.T, data []byte) {
		var again bytes.Buffer
		w := &snapshotWriter{out: &again}
		in := bufio.NewReader(bytes.NewReader(data))
		first, _, err := readSnapshot("fuzz", in, func(records []byte, _ int64) error {
			return w.records(records)
		})
		if err != nil {
			return
		}
		must(t, w.finish(first))
		second, _, err := readSnapshot("fuzz", bufio.NewReader(&again), func([]byte, int64) error { return nil })
		if err != nil || second != first {
			t.Fatalf("read %+v, then %+v, %v", first, second, err)
		}
	})
}

// FuzzSegment gives the log an entry with a right checksum, which reaches the decoders of marks and records, and
// then any tail. Whatever Repair accepts must pass Check.
func FuzzSegment(f *testing.F) {
	n := start(f, "")
	tapped := new(tapLog)
	n.SetTap(tapped.tap)
	n.fill("key", 2)
	f.Add(byte(entryRecords), int64(0), tapped.records, []byte{40, 1, 2})
	f.Add(byte(entryMark), int64(0), make([]byte, 10), make([]byte, 50))
	f.Add(byte(entryEnd), int64(0), []byte{}, []byte{})
	f.Add(byte(entryRecords), int64(-3), tapped.records, []byte{})
	f.Fuzz(func(t *testing.T, kind byte, position int64, payload, tail []byte) {
		entry := sealEntry(append(newEntry(), payload...), entryKind(kind), position, 7)
		segment := append(appendFrame(header{segmentFile, 7, 1}.frame(), entry), tail...)
		dir := files{segmentPath(1): string(segment)}.write(t)
		if _, err := Repair(dir, newKeyspace()); err != nil {
			return
		}
		if report, err := Check(dir, newKeyspace()); err != nil || report.TornBytes != 0 {
			t.Fatalf("after a repair: %+v, %v", report, err)
		}
	})
}
