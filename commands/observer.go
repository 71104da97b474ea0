package commands

import (
	"strconv"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/pubsub"
	"github.com/ninegrid/ninegrid/engine"
)

// observer turns changes into keyspace notifications and invalidations. It is installed only while one of the two is
// wanted, so that writes otherwise pay nothing for them.
type observer struct{ inst *Instance }

func (o observer) Event(db int, key string, class byte, name string) {
	wanted := o.inst.Settings().NotifyKeyspaceEvents
	if wanted == 0 || !wanted.Has(class) {
		return
	}
	if wanted.Has('K') {
		o.inst.hub.Publish(pubsub.ToChannel, "__keyspace@"+strconv.Itoa(db)+"__:"+key, name)
	}
	if wanted.Has('E') {
		o.inst.hub.Publish(pubsub.ToChannel, "__keyevent@"+strconv.Itoa(db)+"__:"+name, key)
	}
}

func (o observer) Changed(key string, owner uint64) { o.inst.tracking.Changed(key, owner) }

func (o observer) Flushed() { o.inst.tracking.Flushed() }

// reviewObserver installs or removes the observer, after a change in who wants it. It leaves every key locked.
func (inst *Instance) reviewObserver(tx *engine.Tx) {
	call.LockEverything(tx)
	var next engine.Observer
	if inst.Settings().NotifyKeyspaceEvents != 0 || inst.tracking.Clients() > 0 {
		next = observer{inst}
	}
	_ = tx.SetObserver(next) // it can only ask for the locks that are held
}

func (s *Session) stopTracking() {
	s.modes &^= modeTracking | modeCachingThis | modeCachingNext
	if s.tracker.Swap(nil) != nil && s.inst.tracking.Remove(s.client.ID) {
		s.inst.reviewObserver(s.tx)
	}
}

// tracksReads reports whether the keys that a command opens are to be remembered.
func (s *Session) tracksReads(sp *call.Spec) bool {
	if s.modes&modeTracking == 0 || !sp.Is(call.FlagReadOnly) || sp.Is(call.FlagScript) {
		return false
	}
	t, excepted := s.tracker.Load(), s.modes&(modeCachingThis|modeCachingNext) != 0
	return !t.Broadcast && (!t.OptIn || excepted) && (!t.OptOut || !excepted)
}
