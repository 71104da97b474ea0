package integration

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

func TestFlagsOverrideVariablesWhichOverrideTheFile(t *testing.T) {
	file := writeFile(t, t.TempDir(), "ninegrid.conf", "# kept\nhz 11\ntimeout 1000\nmaxclients 100\n")
	server := startServer(t, peer.Options{
		Binary: ninegridBinary(t), Args: []string{file, "--maxclients", "300"},
		Env: []string{"NINEGRID_TIMEOUT=2000", "NINEGRID_MAXCLIENTS=200"},
	})
	c := dial(t, server.Addr)
	const want = `["timeout" "2000" "maxclients" "300" "hz" "11"]`
	if got := mustDo(t, c, "CONFIG", "GET", "hz", "timeout", "maxclients").String(); got != want {
		t.Errorf("got %s", got)
	}
	mustDo(t, c, "ACL", "SETUSER", "ada", "on", ">secret", "+@all")
	mustDo(t, c, "CONFIG", "REWRITE")
	server.Args, server.Env = []string{file}, nil
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	c = dial(t, server.Addr)
	mustDo(t, c, "AUTH", "ada", "secret")
	if got := mustDo(t, c, "CONFIG", "GET", "hz", "timeout", "maxclients").String(); got != want {
		t.Errorf("after CONFIG REWRITE: %s", got)
	}
}

func TestTheCommandLineExplainsItself(t *testing.T) {
	file := writeFile(t, t.TempDir(), "bad.conf", "hz 10\nrequirepas hunter2\n")
	for _, row := range []struct {
		args []string
		ok   bool
		want string
	}{
		{[]string{"--help"}, true, "--tls-port"},
		{[]string{"--version"}, true, "ninegrid version"},
		{[]string{"__complete", "--appendfsync", ""}, true, "everysec"},
		{[]string{"--requirepas=hunter2"}, false, `the nearest is "requirepass"`},
		{[]string{file}, false, `the nearest is "requirepass"`},
		{[]string{"--port", "70000"}, false, "port"},
		{[]string{"--user", "ada >hunter2 +nosuch"}, false, "nosuch"},
		{[]string{"improt"}, false, `"import"`},
	} {
		cmd := program(t, ninegridBinary(t), row.args...)
		cmd.Dir = t.TempDir()
		output, err := cmd.CombinedOutput()
		if text := string(output); (err == nil) != row.ok || !strings.Contains(text, row.want) ||
			strings.Contains(text, "hunter2") {
			t.Errorf("%q: %v\n%s", row.args, err, output)
		}
	}
}

func TestSignalsDrainAndTheLogKeepsNoSecrets(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send these signals")
	}
	large := strings.Repeat("x", 16<<20) // more than the sockets hold
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		server := startNinegrid(t, "--requirepass", "hunter2", "--loglevel", "debug", "--appendonly", "no")
		slow, blocked, clumsy := dial(t, server.Addr), dial(t, server.Addr), dial(t, server.Addr)
		mustDo(t, slow, "AUTH", "hunter2")
		mustDo(t, blocked, "AUTH", "hunter2")
		_, _ = clumsy.Conn.Write([]byte("AUTH hunter22\r\nAUTH \"hunter2\r\n"))
		slow.Send("ECHO", large)
		if err := slow.Flush(); err != nil {
			t.Fatal(err)
		}
		eventually(t, "ECHO has run", func() bool {
			return strings.Contains(mustDo(t, blocked, "INFO", "commandstats").Text, "cmdstat_echo")
		})
		blocked.Send("BLPOP", "list", "0")
		if blocked.Flush() != nil || server.Signal(signal) != nil {
			t.Fatal("the server has gone already")
		}
		if reply, err := blocked.Receive(); err == nil {
			t.Errorf("BLPOP got %s", reply)
		}
		if reply, err := slow.Receive(); reply.Text != large {
			t.Errorf("%v cut a reply short: %v", signal, err)
		}
		if err := server.Wait(); err != nil || strings.Contains(server.Output(), "hunter2") {
			t.Errorf("after %v: %v", signal, err)
		}
	}
}

