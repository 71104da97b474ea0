package integration

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/peer"
)

// openSetAside starts a server on a copy of the data that the node set aside for that time, counted from 1.
func (n *replNode) openSetAside(number int) *replNode {
	n.t.Helper()
	dir := n.t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(n.Dir, fmt.Sprint("set-aside-", number)))); err != nil {
		n.t.Fatal(err)
	}
	server := startServer(n.t, peer.Options{Binary: ninegridBinary(n.t), Dir: dir})
	return &replNode{Server: server, t: n.t, c: dial(n.t, server.Addr)}
}

// pageOf fetches a path from a server that was started with --http 127.0.0.1:0.
func pageOf(t *testing.T, server *peer.Server, path string) (status int, body string) {
	t.Helper()
	var url string
	eventually(t, "the server names its URL", func() bool {
		url = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(server.Output())
		return url != ""
	})
	response, err := http.Get(url + path)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(content)
}

func TestReplicaDoesNotFollowItsPrimaryIntoNothing(t *testing.T) {
	t.Parallel()
	for _, appendOnly := range []string{"yes", "no"} {
		primary := startReplNode(t, "--appendonly", appendOnly)
		replica := primary.startReplica("--http", "127.0.0.1:0")
		primary.do("SET k precious")
		primary.awaitCopies(replica)
		if appendOnly == "yes" {
			primary.Dir = t.TempDir()
		}
		primary.restart()
		primary.do("SET other 1")
		for range 2 { // the replica's own restart changes nothing
			replica.awaitInfo("master_link_error", "unrelated history")
			replica.want("MGET k other", `["precious" nil]`)
			eventually(t, "the log says why", func() bool { return strings.Contains(replica.Output(), "unrelated history") })
			status, reason := pageOf(t, replica.Server, "/readyz")
			if status != http.StatusServiceUnavailable || !strings.Contains(reason, "until REPLICAOF") {
				t.Errorf("/readyz gives %d: %s", status, reason)
			}
			replica.restart()
		}

		replica.awaitInfo("master_link_error", "unrelated history")
		replica.want("REPLICAOF 127.0.0.1 "+primary.relay.port, `"OK"`)
		primary.awaitCopies(replica)
		replica.want("MGET k other", `[nil "1"]`)
		replica.openSetAside(1).want("MGET k other", `["precious" nil]`)
		_, metrics := pageOf(t, replica.Server, "/metrics")
		mustContain(t, metrics, "ninegrid_data_set_aside_total 1")

		// That REPLICAOF has been used up, and one to a primary that is being followed grants nothing.
		replica.want("REPLICAOF 127.0.0.1 "+primary.relay.port, `"OK Already connected to specified master"`)
		primary.Dir = t.TempDir()
		primary.restart()
		replica.awaitInfo("master_link_error", "unrelated history")
		replica.want("GET other", `"1"`)
	}
}

func TestReplicaResumesWhenItsPrimaryHasItsDataAgain(t *testing.T) {
	t.Parallel()
	primary := startReplNode(t)
	primary.do("INCR n")
	replica, right := primary.startReplica(), primary.Dir
	primary.Dir = t.TempDir()
	primary.restart()
	replica.awaitInfo("master_link_error", "unrelated history")
	primary.Dir = right
	primary.restart()
	primary.do("INCR n")
	primary.awaitCopies(replica)

	// Nor is a primary a stranger because it has restarted more often than its history remembers.
	primary.relay.partition()
	for range 3 {
		primary.restart()
		primary.do("INCR n")
	}
	primary.relay.heal()
	primary.awaitCopies(replica)
	replica.want("GET n", `"5"`)
}

func TestTheLatestTwoCopiesAreKept(t *testing.T) {
	t.Parallel()
	primary, n := startReplNode(t), startReplNode(t)
	for i := 1; i <= 3; i++ {
		n.do("REPLICAOF NO ONE")
		n.do("SET mine " + strconv.Itoa(i))
		n.follow(primary)
		primary.awaitCopies(n)
	}
	n.awaitInfo("sync_data_set_aside", "3")
	if kept, _ := filepath.Glob(filepath.Join(n.Dir, "set-aside-*")); len(kept) != 2 {
		t.Errorf("the folder holds %v", kept)
	}
	n.openSetAside(2).want("GET mine", `"2"`)
	n.openSetAside(3).want("GET mine", `"3"`)
}
