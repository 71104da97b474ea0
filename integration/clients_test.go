package integration

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/ninegrid/ninegrid/internal/peer"
)

// snippet returns the first block of code under a heading of a page in docs.
func snippet(t *testing.T, page, heading string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../docs", page))
	if err != nil {
		t.Fatal(err)
	}
	match := regexp.MustCompile("(?ms)^## " + heading + "\n.*?^```\\w+\n(.*?)^```").FindSubmatch(text)
	if match == nil {
		t.Fatalf("%s has no code under %q", page, heading)
	}
	return string(match[1])
}

func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// program prepares a command that is killed if it outlasts the test or hangs.
func program(t *testing.T, name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 5*waitTimeout)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, name, args...)
}

// outputOf runs a program that has to succeed.
func outputOf(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var errors strings.Builder
	cmd.Stderr = &errors
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%.200s: %v\n%s%s", cmd, err, output, &errors)
	}
	return string(output)
}

// installed returns a path in the peers folder, or skips the test.
func installed(t *testing.T, path string) string {
	t.Helper()
	root, err := peer.Root()
	if _, missing := os.Stat(filepath.Join(root, path)); err != nil || missing != nil {
		skipMissing(t, strings.Split(path, "/")[0])
	}
	return filepath.Join(root, path)
}

// unoptimised halves the time to compile a package that imports go-redis. It leaves the imported packages as they are.
const unoptimised = "-gcflags=-N -l -dwarf=false"

func goBuild(t *testing.T, binary, source string) *exec.Cmd {
	return program(t, "go", "build", unoptimised, "-ldflags=-s -w", "-o", binary, source)
}

func runnerOf(t *testing.T, library, source string) func() *exec.Cmd {
	dir := t.TempDir()
	switch library {
	case "redis-py":
		python := installed(t, "redis-py/bin/python")
		return func() *exec.Cmd { return program(t, python, "-c", source) }
	case "phpredis":
		php, script := installed(t, "phpredis/bin/php"), writeFile(t, dir, "main.php", source)
		return func() *exec.Cmd { return program(t, php, script) }
	case "ioredis", "node-redis":
		project := filepath.Dir(installed(t, "node/node_modules"))
		return func() *exec.Cmd {
			cmd := program(t, "node", "--input-type=module", "-e", source)
			cmd.Dir = project
			return cmd
		}
	}
	binary := filepath.Join(dir, "main.exe")
	outputOf(t, goBuild(t, binary, writeFile(t, dir, "main.go", source)))
	return func() *exec.Cmd { return program(t, binary) }
}

func TestTheClientProgramsInTheDocs(t *testing.T) {
	for _, library := range []string{"go-redis", "rueidis", "redis-py", "ioredis", "node-redis", "phpredis"} {
		t.Run(library, func(t *testing.T) {
			t.Parallel()
			runner := runnerOf(t, library, snippet(t, "clients.md", library))
			for password, login := range map[string]string{"": "", "secret": "default:secret@"} {
				cmd := runner()
				cmd.Env = append(os.Environ(), "REDIS_URL=redis://"+login+startNinegrid(t, "--requirepass", password).Addr)
				if got := outputOf(t, cmd); got != "Paris 2 ada,bob\n" {
					t.Errorf("with password %q it printed %q", password, got)
				}
			}
		})
	}
}

func TestRueidisCachesUntilAKeyChanges(t *testing.T) {
	server := startNinegrid(t)
	db, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{server.Addr}})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	get := func() rueidis.RedisResult { return db.DoCache(t.Context(), db.B().Get().Key("k").Cache(), time.Hour) }
	writer := dial(t, server.Addr)
	for _, value := range []string{"1", "2", "3"} {
		mustDo(t, writer, "SET", "k", value)
		eventually(t, "the cache gives "+value, func() bool {
			reply := get()
			got, _ := reply.ToString()
			return got == value && reply.IsCacheHit()
		})
	}
}

