package node

import (
	"runtime"
	"runtime/debug"
	"time"

	"github.com/ninegrid/ninegrid/internal/usage"
)

const (
	// A release is worth a collection if it may free this many bytes, and this share of the process.
	minRelease   = 4 << 20
	releaseShare = 8
	// While the data goes on shrinking, a release waits for so many looks.
	maxPostponed = 4
	// A server that runs fewer commands than this between two looks is idle.
	idleCommands = 500
)

// ReleaseMemory returns unused memory to the system until the server stops. Go collects when the heap grows, and a
// server whose data shrinks allocates next to nothing. The collection runs beside the commands.
func (n *Node) ReleaseMemory() {
	var policy releasePolicy
	n.repeat(func() time.Duration {
		held, commands := n.Instance.Activity()
		if policy.due(held, commands, usage.ReadMemory().Resident) {
			runtime.GC() // what a sync.Pool holds outlives one collection
			debug.FreeOSMemory()
			policy.released(held, usage.ReadMemory().Resident)
		}
		return time.Second
	})
}

// A releasePolicy asks for a release when the data has shrunk, or when an idle server has more to spare than it had
// after the last one. A busy server whose data is steady needs its garbage, and is left to Go.
type releasePolicy struct {
	held, commands int64 // at the last look
	peak           int64 // of held, since the last release
	overhead       int64 // resident less held, after the last release
	postponed      int
}

func (p *releasePolicy) due(held, commands, resident int64) bool {
	worthwhile := max(minRelease, resident/releaseShare)
	shrinking, idle := p.held-held > worthwhile/releaseShare, commands-p.commands < idleCommands
	p.held, p.commands, p.peak = held, commands, max(p.peak, held)
	if p.peak-held < worthwhile && (!idle || resident-held-p.overhead < worthwhile) {
		return false
	}
	p.postponed++
	return !shrinking || p.postponed > maxPostponed
}

func (p *releasePolicy) released(held, resident int64) {
	p.peak, p.overhead, p.postponed = held, resident-held, 0
}
