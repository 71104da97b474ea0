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
	// While the data goes on shrinking, a release is put off for at most this many checks.
	maxPostponed = 4
	// A server that uses less processor time than this between two checks is idle.
	idleWork = 50 * time.Millisecond
)

// ReleaseMemory returns unused memory to the system until the server stops. Go collects when the heap grows, and a
// server whose data shrinks allocates next to nothing. The collection runs beside the commands.
func (n *Node) ReleaseMemory() {
	var policy releasePolicy
	n.repeat(func() time.Duration {
		held := n.Instance.HeldBytes()
		user, system := usage.ProcessorTime()
		if policy.due(held, usage.ReadMemory().Resident, user+system) {
			runtime.GC() // what a sync.Pool holds outlives one collection
			debug.FreeOSMemory()
			policy.released(held, usage.ReadMemory().Resident)
		}
		return time.Second
	})
}

// A releasePolicy asks for a release when the data has shrunk, or when an idle server holds more unused memory than it
// had after the last one. A busy server whose data is steady needs its garbage, and is left to Go.
type releasePolicy struct {
	held      int64 // at the last check, as is worked
	worked    time.Duration
	peak      int64 // of held, since the last release
	overhead  int64 // resident less held, after the last release
	postponed int
}

func (p *releasePolicy) due(held, resident int64, worked time.Duration) bool {
	worthwhile := max(minRelease, resident/releaseShare)
	shrinking, idle := p.held-held > worthwhile/releaseShare, worked-p.worked < idleWork
	p.held, p.worked, p.peak = held, worked, max(p.peak, held)
	if p.peak-held < worthwhile && (!idle || resident-held-p.overhead < worthwhile) {
		return false
	}
	p.postponed++
	return !shrinking || p.postponed > maxPostponed
}

func (p *releasePolicy) released(held, resident int64) {
	p.peak, p.overhead, p.postponed = held, resident-held, 0
}
