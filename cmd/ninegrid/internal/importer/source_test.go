package importer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// expectStreamed fails if much of an input is still in memory at its last row.
func expectStreamed(t *testing.T, input io.Reader, size, rows int) {
	t.Helper()
	before, seen, grown := liveBytes(), 0, 0
	f, err := Open(input, Options{})
	if err != nil {
		t.Fatal(err)
	}
	err = f.Each(func(Place) bool {
		seen++
		if seen == rows {
			grown = liveBytes() - before
		}
		return true
	})
	if err := errors.Join(err, f.Close()); err != nil || f.Members != rows || seen < rows || grown > size/5 {
		t.Errorf("%s: %d members of %d, with %d bytes in memory: %v", f.Format, f.Members, rows, grown, err)
	}
	runtime.KeepAlive(input)
}

// longFile has rows of 4 KB, each with its number and a note.
func longFile(start, row, end string, rows int) []byte {
	text, note := []byte(start), strings.Repeat("x", 4<<10)
	for i := range rows {
		text = fmt.Appendf(text, row, i, note)
	}
	return append(text, end...)
}

func TestAFileIsNotHeldInMemory(t *testing.T) {
	const rows = 500
	for _, text := range [][]byte{
		longFile("", `{"id":%d,"lat":1,"lon":2,"note":"%s"}`+"\n", "", rows),
		longFile(`{"type":"FeatureCollection","features":[`, `{"type":"Feature","id":%d,"properties":{"note":"%s"},`+
			`"geometry":{"type":"Point","coordinates":[2,1]}},`, "7]}", rows),
		longFile("<gpx>", `<wpt lat="1" lon="2"><name>%d</name><desc>%s</desc></wpt>`, "</gpx>", rows),
	} {
		expectStreamed(t, fileWith(t, text), len(text), rows)
		runtime.KeepAlive(text)
	}
}

func TestALongPipeGoesThroughATemporaryFile(t *testing.T) {
	const rows = memoryBytes >> 12
	folder, text := t.TempDir(), longFile("id,lat,lon,note\n", "%d,1,2,%s\n", "", rows)
	t.Setenv("TMPDIR", folder)
	expectStreamed(t, bytes.NewReader(text), len(text), rows)
	if left, _ := os.ReadDir(folder); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func fileWith(t *testing.T, text []byte) *os.File {
	file, err := os.Create(filepath.Join(t.TempDir(), "places"))
	if err == nil {
		_, err = file.WriteAt(text, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

func TestAFileThatChangesAfterItsCheckIsRefused(t *testing.T) {
	file := fileWith(t, []byte(clean))
	f, err := Open(file, Options{})
	if err != nil {
		t.Fatal(err)
	}
	_ = file.Truncate(int64(len(clean) - 2))
	err = f.Each(func(p Place) bool {
		t.Errorf("got %+v", p)
		return true
	})
	if err == nil || !strings.Contains(err.Error(), "the file changed") {
		t.Errorf("got %v", err)
	}
}
