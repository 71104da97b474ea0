package bench

import (
	"cmp"
	"errors"
	"time"

	"github.com/ninegrid/ninegrid/internal/peer"
)

// reportRate is ten million position reports a minute.
const reportRate = 170_000

func (p *population) always(t *turn) (figures, error) {
	return t.with("appendfsync", "always", func() (figures, error) { return p.updateOneByOne(t) })
}

// restart compacts the log first, which is every server's best case and leaves them all the same work.
func (p *population) restart(t *turn) (figures, error) {
	if _, err := t.do("BGREWRITEAOF"); err != nil {
		return nil, err
	}
	if err := t.settle(); err != nil {
		return nil, err
	}
	t.server.Kill()
	start := time.Now()
	if err := t.restart(); err != nil {
		return nil, err
	}
	if err := t.expect(len(p.crowd), "ZCARD", usersKey); err != nil {
		return nil, err
	}
	return figures{{"", seconds, time.Since(start).Seconds()}}, p.audit(t)
}

// snapshot turns automatic compaction off, so that the time without a snapshot really has none.
func (p *population) snapshot(t *turn) (figures, error) {
	return t.with("auto-aof-rewrite-percentage", "0", func() (figures, error) {
		rate, movers := min(t.scaled(reportRate), reportRate), p.movers(t, 8)
		calm, err := t.openLoop(rate, movers, func() error { return t.pause(t.Duration) })
		if err != nil {
			return nil, err
		}
		before, err := t.resident()
		if err != nil {
			return nil, err
		}
		var peak float64
		saving, err := t.openLoop(rate, movers, func() (err error) {
			peak, err = t.peakWhileSaving()
			return err
		})
		if err != nil {
			return nil, err
		}
		return figures{
			{"p99.9", seconds, saving.percentile(99.9)},
			{medianLatency, seconds, saving.percentile(50)},
			{tailLatency, seconds, saving.percentile(99)},
			{"p99.9 without", seconds, calm.percentile(99.9)},
			{"with ÷ without", multiple, saving.percentile(99.9) / calm.percentile(99.9)},
			{"peak memory", multiple, peak / before},
			{"rate held", perSecond, saving.rate()},
			{"saved in", seconds, saving.elapsed.Seconds()},
		}, p.audit(t)
	})
}

func (t *turn) pause(d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-t.ctx.Done():
		return t.ctx.Err()
	}
}

// peakWhileSaving takes a snapshot and returns the most memory in use meanwhile. For a server that forks, that
// includes the pages which it reports as copied.
func (t *turn) peakWhileSaving() (float64, error) {
	if _, err := t.do("BGSAVE"); err != nil {
		return 0, err
	}
	var peak float64
	for busy := true; busy; time.Sleep(pollInterval) {
		resident, err := t.resident()
		if err != nil {
			return 0, err
		}
		peak = max(peak, resident)
		busy, err = t.saving()
		if err != nil {
			return 0, err
		}
	}
	state, err := t.do("INFO", "persistence")
	if peer.ParseInfo(state.Text)["rdb_last_bgsave_status"] != "ok" {
		return 0, cmp.Or(err, errors.New("the snapshot failed"))
	}
	copied, err := t.info("persistence", "rdb_last_cow_size")
	return peak + copied, err
}
