package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestLinksInTheDocsResolve(t *testing.T) {
	var (
		code        = regexp.MustCompile("(?ms)^```.*?^```|`[^`\n]*`")
		link        = regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)\s]*))?\)`) // without a colon, so not a URL
		heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
		punctuation = regexp.MustCompile(`[^\w -]`)
	)
	anchors := func(page string) (names []string) {
		for _, match := range heading.FindAllStringSubmatch(string(mustRead(t, page)), -1) {
			names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
		}
		return names
	}
	top, _ := filepath.Glob("../*.md")
	manual, _ := filepath.Glob("../docs/*.md")
	links := 0
	for _, page := range slices.Concat(top, manual) {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(string(mustRead(t, page)), ""), -1) {
			links++
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(target), anchor) {
				t.Errorf("%s links to #%s, but %s has no such heading", page, anchor, target)
			}
		}
	}
	if links == 0 {
		t.Error("found no links")
	}
}
