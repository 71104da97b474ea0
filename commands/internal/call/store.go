package call

import "github.com/ninegrid/ninegrid/engine"

// ClassKeyspace is the letter in notify-keyspace-events of the events that keys of any type have.
const ClassKeyspace = 'g'

// StoreResult replaces the destination of a command such as SUNIONSTORE. An empty result deletes it.
func StoreResult(fx *engine.Effects, result engine.Value, event string) {
	if result.Empty() {
		fx.Delete()
		return
	}
	fx.Replace(result)
	fx.Notify(result.Type().Class, event)
}
