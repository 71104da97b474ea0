package integration

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

// skipMissing skips a test for want of a program, or fails it if NINEGRID_REQUIRE_PEERS=1.
func skipMissing(t testing.TB, program string) {
	t.Helper()
	if os.Getenv("NINEGRID_REQUIRE_PEERS") == "1" {
		t.Fatalf("%s is not installed, and NINEGRID_REQUIRE_PEERS=1", program)
	}
	suite.skips.add(program, t.Name())
	t.Skipf("%s is not installed", program)
}

// skipList holds the names of the skipped tests by the program that they lack.
type skipList struct {
	mu    sync.Mutex
	tests map[string][]string
}

func (s *skipList) add(program, test string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tests == nil {
		s.tests = make(map[string][]string)
	}
	test, _, _ = strings.Cut(test, "/")
	if !slices.Contains(s.tests[program], test) {
		s.tests[program] = append(s.tests[program], test)
	}
}

// announce names the skipped tests. Without -v, go test discards all that a passing package prints, so the notice
// goes round it: to its own standard error on Linux, and to the terminal elsewhere.
func (s *skipList) announce() {
	if len(s.tests) == 0 {
		return
	}
	out := os.Stderr
	if !testing.Verbose() {
		if direct, err := os.OpenFile(uncapturedOutput(), os.O_WRONLY|os.O_APPEND, 0); err == nil {
			defer direct.Close()
			out = direct
		}
	}
	for _, program := range slices.Sorted(maps.Keys(s.tests)) {
		fmt.Fprintf(out, "integration: skipped for want of %s: %s\n", program, strings.Join(s.tests[program], ", "))
	}
}

func uncapturedOutput() string {
	parent := fmt.Sprintf("/proc/%d/", os.Getppid())
	if name, _ := os.ReadFile(parent + "comm"); string(name) == "go\n" {
		return parent + "fd/2"
	}
	if runtime.GOOS == "windows" {
		return "CONOUT$"
	}
	return "/dev/tty"
}
