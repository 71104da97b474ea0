package geotest

import (
	"strconv"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/internal/resp"
)

func NumberIn(t testing.TB, v resp.Value) float64 {
	t.Helper()
	f, err := strconv.ParseFloat(v.Text, 64)
	if err != nil {
		t.Fatalf("%s is not a number", v)
	}
	return f
}

// WantBare is want for a reply that is written without the quotes around its strings.
func WantBare(c *commandtest.Client, line, reply string) {
	c.T.Helper()
	if got := strings.ReplaceAll(c.Do(c.Words(line)...).String(), `"`, ""); got != reply {
		c.T.Errorf("%s\n got %s\nwant %s", line, got, reply)
	}
}
