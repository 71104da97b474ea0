package commands_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

// The blocks marked redis on one page run in order on one server. A line "# 90s later" moves the clock, and a line
// "..." stands for any reply.
func TestTranscriptsInTheDocs(t *testing.T) {
	pages, err := filepath.Glob("../docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	blockPattern := regexp.MustCompile("(?ms)^```redis\n(.*?)^```")
	stepPattern := regexp.MustCompile(`(?m)^([>#]) (.*)\n((?:[^>#\n].*\n)*)`)
	for _, page := range append(pages, "../README.md") {
		t.Run(filepath.Base(page), func(t *testing.T) {
			text, err := os.ReadFile(page)
			if err != nil {
				t.Fatal(err)
			}
			c := commandtest.NewClient(t)
			text = c.StandInForReceiver(text)
			for _, block := range blockPattern.FindAllStringSubmatch(string(text), -1) {
				if stray := strings.TrimSpace(stepPattern.ReplaceAllString(block[1], "")); stray != "" {
					t.Errorf("these lines follow no command:\n%s", stray)
				}
				for _, step := range stepPattern.FindAllStringSubmatch(block[1], -1) {
					replay(c, step[1], step[2], strings.TrimSuffix(step[3], "\n"))
				}
			}
		})
	}
}

func replay(c *commandtest.Client, marker, line, reply string) {
	if marker == ">" {
		got := c.Do(c.Words(line)...)
		if got.CLI() != reply && (reply != "..." || got.Err() != nil) {
			c.T.Errorf("> %s\ngot:\n%s\nthe page says:\n%s", line, got.CLI(), reply)
		}
	} else if elapsed, isPause := strings.CutSuffix(line, " later"); isPause {
		d, err := time.ParseDuration(elapsed)
		if err != nil {
			c.T.Fatal(err)
		}
		c.Advance(d)
	}
}
