package integration

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/peer"
)

// commandNames holds names as COMMAND LIST spells them. A command's name stands for its subcommands too.
type commandNames []string

func (names commandNames) has(name string) bool {
	parent, _, _ := strings.Cut(name, "|")
	return slices.Contains(names, name) || slices.Contains(names, parent)
}

// commandsListedAsLacking reads the table in the last section of docs/compatibility.md.
func commandsListedAsLacking(t *testing.T) (names commandNames) {
	page, err := os.ReadFile("../docs/compatibility.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "## Commands that ninegrid lacks")
	for _, row := range regexp.MustCompile(`(?m)^\|[^|]*\|`).FindAllString(section, -1) {
		for _, match := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(row, -1) {
			names = append(names, strings.ReplaceAll(strings.ToLower(match[1]), " ", "|"))
		}
	}
	return names
}

func TestTheListOfLackingCommandsIsTrue(t *testing.T) {
	redis, ninegrid := dial(t, startPeer(t, peer.Redis72).Addr), dial(t, startNinegrid(t).Addr)
	theirs, ours := mustDo(t, redis, "COMMAND", "LIST").Strings(), mustDo(t, ninegrid, "COMMAND", "LIST").Strings()
	lacking := commandsListedAsLacking(t)
	for _, name := range slices.Sorted(slices.Values(theirs)) {
		if !slices.Contains(ours, name) && !lacking.has(name) {
			t.Errorf("ninegrid lacks %s, and docs/compatibility.md does not say so", name)
		}
	}
	for _, name := range lacking {
		if !slices.Contains(theirs, name) {
			t.Errorf("docs/compatibility.md lists %s, which Redis does not have", name)
		} else if slices.Contains(ours, name) {
			t.Errorf("docs/compatibility.md lists %s as lacking, but ninegrid has it", name)
		}
	}
}
