package commands_test

import (
	flags "flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/internal/config"
)

const generatedMark = "<!-- The rest of this page is written by `go test ./commands -run Reference -args -update`. -->\n"

var update = flags.Bool("update", false, "rewrite the generated parts of the docs")

func checkGenerated(t *testing.T, page, generated string) {
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	written, old, found := strings.Cut(string(text), generatedMark)
	switch {
	case found && *update:
		if err := os.WriteFile(page, []byte(written+generatedMark+generated), 0o644); err != nil {
			t.Fatal(err)
		}
	case old != generated:
		t.Errorf("%s is out of date: %s", page, generatedMark)
	}
}

// codeCell sets text as code in a table.
func codeCell(text string) string {
	if text == "" {
		return ""
	}
	return "`" + strings.ReplaceAll(text, "|", `\|`) + "`"
}

func TestReferenceOfCommandsIsCurrent(t *testing.T) {
	specs := slices.DeleteFunc(commandtest.NewServer(t).Instance.Table().All, func(sp *call.Spec) bool { return sp.Run == nil || sp.Name == "help" })
	slices.SortFunc(specs, func(a, b *call.Spec) int { return strings.Compare(a.Group+" "+a.FullName, b.Group+" "+b.FullName) })
	var page strings.Builder
	for i, sp := range specs {
		if i == 0 || specs[i-1].Group != sp.Group {
			fmt.Fprintf(&page, "\n## %s\n\n| Command | What it does | ACL categories |\n| --- | --- | --- |\n", sp.Group)
		}
		if sp.Summary == "" {
			t.Errorf("%s has no summary", sp.FullName)
		}
		line := strings.TrimSpace(strings.ToUpper(strings.ReplaceAll(sp.FullName, "|", " ")) + " " + sp.Syntax)
		fmt.Fprintf(&page, "| %s | %s | %s |\n", codeCell(line), sp.Summary, strings.Join(sp.ACLCategories.Names(), " "))
	}
	checkGenerated(t, "../docs/commands.md", page.String())
}

func TestReferenceOfSettingsIsCurrent(t *testing.T) {
	var page strings.Builder
	page.WriteString("\n| Setting | Takes | Default | CONFIG SET | Meaning |\n| --- | --- | --- | --- | --- |\n")
	for _, row := range config.All() {
		fmt.Fprintf(&page, "| `%s` | %s | %s | %s | %s |\n", row.Name, codeCell(row.Syntax()), codeCell(row.Default),
			map[bool]string{false: "yes", true: "no"}[row.Fixed], strings.ReplaceAll(row.Help, "*", `\*`))
	}
	checkGenerated(t, "../docs/configuration.md", page.String())
}
