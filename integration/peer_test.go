package integration

import (
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/peer"
)

func TestPeersAreTheReleasesThatTheyAreNamedFor(t *testing.T) {
	for _, release := range []peer.Release{peer.Redis72, peer.Redis88, peer.Valkey91} {
		t.Run(string(release), func(t *testing.T) {
			product, version, _ := strings.Cut(string(release), "-")
			info := peer.ParseInfo(mustDo(t, dial(t, startPeer(t, release).Addr), "INFO", "server").Text)
			if got := info[product+"_version"]; got != version {
				t.Errorf("version %q, want %q", got, version)
			}
		})
	}
}

func TestPeerRestartKeepsThePortAndTheFolder(t *testing.T) {
	server := startPeer(t, peer.Redis72, "--appendonly", "yes")
	addr, pid := server.Addr, server.PID()
	mustDo(t, dial(t, addr), "SET", "k", "v")
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	if got := mustDo(t, dial(t, addr), "GET", "k").Text; got != "v" || server.PID() == pid {
		t.Errorf("got %q from process %d, which was %d", got, server.PID(), pid)
	}
	if err := server.Stop(); err != nil {
		t.Error(err)
	}
}

func TestPeerThatCannotStartShowsItsOutput(t *testing.T) {
	binary := peerProgram(t, peer.Redis72, "server")
	_, err := peer.Start(peer.Options{Binary: binary, Dir: t.TempDir(), Args: []string{"--no-such-flag", "1"}})
	if err == nil || !strings.Contains(err.Error(), "no-such-flag") {
		t.Errorf("got %v", err)
	}
}
