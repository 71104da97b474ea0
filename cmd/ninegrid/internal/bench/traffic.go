package bench

import (
	"cmp"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// round sends some requests and reads their replies. It returns how many operations that made.
type round func(*link) (operations int, err error)

// source appends one request. Each connection has its own, so it needs no lock.
type source func(out []byte) []byte

// pipelined is the round that sends depth requests at once and skims the replies.
func pipelined(depth int, next source) round {
	return func(l *link) (int, error) {
		if err := send(l, depth, next); err != nil {
			return 0, err
		}
		return depth, l.skim(depth)
	}
}

func send(l *link, requests int, next source) error {
	for range requests {
		l.out = next(l.out)
	}
	return l.flush()
}

// tally is what some connections did.
type tally struct {
	operations, rows int
	latencies        []time.Duration // one for each round; sorted once the tally is complete
	elapsed          time.Duration
	cpu              float64 // the server's, in seconds
	clientCPU        float64
}

func (t *tally) percentile(p float64) float64 {
	return t.latencies[int(p/100*float64(len(t.latencies)))].Seconds()
}

func (t *tally) rate() float64 { return float64(t.operations) / t.elapsed.Seconds() }

// figures returns the usual columns, the rate first.
func (t *tally) figures() figures {
	return figures{
		{"", perSecond, t.rate()},
		{cpuEach, seconds, t.cpu / float64(t.operations)},
		{medianLatency, seconds, t.percentile(50)},
		{tailLatency, seconds, t.percentile(99)},
		{clientCPUEach, seconds, t.clientCPU / float64(t.operations)},
	}
}

// onEach opens connections and then runs work on all of them at once. The first failure closes the others.
func (t *turn) onEach(connections int, work func(i int, l *link, own *tally) error) (*tally, error) {
	links := make([]*link, 0, connections)
	closeAll := func() {
		for _, l := range links {
			l.close()
		}
	}
	defer closeAll()
	for range connections {
		l, err := t.connect()
		if err != nil {
			return nil, err
		}
		l.allow(t.Duration)
		links = append(links, l)
	}
	var (
		total   tally
		failure error
		mu      sync.Mutex
		workers sync.WaitGroup
	)
	before, err := t.processCPU(os.Getpid())
	if err != nil {
		return nil, err
	}
	start := time.Now()
	for i, l := range links {
		workers.Go(func() {
			var own tally
			err := work(i, l, &own)
			mu.Lock()
			defer mu.Unlock()
			if failure == nil && err != nil {
				failure = err
				closeAll()
			}
			total.elapsed = time.Since(start)
			total.operations += own.operations
			total.rows += l.rows
			total.latencies = append(total.latencies, own.latencies...)
		})
	}
	workers.Wait()
	after, err := t.processCPU(os.Getpid())
	total.clientCPU = after - before
	slices.Sort(total.latencies)
	return &total, cmp.Or(failure, err)
}

// closedLoop repeats each connection's round, as fast as the server answers, for the run's duration.
func (t *turn) closedLoop(rounds []round) (*tally, error) {
	var total *tally
	cpu, err := t.cpuOf(func() (err error) {
		total, err = t.repeatRounds(rounds)
		return err
	})
	if err != nil {
		return nil, err
	}
	total.cpu = cpu
	return total, nil
}

func (t *turn) repeatRounds(rounds []round) (*tally, error) {
	return t.onEach(len(rounds), func(i int, l *link, own *tally) error {
		start := time.Now()
		for began := time.Duration(0); began < t.Duration; {
			operations, err := rounds[i](l)
			if err != nil {
				return err
			}
			ended := time.Since(start)
			own.operations += operations
			own.latencies = append(own.latencies, ended-began)
			began = ended
		}
		return nil
	})
}

// openLoop sends requests at a fixed rate, whether or not the server keeps up, until meanwhile returns. Every
// millisecond the next connection sends a batch, whose latency counts from when it was due.
func (t *turn) openLoop(rate int, sources []source, meanwhile func() error) (*tally, error) {
	batch := max(rate/1000, 1)
	interval := time.Duration(batch) * time.Second / time.Duration(rate)
	var stop atomic.Bool
	var watcher sync.WaitGroup
	var watchErr error
	start := sync.OnceValue(func() time.Time {
		watcher.Go(func() {
			watchErr = meanwhile()
			stop.Store(true)
		})
		return time.Now()
	})
	total, err := t.onEach(len(sources), func(i int, l *link, own *tally) error {
		first, period := start().Add(time.Duration(i)*interval), time.Duration(len(sources))*interval
		sent := make(chan time.Time, 1<<16)
		var sendErr error
		go func() {
			defer close(sent)
			for due := first; sendErr == nil && (due.Equal(first) || !stop.Load()); due = due.Add(period) {
				time.Sleep(time.Until(due))
				sendErr = send(l, batch, sources[i])
				if sendErr == nil {
					sent <- due
				}
			}
		}()
		var readErr error
		for due := range sent {
			readErr = cmp.Or(readErr, l.skim(batch))
			if readErr != nil {
				l.close()
			}
			own.operations += batch
			own.latencies = append(own.latencies, time.Since(due))
		}
		return cmp.Or(readErr, sendErr)
	})
	watcher.Wait()
	return total, cmp.Or(err, watchErr)
}

// fill loads items 0 to count-1. encode appends the requests for a range of them and says how many those are; it is
// called from several goroutines.
func (t *turn) fill(count int, encode func(out []byte, from, to int) (_ []byte, requests int)) error {
	const connections, batch = 4, 500
	_, err := t.onEach(connections, func(i int, l *link, _ *tally) error {
		for from := i * batch; from < count; from += connections * batch {
			var requests int
			l.allow(0)
			l.out, requests = encode(l.out, from, min(from+batch, count))
			if err := l.flush(); err != nil {
				return err
			}
			if err := l.skim(requests); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}
