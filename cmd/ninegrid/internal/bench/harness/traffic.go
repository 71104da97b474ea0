package harness

import (
	"cmp"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
)

// Round sends some requests and reads their replies. It returns how many operations that made.
type Round func(*Conn) (operations int, err error)

// Source appends one request. Each connection has its own, so it needs no lock.
type Source func(out []byte) []byte

// Pipelined is the round that sends depth requests at once and skims the replies.
func Pipelined(depth int, next Source) Round {
	return func(l *Conn) (int, error) {
		if err := Send(l, depth, next); err != nil {
			return 0, err
		}
		return depth, l.Skim(depth)
	}
}

// Send writes that many requests at once.
func Send(l *Conn, requests int, next Source) error {
	for range requests {
		l.Out = next(l.Out)
	}
	return l.Flush()
}

// A Tally holds the counts and times of one measurement, summed over its connections.
type Tally struct {
	Operations, Rows int
	Latencies        []time.Duration // one for each round; sorted once the tally is complete
	Elapsed          time.Duration
	CPU              float64 // the server's, in seconds
	clientCPU        float64
}

// Percentile returns that percentile of the latencies, in seconds.
func (t *Tally) Percentile(p float64) float64 {
	return t.Latencies[int(p/100*float64(len(t.Latencies)))].Seconds()
}

// Rate returns the operations per second.
func (t *Tally) Rate() float64 { return float64(t.Operations) / t.Elapsed.Seconds() }

// Figures returns the usual columns, the rate first.
func (t *Tally) Figures() report.Figures {
	return report.Figures{
		{Unit: report.PerSecond, Value: t.Rate()},
		{Name: report.CPUEach, Unit: report.Seconds, Value: t.CPU / float64(t.Operations)},
		{Name: report.MedianLatency, Unit: report.Seconds, Value: t.Percentile(50)},
		{Name: report.TailLatency, Unit: report.Seconds, Value: t.Percentile(99)},
		{Name: report.ClientCPUEach, Unit: report.Seconds, Value: t.clientCPU / float64(t.Operations)},
	}
}

// OnEach opens connections and then runs work on all of them at once. The first failure closes the others.
func (t *Trial) OnEach(connections int, work func(i int, l *Conn, own *Tally) error) (*Tally, error) {
	links := make([]*Conn, 0, connections)
	closeAll := func() {
		for _, l := range links {
			l.Close()
		}
	}
	defer closeAll()
	for range connections {
		l, err := t.Connect()
		if err != nil {
			return nil, err
		}
		l.ExtendDeadline(t.Duration)
		links = append(links, l)
	}
	var (
		total   Tally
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
			var own Tally
			err := work(i, l, &own)
			mu.Lock()
			defer mu.Unlock()
			if failure == nil && err != nil {
				failure = err
				closeAll()
			}
			total.Elapsed = time.Since(start)
			total.Operations += own.Operations
			total.Rows += l.rows
			total.Latencies = append(total.Latencies, own.Latencies...)
		})
	}
	workers.Wait()
	after, err := t.processCPU(os.Getpid())
	total.clientCPU = after - before
	slices.Sort(total.Latencies)
	return &total, cmp.Or(failure, err)
}

// ClosedLoop repeats each connection's round, as fast as the server answers, for the run's duration.
func (t *Trial) ClosedLoop(rounds []Round) (*Tally, error) {
	var total *Tally
	cpu, err := t.CPUOf(func() (err error) {
		total, err = t.RepeatRounds(rounds)
		return err
	})
	if err != nil {
		return nil, err
	}
	total.CPU = cpu
	return total, nil
}

// RepeatRounds is ClosedLoop without measuring the server's CPU or waiting until it is idle.
func (t *Trial) RepeatRounds(rounds []Round) (*Tally, error) {
	return t.OnEach(len(rounds), func(i int, l *Conn, own *Tally) error {
		start := time.Now()
		for began := time.Duration(0); began < t.Duration; {
			operations, err := rounds[i](l)
			if err != nil {
				return err
			}
			ended := time.Since(start)
			own.Operations += operations
			own.Latencies = append(own.Latencies, ended-began)
			began = ended
		}
		return nil
	})
}

// OpenLoop sends requests at a fixed rate, whether or not the server keeps up, until meanwhile returns. Every
// millisecond the next connection sends a batch, whose latency counts from when it was due.
func (t *Trial) OpenLoop(rate int, sources []Source, meanwhile func() error) (*Tally, error) {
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
	total, err := t.OnEach(len(sources), func(i int, l *Conn, own *Tally) error {
		first, period := start().Add(time.Duration(i)*interval), time.Duration(len(sources))*interval
		sent := make(chan time.Time, 1<<16)
		var sendErr error
		go func() {
			defer close(sent)
			for due := first; sendErr == nil && (due.Equal(first) || !stop.Load()); due = due.Add(period) {
				time.Sleep(time.Until(due))
				sendErr = Send(l, batch, sources[i])
				if sendErr == nil {
					sent <- due
				}
			}
		}()
		var readErr error
		for due := range sent {
			readErr = cmp.Or(readErr, l.Skim(batch))
			if readErr != nil {
				l.Close()
			}
			own.Operations += batch
			own.Latencies = append(own.Latencies, time.Since(due))
		}
		return cmp.Or(readErr, sendErr)
	})
	watcher.Wait()
	return total, cmp.Or(err, watchErr)
}

// Fill loads items 0 to count-1. encode appends the requests for a range of them and says how many those are; it is
// called from several goroutines.
func (t *Trial) Fill(count int, encode func(out []byte, from, to int) (_ []byte, requests int)) error {
	const connections, batch = 4, 500
	_, err := t.OnEach(connections, func(i int, l *Conn, _ *Tally) error {
		for from := i * batch; from < count; from += connections * batch {
			var requests int
			l.ExtendDeadline(0)
			l.Out, requests = encode(l.Out, from, min(from+batch, count))
			if err := l.Flush(); err != nil {
				return err
			}
			if err := l.Skim(requests); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}
