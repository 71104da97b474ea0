package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
	"github.com/ninegrid/ninegrid/internal/endpoint"
	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	// KeyPrefix starts every key of the benchmark, so that its keys can be removed from a running server.
	KeyPrefix = "bench:"
	// Timeout bounds the wait for any reply and for any background work.
	Timeout      = 5 * time.Minute
	PollInterval = 20 * time.Millisecond
)

// Target is a server to measure: a binary to start, or one that is running.
type Target struct {
	name       string
	IsNinegrid bool // it has ninegrid's commands; otherwise workloads must use Redis's
	binary     string
	Flags      []string
	running    *endpoint.Endpoint
}

// targets returns the subject of the run, then its peers.
func (o *Options) targets(ctx context.Context) ([]Target, error) {
	durable := []string{"--appendonly", "yes", "--appendfsync", "everysec"}
	targets := []Target{{name: "ninegrid", IsNinegrid: true, binary: o.Ninegrid,
		Flags: slices.Concat(durable, o.NinegridFlags)}}
	if o.Running != nil {
		l, err := dial(ctx, *o.Running)
		if err != nil {
			return nil, err
		}
		defer l.Close()
		known, err := l.Do("COMMAND", "INFO", "NEARBY")
		if err != nil {
			return nil, err
		}
		native := len(known.Elems) == 1 && known.Elems[0].Kind != resp.KindNull
		targets[0] = Target{name: o.Running.Addr(), IsNinegrid: native, running: o.Running}
	}
	for _, p := range o.Peers {
		flags := slices.Concat(durable, []string{"--save", ""}, o.PeerFlags)
		targets = append(targets, Target{name: p.Name, binary: p.Binary, Flags: flags})
	}
	return targets, nil
}

// A Trial is one server that is being measured on one dataset. Its embedded Conn is for setting up and checking.
type Trial struct {
	*Options
	*Conn
	Target
	Ctx      context.Context
	Endpoint endpoint.Endpoint
	Server   *peer.Server // nil for a server that was running already
	streams  uint64       // how many random sources have been handed out

	pprofPort   int // 0 unless profiles are taken
	ProfileName string
}

// Begin starts the server, or makes sure that a running one has nothing to lose. A workload that needs a second
// server, such as a replica, calls it again and ends that Trial itself.
func (who Target) Begin(ctx context.Context, options *Options) (*Trial, error) {
	t := &Trial{Options: options, Target: who, Ctx: ctx}
	if who.running != nil {
		t.Endpoint = *who.running
		return t, t.useRunning()
	}
	flags := who.Flags
	if who.IsNinegrid && options.ProfileDir != "" {
		var err error
		t.pprofPort, err = peer.FreePort()
		if err != nil {
			return nil, err
		}
		flags = slices.Concat(flags, []string{"--pprof-port", strconv.Itoa(t.pprofPort)})
	}
	dir, err := os.MkdirTemp(options.Dir, "ninegrid-bench-")
	if err != nil {
		return nil, err
	}
	t.Server, err = peer.Start(peer.Options{Binary: who.binary, Args: flags, Dir: dir})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	t.Endpoint = endpoint.Endpoint{Host: "127.0.0.1", Port: t.Server.Port}
	t.Conn, err = t.Connect()
	if err != nil {
		return nil, errors.Join(err, t.End())
	}
	return t, nil
}

func (t *Trial) useRunning() (err error) {
	t.Conn, err = t.Connect()
	if err != nil {
		return err
	}
	size, err := t.Do("DBSIZE")
	if err == nil && size.Int > 0 {
		err = fmt.Errorf("database %d is not empty; name an empty one with --db", t.Endpoint.Database)
	}
	if err != nil {
		t.Close()
	}
	return err
}

// End stops a server that was started, and takes the benchmark's keys out of one that was not.
func (t *Trial) End() error {
	if t.Conn != nil {
		t.Close()
	}
	if t.Server != nil {
		t.Server.Kill()
		return os.RemoveAll(t.Server.Dir)
	}
	t.Ctx = context.WithoutCancel(t.Ctx)
	l, err := t.Connect()
	if err != nil {
		return err
	}
	defer l.Close()
	t.Conn = l
	return cmp.Or(t.RemoveKeys(), t.AwaitIdle())
}

