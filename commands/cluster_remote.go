package commands

import (
	"bytes"
	"errors"
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// Joins and phases are the two ways in which a command reads beyond its slot, and so perhaps beyond its node.

// isHere reports that this node may answer for a key. Some key is held.
func (c *execution) isHere(key []byte) bool {
	if c.inst.cluster == nil {
		return true
	}
	view, leased := c.inst.cluster.View()
	slot := topology.SlotOfBytes(key)
	if c.Mode == call.Queued { // EXEC checked the route, and still holds those locks
		return slot == c.bounds.slot || view.Owns(slot) && !view.Holds(slot)
	}
	return view.Owns(slot) && !view.Holds(slot) && leased && view.Own.State == topology.Serving
}

// PermitRemote does for a key of another node what opening it would do here.
func (c *execution) PermitRemote(key []byte) error {
	switch g, _ := c.Tx.Guard.(*guard); {
	case c.Mode == call.Queued:
		return call.Errorf("the key '%s' is on another node, so it cannot be read inside MULTI or a script", call.Excerpt(key))
	case g != nil && g.tracks:
		return call.Errorf("the key '%s' is on another node, so CLIENT TRACKING cannot follow it", call.Excerpt(key))
	case c.Tx.Guard != nil:
		return c.Tx.Guard.Touch(key, false)
	}
	return nil
}

// nodeBounds confines a call to the keys of this node.
type nodeBounds execution

func (b *nodeBounds) Touch(key []byte, _ bool) error {
	if !(*execution)(b).isHere(key) {
		return call.ErrNotHere
	}
	return nil
}

// NodeBounds implements call.Remote.
func (c *execution) NodeBounds() engine.Guard { return (*nodeBounds)(c) }

// Fetch implements call.Remote.
func (c *execution) Fetch(reads [][]string) ([]resp.Value, error) { return c.inst.cluster.Fetch(reads) }

// errStaleMirrors says that the command has done nothing, and is to be run again once execution.mirrored are fresh.
var errStaleMirrors = errors.New("a mirror is missing or behind")

// LockMirrors takes the copies of those phases that are on other nodes, until the handler returns. They come after
// the node's own keys in the order of locks.
func (c *execution) LockMirrors(phases [][]byte) error {
	cluster := c.inst.cluster
	c.unlockMirrors()
	for _, key := range phases {
		if topology.SlotOfBytes(key) != c.bounds.slot && !c.isHere(key) {
			if err := c.PermitRemote(key); err != nil {
				return err
			}
			c.mirrored = append(c.mirrored, key)
		}
	}
	if len(c.mirrored) == 0 {
		return nil
	}
	if c.mirrors == nil {
		c.mirrors = cluster.Mirrors().NewTx()
	}
	for _, key := range c.mirrored {
		c.mirrors.Want(key, engine.Exclusive)
	}
	c.mirrors.Lock()
	for _, key := range c.mirrored {
		if !cluster.MirrorIsFresh(key) {
			return errStaleMirrors
		}
	}
	return nil
}

// MirrorOf implements call.Remote.
func (c *execution) MirrorOf(key []byte) *engine.Tx {
	if slices.ContainsFunc(c.mirrored, func(k []byte) bool { return bytes.Equal(k, key) }) {
		return c.mirrors
	}
	return nil
}

// UnlockMirrors implements call.Remote.
func (c *execution) UnlockMirrors() { c.unlockMirrors() }

// unlockMirrors returns the keys that were mirrored.
func (c *execution) unlockMirrors() (keys [][]byte) {
	if c.mirrors != nil {
		c.mirrors.Unlock()
	}
	keys, c.mirrored = c.mirrored, c.mirrored[:0]
	return keys
}

// awaitMirrors releases the locks, and returns once the keys' copies are fresh.
func (c *execution) awaitMirrors(keys [][]byte) error {
	if c.Mode == call.Retry { // a retry runs on the writer's goroutine, which must not wait
		return call.Error("TRYAGAIN A phase on another node cannot be read within cluster-mirror-max-lag")
	}
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = string(key)
	}
	c.Tx.Commit()
	c.Tx.Release()
	if err := c.inst.cluster.AwaitMirrors(names); err != nil {
		return call.Error("TRYAGAIN " + err.Error())
	}
	return nil
}
