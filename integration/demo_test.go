package integration

import (
	"bufio"
	"os"
	"regexp"
	"strings"
	"testing"
)

// A runningDemo is what ninegrid demo printed.
type runningDemo struct {
	console, addr string
	suggestions   [][]string
}

func startDemo(t *testing.T) (demo runningDemo) {
	cmd := program(t, ninegridBinary(t), "demo", "--port", "0", "--http", "127.0.0.1:0")
	cmd.Dir, cmd.Stderr = t.TempDir(), t.Output()
	output, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("the demo did not start")
	}
	t.Cleanup(func() {
		_ = cmd.Wait() // the test's context has killed it
		if files, _ := os.ReadDir(cmd.Dir); len(files) > 0 {
			t.Errorf("the demo left %v", files)
		}
	})
	for lines := bufio.NewScanner(output); lines.Scan() && !strings.Contains(lines.Text(), "Ctrl-C"); {
		demo.console += regexp.MustCompile(`http://\S+`).FindString(lines.Text())
		if words := strings.Fields(lines.Text()); len(words) > 3 && words[0] == "redis-cli" {
			demo.addr, demo.suggestions = "127.0.0.1:"+words[2], append(demo.suggestions, words[3:])
		}
	}
	if demo.console == "" || demo.addr == "" {
		t.Fatalf("the demo printed only %v", demo)
	}
	return demo
}

func TestTheDemoMovesAndItsSuggestionsWork(t *testing.T) {
	demo := startDemo(t)
	c := dial(t, demo.addr)
	for _, words := range demo.suggestions {
		first := mustDo(t, c, words...)
		if len(first.Elems) == 0 {
			t.Errorf("%q gave %s", words, first)
		}
		eventually(t, words[0]+" changes", func() bool { return mustDo(t, c, words...).String() != first.String() })
	}
}
