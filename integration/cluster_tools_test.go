package integration

import (
	"net"
	"strings"
	"testing"
)

func TestImportAndExportInACluster(t *testing.T) {
	t.Parallel()
	cluster, source := startCluster(t, 2, 0), startNinegrid(t)
	_, port, _ := net.SplitHostPort(cluster.nodes[0].Addr)
	run := func(args ...string) (string, error) {
		output, err := program(t, ninegridBinary(t), append(args, "--port", port)...).CombinedOutput()
		return string(output), err
	}
	elsewhere, file := keyIn("places", 1, 2), writeFile(t, t.TempDir(), "places.csv", "id,lon,lat\nlouvre,2.3,48.8\n")
	if output, err := run("import", elsewhere, file); err != nil {
		t.Errorf("import: %v: %s", err, output)
	}
	if output, err := run("export", elsewhere); err != nil || !strings.Contains(output, "louvre,2.3,48.8") {
		t.Errorf("export: %v: %s", err, output)
	}

	mustDo(t, dial(t, source.Addr), "MSET", keyIn("k", 0, 2), "here", keyIn("k", 1, 2), "there")
	if output, err := run("import", "--from", "redis://"+source.Addr); err != nil {
		t.Errorf("a copy into two shards: %v: %s", err, output)
	}
	wantReply(t, dial(t, cluster.nodes[0].Addr), "GET "+keyIn("k", 0, 2), `"here"`)
	wantReply(t, dial(t, cluster.nodes[1].Addr), "GET "+keyIn("k", 1, 2), `"there"`)
}