// RemoveKeys deletes every key that starts with KeyPrefix.
func (t *Trial) RemoveKeys() error {
	for cursor := "0"; ; {
		page, err := t.Do("SCAN", cursor, "MATCH", KeyPrefix+"*", "COUNT", "1000")
		if err != nil || len(page.Elems) != 2 {
			return cmp.Or(err, errors.New("SCAN: malformed reply"))
		}
		if keys := page.Elems[1].Strings(); len(keys) > 0 {
			if _, err := t.Do(append([]string{"DEL"}, keys...)...); err != nil {
				return err
			}
		}
		cursor = page.Elems[0].Text
		if cursor == "0" {
			return nil
		}
	}
}

func (t *Trial) log(format string, args ...any) {
	fmt.Fprintf(t.Progress, "%4.0fs %s: %s\n", time.Since(t.began).Seconds(), t.name, fmt.Sprintf(format, args...))
}

// Connect opens another connection to the server.
func (t *Trial) Connect() (*Conn, error) { return dial(t.Ctx, t.Endpoint) }

// Restart kills the server and waits until a new process answers.
func (t *Trial) Restart() error {
	t.Close()
	if err := t.Server.Restart(); err != nil {
		return err
	}
	l, err := t.Connect()
	if err == nil {
		t.Conn = l
	}
	return err
}

// Random returns a new generator. Every server's trial gets the same sequence of generators, and so the same data.
func (t *Trial) Random() *rand.Rand {
	t.streams++
	return rand.New(rand.NewPCG(t.Seed, t.streams))
}

// Scaled returns a dataset's size in this run.
func (t *Trial) Scaled(n int) int { return max(1, int(float64(n)*t.Scale)) }

// WithSetting changes a setting for the time of one measurement.
func (t *Trial) WithSetting(setting, value string, measure func() (report.Figures, error)) (report.Figures, error) {
	former, err := t.Do("CONFIG", "GET", setting)
	if err != nil || len(former.Elems) != 2 {
		return nil, cmp.Or(err, fmt.Errorf("the server has no setting %s", setting))
	}
	if _, err := t.Do("CONFIG", "SET", setting, value); err != nil {
		return nil, err
	}
	measured, err := measure()
	if err != nil {
		return nil, err
	}
	_, err = t.Do("CONFIG", "SET", setting, former.Elems[1].Text)
	return measured, err
}

// Info adds up numeric fields of a section of INFO. A missing field counts as zero.
func (t *Trial) Info(section string, names ...string) (float64, error) {
	reply, err := t.Do("INFO", section)
	fields, sum := peer.ParseInfo(reply.Text), 0.0
	for _, name := range names {
		value, _ := strconv.ParseFloat(fields[name], 64)
		sum += value
	}
	return sum, err
}

// Saving reports whether a snapshot or a rewrite of the log is under way.
func (t *Trial) Saving() (bool, error) {
	jobs, err := t.Info("persistence", "rdb_bgsave_in_progress", "aof_rewrite_in_progress", "aof_rewrite_scheduled")
	return jobs > 0, err
}

// AwaitIdle waits until the server has no background work, so that one measurement does not pay for the one before.
func (t *Trial) AwaitIdle() error {
	for deadline := time.Now().Add(Timeout); time.Now().Before(deadline); time.Sleep(PollInterval) {
		if busy, err := t.Saving(); err != nil || !busy {
			return err
		}
	}
	return fmt.Errorf("still saving after %v", Timeout)
}

// Expect runs a command that returns an integer, and compares it.
func (t *Trial) Expect(want int, args ...string) error {
	reply, err := t.Do(args...)
	if err == nil && reply.Int != int64(want) {
		return fmt.Errorf("wrong answer: %q gives %d, not %d", args, reply.Int, want)
	}
	return err
}

// Sleep waits for d, or returns an error if the run is cancelled first.
func (t *Trial) Sleep(d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-t.Ctx.Done():
		return t.Ctx.Err()
	}
}
