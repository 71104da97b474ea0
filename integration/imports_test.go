package integration

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/ninegrid/ninegrid/"

// A goPackage is what go list says of one of ours.
type goPackage struct {
	ImportPath, Dir  string
	GoFiles, Imports []string
}

func (p goPackage) path() string { return strings.TrimPrefix(p.ImportPath, module) }

// ownImports returns paths within the module.
func (p goPackage) ownImports() (paths []string) {
	for _, path := range p.Imports {
		if own, ok := strings.CutPrefix(path, module); ok {
			paths = append(paths, own)
		}
	}
	return paths
}

func listPackages(t *testing.T) (packages []goPackage) {
	out, err := exec.Command("go", "list", "-json=ImportPath,Dir,GoFiles,Imports", module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p goPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		packages = append(packages, p)
	}
	if !slices.ContainsFunc(packages, func(p goPackage) bool { return len(p.ownImports()) > 0 }) {
		t.Fatal("go list showed no import within the module")
	}
	return packages
}

// layerOf returns a package's top-level folder. The two parts of internal that lie below the engine count as "base".
func layerOf(path string) string {
	if strings.HasPrefix(path, "internal/base/") || strings.HasPrefix(path, "internal/geometry/") {
		return "base"
	}
	folder, _, _ := strings.Cut(path, "/")
	return folder
}

// TestImportsPointOneWay holds the layers that docs/architecture.md draws.
func TestImportsPointOneWay(t *testing.T) {
	allowed := map[string][]string{
		"engine":      {"base"},
		"internal":    {"base", "engine"},
		"commands":    {"base", "engine", "internal"},
		"persistence": {"base", "engine", "internal"},
		"cluster":     {"base", "engine", "internal", "persistence"},
		"server":      {"base", "engine", "internal", "persistence", "cluster", "commands"},
		"cmd":         {"base", "engine", "internal", "server"},
	}
	for _, p := range listPackages(t) {
		from := layerOf(p.path())
		if from == "engine" && (slices.Contains(p.Imports, "net") || slices.Contains(p.Imports, "os")) {
			t.Errorf("%s imports net or os, but the engine has no files or sockets", p.path())
		}
		for _, path := range p.ownImports() {
			if to := layerOf(path); to != from && !slices.Contains(allowed[from], to) {
				t.Errorf("%s imports %s", p.path(), path)
			}
		}
	}
}

func TestFamiliesOfCommandsKeepApart(t *testing.T) {
	// These packages hold no commands, and any family may import them.
	shared := []string{"call", "query", "client", "metrics", "container"}
	testSupport := []string{"commandtest", "geotest"}
	// Every other import between families is here, with its reason.
	edges := map[string]string{
		"geo -> zsets":     "Redis's GEO commands work on sorted sets, and a sorted set becomes a geo key in place",
		"sorting -> zsets": "SORT reads sorted sets and geo keys in order",
		"fences -> geo":    "a fence belongs to a geo key, which FENCE.SET creates, and has NEARBY's shapes",
		"tiles -> zsets":   "GEOTILE reads a plain sorted set as positions",
		"phases -> geo":    "PHASE.MOVE moves members between geo keys",
		"phases -> grids":  "PHASE.MOVE moves entities between grids",
		"rules -> streams": "a rule belongs to a stream, and adds its failures to another",
	}
	used := map[string]bool{}
	for _, p := range listPackages(t) {
		from, isFamily := strings.CutPrefix(p.path(), "commands/internal/")
		from, _, _ = strings.Cut(from, "/")
		if !isFamily || slices.Contains(testSupport, from) {
			continue
		}
		for _, path := range p.ownImports() {
			if path == "commands" {
				t.Errorf("%s imports the core", from)
			}
			to, isSibling := strings.CutPrefix(path, "commands/internal/")
			to, _, _ = strings.Cut(to, "/")
			if isSibling && to != from && !slices.Contains(shared, to) {
				used[from+" -> "+to] = true
			}
		}
	}
	for edge := range used {
		if edges[edge] == "" {
			t.Errorf("the import %s is not listed with a reason", edge)
		}
	}
	for edge := range edges {
		if !used[edge] {
			t.Errorf("the import %s is listed, but gone", edge)
		}
	}
}

func TestNoPackageOutgrowsItsReader(t *testing.T) {
	const maxLines = 4400
	for _, p := range listPackages(t) {
		lines := 0
		for _, name := range p.GoFiles {
			text, err := os.ReadFile(filepath.Join(p.Dir, name))
			if err != nil {
				t.Fatal(err)
			}
			lines += bytes.Count(text, []byte("\n"))
		}
		if lines > maxLines {
			t.Errorf("%s has %d lines without its tests; split it", p.path(), lines)
		}
	}
}
