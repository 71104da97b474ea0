package integration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// rounds returns the number in an environment variable, by which a quick test becomes a long one.
func rounds(t testing.TB, variable string, quick int) int {
	t.Helper()
	text := os.Getenv(variable)
	if text == "" {
		return quick
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		t.Fatalf("%s must be a positive number", variable)
	}
	return n
}

// infoField returns one field of INFO, or the empty text.
func infoField(t testing.TB, c *resp.Client, name string) string {
	t.Helper()
	return peer.ParseInfo(mustDo(t, c, "INFO").Text)[name]
}

// A ledgerWriter numbers its steps from 1. Each step leaves its number in several keys of several types, so the
// counter alone says what all of them must hold.
type ledgerWriter struct {
	name string
	// plain steps are one command, which takes the shared path into the geo key. Others are a transaction or a script.
	plain, script bool
	acked, sent   int
}

const (
	ledgerWindow = 50
	ledgerPlaces = "places"
)

func (w *ledgerWriter) step(n int) [][]string {
	text := strconv.Itoa(n)
	if w.plain {
		return [][]string{{"GEOUPDATE", ledgerPlaces, fmt.Sprint(n%170, ".5"), "10", w.name + ":" + text}}
	}
	commands := [][]string{
		{"INCR", w.name + ":count"},
		{"RPUSH", w.name + ":list", text},
		{"LTRIM", w.name + ":list", strconv.Itoa(-ledgerWindow), "-1"},
		{"HINCRBY", "totals", w.name, text},
		{"SET", w.name + ":text", strings.Repeat(text+" ", 100)},
		{"ZINCRBY", "scores", "1", w.name},
	}
	if w.script {
		return [][]string{asScript(commands)}
	}
	return append(append([][]string{{"MULTI"}}, commands...), []string{"EXEC"})
}

// write goes on until the connection breaks.
func (w *ledgerWriter) write(t *testing.T, c *resp.Client, depth int) {
	for {
		for range depth {
			w.sent++
			for _, command := range w.step(w.sent) {
				c.Send(command...)
			}
		}
		if c.Flush() != nil {
			return
		}
		for ; w.acked < w.sent; w.acked++ {
			for range w.step(1) {
				reply, err := c.Receive()
				if err != nil {
					return
				}
				if reply.Err() != nil {
					t.Errorf("%s: %v", w.name, reply.Err())
					return
				}
			}
		}
	}
}

// audit checks that the server holds a whole number of steps, the acknowledged ones among them, and goes on from there.
func (w *ledgerWriter) audit(t *testing.T, c *resp.Client) {
	t.Helper()
	var held int
	if w.plain {
		for held = w.acked; held < w.sent && w.holdsPlace(t, c, held+1); {
			held++
		}
		if w.acked > 0 && !w.holdsPlace(t, c, w.acked) {
			t.Fatalf("%s: step %d was acknowledged and is lost", w.name, w.acked)
		}
	} else {
		held, _ = strconv.Atoi(mustDo(t, c, "GET", w.name+":count").Text)
		if held < w.acked || held > w.sent {
			t.Fatalf("%s: the server holds %d steps; %d were acknowledged and %d sent", w.name, held, w.acked, w.sent)
		}
	}
	if !w.plain && held > 0 {
		text, list := strconv.Itoa(held), []string{}
		for n := max(1, held-ledgerWindow+1); n <= held; n++ {
			list = append(list, strconv.Itoa(n))
		}
		want := fmt.Sprintln(list, held*(held+1)/2, strings.Repeat(text+" ", 100), held)
		got := fmt.Sprintln(mustDo(t, c, "LRANGE", w.name+":list", "0", "-1").Strings(),
			mustDo(t, c, "HGET", "totals", w.name).Text, mustDo(t, c, "GET", w.name+":text").Text,
			mustDo(t, c, "ZSCORE", "scores", w.name).Text)
		if got != want {
			t.Fatalf("%s: a transaction is partial:\n got %s\nwant %s", w.name, got, want)
		}
	}
	w.acked, w.sent = held, held
}

func (w *ledgerWriter) holdsPlace(t *testing.T, c *resp.Client, n int) bool {
	return mustDo(t, c, "ZSCORE", ledgerPlaces, fmt.Sprint(w.name, ":", n)).Kind != resp.KindNull
}

// NINEGRID_CRASH_ROUNDS=200 makes the long run.
func TestKillLosesNoAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	server := startNinegrid(t, "--auto-aof-rewrite-min-size", "256kb", "--auto-aof-rewrite-percentage", "10")
	writers := make([]*ledgerWriter, 12)
	for i := range writers {
		writers[i] = &ledgerWriter{name: fmt.Sprint("w", i), plain: i%4 == 0, script: i%4 == 2}
	}
	random, duringSnapshot, total := rand.New(rand.NewPCG(3, 9)), 0, rounds(t, "NINEGRID_CRASH_ROUNDS", 8)
	tempFile := filepath.Join(server.Dir, "snapshot.tmp")
	for round := range total {
		c := dial(t, server.Addr)
		mustDo(t, c, "CONFIG", "SET", "appendfsync", pickOne(random, []string{"everysec", "always", "no"}))
		var running sync.WaitGroup
		for _, w := range writers {
			conn, depth := dial(t, server.Addr), 1+random.IntN(8)
			running.Go(func() {
				defer conn.Close()
				w.write(t, conn, depth)
			})
		}
		time.Sleep(time.Duration(20+random.IntN(150)) * time.Millisecond)
		if round%2 == 1 {
			awaitTempSnapshot(t, c, pickOne(random, []string{"BGSAVE", "BGREWRITEAOF"}), tempFile)
			time.Sleep(time.Duration(random.IntN(2)*random.IntN(20)) * time.Millisecond)
		}
		server.Kill()
		running.Wait()
		if _, err := os.Stat(tempFile); err == nil {
			duringSnapshot++
		}
		if err := server.Restart(); err != nil {
			t.Fatalf("round %d: %v", round, err)
		}
		c, places := dial(t, server.Addr), 0
		for _, w := range writers {
			w.audit(t, c)
			if w.plain {
				places += w.acked
			}
		}
		if got := mustDo(t, c, "ZCARD", ledgerPlaces).Int; got != int64(places) {
			t.Fatalf("round %d: %d places, want %d", round, got, places)
		}
	}
	t.Logf("%d kills, %d of them during a snapshot; the first writer made %d steps", total, duringSnapshot,
		writers[0].acked)
	if writers[0].acked == 0 || writers[1].acked == 0 || total >= 50 && duringSnapshot == 0 {
		t.Error("the test did not reach what it is for")
	}
}

// awaitTempSnapshot asks for snapshots until it sees one being written.
func awaitTempSnapshot(t *testing.T, c *resp.Client, command, tempFile string) {
	for deadline := time.Now().Add(waitTimeout); time.Now().Before(deadline); {
		if _, err := c.Do(command); err != nil { // an error reply says that one is under way
			t.Fatal(err)
		}
		if _, err := os.Stat(tempFile); err == nil {
			return
		}
	}
	t.Fatal("no snapshot began")
}
