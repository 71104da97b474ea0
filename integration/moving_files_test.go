package integration

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/peer"
)

var recordRDB = flag.Bool("record-rdb", false, "have the real servers write the files in internal/rdb/testdata again")

// savedDump has a server save, and returns its file.
func savedDump(t *testing.T, server *peer.Server) []byte {
	mustDo(t, dial(t, server.Addr), "SAVE")
	content, err := os.ReadFile(filepath.Join(server.Dir, "dump.rdb"))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func recordDump(t *testing.T, name string, content []byte) {
	if *recordRDB {
		if err := os.WriteFile("../internal/rdb/testdata/"+name+".rdb", content, 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// folderWithDump returns a new folder, and the path of the dump.rdb in it.
func folderWithDump(t *testing.T, content []byte) (dir, path string) {
	dir = t.TempDir()
	path = filepath.Join(dir, "dump.rdb")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return dir, path
}

func TestRedisFilesAndPayloadsLoadEqualToTheirSource(t *testing.T) {
	forEachSource(t, func(t *testing.T, release peer.Release, redis *peer.Server) {
		how, theirs := comparison{source: release, exactDeadlines: true}, dial(t, redis.Addr)
		fillEveryEncoding(t, theirs, release)
		recordDump(t, string(release), savedDump(t, redis))
		runLines(t, theirs, "XDEL stream 6-1", "CONFIG SET maxmemory-policy allkeys-lfu") // 6-1 stays pending
		dump := savedDump(t, redis)
		dir, path := folderWithDump(t, dump)

		started := startServer(t, peer.Options{Binary: ninegridBinary(t), Dir: dir})
		how.check(t, only(started), only(redis))

		imported := startNinegrid(t)
		if output, ok := importFromRedis(t, path, imported, "--geo", "drivers:*"); !ok || !strings.Contains(output, ", 1 with") {
			t.Error(output)
		}
		how.check(t, only(imported), only(redis))

		restored := startNinegrid(t)
		restoreEveryKey(t, redis, restored)
		how.check(t, only(restored), only(redis))

		// From now on the folder's own files count.
		mustDo(t, dial(t, started.Addr), "DEL", "hll")
		mustDo(t, theirs, "DEL", "hll")
		started.Kill()
		if err := started.Restart(); err != nil {
			t.Fatal(err)
		}
		how.check(t, only(started), only(redis))
		if now, _ := os.ReadFile(path); !bytes.Equal(now, dump) {
			t.Error("dump.rdb was changed")
		}
	})
}

func restoreEveryKey(t *testing.T, source, target *peer.Server) {
	from, to := dial(t, source.Addr), dial(t, target.Addr)
	for _, db := range []string{"0", "3"} {
		mustDo(t, from, "SELECT", db)
		mustDo(t, to, "SELECT", db)
		for _, key := range mustDo(t, from, "KEYS", "*").Strings() {
			payload, deadline := mustDo(t, from, "DUMP", key).Text, "0"
			if key == "expiring" {
				deadline = "4102444800123"
			}
			for _, damaged := range []string{payload[:len(payload)-1], payload[:1] + "!" + payload[1:]} {
				if reply, _ := to.Do("RESTORE", key, "0", damaged); reply.Text != "ERR DUMP payload version or checksum are wrong" {
					t.Errorf("a damaged payload of %q gave %s", key, reply)
				}
			}
			mustDo(t, to, "RESTORE", key, deadline, payload, "ABSTTL")
		}
	}
}

func TestKeysTooLargeForOnePayloadAreImportedInPieces(t *testing.T) {
	redis := startPeer(t, peer.Redis88, "--rdbcompression", "no")
	ninegrid, theirs := startNinegrid(t, "--proto-max-bulk-len", "1mb"), dial(t, redis.Addr)
	for i := range 5 {
		for _, line := range []string{"RPUSH list @", "SADD set @", "HSET hash # @", "ZADD zset #.1 @", "XADD stream #-1 n @"} {
			mustDo(t, theirs, strings.Fields(strings.NewReplacer("#", fmt.Sprint(i), "@", strings.Repeat(fmt.Sprint(i), 250_000)).Replace(line))...)
		}
	}
	runLines(t, theirs, "XGROUP CREATE stream g 0", "XREADGROUP GROUP g ann COUNT 2 STREAMS stream >", "EXPIRE set 9000",
		"HEXPIRE hash 9000 FIELDS 1 3")
	_, path := folderWithDump(t, savedDump(t, redis))
	if output, ok := importFromRedis(t, path, ninegrid); !ok {
		t.Fatal(output)
	}
	comparison{source: peer.Redis88, exactDeadlines: true}.check(t, only(ninegrid), only(redis))
}

// refusedStart returns what a server says that does not start, having checked that it stored no keys.
func refusedStart(t *testing.T, dir string, args ...string) string {
	t.Helper()
	before, _ := filepath.Glob(filepath.Join(dir, "*"))
	server, err := peer.Start(peer.Options{Binary: ninegridBinary(t), Dir: dir, Args: args})
	if err == nil {
		server.Kill()
		t.Fatal("the server started")
	}
	after, _ := filepath.Glob(filepath.Join(dir, "*"))
	if added := slices.DeleteFunc(after, func(path string) bool {
		return slices.Contains(before, path) || filepath.Base(path) == "lock" || filepath.Base(path) == "cluster"
	}); len(added) > 0 {
		t.Errorf("the server left %v", added)
	}
	return err.Error()
}

func wantParts(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			t.Errorf("want %q in:\n%s", part, output)
		}
	}
}

func readTestDump(t *testing.T) []byte {
	dump, err := os.ReadFile("../internal/rdb/testdata/redis-7.2.8.rdb")
	if err != nil {
		t.Fatal(err)
	}
	return dump
}

func TestADamagedRedisFileChangesNothing(t *testing.T) {
	dump, ninegrid := readTestDump(t), startNinegrid(t)
	for reason, content := range map[string][]byte{
		fmt.Sprintf("offset %d: the data ends too early", len(dump)-100): dump[:len(dump)-100],
		fmt.Sprintf("offset %d: the checksum is wrong", len(dump)):       bytes.Replace(dump, []byte("expiring"), []byte("exploded"), 1),
		fmt.Sprintf("offset %d: more follows", len(dump)):                append(slices.Clip(dump), "*1\r\n$4\r\nPING\r\n"...),
		"offset 0: this is not an RDB file":                              []byte("id,lon,lat\n"),
	} {
		dir, path := folderWithDump(t, content)
		wantParts(t, refusedStart(t, dir), "dump.rdb: "+reason, "nothing was loaded")
		output, ok := importFromRedis(t, path, ninegrid)
		wantParts(t, output, "dump.rdb: "+reason, "nothing was imported")
		if keys := mustDo(t, dial(t, ninegrid.Addr), "INFO", "keyspace").Text; ok || strings.Contains(keys, "db") {
			t.Errorf("%s: the import succeeded, or left %s", reason, keys)
		}
	}
}

func TestAFirstStartRefusesWhatItWouldLose(t *testing.T) {
	dir, _ := folderWithDump(t, readTestDump(t))
	wantParts(t, refusedStart(t, dir, "--databases", "2"), "keys in database 3")
	wantParts(t, refusedStart(t, dir, "--cluster-enabled", "yes"), "import --from")
	for _, release := range []peer.Release{peer.Redis62, peer.Redis88} {
		redis := startPeer(t, release, "--appendonly", "yes")
		savedDump(t, redis)
		redis.Kill()
		wantParts(t, refusedStart(t, redis.Dir), "Redis's append-only log", "run SAVE")
	}
}

func TestWhatOnlyRedisHasIsNamed(t *testing.T) {
	redis, ninegrid := startPeer(t, peer.Redis88), startNinegrid(t)
	runLines(t, dial(t, redis.Addr), "VADD vectors VALUES 2 1 0.5 a", "ARSET array 5 text 7 0.5 a-much-longer-text",
		"ARINSERT array x", "SET plain 1", "XADD jobs IDMP producer 1 * a 1", "XADD queue 1-1 a 1", "XGROUP CREATE queue g 0",
		"XREADGROUP GROUP g ann STREAMS queue >", "XNACK queue g FAIL IDS 1 1-1",
		`FUNCTION LOAD "#!lua name=tools\nredis.register_function('one', function() return 1 end)"`)
	dump := savedDump(t, redis)
	recordDump(t, "only-in-redis", dump)
	dir, path := folderWithDump(t, dump)
	wantParts(t, refusedStart(t, dir), "which ninegrid lacks", "import --from")
	output, ok := importFromRedis(t, path, ninegrid)
	wantParts(t, output, `"vectors" in database 0 was not copied: ninegrid has no type "vectorset"`,
		`no type "array"`, `library "tools"`, "3 keys copied")
	claimed := mustDo(t, dial(t, ninegrid.Addr), "XAUTOCLAIM", "queue", "g", "bo", "3600000", "0", "JUSTID").String()
	if ok || claimed != `["0-0" ["1-1"] []]` {
		t.Errorf("success: %t; a released entry must be free to claim, but XAUTOCLAIM gave %s", ok, claimed)
	}
}

func TestAStockRedisConfStarts(t *testing.T) {
	for _, release := range []peer.Release{peer.Redis62, peer.Redis72, peer.Redis88} {
		stock, err := os.ReadFile(filepath.Join(filepath.Dir(peerProgram(t, release, "server")), "../etc/redis.conf"))
		if err != nil {
			t.Fatal(err)
		}
		dir, path := folderWithDump(t, readTestDump(t))
		conf := filepath.Join(t.TempDir(), "redis.conf")
		if err := cmp.Or(os.WriteFile(conf, append(stock, "dbfilename other.rdb\n"...), 0o600),
			os.Rename(path, filepath.Join(dir, "other.rdb"))); err != nil {
			t.Fatal(err)
		}
		server := startServer(t, peer.Options{Binary: ninegridBinary(t), Dir: dir, Args: []string{conf}})
		c := dial(t, server.Addr)
		got := mustDo(t, c, "CONFIG", "GET", "save").String() + mustDo(t, c, "GET", "int8").String()
		if want := `["save" "3600 1 300 100 60 10000"]"-100"`; got != want {
			t.Errorf("%s: got %s, want %s", release, got, want)
		}
		if err := server.Stop(); err != nil || strings.Count(server.Output(), "ignoring") != 1 {
			t.Errorf("%s: want one notice, got %v and:\n%s", release, err, server.Output())
		}
	}
}
