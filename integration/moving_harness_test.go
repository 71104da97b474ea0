package integration

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/endpoint"
	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// forEachSource runs a test with a server of every release that one can move in from.
func forEachSource(t *testing.T, test func(*testing.T, peer.Release, *peer.Server)) {
	for _, release := range []peer.Release{peer.Redis62, peer.Redis72, peer.Redis88, peer.Valkey91} {
		t.Run(string(release), func(t *testing.T) {
			t.Parallel()
			args := []string{"--repl-diskless-sync-delay", "0"}
			if release != peer.Redis62 {
				args = append(args, "--enable-debug-command", "yes")
			}
			test(t, release, startPeer(t, release, args...))
		})
	}
}

// fillEveryEncoding runs the commands that also made the reader's test files.
func fillEveryEncoding(t *testing.T, c *resp.Client, release peer.Release) {
	script, err := os.ReadFile("../internal/rdb/testdata/keys.txt")
	if err != nil {
		t.Fatal(err)
	}
	repetition := regexp.MustCompile(`\w+\*\d+`)
	for line := range strings.Lines(string(script)) {
		releases, rest, restricted := strings.Cut(line, ": ")
		if restricted {
			line = rest
		}
		isThis := func(prefix string) bool { return strings.HasPrefix(string(release), prefix) }
		if line[0] == '#' || restricted && !slices.ContainsFunc(strings.Split(releases, ","), isThis) {
			continue
		}
		runLines(t, c, repetition.ReplaceAllStringFunc(strings.TrimSpace(line), func(word string) string {
			text, count, _ := strings.Cut(word, "*")
			n, _ := strconv.Atoi(count)
			return strings.Repeat(text, n)
		}))
	}
}

// A comparison says how closely the keys of two products are compared.
type comparison struct {
	// source is the Redis or Valkey. What it cannot show is left out.
	source peer.Release
	// exactDeadlines is for keys that were moved with absolute times.
	exactDeadlines bool
	// withoutEntriesRead is for a source that does not tell its replicas how many entries a group has read.
	withoutEntriesRead bool
}

// check compares all keys of two servers or clusters, which are given by their primaries.
func (how comparison) check(t *testing.T, got, want []*peer.Server) {
	t.Helper()
	ours, theirs := how.data(t, got), how.data(t, want)
	for _, key := range slices.Sorted(maps.Keys(theirs)) {
		if a, b := ours[key], theirs[key]; a != b {
			for min(len(a), len(b)) > 200 && a[:200] == b[:200] {
				a, b = a[100:], b[100:]
			}
			t.Errorf("%q\n got %.400s\nwant %.400s", key, a, b)
		}
	}
	if len(ours) != len(theirs) || len(theirs) == 0 {
		t.Errorf("%d keys, want %d", len(ours), len(theirs))
	}
}

func (how comparison) data(t *testing.T, servers []*peer.Server) map[string]string {
	data := map[string]string{}
	for _, server := range servers {
		c := dial(t, server.Addr)
		for db := range 16 {
			if reply, _ := c.Do("SELECT", strconv.Itoa(db)); reply.Err() != nil {
				break
			}
			for _, key := range mustDo(t, c, "KEYS", "*").Strings() {
				data[fmt.Sprint(db, " ", key)] = how.spellKey(t, c, key)
			}
		}
		c.Close()
	}
	return data
}

func (how comparison) spellKey(t *testing.T, c *resp.Client, key string) string {
	deadline := func(unixMilli int64) int64 {
		if how.exactDeadlines {
			return unixMilli
		}
		return min(unixMilli, 1)
	}
	kind := mustDo(t, c, "TYPE", key).Text
	text := fmt.Sprintln(kind, min(mustDo(t, c, "PTTL", key).Int, 1))
	if how.source != peer.Redis62 {
		text += fmt.Sprintln(deadline(mustDo(t, c, "PEXPIRETIME", key).Int))
	}
	if kind == "hash" && hasHashDeadlines(how.source) {
		fields := slices.Sorted(slices.Values(mustDo(t, c, "HKEYS", key).Strings()))
		for _, at := range mustDo(t, c, append([]string{"HPEXPIRETIME", key, "FIELDS", fmt.Sprint(len(fields))}, fields...)...).Elems {
			text += fmt.Sprint(deadline(at.Int), " ")
		}
	}
	if kind == "stream" {
		return text + how.spellStream(mustDo(t, c, "XINFO", "STREAM", key, "FULL", "COUNT", "0"))
	}
	return text + (&diffServer{t: t, client: c}).value(kind, key)
}

func hasHashDeadlines(release peer.Release) bool {
	return release == peer.Redis88 || release == peer.Valkey91
}

// spellStream keeps the parts of XINFO that every release has alike.
func (how comparison) spellStream(info resp.Value) string {
	pick := func(v resp.Value, names ...string) (text string) {
		for _, name := range names {
			text += name + "=" + endpoint.Fields(v)[name].String() + " "
		}
		return text
	}
	info = withoutStreamTimes(info)
	text := pick(info, "last-generated-id", "entries")
	if how.source != peer.Redis62 {
		text += pick(info, "entries-added", "max-deleted-entry-id")
	}
	for _, group := range endpoint.Fields(info)["groups"].Elems {
		text += pick(group, "name", "last-delivered-id", "pending")
		if how.source != peer.Redis62 && !how.withoutEntriesRead {
			text += pick(group, "entries-read")
		}
		for _, consumer := range endpoint.Fields(group)["consumers"].Elems {
			text += pick(consumer, "name", "pending")
		}
	}
	return text
}

func only(server *peer.Server) []*peer.Server { return []*peer.Server{server} }

// startRedisCluster forms a cluster of two primaries, whose slots are not divided as ninegrid's would be.
func startRedisCluster(t *testing.T) (nodes []*peer.Server) {
	var busPort int
	for _, slots := range [][]string{{"0", "3000", "12001", "16383"}, {"3001", "12000"}} {
		earlierBus := busPort
		busPort, _ = peer.FreePort()
		node := startPeer(t, peer.Redis88, "--cluster-enabled", "yes", "--cluster-port", fmt.Sprint(busPort),
			"--repl-diskless-sync-delay", "0")
		c := dial(t, node.Addr)
		mustDo(t, c, append([]string{"CLUSTER", "ADDSLOTSRANGE"}, slots...)...)
		if nodes != nil {
			mustDo(t, c, "CLUSTER", "MEET", "127.0.0.1", fmt.Sprint(nodes[0].Port), fmt.Sprint(earlierBus))
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		eventually(t, "the Redis cluster is up", func() bool { return clusterField(node, "cluster_state") == "ok" })
	}
	return nodes
}
