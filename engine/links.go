package engine

import (
	"slices"

	"github.com/ninegrid/ninegrid/internal/base/codec"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// When a key with a Linked value goes, its links are told in the same record. They are locked when the key is opened with
// Write, since nothing may ask for locks once it has made a change. They are told when the command ends, since until then it
// may have one of them open.

// An ending is a Linked value whose key has gone.
type ending struct {
	value   Linked
	db      int
	expired bool
}

func linksOf(e *Entry) []string {
	if e == nil || e.value == nil || !e.Type().Concurrent { // the quick test: only such a type is Linked
		return nil
	}
	if linked, ok := e.value.(Linked); ok {
		return linked.Links()
	}
	return nil
}

// noteEnding comes before the key's value is deleted or overwritten. A record that is replayed has told the links already.
func (fx *Effects) noteEnding(expired bool) {
	if tx := fx.tx; !tx.replaying && len(linksOf(fx.entry)) > 0 {
		tx.endings = append(tx.endings, ending{fx.entry.value.(Linked), fx.db, expired})
	}
}

// FinishEndings tells the links of the keys that the command has removed so far, except those that it has removed too.
// That needs no right of the user's, since the definitions have their author's consent.
func (tx *Tx) FinishEndings() {
	if len(tx.endings) == 0 {
		return
	}
	defer func(db int, guard Guard) { tx.DB, tx.Guard = db, guard }(tx.DB, tx.Guard)
	removed := map[dbKey]bool{}
	for _, fx := range tx.opened {
		if fx.dirty && fx.entry == nil && !fx.expired {
			removed[dbKey{fx.db, fx.key}] = true
		}
	}
	for len(tx.endings) > 0 {
		e := tx.endings[0]
		tx.endings, tx.DB, tx.Guard = slices.Delete(tx.endings, 0, 1), e.db, nil
		e.value.End(tx, e.expired, func(link []byte) bool { return removed[dbKey{e.db, raw.String(link)}] })
	}
}

// NeedLinksOfEach comes first in a command that changes each of several keys before it opens the next. They are every
// stride-th of its arguments.
func (tx *Tx) NeedLinksOfEach(arguments [][]byte, stride int) (err error) {
	if len(arguments) <= stride || !tx.ks.hasLinks.Load() {
		return nil
	}
	for i := 0; i < len(arguments); i += stride {
		if missing := tx.NeedLinks(arguments[i]); missing != nil {
			err = missing
		}
	}
	return err
}

// PermitLinks returns the reason why the user may not put a copy of a value in a key: it would write another key that they
// may not.
func (tx *Tx) PermitLinks(v Value) error {
	if linked, ok := v.(Linked); ok {
		for _, link := range linked.Links() {
			if err := tx.permit([]byte(link), true); err != nil {
				return err
			}
		}
	}
	return nil
}

// copyDefinitions gives the key's value, which is a clone, the definitions of its source, and logs them.
func (fx *Effects) copyDefinitions(source Linked) error {
	var w codec.Writer
	source.EncodeDefinitions(&Encoder{w: &w, DataOnly: true})
	var r codec.Reader
	for r.Reset(w.Buf); r.Len() > 0; {
		if err := applyOp(fx.entry.value, Op(r.Byte()), &r); err != nil {
			return err
		}
	}
	if len(w.Buf) > 0 {
		if log := fx.ops(); log != nil {
			log.Buf = append(log.Buf, w.Buf...)
		}
	}
	return nil
}

// Discard deletes a key that is only a copy of another node's, and so tells no links. The key is held exclusively.
func (tx *Tx) Discard(key []byte) {
	fx, _ := tx.open(raw.String(key), Exclusive)
	fx.Delete()
	tx.endings = nil
}
