package bench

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

	"github.com/ninegrid/ninegrid/internal/endpoint"
	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	keyPrefix = "bench:"
	// patience bounds the wait for any reply and for any background work.
	patience     = 5 * time.Minute
	pollInterval = 20 * time.Millisecond
)

// target is a server to measure: a binary to start, or one that is running.
type target struct {
	name    string
	native  bool // it has ninegrid's commands; otherwise it gets the recipes for Redis
	binary  string
	flags   []string
	running *endpoint.Endpoint
}

// targets returns the subject of the run, then its peers.
func (o *Options) targets(ctx context.Context) ([]target, error) {
	durable := []string{"--appendonly", "yes", "--appendfsync", "everysec"}
	targets := []target{{name: "ninegrid", native: true, binary: o.Ninegrid, flags: slices.Concat(durable, o.NinegridFlags)}}
	if o.Running != nil {
		l, err := dial(ctx, *o.Running)
		if err != nil {
			return nil, err
		}
		defer l.close()
		known, err := l.do("COMMAND", "INFO", "NEARBY")
		if err != nil {
			return nil, err
		}
		native := len(known.Elems) == 1 && known.Elems[0].Kind != resp.KindNull
		targets[0] = target{name: o.Running.Addr(), native: native, running: o.Running}
	}
	for _, p := range o.Peers {
		flags := slices.Concat(durable, []string{"--save", ""}, o.PeerFlags)
		targets = append(targets, target{name: p.Name, binary: p.Binary, flags: flags})
	}
	return targets, nil
}

// turn is one server's time with one dataset. Its embedded link is for setting up and checking.
type turn struct {
	*Options
	*link
	target
	ctx      context.Context
	endpoint endpoint.Endpoint
	server   *peer.Server // nil for a server that was running already
	streams  uint64       // how many random sources have been handed out

	pprofPort   int // 0 unless profiles are taken
	profileName string
}

// begin starts the server, or makes sure that a running one has nothing to lose. A workload that needs a second
// server, such as a replica, calls it again and ends that turn itself.
func (who target) begin(ctx context.Context, options *Options) (*turn, error) {
	t := &turn{Options: options, target: who, ctx: ctx}
	if who.running != nil {
		t.endpoint = *who.running
		return t, t.borrow()
	}
	flags := who.flags
	if who.native && options.ProfileDir != "" {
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
	t.server, err = peer.Start(peer.Options{Binary: who.binary, Args: flags, Dir: dir})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	t.endpoint = endpoint.Endpoint{Host: "127.0.0.1", Port: t.server.Port}
	t.link, err = t.connect()
	if err != nil {
		return nil, errors.Join(err, t.end())
	}
	return t, nil
}

func (t *turn) borrow() (err error) {
	t.link, err = t.connect()
	if err != nil {
		return err
	}
	size, err := t.do("DBSIZE")
	if err == nil && size.Int > 0 {
		err = fmt.Errorf("database %d is not empty; name an empty one with --db", t.endpoint.Database)
	}
	if err != nil {
		t.close()
	}
	return err
}

// end stops a server that was started, and takes the benchmark's keys out of one that was not.
func (t *turn) end() error {
	if t.link != nil {
		t.close()
	}
	if t.server != nil {
		t.server.Kill()
		return os.RemoveAll(t.server.Dir)
	}
	t.ctx = context.WithoutCancel(t.ctx)
	l, err := t.connect()
	if err != nil {
		return err
	}
	defer l.close()
	t.link = l
	return cmp.Or(t.removeKeys(), t.settle())
}

func (t *turn) removeKeys() error {
	for cursor := "0"; ; {
		page, err := t.do("SCAN", cursor, "MATCH", keyPrefix+"*", "COUNT", "1000")
		if err != nil || len(page.Elems) != 2 {
			return cmp.Or(err, errors.New("SCAN: malformed reply"))
		}
		if keys := page.Elems[1].Strings(); len(keys) > 0 {
			if _, err := t.do(append([]string{"DEL"}, keys...)...); err != nil {
				return err
			}
		}
		cursor = page.Elems[0].Text
		if cursor == "0" {
			return nil
		}
	}
}

func (t *turn) log(format string, args ...any) {
	fmt.Fprintf(t.Progress, "%4.0fs %s: %s\n", time.Since(t.began).Seconds(), t.name, fmt.Sprintf(format, args...))
}

func (t *turn) connect() (*link, error) { return dial(t.ctx, t.endpoint) }

// restart kills the server and waits until a new process answers.
func (t *turn) restart() error {
	t.close()
	if err := t.server.Restart(); err != nil {
		return err
	}
	l, err := t.connect()
	if err == nil {
		t.link = l
	}
	return err
}

// random returns a new source. Every server is handed the same sequence of them.
func (t *turn) random() *rand.Rand {
	t.streams++
	return rand.New(rand.NewPCG(t.Seed, t.streams))
}

// scaled returns a dataset's size in this run.
func (t *turn) scaled(n int) int { return max(1, int(float64(n)*t.Scale)) }

// with changes a setting for the time of one measurement.
func (t *turn) with(setting, value string, measure func() (figures, error)) (figures, error) {
	former, err := t.do("CONFIG", "GET", setting)
	if err != nil || len(former.Elems) != 2 {
		return nil, cmp.Or(err, fmt.Errorf("the server has no setting %s", setting))
	}
	if _, err := t.do("CONFIG", "SET", setting, value); err != nil {
		return nil, err
	}
	measured, err := measure()
	if err != nil {
		return nil, err
	}
	_, err = t.do("CONFIG", "SET", setting, former.Elems[1].Text)
	return measured, err
}

// info adds up numeric fields of a section of INFO. A missing field counts as zero.
func (t *turn) info(section string, names ...string) (float64, error) {
	reply, err := t.do("INFO", section)
	fields, sum := peer.ParseInfo(reply.Text), 0.0
	for _, name := range names {
		value, _ := strconv.ParseFloat(fields[name], 64)
		sum += value
	}
	return sum, err
}

// saving reports whether a snapshot or a rewrite of the log is under way.
func (t *turn) saving() (bool, error) {
	jobs, err := t.info("persistence", "rdb_bgsave_in_progress", "aof_rewrite_in_progress", "aof_rewrite_scheduled")
	return jobs > 0, err
}

// settle waits until the server has no background work, so that one measurement does not pay for the one before.
func (t *turn) settle() error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(pollInterval) {
		if busy, err := t.saving(); err != nil || !busy {
			return err
		}
	}
	return fmt.Errorf("still saving after %v", patience)
}

// expect runs a command that returns an integer, and compares it.
func (t *turn) expect(want int, args ...string) error {
	reply, err := t.do(args...)
	if err == nil && reply.Int != int64(want) {
		return fmt.Errorf("wrong answer: %q gives %d, not %d", args, reply.Int, want)
	}
	return err
}
