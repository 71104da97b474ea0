package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
)

func isEven(key string) bool { return key != "" && key[len(key)-1]%2 == 0 }

func TestFeedCopiesSomeKeysUnderLoad(t *testing.T) {
	f := newFixture(t)
	write := func(seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		for range 2000 {
			a, b := []byte(fmt.Sprint("k", random.IntN(200))), []byte(fmt.Sprint("k", random.IntN(200)))
			f.run(0, func(tx *Tx) error {
				if err := errors.Join(tx.Need(a, Exclusive), tx.Need(b, Exclusive)); err != nil {
					return err
				}
				return errors.Join(add(tx, string(a), 1), add(tx, string(b), 2))
			})
		}
	}
	write(1)
	var writers sync.WaitGroup
	writers.Go(func() { write(2) })
	copied := f.Sibling()
	applier := copied.NewApplier()
	feed, err := f.OpenFeed(isEven, 1<<20, applier.Apply)
	if err != nil {
		t.Fatal(err)
	}
	write(3)
	writers.Wait()
	records, err := feed.Take(nil)
	if err = errors.Join(err, applier.Apply(records)); err != nil {
		t.Fatal(err)
	}
	f.DeleteWhere(func(key string) bool { return !isEven(key) }, func() bool { return true })
	if want := f.Digest(); want == 0 || copied.Digest() != want || f.digestOf(f.logged()) != want {
		t.Error("the copy, the log and the even keys differ")
	}
}

func TestFeedEnds(t *testing.T) {
	for want, command := range map[error]func(*Tx) error{
		ErrFeedReplaced: (*Tx).FlushAll,
		ErrFeedOverrun:  func(tx *Tx) error { return add(tx, strings.Repeat("2", 20), 1) },
	} {
		f := newFixture(t)
		feed, _ := f.OpenFeed(isEven, 10, func([]byte) error { return nil })
		f.run(0, command)
		f.run(0, command)
		if _, err := feed.Take(nil); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestDormantKeysExpireOnlyOnceAwake(t *testing.T) {
	f := newFixture(t)
	for i := range 10 {
		key := fmt.Sprint(i)
		f.run(0, func(tx *Tx) error { return add(tx, key, 1) })
		f.run(0, func(tx *Tx) error {
			_, fx, err := tx.Write([]byte(key))
			if err == nil {
				fx.SetDeadline(tx.Now() + 1)
			}
			return err
		})
	}
	f.SetNotOwned(isEven)
	listed := 0
	if _, err := f.NewTx().Scan(0, 100, func(*Entry) { listed++ }); err != nil || listed != 5 {
		t.Errorf("Scan listed %d keys, error %v", listed, err)
	}
	f.now.Add(10)
	for _, want := range []int64{5, 10} {
		f.Sweep(0)
		if f.ExpiredKeys() != want {
			t.Errorf("%d keys expired, want %d", f.ExpiredKeys(), want)
		}
		f.SetNotOwned(nil)
	}
}
