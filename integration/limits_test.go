package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

var soak = flag.Duration("soak", 0, "run the tests of memory at full size, and churn ids for this long")

// memoryOf reads VmRSS, or its peak VmHWM, as the kernel counts it.
func memoryOf(t *testing.T, server *peer.Server, field string) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.PID()))
	match := regexp.MustCompile(field + `:\s*(\d+) kB`).FindSubmatch(status)
	if err != nil || match == nil {
		t.Skip("this system does not report resident memory in /proc")
	}
	kilobytes, _ := strconv.Atoi(string(match[1]))
	return kilobytes << 10
}

// plainBinary is the server without the race detector, whose own memory would swamp the server's.
func plainBinary(t *testing.T) string {
	if !hasRaceDetector() {
		return ninegridBinary(t)
	}
	binary := ninegridBinary(t) + "-plain"
	outputOf(t, program(t, "go", "build", "-buildvcs=false", "-o", binary, "../cmd/ninegrid"))
	return binary
}

// sendBatch pipelines a thousand commands, and reports whether one was refused for want of memory.
func sendBatch(t *testing.T, c *resp.Client, next func() []string) (full bool) {
	const batch = 1000
	for range batch {
		c.Send(next()...)
	}
	_ = c.Conn.SetDeadline(time.Now().Add(waitTimeout))
	if err := c.Flush(); err != nil {
		t.Fatal(err)
	}
	for range batch {
		reply, err := c.Receive()
		if refused := strings.HasPrefix(reply.Text, "OOM"); err != nil || reply.Err() != nil && !refused {
			t.Fatal(reply, err)
		} else if refused {
			full = true
		}
	}
	return full
}

func infoNumber(t *testing.T, c *resp.Client, field string) int {
	n, _ := strconv.Atoi(peer.ParseInfo(mustDo(t, c, "INFO").Text)[field])
	return n
}

func TestResidentMemoryFollowsMaxMemory(t *testing.T) {
	const limit = 256 << 20
	random, padding := rand.New(rand.NewPCG(1, 1)), strings.Repeat("x", 8000)
	place := func() string { return strconv.FormatFloat(random.Float64(), 'f', 6, 64) }
	for name, write := range map[string]func(id string, n int) []string{
		"mixed sizes": func(id string, _ int) []string { return []string{"SET", id, padding[:random.IntN(len(padding))]} },
		"tiny":        func(id string, _ int) []string { return []string{"SET", id, "v", "EX", "9000"} },
		"hashes":      func(id string, _ int) []string { return []string{"HSET", id, "name", id, "bio", padding[:90]} },
		"lists":       func(id string, n int) []string { return []string{"RPUSH", strconv.Itoa(n / 500), id + padding[:40]} },
		"sets":        func(id string, n int) []string { return []string{"SADD", strconv.Itoa(n / 5000), id} },
		"sorted sets": func(id string, n int) []string { return []string{"ZADD", strconv.Itoa(n / 5000), place(), id} },
		"streams":     func(id string, n int) []string { return []string{"XADD", strconv.Itoa(n / 500), "*", id, padding[:90]} },
		"small geo": func(id string, n int) []string {
			return []string{"GEOUPDATE", strconv.Itoa(n / 3), place(), place(), id}
		},
		"large geo": func(id string, n int) []string {
			return []string{"GEOUPDATE", strconv.Itoa(n / 1e6), place(), place(), id, "EX", "9000", "FIELDS", "1", "f", id}
		},
	} {
		if *soak == 0 && name != "mixed sizes" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			logged, refills := "no", 2
			if *soak > 0 {
				logged, refills = "yes", 3
			}
			server := startServer(t, peer.Options{
				Binary: plainBinary(t), Args: []string{"--maxmemory", "256mb", "--appendonly", logged},
			})
			c, n := dial(t, server.Addr), 0
			next := func() []string { n++; return write("id:"+strconv.Itoa(n), n) }
			check := func() {
				if peak := memoryOf(t, server, "VmHWM"); peak > limit*3/2 {
					t.Fatalf("%d MB resident after %d writes", peak>>20, n)
				}
			}
			for !sendBatch(t, c, next) {
				check()
			}
			mustDo(t, c, "CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
			for toFill := n; n < refills*toFill; check() {
				if sendBatch(t, c, next) {
					t.Fatal("a write was refused although keys can be evicted")
				}
			}
			t.Logf("%d writes, %d keys evicted, at most %d MB resident",
				n, infoNumber(t, c, "evicted_keys"), memoryOf(t, server, "VmHWM")>>20)
		})
	}
}

