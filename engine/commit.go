package engine

// A notice is a call to the Observer that waits until the command's record has been logged.
type notice struct {
	kind  noticeKind
	class byte
	db    int
	key   string
	event string
}

type noticeKind byte

const (
	noticeEvent noticeKind = iota
	noticeChanged
	noticeFlushed
)

// maxPooled bounds the Effects that a Tx keeps after a command with many keys.
const maxPooled = 64

func (tx *Tx) notify(db int, key string, class byte, event string) {
	tx.notices = append(tx.notices, notice{kind: noticeEvent, class: class, db: db, key: key, event: event})
}

// EndCommand closes the keys that a command opened: those that it emptied go, and listeners learn of the changes.
// A transaction calls it between its commands.
func (tx *Tx) EndCommand() {
	if len(tx.endings) > 0 {
		tx.FinishEndings()
	}
	for _, fx := range tx.opened {
		fx.close()
		*fx = Effects{tx: tx}
	}
	tx.opened = tx.opened[:0]
	if cap(tx.opened) > maxPooled {
		tx.opened = nil
	}
	tx.record.openedBy = nil
}

func (fx *Effects) close() {
	tx, s := fx.tx, &fx.tx.ks.stripes[fx.stripe]
	switch e := fx.entry; {
	case e == nil || e.value == nil:
		fx.entry = nil
	case e.stamp.Load()&provisionalBit != 0:
		fx.unlink()
	case !fx.dirty:
	case !fx.shared && !tx.replaying && e.value.Empty():
		fx.Delete()
	default:
		tx.ks.recount(fx.shard, e, e.Size())
		s.scheduleAlarm(fx.shard, e)
		if !fx.shared && !tx.ks.hasLinks.Load() && len(linksOf(e)) > 0 {
			tx.ks.hasLinks.Store(true)
		}
	}
	if !fx.dirty {
		return
	}
	tx.Counts.Changes++
	if s.listening.Load() != 0 {
		tx.alert(s, dbKey{fx.db, fx.key})
	}
	if tx.ks.observer != nil {
		tx.notices = append(tx.notices, notice{kind: noticeChanged, key: fx.stableKey()})
	}
}

// Commit ends the command or transaction and gives its record to the log. The locks stay held.
func (tx *Tx) Commit() {
	if len(tx.opened) > 0 {
		tx.EndCommand()
	}
	tx.appendRecord()
	tx.changed = false
	if len(tx.notices) > 0 {
		tx.deliverNotices()
	}
}

func (tx *Tx) appendRecord() {
	if len(tx.record.Buf) > 0 {
		tx.record.end()
		tx.ks.publish(tx.record.Buf)
		tx.record.reset()
	}
}

func (tx *Tx) deliverNotices() {
	notices, observer := tx.notices, tx.ks.observer
	tx.notices = notices[:0]
	if cap(notices) > maxPooled {
		tx.notices = nil
	}
	if observer == nil {
		return
	}
	for _, n := range notices {
		switch n.kind {
		case noticeEvent:
			observer.Event(n.db, n.key, n.class, n.event)
		case noticeChanged:
			observer.Changed(n.key, tx.Owner)
		case noticeFlushed:
			observer.Flushed()
		}
	}
}

// RecordSize is the length of the record that Commit would log.
func (tx *Tx) RecordSize() int { return len(tx.record.Buf) }

// Forsake drops the record of changes that must not last, when a server stops in the middle of a script. The changes stay
// in memory, so the caller keeps all others from the data, and no snapshot is taken from now on.
func (tx *Tx) Forsake() {
	tx.ks.torn.Store(true)
	tx.EndCommand()
	tx.record.reset()
	tx.notices, tx.ready = nil, nil
}

// Abandon cleans up after a panic and releases every lock. A change may have stopped half-way, so the keys that the
// command had open are logged whole, as they now are, in place of its last effect; memory and log then agree.
func (tx *Tx) Abandon() {
	defer tx.Unlock()
	if tx.record.openedBy != nil {
		tx.record.Buf, tx.record.openedBy = tx.record.Buf[:tx.record.ops], nil
	}
	for _, fx := range tx.opened {
		switch e := fx.entry; {
		case fx.shared:
			tx.record.reset() // not published, so not applied
		case e != nil && e.value != nil && e.stamp.Load()&provisionalBit == 0:
			value, deadline := e.value, e.deadline
			endings := tx.endings
			fx.Replace(value)
			tx.endings = endings // the value has not gone
			fx.SetDeadline(deadline)
		}
	}
	tx.Commit()
	tx.wanted, tx.wantedAll = tx.wanted[:0], 0
}
