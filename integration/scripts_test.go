package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// asScript makes one EVAL of some commands, which returns their replies and declares no keys.
func asScript(commands [][]string) []string {
	args := []string{"EVAL", `local replies, at = {}, 1
		while at <= #ARGV do
			replies[#replies + 1] = redis.pcall(unpack(ARGV, at + 1, at + ARGV[at]))
			at = at + ARGV[at] + 1
		end
		return replies`, "0"}
	for _, command := range commands {
		args = append(append(args, fmt.Sprint(len(command))), command...)
	}
	return args
}

func TestLibrariesThatUseScripts(t *testing.T) {
	t.Parallel()
	sources, err := filepath.Abs("testdata/libraries")
	if err != nil {
		t.Fatal(err)
	}
	binary, built := filepath.Join(t.TempDir(), "main.exe"), sync.Once{}
	for library, file := range map[string]string{
		"redis-py": "lock.py", "celery": "tasks.py", "bullmq": "bullmq.mjs", "rate-limiter-flexible": "limiter.mjs",
		"asynq": "main.go", "redsync": "main.go",
	} {
		t.Run(library, func(t *testing.T) {
			t.Parallel()
			var cmd *exec.Cmd
			switch path := filepath.Join(sources, file); filepath.Ext(file) {
			case ".py":
				installed(t, "redis-py/bin/celery")
				cmd = program(t, installed(t, "redis-py/bin/python"), path)
			case ".mjs":
				installed(t, "node/node_modules/"+library)
				cmd = runnerOf(t, "ioredis", string(mustRead(t, path)))()
			default:
				build := goBuild(t, binary, path)
				build.Dir = filepath.Dir(installed(t, "go-libraries/go.sum"))
				built.Do(func() { outputOf(t, build) })
				cmd = program(t, binary, library)
			}
			server := startNinegrid(t)
			cmd.Env = append(os.Environ(), "REDIS_URL=redis://"+server.Addr)
			if got := outputOf(t, cmd); !strings.HasSuffix(got, "done\n") {
				t.Errorf("it printed %q", got)
			}
			if stats := mustDo(t, dial(t, server.Addr), "INFO", "commandstats").Text; !strings.Contains(stats, "cmdstat_eval") {
				t.Errorf("it ran no script:\n%s", stats)
			}
		})
	}
}

func wantInReply(t *testing.T, c *resp.Client, part string, args ...string) {
	t.Helper()
	if reply, err := c.Do(args...); err != nil || !strings.Contains(spell(reply), part) {
		t.Errorf("%.200q gave %.300s, %v; want %s", args, spell(reply), err, part)
	}
}

// startLooping sends a script, and returns its connection once the server is busy with it.
func startLooping(t *testing.T, server *peer.Server, script string) *resp.Client {
	t.Helper()
	looping, other := dial(t, server.Addr), dial(t, server.Addr)
	looping.Send("EVALSHA", mustDo(t, other, "SCRIPT", "LOAD", script).Text, "1", "kept")
	if err := looping.Flush(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "others get BUSY", func() bool {
		reply, _ := other.Do("EVAL", "return 1", "0")
		return strings.HasPrefix(reply.Text, "BUSY ")
	})
	return looping
}