// Every id is new, and the oldest is removed or expires, so the data's size is constant.
func TestChurningIDsLevelsOff(t *testing.T) {
	const alive, leastRounds = 20_000, 10
	server := startServer(t, peer.Options{Binary: plainBinary(t), Args: []string{"--appendonly", "no"}})
	c, random, step := dial(t, server.Addr), rand.New(rand.NewPCG(1, 1)), 0
	next := func() []string {
		step++
		id, place := step/3, strconv.FormatFloat(random.Float64()*80, 'f', 5, 64)
		switch step % 3 {
		case 0:
			return []string{"GEOUPDATE", "riders", place, place, strconv.Itoa(id), "FIELDS", "1", "trip", place}
		case 1:
			return []string{"GEOUPDATE", "drivers", place, place, strconv.Itoa(id), "PX", "20"}
		}
		return []string{"ZREM", "riders", strconv.Itoa(id - alive)}
	}
	var resident, dataset []int
	for start := time.Now(); len(resident) < leastRounds || time.Since(start) < *soak; {
		for range 3 * alive / 1000 {
			sendBatch(t, c, next)
		}
		resident = append(resident, memoryOf(t, server, "VmRSS"))
		dataset = append(dataset, int(mustDo(t, c, "MEMORY", "USAGE", "riders").Int))
	}
	half := len(resident) / 2
	for name, figures := range map[string][]int{"resident memory": resident, "the key": dataset} {
		early, late := slices.Max(figures[:half]), slices.Min(figures[len(figures)-half/2:])
		t.Logf("%s: %d, then %d bytes after %d ids", name, early, late, step/3)
		if late > early*5/4 {
			t.Errorf("%s keeps growing", name)
		}
	}
}