func TestRedisTools(t *testing.T) {
	server := startNinegrid(t, "--requirepass", "secret")
	tool := func(name string, args ...string) *exec.Cmd {
		args = append([]string{"-p", strconv.Itoa(server.Port), "-a", "secret"}, args...)
		return program(t, peerProgram(t, peer.Redis88, name), args...)
	}
	expect := func(cmd *exec.Cmd, pattern string) {
		t.Helper()
		if got := outputOf(t, cmd); !regexp.MustCompile(pattern).MatchString(got) {
			t.Errorf("%s printed\n%s\nwant %s", cmd, got, pattern)
		}
	}
	var input strings.Builder
	for i := range 500 {
		fmt.Fprintf(&input, "SET k%d v\r\nGEOUPDATE drivers 2.%03d 48 d%d\r\n", i, i, i)
	}
	pipe := tool("cli", "--pipe")
	pipe.Stdin = strings.NewReader(input.String())
	expect(pipe, "errors: 0, replies: 1000")
	transaction := tool("cli", "-3")
	transaction.Stdin = strings.NewReader("MULTI\nGET k1\nNEARBY drivers 2 48 COUNT 2\nEXEC\n")
	expect(transaction, "^OK\nQUEUED\nQUEUED\nv\nd0\nd1\n$")
	expect(tool("cli", "--scan"), `^((k\d+|drivers)\n){501}$`)
	expect(tool("cli", "--bigkeys"), `Biggest +zset found "drivers" has 500 members`)
	expect(tool("cli", "--memkeys"), `Biggest +zset found "drivers" has \d+ bytes`)

	stat := tool("cli", "--stat", "-i", "0.001")
	output, err := stat.StdoutPipe()
	if err != nil || stat.Start() != nil {
		t.Fatal("redis-cli --stat did not start")
	}
	lines := bufio.NewScanner(output)
	for range 3 {
		lines.Scan()
	}
	_, _ = stat.Process.Kill(), stat.Wait() // it never ends by itself
	if !regexp.MustCompile(`^501 +[\d.]+[KM] +\d+ +0 +\d{4}`).MatchString(lines.Text()) {
		t.Errorf("redis-cli --stat printed %q", lines.Text())
	}

	expect(tool("benchmark", "-n", "200", "-c", "4", "-P", "4", "--csv"), `(?s)"PING_INLINE".*"LRANGE_600.*"XADD"`)
	expect(tool("benchmark", "-n", "50", "-c", "1", "--csv", "GEOUPDATE", "cars", "1", "1", "car"), `"GEOUPDATE `)
	expect(tool("benchmark", "-n", "50", "-c", "1", "--csv", "NEARBY", "cars", "1", "1"), `"NEARBY `)
	expect(tool("cli", "INFO", "commandstats"), `cmdstat_geoupdate:calls=550,`)
}

func TestASeparateModuleEmbedsAServer(t *testing.T) {
	t.Parallel()
	root, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	sums, err := os.ReadFile("../go.sum")
	if err != nil {
		t.Fatal(err)
	}
	const module = "github.com/ninegrid/ninegrid"
	dir := t.TempDir()
	writeFile(t, dir, "go.mod",
		fmt.Sprintf("module example.com/dispatch\nrequire %s v0.0.0\nreplace %[1]s => %q\n", module, root))
	writeFile(t, dir, "go.sum", string(sums))
	writeFile(t, dir, "dispatch_test.go", snippet(t, "embedding.md", "In a test"))
	writeFile(t, dir, "import_test.go", `package dispatch
import ("flag"; "runtime"; "strings"; "testing")
var flags, stacks = func() (n int) { flag.VisitAll(func(*flag.Flag) { n++ }); return n }(),
	func() string { b := make([]byte, 1<<20); return string(b[:runtime.Stack(b, true)]) }()
func TestImportIsInert(t *testing.T) {
	if flags != 0 || strings.Contains(stacks, "created by") { t.Fatal(flags, stacks) }
}`)
	cmd := program(t, "go", "test", unoptimised, "-mod=mod", "-vet=off", "-count=1", "-v", ".")
	cmd.Dir = dir
	if got := outputOf(t, cmd); strings.Count(got, "--- PASS") != 2 {
		t.Errorf("go test printed\n%s", got)
	}
}
