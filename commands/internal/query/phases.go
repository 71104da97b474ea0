package query

import (
	"bytes"
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
)

const (
	PhaseSyntax = " [PHASES count key [key ...]]"
	// maxPhases bounds the lookups that tell whether an earlier phase hides a member.
	maxPhases = 64
)

// A PhaseOption is the keys that a query merges with its own.
type PhaseOption struct {
	Keys  [][]byte
	Given bool
}

// Parse reads PHASES, and reports whether that is the keyword just read.
func (o *PhaseOption) Parse(c *call.Call, keyword string) bool {
	if keyword != "PHASES" {
		return false
	}
	c.Once(o.Given, "PHASES")
	o.Keys, o.Given = c.Counted("PHASES", 1), true
	if len(o.Keys) > maxPhases {
		c.Fail(call.Errorf("PHASES takes at most %d keys", maxPhases))
	}
	return true
}

// openPhase is the one way in which a query reads a phase. The value, nil for a missing key, holds still until the
// command ends.
func openPhase(c *call.Call, key []byte) (engine.Value, error) {
	if c.InCluster() {
		if mirrors := c.Remote.MirrorOf(key); mirrors != nil {
			return mirrors.Read(key)
		}
	}
	defer func(bounds engine.Guard) { c.Tx.Bounds = bounds }(leaveBounds(c))
	return c.Tx.Read(key)
}

// EachPhase opens a command's own key and then its phases, and calls use with those that exist.
func EachPhase(c *call.Call, own []byte, phases [][]byte, use func(key []byte, v engine.Value) error) error {
	if c.InCluster() {
		if err := c.Remote.LockMirrors(phases); err != nil {
			return err
		}
	}
	for i := -1; i < len(phases); i++ {
		key := own
		if i >= 0 {
			key = phases[i]
			if bytes.Equal(key, own) || slices.ContainsFunc(phases[:i], func(k []byte) bool { return bytes.Equal(k, key) }) {
				continue
			}
		}
		v, err := openPhase(c, key)
		if v != nil {
			err = use(key, v)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
