package commandtest

import (
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/engine"
)

// Execute runs a command as a connection does, and drops the reply.
func (c *Client) Execute(args [][]byte) {
	c.Session.Execute(args)
	c.Session.EndBatch()
	c.Session.Out.Buf = c.Session.Out.Buf[:0]
}

func (c *Client) Arguments(line string) (args [][]byte) {
	for _, word := range c.Words(line) {
		args = append(args, []byte(word))
	}
	return args
}

// AllocatedBy returns the bytes that work allocates, kept or not.
func AllocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func (c *Client) WantNoAllocations(lines ...string) {
	c.T.Helper()
	c.Log.Records = append(make([]byte, 0, 1<<20), c.Log.Records...)
	for _, line := range lines {
		args := c.Arguments(line)
		if allocations := testing.AllocsPerRun(100, func() { c.Execute(args) }); allocations != 0 {
			c.T.Errorf("%s allocates %v times", line, allocations)
		}
	}
}

// WantCheapDuringSnapshot runs each line once a snapshot has begun, and bounds what it allocates.
func (c *Client) WantCheapDuringSnapshot(lines ...string) {
	c.T.Helper()
	c.Log.Records = append(make([]byte, 0, len(c.Log.Records)+1<<16), c.Log.Records...)
	atCut, restored := c.Keyspace.Digest(), engine.New(engine.Options{Types: commands.Types()})
	applier := restored.NewApplier()
	err := c.Keyspace.Snapshot(func() {}, func(chunk []byte) error {
		for _, line := range lines {
			if size := AllocatedBy(func() { c.Run(line) }); size > 128<<10 {
				c.T.Errorf("%s allocated %d bytes", line, size)
			}
		}
		lines = nil
		return applier.Apply(chunk)
	})
	if err != nil || restored.Digest() != atCut {
		c.T.Errorf("the snapshot differs from the data at its cut: %v", err)
	}
}

// BenchmarkCommands runs prepared commands as a pipeline does.
func BenchmarkCommands(b *testing.B, c *Client, line func(random *rand.Rand) string) {
	random, commands := rand.New(rand.NewPCG(1, 1)), make([][][]byte, 1<<16)
	for i := range commands {
		for _, word := range c.Words(line(random)) {
			commands[i] = append(commands[i], []byte(word))
		}
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		c.Session.Execute(commands[i%len(commands)])
		c.Session.Out.Buf = c.Session.Out.Buf[:0]
	}
	c.Session.EndBatch()
}
