package integration

import (
	"regexp"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// TestTheTutorialsReplicaTakesOver follows docs/tutorial.md with real servers, on free ports in place of the page's.
// It checks the replies in the shell's blocks. The transcript test, which controls the clock, checks the others.
func TestTheTutorialsReplicaTakesOver(t *testing.T) {
	const primaryPort = "7000"
	var (
		startLine = regexp.MustCompile(`^\$ \./ninegrid --port (\d+) --dir \w+(.*)`)
		shellLine = regexp.MustCompile(`^\$ redis-cli -p (\d+) (.*)\n((?s).*)`)
		step      = regexp.MustCompile("(?m)^(?:[$>] .*\n(?:[^$>#`\n].*\n)*|Stop the first server)")
	)
	servers, clients := map[string]*peer.Server{}, map[string]*resp.Client{}
	checkedAfterStop := 0
	for _, text := range step.FindAllString(string(mustRead(t, "../docs/tutorial.md")), -1) {
		start, shell := startLine.FindStringSubmatch(text), shellLine.FindStringSubmatch(text)
		switch {
		case start != nil:
			port, flags := start[1], start[2]
			if primary := servers[primaryPort]; primary != nil {
				flags = strings.Replace(flags, "127.0.0.1 "+primaryPort, strings.Replace(primary.Addr, ":", " ", 1), 1)
			}
			servers[port] = startNinegrid(t, strings.Fields(flags)...)
			clients[port] = dial(t, servers[port].Addr)
		case strings.HasPrefix(text, "> "):
			line, _, _ := strings.Cut(text[2:], "\n")
			mustDo(t, clients[primaryPort], strings.Fields(line)...)
		case shell != nil:
			got, err := clients[shell[1]].Do(strings.Fields(shell[2])...)
			if err != nil || got.CLI()+"\n" != shell[3] {
				t.Fatalf("the page says:\n%sgot:\n%s, %v", text, got.CLI(), err)
			}
			if servers[primaryPort] == nil {
				checkedAfterStop++
			}
		case strings.HasPrefix(text, "Stop"):
			servers[primaryPort].Kill()
			delete(servers, primaryPort)
		}
	}
	if checkedAfterStop == 0 {
		t.Error("the page has no command after the primary stops")
	}
}
