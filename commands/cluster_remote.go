package commands

import (
	"errors"
	"strings"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// Joins and phases are the two ways in which a command reads beyond its slot, and so perhaps beyond its node.

// isHere reports that this node may answer for a key. Some key is held.
func (c *call) isHere(key []byte) bool {
	if c.inst.cluster == nil {
		return true
	}
	view, leased := c.inst.cluster.View()
	slot := topology.SlotOfBytes(key)
	if c.mode == callQueued { // it still has the locks under which the node was found fit
		return slot == c.bounds.slot || view.Owns(slot) && !view.Holds(slot)
	}
	return view.Owns(slot) && !view.Holds(slot) && leased && view.Own.State == topology.Serving
}

// leaveBounds lets the command open keys of any slot, until restore is called.
func (c *call) leaveBounds() (restore engine.Guard) {
	restore, c.tx.Bounds = c.tx.Bounds, nil
	return restore
}

// permitRemote does for a key of another node what opening it would do here.
func (c *call) permitRemote(key []byte) error {
	switch g, _ := c.tx.Guard.(*guard); {
	case c.mode == callQueued:
		return errorf("the key '%s' is on another node, so it cannot be read inside MULTI", excerpt(key))
	case g != nil && g.tracks:
		return errorf("the key '%s' is on another node, so CLIENT TRACKING cannot follow it", excerpt(key))
	case c.tx.Guard != nil:
		return c.tx.Guard.Touch(key, false)
	}
	return nil
}

// errNotHere is how nodeBounds refuses a key.
var errNotHere = errors.New("the key is on another node")

// nodeBounds confines a call to the keys of this node.
type nodeBounds call

func (b *nodeBounds) Touch(key []byte, _ bool) error {
	if !(*call)(b).isHere(key) {
		return errNotHere
	}
	return nil
}

// A remoteLookup is a cell whose key is on another node.
type remoteLookup struct {
	key     string
	pattern *keyPattern
	cell    *fetched
}

// postpone leaves the cells of a key for fetchRemote, if the reason that it could not be read is errNotHere.
func (f *fetcher) postpone(c *call, reason error, key []byte, patterns []*keyPattern, cells []fetched) error {
	if !errors.Is(reason, errNotHere) {
		return reason
	}
	if err := c.permitRemote(key); err != nil {
		return err
	}
	if f.underLocks {
		return errorf("the key '%s' is on another node, so it cannot be read for STORE", excerpt(key))
	}
	name := string(key)
	for i, p := range patterns {
		f.remote = append(f.remote, remoteLookup{name, p, &cells[i]})
	}
	return nil
}

// fetchRemote answers the postponed lookups together. If there are any, it releases the locks.
func (f *fetcher) fetchRemote(c *call) error {
	lookups := f.remote
	f.remote = nil
	if len(lookups) == 0 {
		return nil
	}
	reads := make([][]string, len(lookups))
	for i, l := range lookups {
		switch l.pattern.reads {
		case fieldValue:
			reads[i] = []string{"HGET", l.key, string(l.pattern.field)}
		case hashValue:
			reads[i] = []string{"HGETALL", l.key}
		default:
			reads[i] = []string{"GET", l.key}
		}
	}
	c.tx.Release()
	replies, err := c.inst.cluster.Fetch(reads)
	if err != nil {
		return replyError("CLUSTERDOWN A joined key cannot be read: " + err.Error())
	}
	for i, reply := range replies {
		l := lookups[i]
		from, kind := len(f.held.Buf), l.pattern.reads
		switch {
		case reply.Kind == resp.KindError && strings.HasPrefix(reply.Text, "WRONGTYPE"):
			kind = otherType
		case reply.Kind == resp.KindError:
			return replyError(reply.Text)
		case reply.Kind == resp.KindBulk:
			f.held.Buf = append(f.held.Buf, reply.Text...)
		case len(reply.Elems) > 0:
			f.held.Uint(uint64(len(reply.Elems) / 2))
			for _, text := range reply.Elems {
				f.held.String(text.Text)
			}
		default:
			kind = noValue
		}
		if !f.settle(l.cell, kind, from) {
			return wrongJoinedType([]byte(l.key), l.pattern)
		}
	}
	if limit := c.maxStringLength(); int64(len(f.held.Buf)) > limit {
		return joinTooLong(limit)
	}
	return nil
}

// errStaleMirrors says that the command has done nothing, and is to be run again once call.mirrored are fresh.
var errStaleMirrors = errors.New("a mirror is missing or behind")

// lockMirrors takes the copies of those phases that are on other nodes, until the handler returns. They come after
// the node's own keys in the order of locks.
func (c *call) lockMirrors(phases [][]byte) error {
	cluster := c.inst.cluster
	if cluster == nil {
		return nil
	}
	c.unlockMirrors()
	for _, key := range phases {
		if topology.SlotOfBytes(key) != c.bounds.slot && !c.isHere(key) {
			if err := c.permitRemote(key); err != nil {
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

// unlockMirrors returns the keys that were mirrored.
func (c *call) unlockMirrors() (keys [][]byte) {
	if c.mirrors != nil {
		c.mirrors.Unlock()
	}
	keys, c.mirrored = c.mirrored, c.mirrored[:0]
	return keys
}

// awaitMirrors releases the locks, and returns once the keys' copies are fresh.
func (c *call) awaitMirrors(keys [][]byte) error {
	if c.mode == callRetry { // the goroutine is another's
		return replyError("TRYAGAIN A phase on another node cannot be read within cluster-mirror-max-lag")
	}
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = string(key)
	}
	c.tx.Commit()
	c.tx.Release()
	if err := c.inst.cluster.AwaitMirrors(names); err != nil {
		return replyError("TRYAGAIN " + err.Error())
	}
	return nil
}
