package engine

import (
	"bytes"
	"fmt"

	"github.com/ninegrid/ninegrid/internal/base/codec"
)

const (
	// An effect of minBulk bytes or more starts a bulk load. The effects that follow for its key are gathered until
	// they reach maxBulk bytes.
	minBulk = chunkSize / 4
	maxBulk = 2 << 20
)

// A Bulk value is faster to build from many of a snapshot's ops at once, in an order that suits its memory.
type Bulk interface {
	// NewLoad returns a function that applies as many of the leading ops as it likes, and keeps its buffers from call
	// to call. It may refuse what no snapshot holds, such as an element that exists; the value is then dropped.
	NewLoad() func(ops *codec.Reader) error
}

// loadBulk gives a.ops to the value's load.
func (a *Applier) loadBulk(v Bulk) error {
	if a.bulk != v {
		a.bulk, a.load = v, v.NewLoad()
	}
	return a.load(&a.ops)
}

// A Loader is an Applier for a snapshot, into a keyspace that nobody else uses and that is dropped after an error.
type Loader struct {
	applier *Applier
	effects []effect
	// held gathers the consecutive effects of one Bulk value. It owns its bytes.
	held effect
}

// NewLoader returns a Loader for one goroutine.
func (ks *Keyspace) NewLoader() *Loader {
	applier := ks.NewApplier()
	applier.loading = true
	return &Loader{applier: applier}
}

// Load takes a run of whole records. It may hold some back until Finish.
func (l *Loader) Load(records []byte) error {
	defer l.applier.tx.Release()
	var r codec.Reader
	for r.Reset(records); r.Len() > 0; {
		var err error
		l.effects, err = readRecord(&r, l.effects[:0])
		if err != nil {
			return err
		}
		for _, e := range l.effects {
			if err := l.take(e); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *Loader) take(e effect) error {
	held := &l.held
	continues := len(held.ops) > 0 && e.typeID == held.typeID && e.db == held.db && bytes.Equal(e.key, held.key)
	if continues && len(held.ops) < maxBulk {
		held.ops = append(held.ops, e.ops...)
		return nil
	}
	if err := l.flush(); err != nil {
		return err
	}
	if t := l.applier.tx.ks.types[e.typeID]; t != nil && len(e.ops) >= minBulk {
		if _, isBulk := t.New().(Bulk); isBulk {
			*held = effect{e.typeID, e.db, append(held.key[:0], e.key...), append(held.ops, e.ops...)}
			return nil
		}
	}
	return l.apply(e)
}

func (l *Loader) flush() error {
	e := l.held
	l.held.ops = e.ops[:0]
	if len(e.ops) == 0 {
		return nil
	}
	return l.apply(e)
}

func (l *Loader) apply(e effect) error {
	a := l.applier
	a.want(e)
	a.tx.Lock()
	defer a.tx.Commit()
	if err := a.applyEffect(e); err != nil {
		return fmt.Errorf("key %.64q: %w", e.key, err)
	}
	return nil
}

// Finish applies what was held back.
func (l *Loader) Finish() error {
	defer l.applier.tx.Release()
	return l.flush()
}
