package integration

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// TestImportsPointOneWay holds the layers that docs/architecture.md draws.
func TestImportsPointOneWay(t *testing.T) {
	const module = "github.com/ninegrid/ninegrid/"
	allowed := map[string][]string{
		"engine":      {},
		"internal":    {"engine"},
		"commands":    {"engine", "internal"},
		"persistence": {"engine", "internal"},
		"cluster":     {"engine", "persistence", "internal"},
		"server":      {"engine", "commands", "persistence", "cluster", "internal"},
		"cmd":         {"server", "internal"},
	}
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	layer := func(path string) string {
		name, _, _ := strings.Cut(strings.TrimPrefix(path, module), "/")
		return name
	}
	seen := 0
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		from := layer(paths[0])
		for _, path := range paths[1:] {
			own := strings.HasPrefix(path, module)
			if from == "engine" && (path == "net" || path == "os") {
				t.Errorf("%s imports %s, but the engine has no files or sockets", paths[0], path)
			}
			if to := layer(path); own && to != from {
				seen++
				if !slices.Contains(allowed[from], to) {
					t.Errorf("%s imports %s", paths[0], path)
				}
			}
		}
	}
	if seen == 0 {
		t.Error("go list showed no import between layers")
	}
}
