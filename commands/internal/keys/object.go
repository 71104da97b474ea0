package keys

import (
	"runtime/debug"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
)

const errNoFrequency call.Error = "ERR An LFU maxmemory policy is not selected, access frequency not tracked. " +
	"Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust."

func objectSpec() call.Spec {
	about := func(name, summary string, reply func(*call.Call, *engine.Entry) error) call.Spec {
		return call.Spec{Name: name, Arity: 3, Flags: call.FlagReadOnly, Keys: call.Keyed(call.KeyAt(2, call.Inspects)),
			Syntax: "key", Summary: summary, Run: func(c *call.Call) error {
				entry, err := inspectKey(c, c.Bytes())
				if entry == nil {
					c.Out.Null()
					return err
				}
				return reply(c, entry)
			}}
	}
	return call.Spec{Name: "object", Arity: -2, Summary: "Tells how a key is stored and used.", Sub: []call.Spec{
		about("encoding", "Names the form in which a value is stored.", func(c *call.Call, e *engine.Entry) error {
			c.Out.BulkString(e.Value().Encoding())
			return nil
		}),
		about("idletime", "Returns the seconds since a key was last used.", func(c *call.Call, e *engine.Entry) error {
			c.Out.Int(e.Idle(c.Tx.Now()))
			return nil
		}),
		about("refcount", "Returns 1, since keys never share a value.", func(c *call.Call, _ *engine.Entry) error {
			c.Out.Int(1)
			return nil
		}),
		about("freq", "Fails, since the frequency of use is not tracked.", func(*call.Call, *engine.Entry) error {
			return errNoFrequency
		}),
		call.HelpRow(),
	}}
}

// MemoryFamily returns some rows of this package for the command table.
func MemoryFamily() call.Family {
	return call.Family{Group: "server", Specs: []call.Spec{
		{Name: "memory", Arity: -2, Summary: "Measures and releases memory.", Sub: []call.Spec{
			{Name: "usage", Arity: -3, Flags: call.FlagReadOnly, Keys: call.Keyed(call.KeyAt(2, call.Inspects)),
				Run: runMemoryUsage, Syntax: "key [SAMPLES count]",
				Summary: "Estimates the bytes that a key and its value take."},
			{Name: "purge", Arity: 2, Flags: call.FlagNoMulti, Run: runMemoryPurge,
				Summary: "Collects garbage and returns free memory to the system."},
			call.HelpRow(),
		}},
	}}
}

func runMemoryUsage(c *call.Call) error {
	key := c.Bytes()
	for c.Accept("SAMPLES") { // values keep their size up to date, so nothing is sampled
		if c.Integer() < 0 {
			return call.ErrSyntax
		}
	}
	if err := c.Done(); err != nil {
		return err
	}
	entry, err := c.Tx.Peek(key)
	if entry == nil {
		c.Out.Null()
	} else {
		c.Out.Int(entry.Size())
	}
	return err
}

func runMemoryPurge(c *call.Call) error {
	debug.FreeOSMemory()
	c.Out.OK()
	return nil
}