func TestIdleAndSlowClientsLeaveOthersServed(t *testing.T) {
	const idle, each = 10_000, 50
	server := startServer(t, peer.Options{Binary: plainBinary(t), Args: []string{"--maxclients", "11000"}})
	c := dial(t, server.Addr)
	mustDo(t, c, "SET", "big", strings.Repeat("x", 256<<10))
	send := func(text string) {
		if _, err := dial(t, server.Addr).Conn.Write([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	for i := range idle {
		if conn, err := resp.Dial(server.Addr); err != nil && strings.Contains(err.Error(), "too many open files") {
			t.Skipf("only %d files can be open", i)
		} else if err != nil {
			t.Fatal(err)
		} else {
			defer conn.Close()
		}
	}
	for range each {
		send(strings.Repeat("GET big\r\n", 4000))                    // asks for a gigabyte and reads none
		send("*3\r\n$3\r\nSET\r\n$3\r\nbig\r\n$500000000\r\nand so") // promises half of one and stalls
		send("*1000000\r\n$3\r\nDEL\r\n")
		send("*3\r\n$3\r\nSET\r\n$3\r\nbig\r\n$600000000\r\n") // is refused
	}
	eventually(t, "all are connected", func() bool { return infoNumber(t, c, "connected_clients") == 1+idle+3*each })
	for i := range 100 {
		mustDo(t, c, "GEOUPDATE", "drivers", "1", "1", strconv.Itoa(i))
	}
	if got := mustDo(t, dial(t, server.Addr), "NEARBY", "drivers", "1", "1", "1", "m"); len(got.Elems) != 100 {
		t.Errorf("got %s", got)
	}
	peak := memoryOf(t, server, "VmHWM")
	t.Logf("at most %d MB resident", peak>>20)
	if peak > 256<<20 {
		t.Error("that is more than 256")
	}
}

// fillGeo adds members with fields to the key "g".
func fillGeo(t *testing.T, c *resp.Client, members int) {
	random, n := rand.New(rand.NewPCG(1, 1)), 0
	place := func() string { return strconv.FormatFloat(random.Float64(), 'f', 6, 64) }
	for range members / 1000 {
		if sendBatch(t, c, func() []string {
			n++
			return []string{"GEOUPDATE", "g", place(), place(), "driver:" + strconv.Itoa(n), "FIELDS", "1", "status", "free"}
		}) {
			t.Fatal("the members do not fit")
		}
	}
}

func checkPeak(t *testing.T, server *peer.Server, maxMemory int) {
	peak, promised := memoryOf(t, server, "VmHWM"), max(maxMemory*3/2, maxMemory+80<<20)
	t.Logf("at most %d MB resident", peak>>20)
	if peak > promised {
		t.Errorf("that is more than %d", promised>>20)
	}
}

func TestResidentMemoryBoundsWatchGroups(t *testing.T) {
	const groups, players = 10, 3000
	server := startServer(t, peer.Options{Binary: plainBinary(t), Args: []string{"--maxmemory", "100mb"}})
	c, random := dial(t, server.Addr), rand.New(rand.NewPCG(1, 1))
	mustDo(t, c, "GRID.CREATE", "w", "100")
	var names []string
	for i := range players {
		names = append(names, "player:"+strconv.Itoa(i))
		mustDo(t, c, "GRID.MOVE", "w", names[i], strconv.Itoa(random.IntN(100)), strconv.Itoa(random.IntN(100)))
	}
	for i := range 3 * groups {
		group, observers := strconv.Itoa(i), []int{players, 300, 30}[i/groups]
		mustDo(t, c, append([]string{"GRID.WATCH", "w", group, "ENTITIES", strconv.Itoa(observers)}, names[:observers]...)...)
		reply, err := c.Do("GRID.POLL", "w", group, "0", "PACKED")
		if refused := strings.HasPrefix(reply.Text, "OOM"); err != nil || reply.Err() != nil && (!refused || observers == 30) {
			t.Fatalf("%d observers: %.200s, %v", observers, reply, err)
		}
	}
	checkPeak(t, server, 100<<20)
}

func TestResidentMemoryBoundsUnreadReplies(t *testing.T) {
	members, maxMemory := 200_000, 64<<20
	if *soak > 0 {
		members, maxMemory = 1_000_000, 300<<20
	}
	server := startServer(t, peer.Options{Binary: plainBinary(t), Args: []string{"--maxmemory", strconv.Itoa(maxMemory)}})
	c := dial(t, server.Addr)
	fillGeo(t, c, members)
	t.Logf("%d MB resident with the data alone", memoryOf(t, server, "VmRSS")>>20)
	const readers = 8
	query := []string{"NEARBY", "g", "0.5", "0.5", "500", "km", "COUNT", strconv.Itoa(members), "WITHDIST", "WITHCOORD", "WITHFIELDS"}
	if rows := len(mustDo(t, c, query...).Elems); rows != members {
		t.Fatalf("one such reply has %d rows", rows)
	}
	for range readers {
		reader := dial(t, server.Addr)
		reader.Send(query...)
		if err := reader.Flush(); err != nil {
			t.Fatal(err)
		}
	}
	eventually(t, "all have run", func() bool {
		return strings.Contains(mustDo(t, c, "INFO", "commandstats").Text, fmt.Sprintf("cmdstat_nearby:calls=%d,", 1+readers))
	})
	t.Log(regexp.MustCompile(`cmdstat_nearby.*`).FindString(mustDo(t, c, "INFO", "commandstats").Text))
	mustDo(t, c, "GEOUPDATE", "g", "1", "1", "driver:1")
	checkPeak(t, server, maxMemory)
}

func TestResidentMemoryFallsWithTheData(t *testing.T) {
	t.Parallel()
	// The runtime keeps about 10 MB in its own tables and in spans that are partly used, and up to as much again in free
	// pages that even debug.FreeOSMemory passes over.
	const members, residue = 1_000_000, 24 << 20
	for name, kind := range map[string]struct{ add, remove func(id string) []string }{
		"geo": {
			func(id string) []string {
				return []string{"GEOUPDATE", "g", "2." + id, "48." + id[len(id)/2:], "driver:" + id, "FIELDS", "1", "trip", id}
			},
			func(id string) []string { return []string{"ZREM", "g", "driver:" + id} },
		},
		"grid": {
			func(id string) []string {
				return []string{"GRID.MOVE", "w", "player:" + id, id[:len(id)/2] + "0", id[len(id)/2:], "FIELDS", "1", "hp", id}
			},
			func(id string) []string { return []string{"GRID.DEL", "w", "player:" + id} },
		},
	} {
		t.Run(name, func(t *testing.T) {
			start := func() (*peer.Server, *resp.Client) {
				server := startServer(t, peer.Options{Binary: plainBinary(t), Args: []string{"--appendonly", "no"}})
				c := dial(t, server.Addr)
				mustDo(t, c, "GRID.CREATE", "w", "10")
				return server, c
			}
			send := func(c *resp.Client, count int, id func(int) int, command func(string) []string) {
				for n := 0; n < count; {
					sendBatch(t, c, func() []string { n++; return command(strconv.Itoa(id(n - 1))) })
				}
			}
			fresh, c := start()
			send(c, members/20, func(n int) int { return 20 * n }, kind.add)
			server, c := start()
			send(c, members, func(n int) int { return n }, kind.add)
			full, aim := memoryOf(t, server, "VmRSS"), memoryOf(t, fresh, "VmRSS")+residue
			send(c, members/20*19, func(n int) int { return n/19*20 + n%19 + 1 }, kind.remove)
			removed := time.Now()
			eventually(t, "the memory is released", func() bool { return memoryOf(t, server, "VmRSS") < aim })
			t.Logf("%d MB, then %d MB after %v; a fresh server takes %d MB", full>>20, memoryOf(t, server, "VmRSS")>>20,
				time.Since(removed).Round(time.Second/10), memoryOf(t, fresh, "VmRSS")>>20)
			if full < aim*3/2 {
				t.Error("the data is too small to tell")
			}
		})
	}
}
