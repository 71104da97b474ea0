package integration

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// waitTimeout bounds every wait. It is generous because only a failing test uses it up.
const waitTimeout = time.Minute

// suite is what the tests of one run share.
var suite struct {
	binary func() (string, error)
	skips  skipList
}

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "ninegrid-integration-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(dir)
	suite.binary = sync.OnceValues(func() (string, error) { return build(dir) })
	// Most tests spend much of their time waiting for a server, so more of them run at once than there are cores. A
	// -parallel on the command line is parsed later, and wins.
	if !hasRaceDetector() {
		_ = flag.Set("test.parallel", strconv.Itoa(runtime.GOMAXPROCS(0)+2)) // the flag exists, and takes a number
	}
	m.Run()
	suite.skips.announce()
}

func hasRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// build compiles the server, with the race detector if the tests have it.
func build(dir string) (string, error) {
	binary := filepath.Join(dir, "ninegrid")
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	args := []string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary}
	if hasRaceDetector() {
		args = append(args, "-race")
	}
	if output, err := exec.Command("go", append(args, "../cmd/ninegrid")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return binary, dependOnSources()
}

// dependOnSources lists the module's folders. go test notes what a test opens, so a change to the server's code
// then discards a cached result of this package, which does not import that code.
func dependOnSources() error {
	return filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != ".." && (entry.Name()[0] == '.' || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		return err
	})
}

// ninegridBinary returns the path of the server, which is built on first use.
func ninegridBinary(t testing.TB) string {
	t.Helper()
	binary, err := suite.binary()
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

// peerProgram returns the path of a peer's "server", "cli", "benchmark" or "sentinel", or skips the test.
func peerProgram(t testing.TB, release peer.Release, program string) string {
	t.Helper()
	path, err := release.Find(program)
	if err != nil {
		skipMissing(t, string(release))
	}
	return path
}

// startNinegrid runs the server with these flags and an empty data folder until the test ends.
func startNinegrid(t testing.TB, args ...string) *peer.Server {
	t.Helper()
	return startServer(t, peer.Options{Binary: ninegridBinary(t), Args: args})
}

// startPeer runs Redis or Valkey, without automatic snapshots, until the test ends.
func startPeer(t testing.TB, release peer.Release, args ...string) *peer.Server {
	t.Helper()
	args = append([]string{"--save", ""}, args...)
	return startServer(t, peer.Options{Binary: peerProgram(t, release, "server"), Args: args})
}

// startServer runs a server until the test ends, in a temporary folder unless one is given. A data race in the
// server fails the test, and a test that fails shows what the server printed.
func startServer(t testing.TB, options peer.Options) *peer.Server {
	t.Helper()
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	options.Env = append([]string{"GORACE=halt_on_error=1 atexit_sleep_ms=0"}, options.Env...)
	server, err := peer.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		server.Kill()
		if output := server.Output(); t.Failed() || strings.Contains(output, "WARNING: DATA RACE") {
			t.Errorf("%s on %s printed:\n%s", filepath.Base(options.Binary), server.Addr, output)
		}
	})
	return server
}

// dial opens a connection that closes when the test ends. Its deadline turns a hang into a failure.
func dial(t testing.TB, addr string) *resp.Client {
	t.Helper()
	c, err := resp.Dial(addr)
	if err != nil {
		t.Fatal(err)
	}
	_ = c.Conn.SetDeadline(time.Now().Add(5 * waitTimeout))
	t.Cleanup(func() { c.Close() })
	return c
}

// mustDo runs a command that has to succeed.
func mustDo(t testing.TB, c *resp.Client, args ...string) resp.Value {
	t.Helper()
	reply, err := c.Do(args...)
	if err == nil {
		err = reply.Err()
	}
	if err != nil {
		t.Fatalf("%.80q: %v", args, err)
	}
	return reply
}

// eventually polls until a condition holds.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
