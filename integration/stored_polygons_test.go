package integration

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/peer"
)

// The folder's fences were set when every edge ran the short way, and its replies are those of that version.
func TestStoredPolygonsKeepTheirArea(t *testing.T) {
	folder, dir := filepath.Join(foldersDir, "v1-polygons-the-short-way"), t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(folder, "data"))); err != nil {
		t.Fatal(err)
	}
	check := func(when string, server *peer.Server) {
		t.Helper()
		got, want := runFolderScript(t, server, folder, true), string(mustRead(t, filepath.Join(folder, "replies.txt")))
		if got != want {
			t.Fatalf("%s:\n%s\nwant:\n%s", when, got, want)
		}
	}
	primary := startServer(t, peer.Options{Binary: ninegridBinary(t), Dir: dir})
	check("after loading", primary)

	replica := startNinegrid(t)
	follower := dial(t, replica.Addr)
	host, port, _ := net.SplitHostPort(primary.Addr)
	mustDo(t, follower, "REPLICAOF", host, port)
	eventually(t, "the replica has synced", func() bool { return infoField(t, follower, "master_link_status") == "up" })
	check("on a replica", replica)

	c := dial(t, primary.Addr)
	mustDo(t, c, "SAVE")
	for _, name := range mustDo(t, c, "FENCE.LIST", "logged:geo").Strings() {
		shape := mustDo(t, c, "FENCE.GET", "logged:geo", name).Elems[1].Strings()
		mustDo(t, c, slices.Concat([]string{"FENCE.SET", "logged:geo", name}, shape,
			strings.Fields("MAXLEN 100 STREAM logged:events"))...)
	}
	check("after FENCE.SET of what FENCE.GET gave", primary)
	if err := primary.Stop(); err != nil {
		t.Fatal(err)
	}
	check("from the new snapshot and log", startServer(t, peer.Options{Binary: ninegridBinary(t), Dir: dir}))
}
