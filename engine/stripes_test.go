package engine

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/engine/internal/table"
)

func homeOf(key string) int { return int(table.SumString(key) % homeCount) }

// keysAt returns n keys whose home is that stripe.
func keysAt(home, n int) (keys []string) {
	for i := 0; len(keys) < n; i++ {
		if key := fmt.Sprint("key", i); homeOf(key) == home {
			keys = append(keys, key)
		}
	}
	return keys
}

func (f *fixture) add(key string, n int64) { f.run(0, func(tx *Tx) error { return add(tx, key, n) }) }

func (f *fixture) expireAt(key string, at int64) {
	f.run(0, func(tx *Tx) error {
		_, fx, err := tx.Write([]byte(key))
		if err == nil {
			fx.SetDeadline(at)
		}
		return err
	})
}

// hold stands for a slow command.
func (f *fixture) hold(key string, mode Mode) (release func()) {
	tx := f.NewTx()
	tx.Want([]byte(key), mode)
	tx.Lock()
	return tx.Release
}

func inBackground(do func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		do()
	}()
	return done
}

func (f *fixture) await(what string, done <-chan struct{}) {
	f.t.Helper()
	select {
	case <-done:
	case <-time.After(time.Minute):
		f.t.Fatalf("%s is held up", what)
	}
}

// awaitWriter returns once someone waits to write a key that is held shared.
func (f *fixture) awaitWriter(key string) {
	f.t.Helper()
	f.await("the waiter", inBackground(func() {
		for c := claimOn(f.stripeOf(table.SumString(key)), Shared); f.tryLock(c); time.Sleep(time.Millisecond) {
			f.unlock(c)
		}
	}))
}

