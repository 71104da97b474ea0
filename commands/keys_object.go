package commands

import (
	"runtime/debug"

	"github.com/ninegrid/ninegrid/engine"
)

const errNoFrequency replyError = "ERR An LFU maxmemory policy is not selected, access frequency not tracked. " +
	"Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust."

func objectSpec() spec {
	about := func(name, summary string, reply func(*call, *engine.Entry) error) spec {
		return spec{name: name, arity: 3, flags: flagReadOnly, keys: keyed(keyAt(2, inspects)),
			syntax: "key", summary: summary, run: func(c *call) error {
				entry, err := inspectKey(c, c.bytes())
				if entry == nil {
					c.out.Null()
					return err
				}
				return reply(c, entry)
			}}
	}
	return spec{name: "object", arity: -2, summary: "Tells how a key is stored and used.", sub: []spec{
		about("encoding", "Names the form in which a value is stored.", func(c *call, e *engine.Entry) error {
			c.out.BulkString(e.Value().Encoding())
			return nil
		}),
		about("idletime", "Returns the seconds since a key was last used.", func(c *call, e *engine.Entry) error {
			c.out.Int(e.Idle(c.tx.Now()))
			return nil
		}),
		about("refcount", "Returns 1, since keys never share a value.", func(c *call, _ *engine.Entry) error {
			c.out.Int(1)
			return nil
		}),
		about("freq", "Fails, since the frequency of use is not tracked.", func(*call, *engine.Entry) error {
			return errNoFrequency
		}),
		helpSpec(),
	}}
}

func memoryFamily() family {
	return family{group: "server", specs: []spec{
		{name: "memory", arity: -2, summary: "Measures and releases memory.", sub: []spec{
			{name: "usage", arity: -3, flags: flagReadOnly, keys: keyed(keyAt(2, inspects)), run: runMemoryUsage,
				syntax: "key [SAMPLES count]", summary: "Estimates the bytes that a key and its value take."},
			{name: "purge", arity: 2, flags: flagNoMulti, run: runMemoryPurge,
				summary: "Collects garbage and returns free memory to the system."},
			helpSpec(),
		}},
	}}
}

func runMemoryUsage(c *call) error {
	key := c.bytes()
	for c.accept("SAMPLES") { // values keep their size up to date, so nothing is sampled
		if c.integer() < 0 {
			return errSyntax
		}
	}
	if err := c.done(); err != nil {
		return err
	}
	entry, err := c.tx.Peek(key)
	if entry == nil {
		c.out.Null()
	} else {
		c.out.Int(entry.Size())
	}
	return err
}

func runMemoryPurge(c *call) error {
	debug.FreeOSMemory()
	c.out.OK()
	return nil
}
