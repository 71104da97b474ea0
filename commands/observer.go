package commands

import (
	"strconv"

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
		o.inst.hub.publish(toChannel, "__keyspace@"+strconv.Itoa(db)+"__:"+key, name)
	}
	if wanted.Has('E') {
		o.inst.hub.publish(toChannel, "__keyevent@"+strconv.Itoa(db)+"__:"+name, key)
	}
}

func (o observer) Changed(key string, owner uint64) { o.inst.tracking.changed(key, owner) }

func (o observer) Flushed() { o.inst.tracking.flushed() }

// lockEverything takes every key, unless tx has them all, as the EXEC of any command that calls this does.
func lockEverything(tx *engine.Tx) {
	if tx.NeedAll(engine.Exclusive) != nil {
		tx.Lock()
	}
}

// reviewObserver installs or removes the observer, after a change in who wants it. It leaves every key locked.
func (inst *Instance) reviewObserver(tx *engine.Tx) {
	lockEverything(tx)
	var next engine.Observer
	if inst.Settings().NotifyKeyspaceEvents != 0 || inst.tracking.clients() > 0 {
		next = observer{inst}
	}
	_ = tx.SetObserver(next) // it can only ask for the locks that are held
}
