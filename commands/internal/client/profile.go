package client

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/call"
)

// A profile is what other goroutines may know of a session. Only the session changes it.
type profile struct {
	Opened      time.Duration // by the uptime, as is Active
	Active      atomic.Int64
	LastCommand atomic.Pointer[call.Spec]
	Queued      atomic.Int64 // one more than the commands queued since MULTI; 0 outside it

	mu     sync.Mutex
	traits Traits
}

// Traits are the parts of a profile that seldom change.
type Traits struct {
	Name, LibName, LibVersion string
	DB                        int
	NoEvict, NoTouch, Replica bool
}

func (p *profile) Read() Traits {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.traits
}

func (p *profile) Change(change func(*Traits)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.traits)
}

func ProtocolVersion(resp3 bool) int64 {
	if resp3 {
		return 3
	}
	return 2
}