func TestWhoeverWaitsForASlowKeyHoldsUpNoOther(t *testing.T) {
	first, neighbours := keysAt(0, 1)[0], keysAt(homeCount/2, 2)
	slow, neighbour := neighbours[0], neighbours[1]
	for name, waiter := range map[string]func(*fixture){
		"a snapshot": func(f *fixture) { _ = f.Snapshot(func() {}, func([]byte) error { return nil }) },
		"a flush":    func(f *fixture) { f.run(1, (*Tx).FlushDB) },
		"a sweep":    func(f *fixture) { f.now.Add(10); f.Sweep(time.Hour) },
		"a command with several keys": func(f *fixture) {
			f.run(0, func(tx *Tx) error {
				return cmp.Or(tx.Need([]byte(first), Exclusive), tx.Need([]byte(neighbour), Exclusive),
					tx.Need([]byte(slow), Exclusive))
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.add(slow, freezeFrom)
			f.expireAt(slow, f.Now()+5)
			f.IsolateLargeKeys()
			release := f.hold(slow, Shared)
			waited := inBackground(func() { waiter(f) })
			f.awaitWriter(slow)
			f.await("another key", inBackground(func() {
				for _, key := range []string{first, neighbour} {
					f.add(key, 1)
					f.expireAt(key, f.Now()+1)
				}
			}))
			release()
			f.await(name, waited)
		})
	}
}

func TestExpiryAndEvictionPassASlowKeyBy(t *testing.T) {
	f, slow := newFixture(t), keysAt(0, 1)[0]
	f.add(slow, freezeFrom)
	f.expireAt(slow, f.Now()+1)
	f.IsolateLargeKeys()
	release := f.hold(slow, Shared)
	f.now.Add(10)
	stuck := inBackground(func() { f.Sweep(time.Hour) })
	f.awaitWriter(slow)
	f.await("the rest", inBackground(func() {
		const each = 200
		for i := range 2 * each {
			f.add(fmt.Sprint(i), 1)
			f.expireAt(fmt.Sprint(i), f.Now()+1+int64(i/each)*1000)
		}
		f.now.Add(10)
		f.Sweep(time.Hour)
		if f.ExpiredKeys() != each {
			t.Errorf("%d keys expired", f.ExpiredKeys())
		}
		for range each {
			if _, evicted := f.NewTx().Evict(Eviction{Volatile: true, Order: SoonestDeadline, Samples: 64}); !evicted {
				t.Error("no key was evicted")
			}
		}
	}))
	release()
	f.await("the first sweep", stuck)
	if f.Digest() != 0 {
		t.Error("some keys are left")
	}
}

func TestIsolationMakesAKeyNoLikelierToBeEvicted(t *testing.T) {
	const large, small, evictions = 100, 40_000, 2000
	f := newFixture(t)
	f.Seed(1)
	for i := range large + small {
		f.add(fmt.Sprint(i), map[bool]int64{true: freezeFrom, false: 1}[i < large])
	}
	f.IsolateLargeKeys()
	gone, tx := 0, f.NewTx()
	for range evictions {
		if size, _ := tx.Evict(Eviction{}); size >= largeKey {
			gone++
		}
	}
	if fair := large * evictions / small; gone > 3*fair {
		t.Errorf("%d large keys went, where %d is their share", gone, fair)
	}
}

// Each of two keys is taken again the moment it is released, so they are never free together.
func TestSlowCommandsWithoutPauseDoNotStarveACut(t *testing.T) {
	f := newFixture(t)
	var stop atomic.Bool
	var loops sync.WaitGroup
	defer loops.Wait()
	defer stop.Store(true)
	for _, key := range []string{"a", "a", "b", "b"} {
		release := make(chan struct{})
		loops.Go(func() {
			for close(release); !stop.Load(); {
				done := f.hold(key, Exclusive)
				time.Sleep(5 * maxLockWait)
				done()
			}
		})
		<-release
	}
	f.await("the cut", inBackground(func() {
		for range 3 {
			f.stopTheWorld(func() {})
		}
	}))
}

// Keys of one home take turns in its private stripe, under transfers, scans, watches and snapshots.
func TestKeysThatMoveBetweenStripesStayWhole(t *testing.T) {
	const each = 1000
	f, keys := newFixture(t), keysAt(7, 6)
	for _, key := range keys {
		f.add(key, each)
		f.expireAt(key, f.Now()+1)
	}
	var stop atomic.Bool
	moved := inBackground(func() {
		for i, tx := 0, f.NewTx(); !stop.Load(); i++ {
			tx.lockPair(7, Exclusive)
			f.isolate(7, table.HashOf([]byte(keys[i%len(keys)])))
			tx.Unlock()
		}
	})
	var workers sync.WaitGroup
	for seed := range uint64(3) {
		workers.Go(func() {
			random, tx := rand.New(rand.NewPCG(seed, 4)), f.NewTx()
			for range 100 {
				from, to := keys[random.IntN(len(keys))], keys[random.IntN(len(keys))]
				var watch Watch
				f.run(0, func(tx *Tx) error { return tx.Watch(&watch, []byte(to)) })
				tx.Want([]byte(from), Exclusive)
				tx.Want([]byte(to), Exclusive)
				tx.Lock()
				if err := cmp.Or(add(tx, from, -1), add(tx, to, 1)); err != nil {
					t.Errorf("the keys that were wanted are not held: %v", err)
				}
				tx.Commit()
				tx.Release()
				if !watch.broken.Load() {
					t.Error("a watch missed a write")
				}
				f.Unwatch(&watch)
				var seen []string
				for cursor, more := uint64(0), true; more; more = cursor != 0 {
					cursor, _ = tx.Scan(cursor, 1, func(e *Entry) { seen = append(seen, e.Key()) })
				}
				if !slices.Equal(slices.Sorted(slices.Values(seen)), slices.Sorted(slices.Values(keys))) {
					t.Errorf("a scan gave %v", seen)
				}
			}
		})
	}
	for range 20 {
		var atCut, saved []byte
		_ = f.Snapshot(func() { atCut = f.logged() }, func(chunk []byte) error { saved = append(saved, chunk...); return nil })
		if f.digestOf(saved) != f.digestOf(atCut) {
			t.Error("a snapshot differs from the log")
		}
	}
	workers.Wait()
	stop.Store(true)
	<-moved
	if census, _ := f.NewTx().Census(); census[0].Keys != len(keys) || census[0].WithDeadline != len(keys) {
		t.Errorf("the census is %+v", census[0])
	}
	f.now.Add(10)
	f.Sweep(0)
	if census, _ := f.NewTx().Census(); census[0] != (Census{}) {
		t.Errorf("after every deadline the census is %+v", census[0])
	}
}

func TestAdoptedKeysAreFoundAndIsolated(t *testing.T) {
	f, keys := newFixture(t), keysAt(3, 2)
	f.add(keys[0], freezeFrom)
	f.IsolateLargeKeys()
	other := newFixture(t)
	other.add(keys[0], 1)
	other.add(keys[1], freezeFrom)
	f.Adopt(other.Keyspace, func() {})
	f.IsolateLargeKeys()
	defer f.hold(keys[1], Exclusive)()
	f.await("the neighbour", inBackground(func() {
		if n := f.get(0, keys[0]); n != 1 {
			t.Errorf("it holds %d", n)
		}
	}))
}

func TestUnlockKeyKeepsTheLocksOfOtherKeys(t *testing.T) {
	f, pair, apart := newFixture(t), keysAt(1, 2), []byte(keysAt(2, 1)[0])
	key, neighbour, tx := []byte(pair[0]), []byte(pair[1]), f.NewTx()
	defer tx.Release()
	tx.Want(key, Shared)
	tx.Want(apart, Shared)
	tx.Lock()
	tx.UnlockKey(key, neighbour)
	if tx.Need(neighbour, Shared) != nil {
		t.Error("a key to keep was released")
	}
	tx.UnlockKey(key, apart)
	f.await("a writer", inBackground(func() { f.add(pair[0], 1) }))
	if tx.Need(apart, Shared) != nil || tx.Need(key, Shared) == nil {
		t.Error("the wrong key was released")
	}
}

func TestAReservedKeyTurnsAwayOrHoldsUpEveryoneElse(t *testing.T) {
	f := newFixture(t)
	f.add("k", 1)
	owner := f.NewTx()
	owner.Want([]byte("k"), Exclusive)
	owner.Lock()
	turnedAway := inBackground(func() {
		tx := f.NewTx()
		tx.WantAll(Shared)
		if tx.LockOrGiveUp() {
			t.Error("a reserved key was locked")
		}
	})
	patient := []<-chan struct{}{
		inBackground(func() { f.add("k", 10) }),
		inBackground(func() { _ = f.Snapshot(func() {}, func([]byte) error { return nil }) }),
	}
	owner.Reserve()
	f.await("one that may give up", turnedAway)
	f.add(keysAt((homeOf("k")+1)%homeCount, 1)[0], 1)
	for _, done := range patient {
		select {
		case <-done:
			t.Fatal("a reserved key was used")
		default:
		}
	}
	owner.Reclaim()
	owner.Release()
	for _, done := range patient {
		f.await("one that waits", done)
	}
}
