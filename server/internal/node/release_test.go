package node

import (
	"testing"
	"time"
)

func TestMemoryIsReleasedWhenThatPays(t *testing.T) {
	const mb, busy = 1 << 20, 500
	// Each story gives the megabytes held and resident, and the milliseconds worked, at each of 60 looks.
	for name, story := range map[string]struct {
		at       func(look int64) (held, resident, worked int64)
		releases int
	}{
		"busy and steady":       {func(n int64) (int64, int64, int64) { return 500, 600 + n%2*200, n * busy }, 0},
		"busy and growing":      {func(n int64) (int64, int64, int64) { return n * 10, n * 15, n * busy }, 0},
		"busy after a deletion": {func(n int64) (int64, int64, int64) { return 500 - min(n/30, 1)*400, 600, n * busy }, 1},
		"shrinking for 30 s":    {func(n int64) (int64, int64, int64) { return 900 - min(n, 30)*28, 1000, n * busy }, 3},
		"idle, and none frees":  {func(n int64) (int64, int64, int64) { return 100, 600, n }, 1},
	} {
		var policy releasePolicy
		releases := 0
		for look := range int64(60) {
			held, resident, worked := story.at(look + 1)
			if policy.due(held*mb, resident*mb, time.Duration(worked)*time.Millisecond) {
				policy.released(held*mb, resident*mb)
				releases++
			}
		}
		if releases != story.releases {
			t.Errorf("%s: %d releases, want %d", name, releases, story.releases)
		}
	}
}
