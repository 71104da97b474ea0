package integration

import (
	"encoding/csv"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// A fileBench is a server, and the import and export commands aimed at it.
type fileBench struct {
	*testing.T
	port   int
	client *resp.Client
}

func newFileBench(t *testing.T) fileBench {
	server := startNinegrid(t)
	return fileBench{t, server.Port, dial(t, "127.0.0.1:"+strconv.Itoa(server.Port))}
}

func (b fileBench) tool(stdin string, args ...string) (stdout, stderr string, ok bool) {
	var out, diagnostics strings.Builder
	cmd := exec.Command(ninegridBinary(b), append(args, "--port", strconv.Itoa(b.port))...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &diagnostics
	err := cmd.Run()
	return out.String(), diagnostics.String(), err == nil
}

func (b fileBench) prints(want, stdin string, args ...string) {
	b.Helper()
	if out, diagnostics, ok := b.tool(stdin, args...); !ok || out != want {
		b.Errorf("%v\n got %s%s\nwant %s", args, out, diagnostics, want)
	}
}

func (b fileBench) fails(cause, stdin string, args ...string) {
	b.Helper()
	if out, diagnostics, ok := b.tool(stdin, args...); ok || !strings.Contains(diagnostics, cause) {
		b.Errorf("%v\n got %s%s\nwant a failure with %q", args, out, diagnostics, cause)
	}
}

func (b fileBench) do(line string) string {
	return strings.ReplaceAll(mustDo(b, b.client, strings.Fields(line)...).String(), `"`, "")
}

func (b fileBench) replies(line, want string) {
	b.Helper()
	if got := b.do(line); got != want {
		b.Errorf("%s\n got %s\nwant %s", line, got, want)
	}
}

func TestImportIsAllOrNothing(t *testing.T) {
	b := newFileBench(t)
	const file = "id;lat;lon;seats\na;48,85;2,35;4\nb;104;30;2\nc;48,86;2,36;\n"
	b.fails("line 3: latitude 104 is outside", file, "import", "k", "-")
	b.replies("DBSIZE", "0")
	b.prints("k: 2 members added, 0 updated, 1 bad row skipped\n", file, "import", "k", "-", "--skip-bad")
	b.replies("NEARBY k 2 48 WITHCOORD WITHFIELDS", "[[a [2.35 48.85] [seats 4]] [c [2.36 48.86] []]]")
	b.do("SET text x")
	b.fails("WRONGTYPE", file, "import", "text", "-", "--skip-bad")
	b.fails("absent.csv", "", "import", "k", filepath.Join(t.TempDir(), "absent.csv"))
}

func TestImportedPolygonsAreFences(t *testing.T) {
	b := newFileBench(t)
	b.prints("k: 2 members added, 0 updated, 1 fence set, 1 event added to {k}:events\n", `{"type":"FeatureCollection","features":[
		{"type":"Feature","properties":{"name":"in"},"geometry":{"type":"Point","coordinates":[1,1]}},
		{"type":"Feature","properties":{"name":"hole"},"geometry":{"type":"Point","coordinates":[5,5]}},
		{"type":"Feature","properties":{"name":"park"},"geometry":{"type":"Polygon","coordinates":
			[[[0,0],[9,0],[9,9],[0,9],[0,0]],[[4,4],[6,4],[6,6],[4,6],[4,4]]]}}]}`, "import", "k", "-")
	b.replies("FENCE.MEMBERS k park", "[in]")
	b.replies("XLEN {k}:events", "1")
}

func TestAnExportedGeoKeyReadsBackAndHoldsNoFormula(t *testing.T) {
	t.Parallel()
	b := newFileBench(t)
	texts := []string{
		"=1+1", "+33 1", "-2+3", "-2.5", "@SUM(A1)", "\t=1", " =1", "'=1", "'s-Gravenhage", "a,\"b\"\nc", "1,5", "007",
		"id", "LAT", "lng", "field:x", "geometry", "type", "Feature", "名前",
	}
	for i, text := range texts {
		mustDo(t, b.client, "GEOUPDATE", "k", strconv.Itoa(-9*i), "-0.00000012", text,
			"FIELDS", "3", text, text, "type", "Feature", "note", texts[len(texts)-1-i])
	}
	for i := range 2100 {
		b.do("GEOADD k 179.1234567 0." + strconv.Itoa(i) + " m" + strconv.Itoa(i))
	}
	const everything = " BYBOUNDS -180 -90 180 90 WITHCOORD WITHFIELDS"
	for _, format := range []string{"csv", "jsonl", "geojson"} {
		path := filepath.Join(t.TempDir(), "k."+format)
		b.prints("", "", "export", "k", "--output", path)
		b.prints(format+": 2120 members added, 0 updated\n", "", "import", format, path)
		if b.do("NEARBY "+format+everything) != b.do("NEARBY k"+everything) {
			t.Errorf("the key differs after a round trip through %s", format)
		}
	}
	file, diagnostics, _ := b.tool("", "export", "k")
	records, err := csv.NewReader(strings.NewReader(file)).ReadAll()
	if err != nil || len(records) != 2121 || diagnostics != "" {
		t.Fatalf("%d records, %v, %s", len(records), err, diagnostics)
	}
	for _, record := range records {
		for _, cell := range record {
			_, err := strconv.ParseFloat(cell, 64)
			if err != nil && strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 {
				t.Errorf("%q would be a formula", cell)
			}
		}
	}
	mustDo(t, b.client, "GEOFSET", "k", "007", "note", "padded ")
	if _, diagnostics, _ := b.tool("", "export", "k"); !strings.Contains(diagnostics, "1 cell back exactly") {
		t.Errorf("no warning of what import would trim: %q", diagnostics)
	}
}

func TestExportOfStreamsRelationsAndStatistics(t *testing.T) {
	b := newFileBench(t)
	b.do("XADD s 1-1 user =ann id 7")
	b.do("XADD s 2-0 tag a tag b")
	b.prints("id,field:id,tag,tag:2,user\n1-1,7,,,'=ann\n2-0,,a,b,\n", "", "export", "s")
	b.prints(`{"id":"1-1","user":"=ann","field:id":"7"}`+"\n"+`{"id":"2-0","tag":"a","tag:2":"b"}`+"\n", "",
		"export", "s", "--format", "jsonl")

	b.do("REL.ADD r bo @ann MUTUAL AT 5")
	b.do("REL.ADD r bo cy AT 9")
	b.prints("from,to,time\n'@ann,bo,5\nbo,cy,9\nbo,'@ann,5\n", "", "export", "r")

	b.do("STAT.CREATE spend DIMS 2 city count ZONE Europe/Paris")
	b.do("STAT.ADD spend 2.5 AT 1750024800000 DIMS 2 city =Lyon count x")
	b.do("STAT.ADD spend -4 AT 1750024900000 DIMS 2 city =Lyon count x")
	b.do("STAT.ADD spend 1 AT 1750024799999 DIMS 2 city Nice count y")
	b.prints("start,city,field:count,count,sum,min,max\n2025-06-15T00:00:00+02:00,Nice,y,1,1,1,1\n"+
		"2025-06-16T00:00:00+02:00,'=Lyon,x,2,-1.5,-4,2.5\n", "", "export", "spend")
	b.prints(`{"start":"2025-06-09T00:00:00+02:00","city":"Nice","field:count":"y",`+
		`"count":1,"sum":1,"min":1,"max":1}`+"\n",
		"", "export", "spend", "--format", "jsonl", "--by", "week", "--to", "2025-06-16")
	b.do("STAT.CREATE bare")
	b.prints("start,count,sum,min,max\n", "", "export", "bare")
}

func TestAFailedExportNamesTheCauseAndKeepsTheOldFile(t *testing.T) {
	b := newFileBench(t)
	path := filepath.Join(t.TempDir(), "out.csv")
	if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	b.do("SET text x")
	b.do("ZADD scores -1 a")
	b.do("XADD s 1-1 blob \xff")
	for args, cause := range map[string]string{
		"missing": "there is no key", "text": "is a string", "scores": "not a position", "s": "not UTF-8",
		"s --format geojson": "only a geo key", "s --format xml": "not csv", "s --by day": "for statistics",
	} {
		b.fails(cause, "", append([]string{"export", "-o", path}, strings.Fields(args)...)...)
	}
	if kept, _ := os.ReadFile(path); string(kept) != "old" {
		t.Errorf("the file now holds %q", kept)
	}
	if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
}
