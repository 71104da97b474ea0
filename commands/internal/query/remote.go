package query

import (
	"errors"
	"strings"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// leaveBounds lets the command open keys of any slot, until restore is called.
func leaveBounds(c *call.Call) (restore engine.Guard) {
	restore, c.Tx.Bounds = c.Tx.Bounds, nil
	return restore
}

// A remoteLookup is a cell whose key is on another node.
type remoteLookup struct {
	key     string
	pattern *KeyPattern
	cell    *Fetched
}

// postpone leaves the cells of a key for fetchRemote, if the reason that it could not be read is call.ErrNotHere.
func (f *Fetcher) postpone(c *call.Call, reason error, key []byte, patterns []*KeyPattern, cells []Fetched) error {
	if !errors.Is(reason, call.ErrNotHere) {
		return reason
	}
	if err := c.Remote.PermitRemote(key); err != nil {
		return err
	}
	if f.UnderLocks {
		return call.Errorf("the key '%s' is on another node, so it cannot be read for STORE", call.Excerpt(key))
	}
	name := string(key)
	for i, p := range patterns {
		f.remote = append(f.remote, remoteLookup{name, p, &cells[i]})
	}
	return nil
}

// fetchRemote answers the postponed lookups together. If there are any, it releases the locks.
func (f *Fetcher) fetchRemote(c *call.Call) error {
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
	c.Tx.Release()
	replies, err := c.Remote.Fetch(reads)
	if err != nil {
		return call.Error("CLUSTERDOWN A joined key cannot be read: " + err.Error())
	}
	for i, reply := range replies {
		l := lookups[i]
		from, kind := len(f.held.Buf), l.pattern.reads
		switch {
		case reply.Kind == resp.KindError && strings.HasPrefix(reply.Text, "WRONGTYPE"):
			kind = otherType
		case reply.Kind == resp.KindError:
			return call.Error(reply.Text)
		case reply.Kind == resp.KindBulk:
			f.held.Buf = append(f.held.Buf, reply.Text...)
		case len(reply.Elems) > 0:
			f.held.Uint(uint64(len(reply.Elems) / 2))
			for _, text := range reply.Elems {
				f.held.String(text.Text)
			}
		default:
			kind = NoValue
		}
		if !f.settle(l.cell, kind, from) {
			return wrongJoinedType([]byte(l.key), l.pattern)
		}
	}
	if limit := c.MaxStringLength(); int64(len(f.held.Buf)) > limit {
		return joinTooLong(limit)
	}
	return nil
}