// The order of a scan is that of the hashes, so keys that collide in one process are spread out in the next.
func TestEachProcessHashesKeysItsOwnWay(t *testing.T) {
	const count = 2000
	scans := [][]string{{"SCAN"}, {"SSCAN", "set"}, {"HSCAN", "hash"}, {"ZSCAN", "zset"}}
	orders := func() (orders [][]string) {
		c, n := dial(t, startNinegrid(t).Addr), 0
		for range 4 * count / 1000 {
			sendBatch(t, c, func() []string {
				name := "name:" + strconv.Itoa(n/4)
				n++
				return [][]string{
					{"SET", name, "1"}, {"SADD", "set", name}, {"HSET", "hash", name, "1"}, {"ZADD", "zset", "1", name},
				}[n%4]
			})
		}
		for _, scan := range scans {
			var names []string
			for cursor, more := "0", true; more; more = cursor != "0" {
				page := mustDo(t, c, append(scan, cursor, "MATCH", "name:*", "COUNT", "100")...)
				cursor = page.Elems[0].Text
				for _, item := range page.Elems[1].Elems {
					if item.Text != "1" {
						names = append(names, item.Text)
					}
				}
			}
			if distinct := slices.Compact(slices.Sorted(slices.Values(names))); len(names) != count || len(distinct) != count {
				t.Errorf("%s gave %d names, %d of them distinct", scan[0], len(names), len(distinct))
			}
			orders = append(orders, names)
		}
		return orders
	}
	first, second := orders(), orders()
	for i, scan := range scans {
		if slices.Equal(first[i], second[i]) {
			t.Errorf("%s gives the same order in two processes", scan[0])
		}
	}
}

func TestAHangUpAndAClosedPipeLeaveTheServerRunning(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has neither signal")
	}
	port, err := peer.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	dir, addr := t.TempDir(), "127.0.0.1:"+strconv.Itoa(port)
	cmd := program(t, ninegridBinary(t), "--port", strconv.Itoa(port), "--dir", dir, "--appendonly", "no")
	messages, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	messages.Close()
	eventually(t, "it takes a write", func() bool {
		c, err := resp.Dial(addr)
		if err != nil {
			return false
		}
		defer c.Close()
		reply, _ := c.Do("SET", "k", "v")
		return reply.Text == "OK"
	})
	if err := cmd.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	mustDo(t, dial(t, addr), "APPEND", "k", "w")
	if err := errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()); err != nil {
		t.Fatal(err)
	}
	again := startServer(t, peer.Options{Binary: ninegridBinary(t), Dir: dir, Args: []string{"--appendonly", "no"}})
	if got := mustDo(t, dial(t, again.Addr), "GET", "k").Text; got != "vw" {
		t.Errorf("the key holds %q", got)
	}
}

func TestTheVariablesOfKubernetesServicesAreNoSettings(t *testing.T) {
	env := []string{"NINEGRID_HZ=11"}
	ownWarnings := strings.Count(startNinegrid(t).Output(), "ignoring") // of the variables that the tests themselves take
	for _, service := range []string{"NINEGRID", "NINEGRID_TLS", "NINEGRID_REPLICA_ANNOUNCE", "NINEGRID_HTTP", "NINEGRID_0"} {
		for _, variable := range []string{
			"PORT=tcp://10.96.0.12:6379", "SERVICE_HOST=10.96.0.12", "SERVICE_PORT=6379", "SERVICE_PORT_REDIS=6379",
			"PORT_6379_TCP=tcp://10.96.0.12:6379", "PORT_6379_TCP_ADDR=10.96.0.12", "PORT_6379_TCP_PORT=6379",
			"PORT_6379_TCP_PROTO=tcp", "PORT_53_UDP=udp://[fd00::c]:53",
		} {
			env = append(env, service+"_"+variable)
		}
	}
	server := startServer(t, peer.Options{Binary: ninegridBinary(t), Env: env})
	got := mustDo(t, dial(t, server.Addr), "CONFIG", "GET", "hz", "tls-port").String()
	if got != `["tls-port" "0" "hz" "11"]` || strings.Count(server.Output(), "ignoring") != ownWarnings {
		t.Errorf("the settings are %s", got)
	}
}

func TestUsersAndTheirRulesComeBackAfterAKill(t *testing.T) {
	server := startNinegrid(t)
	c := dial(t, server.Addr)
	mustDo(t, c, "ACL", "SETUSER", "ada", "on", ">secret", "~*", "+@all")
	mustDo(t, c, "CONFIG", "SET", "requirepass", "hunter2")
	mustDo(t, c, "AUTH", "ada", "secret")
	mustDo(t, c, "RULE.SET", "events", "count", "DO", "2", "INCR", "seen")
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	c = dial(t, server.Addr)
	if reply, _ := c.Do("GET", "seen"); !strings.HasPrefix(reply.Text, "NOAUTH") {
		t.Errorf("without the password: %s", reply)
	}
	mustDo(t, c, "AUTH", "hunter2")
	eventually(t, "the data is loaded", func() bool { return infoNumber(t, c, "loading") == 0 })
	mustDo(t, c, "XADD", "events", "*", "n", "1")
	eventually(t, "the rule has run", func() bool { return mustDo(t, c, "GET", "seen").Text == "1" })
}
