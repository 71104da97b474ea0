package integration

import (
	"strconv"
	"testing"

	"github.com/ninegrid/ninegrid/internal/peer"
)

func TestReplicaLogsInOverTLS(t *testing.T) {
	t.Parallel()
	ours, theirs, stranger := newIdentity(t, "primary"), newIdentity(t, "replica"), newIdentity(t, "stranger")
	port, err := peer.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	primary := startReplNode(t, "--tls-port", strconv.Itoa(port), "--tls-cert-file", ours.certFile,
		"--tls-key-file", ours.keyFile, "--tls-ca-cert-file", theirs.certFile)
	primary.do("ACL SETUSER copier on >secret +replsync")
	primary.do("ACL SETUSER reader on >secret ~* +@read")
	primary.do("CONFIG SET requirepass other")
	primary.do("AUTH other")
	primary.fill("k", 10, 100_000)
	trusting := func(authority identity) *replNode {
		return startReplNode(t, "--replicaof", "127.0.0.1", strconv.Itoa(port), "--tls-replication", "yes",
			"--tls-cert-file", theirs.certFile, "--tls-key-file", theirs.keyFile,
			"--tls-ca-cert-file", authority.certFile)
	}
	trusting(stranger).awaitInfo("master_link_error", "unknown authority")

	replica := trusting(ours)
	replica.awaitInfo("master_link_error", "set masterauth")
	replica.do("CONFIG SET masteruser copier masterauth wrong")
	replica.awaitInfo("master_link_error", "WRONGPASS")
	replica.do("CONFIG SET masteruser reader masterauth secret")
	replica.awaitInfo("master_link_error", "NOPERM")
	replica.want("DBSIZE", "0")
	replica.do("CONFIG SET masteruser copier")
	primary.awaitCopies(replica)
	primary.do("SET later v")
	primary.want("WAIT 1 0", "1")
	replica.want("GET later", `"v"`)

	primary.do("ACL DELUSER copier")
	replica.awaitInfo("master_link_status", "down")
}
