// Package typesample reads the commands with which the tests of all data types exercise one of them. Each type keeps its
// own in its family's folder, as commands/internal/FAMILY/testdata/type-ID.txt: a line starts with "build", "random" or
// "size", which names a field of Sample.
package typesample

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/engine"
)

// A Sample is the commands of one data type.
type Sample struct {
	// Build makes the key k and adds an element to it, where # is a number that rises from 1. The key must then survive
	// the log, snapshots, DUMP and COPY. It also seeds the fuzzers.
	Build []string
	// Random has patterns of writes for replicas under failures and for slot moves, in the grammar of package
	// integration: <k> is a key, <m> a member, <n> a number and <ms> a duration, and "3:" makes a line three times as likely.
	Random []string
	// Size has writes after which the type's Size must be close to what the heap holds. # is the number of the write,
	// @ that of the key, ? is random, and a semicolon separates commands.
	Size []string
}

// Of fails the test if the type has no sample.
func Of(t testing.TB, dataType *engine.Type) Sample {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	pattern := fmt.Sprintf("commands/internal/*/testdata/type-%d.txt", dataType.ID)
	paths, _ := filepath.Glob(filepath.Join(filepath.Dir(here), "../..", pattern)) // the pattern is well formed
	if len(paths) != 1 {
		t.Fatalf("the type %s needs one file %s, and has %d", dataType.Name, pattern, len(paths))
	}
	text, err := os.ReadFile(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	var s Sample
	fields := map[string]*[]string{"build": &s.Build, "random": &s.Random, "size": &s.Size}
	for line := range strings.Lines(string(text)) {
		name, commands, _ := strings.Cut(strings.TrimSpace(line), " ")
		if field := fields[name]; field != nil {
			*field = append(*field, commands)
		} else if name != "" {
			t.Fatalf("%s: a line starts with %q", paths[0], name)
		}
	}
	if s.Build == nil || s.Random == nil {
		t.Fatalf("%s needs build and random lines", paths[0])
	}
	return s
}
