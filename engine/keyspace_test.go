package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"testing"
)

// A change is one random command, and the same change to a plain model.
type change struct {
	db      int
	command func(*Tx) error
	model   func(m *model)
}

type modelKey struct{ n, deadline int64 }

type model [2]map[string]modelKey

func (m *model) expire(now int64) {
	for _, keys := range m {
		maps.DeleteFunc(keys, func(_ string, k modelKey) bool { return k.deadline != 0 && k.deadline < now })
	}
}

func randomChange(random *rand.Rand, keys int, now int64) change {
	db, key := random.IntN(2), fmt.Sprint("k", random.IntN(keys))
	withKey := func(do func(*Tx, *Effects) error) func(*Tx) error {
		return func(tx *Tx) error {
			v, fx, err := tx.Write([]byte(key))
			if v == nil {
				return err
			}
			return do(tx, fx)
		}
	}
	switch kind := random.IntN(1000); {
	case kind < 1:
		return change{db, (*Tx).FlushDB, func(m *model) { clear(m[db]) }}
	case kind < 5:
		return change{db, func(tx *Tx) error { return tx.SwapDB(0, 1) }, func(m *model) { m[0], m[1] = m[1], m[0] }}
	case kind < 100:
		remove := func(_ *Tx, fx *Effects) error { fx.Delete(); return nil }
		return change{db, withKey(remove), func(m *model) { delete(m[db], key) }}
	case kind < 250:
		at := now + random.Int64N(50)
		return change{db, withKey(func(_ *Tx, fx *Effects) error { fx.SetDeadline(at); return nil }), func(m *model) {
			if k, ok := m[db][key]; ok {
				m[db][key] = modelKey{k.n, at}
			}
		}}
	case kind < 400:
		to := key + "'"
		rename := func(tx *Tx, fx *Effects) error {
			_, target, err := tx.Write([]byte(to))
			if err == nil {
				fx.Rename(target)
			}
			return err
		}
		return change{db, withKey(rename), func(m *model) {
			if k, ok := m[db][key]; ok {
				m[db][to] = k
				delete(m[db], key)
			}
		}}
	}
	n := random.Int64N(9) - 2
	return change{db, func(tx *Tx) error { return add(tx, key, n) }, func(m *model) {
		k := m[db][key]
		k.n += n
		m[db][key] = k
		if k.n == 0 {
			delete(m[db], key)
		}
	}}
}

func (f *fixture) contents(db int) map[string]modelKey {
	found := map[string]modelKey{}
	tx := f.NewTx()
	tx.DB = db
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		var err error
		cursor, err = tx.Scan(cursor, 7, func(e *Entry) { found[e.Key()] = modelKey{e.Value().(*tally).n, e.Deadline()} })
		if err != nil {
			f.t.Fatal(err)
		}
	}
	return found
}

func TestKeyspaceEqualsModel(t *testing.T) {
	f, random, m := newFixture(t), rand.New(rand.NewPCG(1, 1)), &model{{}, {}}
	for step := range 10_000 {
		c := randomChange(random, 60, f.now.Load())
		f.run(c.db, c.command)
		c.model(m)
		m.expire(f.now.Add(random.Int64N(2)))
		if step%97 == 0 {
			f.Sweep(0)
		}
		if step%13 == 0 {
			f.IsolateLargeKeys()
		}
		for db := 0; db < 2 && step%50 == 0; db++ {
			if got := f.contents(db); !maps.Equal(got, m[db]) {
				t.Fatalf("step %d, database %d:\n got %v\nwant %v", step, db, got, m[db])
			}
		}
	}
	f.Sweep(0)
	census, err := f.NewTx().Census()
	if err != nil || census[0].Keys != len(m[0]) || census[1].Keys != len(m[1]) {
		t.Errorf("after a sweep the census is %v (%v), want %d and %d keys", census, err, len(m[0]), len(m[1]))
	}
	if f.digestOf(f.logged()) != f.Digest() {
		t.Error("the log gives other data")
	}
}

