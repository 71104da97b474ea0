package location

import (
	"cmp"
	"errors"
	"time"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
	"github.com/ninegrid/ninegrid/internal/peer"
)

// reportRate is ten million position reports a minute.
const reportRate = 170_000

func (p *population) always(t *harness.Trial) (report.Figures, error) {
	return t.WithSetting("appendfsync", "always", func() (report.Figures, error) { return p.updateOneByOne(t) })
}

// restart compacts the log first, which is every server's best case and leaves them all the same work.
func (p *population) restart(t *harness.Trial) (report.Figures, error) {
	if _, err := t.Do("BGREWRITEAOF"); err != nil {
		return nil, err
	}
	if err := t.AwaitIdle(); err != nil {
		return nil, err
	}
	t.Server.Kill()
	start := time.Now()
	if err := t.Restart(); err != nil {
		return nil, err
	}
	if err := t.Expect(len(p.crowd), "ZCARD", usersKey); err != nil {
		return nil, err
	}
	return report.Figures{{Unit: report.Seconds, Value: time.Since(start).Seconds()}}, p.audit(t)
}

// snapshot turns automatic compaction off, so that the time without a snapshot really has none.
func (p *population) snapshot(t *harness.Trial) (report.Figures, error) {
	return t.WithSetting("auto-aof-rewrite-percentage", "0", func() (report.Figures, error) {
		rate, movers := min(t.Scaled(reportRate), reportRate), p.movers(t, 8)
		calm, err := t.OpenLoop(rate, movers, func() error { return t.Sleep(t.Duration) })
		if err != nil {
			return nil, err
		}
		before, err := t.Resident()
		if err != nil {
			return nil, err
		}
		var peak float64
		saving, err := t.OpenLoop(rate, movers, func() (err error) {
			peak, err = peakWhileSaving(t)
			return err
		})
		if err != nil {
			return nil, err
		}
		return report.Figures{
			{Name: "p99.9", Unit: report.Seconds, Value: saving.Percentile(99.9)},
			{Name: report.MedianLatency, Unit: report.Seconds, Value: saving.Percentile(50)},
			{Name: report.TailLatency, Unit: report.Seconds, Value: saving.Percentile(99)},
			{Name: "p99.9 without", Unit: report.Seconds, Value: calm.Percentile(99.9)},
			{Name: "with ÷ without", Unit: report.Multiple, Value: saving.Percentile(99.9) / calm.Percentile(99.9)},
			{Name: "peak memory", Unit: report.Multiple, Value: peak / before},
			{Name: "rate held", Unit: report.PerSecond, Value: saving.Rate()},
			{Name: "saved in", Unit: report.Seconds, Value: saving.Elapsed.Seconds()},
		}, p.audit(t)
	})
}

// peakWhileSaving takes a snapshot and returns the most memory in use meanwhile. For a server that forks, that
// includes the pages which it reports as copied.
func peakWhileSaving(t *harness.Trial) (float64, error) {
	if _, err := t.Do("BGSAVE"); err != nil {
		return 0, err
	}
	var peak float64
	for busy := true; busy; time.Sleep(harness.PollInterval) {
		resident, err := t.Resident()
		if err != nil {
			return 0, err
		}
		peak = max(peak, resident)
		busy, err = t.Saving()
		if err != nil {
			return 0, err
		}
	}
	state, err := t.Do("INFO", "persistence")
	if peer.ParseInfo(state.Text)["rdb_last_bgsave_status"] != "ok" {
		return 0, cmp.Or(err, errors.New("the snapshot failed"))
	}
	copied, err := t.Info("persistence", "rdb_last_cow_size")
	return peak + copied, err
}
