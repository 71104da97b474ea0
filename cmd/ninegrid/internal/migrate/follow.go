package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// Status is how far following has got, over all primaries of the source.
type Status struct {
	// Copying says that the first copy is not complete, and Keys how many it has passed.
	Copying bool
	Keys    int
	// Down says that the source is out of reach.
	Down bool
	// Bytes counts the source's writes that the target lacks, and Lag is the age of the oldest.
	Bytes int64
	Lag   time.Duration
}

// Follow copies the source as its replica would, and goes on applying its writes until ctx ends. It then applies those
// made up to that moment, and returns. It calls status and report from one goroutine at a time.
func (j *Job) Follow(ctx context.Context, status func(Status), report func(problem string)) error {
	for db, keys := range j.target.keyCounts() {
		if !j.options.OneDatabase || db == j.options.Target.Database {
			return fmt.Errorf("--follow makes the target equal to the source, so it must start empty; "+
				"the target has keys in database %d (%d)", db, keys)
		}
	}
	work, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	var mu sync.Mutex // guards the callbacks
	followers := make([]*follower, len(j.source.nodes))
	var running sync.WaitGroup
	for i := range followers {
		f := j.newFollower(i, func(problem string) {
			mu.Lock()
			defer mu.Unlock()
			report(problem)
		})
		followers[i] = f
		running.Go(func() {
			if err := f.run(work, ctx); err != nil {
				abort(fmt.Errorf("following %s: %w", f.link.source.Addr(), err))
			}
		})
	}
	finished := make(chan struct{})
	go func() {
		running.Wait()
		close(finished)
	}()
	for done := false; !done; {
		select {
		case <-finished:
			done = true
		case <-time.After(time.Second):
			mu.Lock()
			status(sumStatus(followers))
			mu.Unlock()
		}
		if j.sourceResharded(work) {
			abort(errSlotsMoved)
		}
	}
	for _, f := range followers {
		j.Copied, j.Indexed = j.Copied+f.job.Copied, j.Indexed+f.job.Indexed
	}
	if err := context.Cause(work); err != nil {
		return errors.Join(err, errors.New("the target is incomplete: empty it before you follow again"))
	}
	return nil
}

func sumStatus(followers []*follower) (sum Status) {
	for _, f := range followers {
		s := f.status()
		sum = Status{
			Copying: sum.Copying || s.Copying, Keys: sum.Keys + s.Keys, Down: sum.Down || s.Down,
			Bytes: sum.Bytes + s.Bytes, Lag: max(sum.Lag, s.Lag),
		}
	}
	return sum
}

// sourceResharded reports that slots have moved between the source's shards. Their keys then leave by one link and come
// by another, in no certain order. A failover changes nothing here.
func (j *Job) sourceResharded(ctx context.Context) bool {
	if !j.source.clustered() {
		return false
	}
	for _, primary := range j.source.nodes {
		n, err := connect(ctx, primary.Endpoint)
		if err != nil {
			continue
		}
		_, owners, err := readSlots(ctx, n)
		n.client.Close()
		if err == nil {
			return !slices.Equal(owners, j.source.owners)
		}
	}
	return false
}
