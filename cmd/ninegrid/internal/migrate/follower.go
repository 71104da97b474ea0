package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/internal/endpoint"
	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/rdb"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const samplePeriod = 100 * time.Millisecond

// A follower copies one primary of the source, through connections of its own.
//
// A write reaches the target late, and must still find its key: one that renews a session, say, just before its
// deadline. So the follower keeps telling the target up to what time it has the source's writes, with CLIENT
// IMPORT-TIME, and the target lets nothing expire beyond that.
type follower struct {
	job    Job
	shard  int // the primary's index in the source
	link   link
	writer writer

	// applied is the offset up to which the target has the source's writes, or -1 during the first copy.
	applied atomic.Int64
	keys    atomic.Int64

	mu sync.Mutex
	// samples starts with the one whose time the target has been told.
	samples []sample
}

// A sample says that every write after an offset was made at a time, in Unix milliseconds, or later.
type sample struct {
	offset, time int64
	asked        time.Time // by this machine's clock
}

// A received command ends at an offset.
type received struct {
	words []string
	end   int64
}

func (j *Job) newFollower(shard int, report func(string)) *follower {
	f := &follower{shard: shard, link: link{source: j.source.nodes[shard].Endpoint}}
	f.job = Job{options: j.options, source: j.source, refused: map[int]bool{}, report: report}
	f.job.options.Replace = true // the target was seen to be empty
	f.job.progress = func(keys int) { f.keys.Add(int64(keys)) }
	f.applied.Store(-1)
	return f
}

// run works until ctx ends, or until it has applied the writes that were made before stop ended.
func (f *follower) run(ctx, stop context.Context) (err error) {
	f.job.target, err = openSide(ctx, f.job.options.Target)
	if err != nil {
		return err
	}
	defer f.job.target.close()
	ctx, cancel := context.WithCancelCause(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer cancel(nil)

	first, err := takeSample(ctx, f.job.source.nodes[f.shard].client)
	if err != nil {
		return err
	}
	f.addSample(first)
	if err := f.holdTime(ctx, first.time); err != nil {
		return err
	}
	helpers.Go(func() { f.keepInTouch(ctx) })
	disarm := context.AfterFunc(stop, func() { cancel(errors.New("stopped during the first copy")) })
	err = f.link.start(ctx, func(file *rdb.Reader) error {
		helpers.Go(func() { f.keepSampling(ctx) })
		err := f.job.load(ctx, file, 0)
		f.writer = writer{job: &f.job, shard: f.shard, db: file.StreamDatabase, failed: map[string]bool{}}
		return err
	})
	disarm()
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	f.applied.Store(f.link.offset)
	f.acknowledge() // Redis waits for this before it sends more
	commands := make(chan received, pageElements)
	helpers.Go(func() { cancel(f.receive(ctx, commands)) })
	return f.apply(ctx, stop, commands)
}

func (f *follower) receive(ctx context.Context, commands chan<- received) error {
	for {
		words, err := f.link.next(ctx)
		if err != nil {
			return err
		}
		select {
		case commands <- received{words, f.link.offset}:
		case <-ctx.Done():
			return nil
		}
	}
}

func (f *follower) apply(ctx, stop context.Context, commands <-chan received) error {
	tick := time.NewTicker(samplePeriod)
	defer tick.Stop()
	var stoppedAt time.Time
	for offset := f.applied.Load(); ; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-tick.C:
		case command := <-commands:
			if err := f.writer.add(ctx, command.words); err != nil {
				return err
			}
			offset = command.end
		}
		if f.writer.inTransaction {
			continue
		}
		reached, advanced := f.reach(offset)
		if !advanced && len(commands) > 0 && !f.writer.full() {
			continue
		}
		if err := f.writer.flush(ctx); err != nil {
			return err
		}
		f.applied.Store(offset)
		if f.writer.takeAckRequest() {
			f.acknowledge()
		}
		if advanced {
			if err := f.holdTime(ctx, reached.time); err != nil {
				return err
			}
		}
		if stoppedAt.IsZero() && stop.Err() != nil {
			stoppedAt = time.Now()
		}
		if !stoppedAt.IsZero() && reached.asked.After(stoppedAt) {
			return nil
		}
	}
}

func (f *follower) holdTime(ctx context.Context, unixMilli int64) error {
	refusal, err := f.job.target.broadcast(ctx, "CLIENT", "IMPORT-TIME", strconv.FormatInt(unixMilli, 10))
	if refusal != nil {
		return fmt.Errorf("the target refuses CLIENT IMPORT-TIME: %w", refusal)
	}
	return err
}

func (f *follower) acknowledge() {
	f.link.tell(resp.AppendCommand(nil, "REPLCONF", "ACK", strconv.FormatInt(f.applied.Load(), 10)))
}

// keepInTouch stops the source from dropping its replica as dead.
func (f *follower) keepInTouch(ctx context.Context) {
	for pause(ctx, time.Second) {
		if f.applied.Load() < 0 {
			f.link.tell([]byte("\n"))
		} else {
			f.acknowledge()
		}
	}
}

func (f *follower) keepSampling(ctx context.Context) {
	for pause(ctx, samplePeriod) {
		client, err := f.link.source.Dial(ctx)
		if err != nil {
			continue // the link gives up in time
		}
		for err == nil {
			var s sample
			s, err = takeSample(ctx, client)
			if err == nil && f.link.conn.Load() != nil {
				f.addSample(s)
			}
			pause(ctx, samplePeriod)
		}
		client.Close()
	}
}

func takeSample(ctx context.Context, source *resp.Client) (sample, error) {
	s := sample{asked: time.Now()}
	replies, err := endpoint.Batch(ctx, source, [][]string{{"TIME"}, {"INFO", "replication"}})
	if err != nil || firstError(replies) != nil {
		return s, cmp.Or(err, firstError(replies))
	}
	var seconds, micros int64
	offset := peer.ParseInfo(replies[1].Text)["master_repl_offset"]
	_, err = fmt.Sscan(column(replies[0], 0).Text+" "+column(replies[0], 1).Text+" "+offset, &seconds, &micros, &s.offset)
	if err != nil {
		return s, errors.New("it tells no time or no master_repl_offset")
	}
	s.time = seconds*1000 + micros/1000
	return s, nil
}

func (f *follower) addSample(s sample) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.samples = append(f.samples, s)
}

// reach returns the last sample that is not beyond an offset, and whether that is another than the last time.
func (f *follower) reach(offset int64) (reached sample, advanced bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(f.samples) > 1 && f.samples[1].offset <= offset {
		f.samples, advanced = f.samples[1:], true
	}
	return f.samples[0], advanced
}

func (f *follower) status() Status {
	const silence = 20 * samplePeriod
	applied := f.applied.Load()
	s := Status{Copying: applied < 0, Keys: int(f.keys.Load())}
	if s.Copying {
		return s
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	latest := f.samples[len(f.samples)-1]
	s.Down = f.link.conn.Load() == nil || time.Since(latest.asked) > silence
	s.Bytes = max(latest.offset-applied, 0)
	if s.Bytes > 0 {
		s.Lag = time.Since(f.samples[0].asked)
	}
	return s
}