func TestRunawayScriptsLeaveTheServerUpAndItsDataWhole(t *testing.T) {
	t.Parallel()
	const limit, mostResident = 4 << 20, 160 << 20
	server := startServer(t, peer.Options{Binary: plainBinary(t),
		Args: []string{"--script-memory-limit", fmt.Sprint(limit), "--busy-reply-threshold", "10"}})
	c := dial(t, server.Addr)
	mustDo(t, c, "SET", "kept", "whole")
	const cycle = "local t = {} for i = 1, 15 do t = {t, t, t, t, t, t} end "
	for _, script := range []string{
		"local s = 'x' while true do s = s .. s end",
		"local s = 'x' " + strings.Repeat("s = s .. s ", 40),
		"while true do pcall(string.rep, 'x', 1e12) end",
		"local t = {} for i = 1, 1e12 do t[i] = i end",
		"local t = {} for i = 1, 1e12 do t[i * 1000] = {a = i} end",
		"local t = {} for i = 1, 1e12 do t['key' .. i] = 1 t['key' .. i] = nil end",
		"local f while true do local g = f f = function() return g end end",
		"local t = {} while true do t = {t, coroutine.create(function() end)} end",
		"local s = ('x'):rep(1e5) return s:gsub('.', s)",
		"local s = ('x'):rep(1e5) local t = {} for i = 1, 7000 do t[i] = s end return redis.call('rpush', 'l', unpack(t))",
		"return cjson.decode('[' .. ('{\"a\":1},'):rep(2e5) .. '1]')",
		"local s = ('x'):rep(1e4) while true do redis.call('set', 'scratch', s) end",
		cycle + "return t", cycle + "return cjson.encode(t)", cycle + "return cmsgpack.pack(t)",
	} {
		wantInReply(t, c, "-OOM the script needs more than script-memory-limit (4194304 bytes)", "EVALSHA",
			mustDo(t, c, "SCRIPT", "LOAD", script).Text, "0")
	}
	mustDo(t, c, "CONFIG", "SET", "script-memory-limit", "32mb")
	for script, want := range map[string]string{
		"local function f() return 1 + f() end f()":                                 "stack overflow",
		"local function f() assert(pcall(f)) end f()":                               "stack overflow",
		"local function f() coroutine.wrap(f)() end f()":                            "stack overflow",
		"return setmetatable({}, {__index = function(t) return t.x + 1 end}).x":     "stack overflow",
		"return ('a'):rep(1e5):find(('a?'):rep(1e5))":                               "pattern too complex",
		"return cmsgpack.unpack(('\\145'):rep(1e5))":                                "nested too deeply",
		"return " + strings.Repeat("{", 1e4) + strings.Repeat("}", 1e4):             "too many syntax levels",
		"--" + strings.Repeat("x", 1<<20):                                           "longer than",
		"local s = '' for i = 1, 100 do s = ('x'):rep(1e6) .. i end return #s":      ":1000003", // garbage does not count
		"local t = {} for i = 1, 50 do t[i * 1000000] = i end return table.maxn(t)": ":50000000",
	} {
		wantInReply(t, c, want, "EVAL", script, "0")
	}
	for _, script := range []string{
		"redis.call('get', 'kept') while true do end",
		"local function f() return f() end while true do pcall(f) end",
		"while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
		"return ('a'):rep(1000):find(('.-'):rep(20) .. 'b')",
	} {
		looping := startLooping(t, server, script)
		wantInReply(t, c, "-BUSY ", "GET", "kept")
		wantInReply(t, c, "+OK", "SCRIPT", "KILL")
		if reply, err := looping.Receive(); !strings.HasPrefix(reply.Text, "ERR Script killed by user") {
			t.Errorf("%s gave %v, %v", script, reply, err)
		}
	}
	wantInReply(t, c, "whole", "EVAL", "return redis.call('get', 'kept')", "0")
	if runtime.GOOS == "linux" && memoryOf(t, server, "VmHWM") > mostResident {
		t.Errorf("the server has held %d bytes", memoryOf(t, server, "VmHWM"))
	}
}

func TestAScriptThatWroteAndLoopsEndsWithTheServerAndLeavesNothing(t *testing.T) {
	t.Parallel()
	server := startNinegrid(t, "--busy-reply-threshold", "10", "--save", "3600 1")
	mustDo(t, dial(t, server.Addr), "SET", "kept", "whole")
	// The second script is confined to its key.
	scripts := []string{"redis.call('set', 'kept', 'torn') while true do end",
		"redis.call('set', KEYS[1], 'torn') return ('a'):rep(1000):find(('.-'):rep(20) .. 'b')"}
	for i, stop := range []func(*resp.Client){
		func(c *resp.Client) { _, _ = c.Do("SHUTDOWN", "NOSAVE"); _ = server.Wait() }, // success has no reply
		func(*resp.Client) { _ = server.Stop() },                                      // it reports that it took no snapshot
	} {
		startLooping(t, server, scripts[i])
		c := dial(t, server.Addr)
		wantInReply(t, c, "-UNKILLABLE ", "SCRIPT", "KILL")
		wantInReply(t, c, "-BUSY ", "SHUTDOWN")
		stop(c)
		if err := server.Restart(); err != nil {
			t.Fatal(err)
		}
		wantInReply(t, dial(t, server.Addr), "whole", "GET", "kept")
	}
}

func TestScriptsKeepToTheSlotsOfTheirNode(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 2, 0)
	r := cluster.router()
	own, near, far := keyIn("k", 0, 4), keyIn("k", 1, 4), keyIn("k", 3, 4)
	const set = "redis.call('set', KEYS[1], 1) return redis.call('incr', ARGV[1])"
	for _, test := range [][]string{
		{":1", set, "1", own, near},
		{":1", set, "1", far, "{" + far + "}x"},
		{"non local key", set, "1", own, far},
		{"same slot", "#!lua\n" + set, "1", own, near},
		{":2", "#!lua flags=allow-cross-slot-keys\n" + set, "1", own, near},
		{"'no-cluster' flag", "#!lua flags=no-cluster\nreturn 1", "1", own},
		{"CROSSSLOT", "return 1", "2", own, far},
	} {
		var replies string
		for _, addr := range cluster.addrs() {
			reply, err := r.at(addr, append([]string{"EVAL"}, test[1:]...)...)
			replies += fmt.Sprint(spell(reply), err, "\n")
		}
		if !strings.Contains(replies, test[0]) || test[0] != "CROSSSLOT" && strings.Count(replies, "-MOVED ") != 1 {
			t.Errorf("the nodes answered %q with\n%s", test[1:], replies)
		}
	}
}
