package integration

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

func importFromRedis(t *testing.T, url string, target *peer.Server, args ...string) (output string, ok bool) {
	cmd := exec.Command(ninegridBinary(t), append([]string{"import", "--from", url, "--port", fmt.Sprint(target.Port)},
		args...)...)
	cmd.Env = append(os.Environ(), "NINEGRID_PASSWORD=for-the-target") // the source must never be sent it
	printed, err := cmd.CombinedOutput()
	return string(printed), err == nil
}

func runLines(t *testing.T, c *resp.Client, lines ...string) {
	t.Helper()
	for _, line := range lines {
		words, err := resp.Split(line)
		if err != nil {
			t.Fatal(err)
		}
		mustDo(t, c, words...)
	}
}

// fillForImport makes keys of every type, small and of several pages.
func fillForImport(t *testing.T, c *resp.Client) {
	const large = 2500
	lines := []string{
		"RPUSH list e#", "SADD set m#", "HSET hash f# v#", "ZADD zset #.1 m#", "GEOADD drivers:large 2.# 48.# #",
		"XADD stream #-1 n #", "SET key:# # EX 1000",
	}
	for i := range large * len(lines) {
		c.Send(strings.Fields(strings.ReplaceAll(lines[i%len(lines)], "#", fmt.Sprint(i)))...)
	}
	if err := c.Flush(); err != nil {
		t.Fatal(err)
	}
	for range large * len(lines) {
		if reply, err := c.Receive(); err != nil || reply.Err() != nil {
			t.Fatal(reply, err)
		}
	}
	runLines(t, c, `SET "\x00\xff {" ""`, "PFADD hll a b c", "SETBIT bits 100000 1", "ZADD odd inf a -inf b 5e-324 c",
		"GEOADD drivers:small 13.4 52.5 a 2.3 48.8 b", "HSET drivers:names a Ann", "EXPIRE hash 5000",
		"XGROUP CREATE stream g 0", "XREADGROUP GROUP g ann COUNT 1200 STREAMS stream >", "XDEL stream 12605-1",
		"XCLAIM stream g bo 0 5-1", "XGROUP CREATECONSUMER stream g cy", "XGROUP CREATE stream late $",
		"XADD emptied MAXLEN 0 7-7 a 1", "XGROUP CREATE unused g $ MKSTREAM",
		"SELECT 3", "RPUSH list a b a", "SADD set 1 2", "PEXPIRE set 900000", "SELECT 0")
}

func TestImportCopiesEveryKeyOfARedis(t *testing.T) {
	t.Parallel()
	redis, ninegrid := startPeer(t, peer.Redis72), startNinegrid(t)
	theirs, ours := &diffServer{t: t, client: dial(t, redis.Addr)}, &diffServer{t: t, client: dial(t, ninegrid.Addr)}
	fillForImport(t, theirs.client)
	output, ok := importFromRedis(t, "redis://"+redis.Addr, ninegrid, "--geo", "drivers:*")
	if want := "2516 keys copied, 2 with the geo index\n"; !ok || output != want {
		t.Fatalf("printed %q, want %q", output, want)
	}
	for key, want := range map[string]int64{"hash": 5000, "key:6": 1000} {
		if got := mustDo(t, ours.client, "TTL", key).Int; got > want || got < want-120 {
			t.Errorf("%s has a TTL of %d, want nearly %d", key, got, want)
		}
	}
	if got := mustDo(t, ours.client, "NEARBY", "drivers:small", "2", "48", "COUNT", "1").String(); got != `["b"]` {
		t.Errorf("NEARBY gave %s", got)
	}
	want, got := theirs.data(), ours.data()
	for key := range want {
		if a, b := got[key], want[key]; a != b {
			for min(len(a), len(b)) > 200 && a[:200] == b[:200] {
				a, b = a[100:], b[100:]
			}
			t.Errorf("%q\n got %.400s\nwant %.400s", key, a, b)
		}
	}
	if len(got) != len(want) {
		t.Errorf("%d keys, want %d", len(got), len(want))
	}
}

func TestImportNamesWhatItCouldNotCopy(t *testing.T) {
	redis, ninegrid := startPeer(t, peer.Redis88), startNinegrid(t, "--databases", "2", "--proto-max-bulk-len", "1mb")
	theirs, ours := dial(t, redis.Addr), dial(t, ninegrid.Addr)
	runLines(t, theirs, "SET plain 1", "SET taken theirs", "ZADD drivers 0.5 a", "HSET user a 1",
		"XADD jobs 1-1 a 1", "XGROUP CREATE jobs g 0", "SETRANGE huge 2000000 x",
		"XREADGROUP GROUP g c STREAMS jobs >", "XDEL jobs 1-1", "SELECT 5", "SET far 1",
		`FUNCTION LOAD "#!lua name=tools\nredis.register_function('one', function() return 1 end)"`,
		"CONFIG SET requirepass p@ss")
	runLines(t, ours, "SET taken ours")
	url := "redis://:p%40ss@" + redis.Addr
	output, ok := importFromRedis(t, url, ninegrid, "--geo", "drivers")
	for _, part := range []string{
		`"taken" in database 0 was not copied: the target has`, `"drivers" in database 0 was copied as a plain`,
		`1 of the IDs pending in group "g"`,
		`"huge" in database 0 was not copied: it holds 2000001 bytes`, "database 5 was not copied", `library "tools"`,
		"4 keys copied",
	} {
		if ok || !strings.Contains(output, part) {
			t.Errorf("want a failure with %q in:\n%s", part, output)
		}
	}
	if got := mustDo(t, ours, "GET", "taken").Text; got != "ours" {
		t.Errorf("a key was overwritten with %q", got)
	}
	importFromRedis(t, url+"/0", ninegrid, "--replace")
	importFromRedis(t, url+"/5", ninegrid)
	if got := mustDo(t, ours, "MGET", "taken", "far").String(); got != `["theirs" "1"]` {
		t.Errorf("got %s", got)
	}
	for url, reason := range map[string]string{
		"redis://" + redis.Addr: "NOAUTH", "redis://" + ninegrid.Addr: "one server", redis.Addr: "must look like",
	} {
		if output, ok := importFromRedis(t, url, ninegrid); ok || !strings.Contains(output, reason) {
			t.Errorf("%s: want %q in %q", url, reason, output)
		}
	}
}