func TestSnapshotUnderLoadEqualsTheLogToItsCut(t *testing.T) {
	f := newFixture(t)
	turns := make(chan struct{}, 500)
	load := func() { // lets the writers make changes, which go on after it returns
		for range 2 * cap(turns) {
			turns <- struct{}{}
		}
	}
	var writers sync.WaitGroup
	defer writers.Wait()
	defer close(turns)
	for seed := range uint64(3) {
		writers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 2))
			for range turns {
				c := randomChange(random, 1000, f.now.Load())
				f.run(c.db, c.command)
				if random.IntN(100) == 0 {
					f.IsolateLargeKeys()
				}
			}
		})
	}
	failed := errors.New("the disk is full")
	for round := range 6 {
		load()
		f.now.Add(10)
		f.Sweep(0)
		var atCut, saved []byte
		err := f.Snapshot(func() { atCut = f.logged() }, func(chunk []byte) error {
			if len(saved) == 0 {
				load()
			}
			saved = append(saved, chunk...)
			if round == 3 {
				return failed
			}
			return nil
		})
		if errors.Is(err, failed) {
			continue // the next round shows that it left nothing behind
		}
		if err != nil || f.digestOf(saved) != f.digestOf(atCut) {
			t.Fatalf("round %d: the snapshot differs from the log (%v)", round, err)
		}
	}
}

func TestTransfersAreAtomicAndNeverDeadlock(t *testing.T) {
	const accounts, each = 8, 1000
	f := newFixture(t)
	for i := range accounts {
		f.run(0, func(tx *Tx) error { return add(tx, fmt.Sprint(i), each) })
	}
	var workers sync.WaitGroup
	for seed := range uint64(4) {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 3))
			for range 300 {
				from, to := fmt.Sprint(random.IntN(accounts)), fmt.Sprint(random.IntN(accounts))
				f.run(0, func(tx *Tx) error {
					if err := cmp.Or(tx.Need([]byte(from), Exclusive), tx.Need([]byte(to), Exclusive)); err != nil {
						return err
					}
					return cmp.Or(add(tx, from, -1), add(tx, to, 1))
				})
				f.run(0, func(tx *Tx) error {
					var sum int64
					for i := range accounts {
						v, err := Read[*tally](tx, fmt.Append(nil, i))
						if err != nil {
							return err
						}
						sum += v.n
					}
					if sum != accounts*each {
						return fmt.Errorf("a reader saw a total of %d", sum)
					}
					return nil
				})
			}
		})
	}
	workers.Wait()
}

func TestAbandonLogsWhatAPanicLeft(t *testing.T) {
	f := newFixture(t)
	f.run(0, func(tx *Tx) error { return add(tx, "k", 1) })
	tx := f.NewTx()
	tx.Want([]byte("k"), Exclusive)
	tx.Lock()
	v, fx, err := Write[*tally](tx, []byte("k"))
	if err != nil {
		t.Fatal(err)
	}
	v.n = 42
	fx.Op(opTallyAdd) // its field is never written
	tx.Abandon()
	if got := f.get(0, "k"); got != 42 || f.digestOf(f.logged()) != f.Digest() {
		t.Errorf("the key holds %d, and the log must agree", got)
	}
}

func TestAReplicaHidesExpiredKeysAndRemovesNone(t *testing.T) {
	f := newFixture(t)
	f.run(0, func(tx *Tx) error {
		if err := add(tx, "k", 1); err != nil {
			return err
		}
		_, fx, err := tx.Write([]byte("k"))
		fx.SetDeadline(tx.Now() + 10)
		return err
	})
	f.SetReplica(true)
	f.now.Add(11)
	f.Sweep(0)
	if f.get(0, "k") != 0 || f.Digest() == 0 {
		t.Error("the key must be hidden and still held")
	}
	f.SetReplica(false)
	f.Sweep(0)
	if f.Digest() != 0 || f.ExpiredKeys() != 1 {
		t.Error("a primary must reclaim the key")
	}
}
