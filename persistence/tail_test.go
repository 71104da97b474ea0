package persistence

import (
	"bytes"
	"os"
	"testing"
)

func TestSegmentsShareTheirBuffers(t *testing.T) {
	dir := t.TempDir()
	n := start(t, dir)
	for range 3 {
		n.fill("k", 500)
		n.rotate()
	}
	n.put("k", "last", "v")
	current := n.journal.current
	onDisk, err := os.ReadFile(current.dir.segment(current.number))
	must(t, err)
	if tail := *tailBuffer(current.log); !bytes.Equal(tail, onDisk) || cap(tail) < 5000 {
		t.Errorf("the buffer has %d of %d bytes, and the file %d", len(tail), cap(tail), len(onDisk))
	}
	want := n.Keyspace.Digest()
	must(t, n.Close())
	start(t, dir).wantDigest(want)
}
