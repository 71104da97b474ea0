package commands

import (
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/engine"
)

func TestSetOptions(t *testing.T) {
	c := newClient(t)
	c.want("SET k a XX", "nil")
	c.want("SET k a NX GET PX 1500", "nil")
	c.want("SET k b NX GET", `"a"`)
	c.want("SET k b KEEPTTL", "OK")
	c.want("PTTL k", "1500")
	c.want("INCRBYFLOAT n 0.1", `"0.1"`)
	c.want("INCRBYFLOAT n 0.2", `"0.3"`)
	c.skip(1500 * time.Millisecond)
	c.want("GET k", `"b"`)
	c.skip(time.Millisecond)
	c.want("GET k", "nil")
	c.want("APPEND k c", "1")
	c.want("TTL k", "-1")
	c.run("SADD s m")
	c.wantError("SET s v GET", "WRONGTYPE")
	c.wantError("SET s v EX 0", "invalid expire time in 'set' command")
	c.want("TYPE s", "set")
	c.want("SET s v", "OK")
	c.want("MSET a 1 a 2 s 3", "OK")
	c.want("MGET a s none", `["2" "3" nil]`)
	c.want("MSETNX fresh 1 a 3", "0")
	c.want("EXISTS fresh", "0")
}

func TestLongStringsAreEditedAcrossPages(t *testing.T) {
	c, want := newClient(t), []byte(strings.Repeat("0123456789", 10000))
	c.do("SET", "k", string(want))
	c.want("SETRANGE k 32766 abcd", "100000")
	copy(want[32766:], "abcd")
	c.want("APPEND k end", "100003")
	if got := c.run("GET k").Text; got != string(want)+"end" {
		t.Error("GET differs from the edited bytes")
	}
	c.want("GETRANGE k 32765 32770", `"5abcd0"`)
	c.wantError("INCR k", "not an integer")
}

func TestHyperLogLogEstimates(t *testing.T) {
	c := newClient(t)
	for i := range 20000 {
		c.do("PFADD", fmt.Sprint("part", i%2), fmt.Sprint(i))
	}
	c.run("PFMERGE all part0 part1")
	if got := c.run("PFCOUNT all").Int; math.Abs(float64(got)-20000) > 500 || got != c.run("PFCOUNT part0 part1").Int {
		t.Errorf("counted %d of 20000", got)
	}
	c.run("SET text HYLL")
	c.wantError("PFADD text a", "not a valid HyperLogLog")
}

// allocatedBy returns the bytes that work allocates, kept or not.
func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestHugeCountsAndOffsetsAllocateLittle(t *testing.T) {
	const most = "9223372036854775807"
	c := newClient(t)
	c.run("SADD s m", "HSET h f v", "SET k v")
	c.do("SET", strings.Repeat("a", 3000), "v")
	c.do("SET", "wide", strings.Repeat("x", 20000))
	for line, want := range map[string]string{
		"SETRANGE far 536870911 x":                    "536870912",
		"SETRANGE far 536870912 x":                    "exceeds maximum allowed size",
		"SETBIT bits 4294967295 1":                    "0",
		"SETBIT bits 4294967296 1":                    "out of range",
		"BITFIELD k SET i64 #" + most + " 1":          "out of range",
		"GETRANGE k -" + most + " " + most:            `"v"`,
		"BITCOUNT k -" + most + " " + most + " BIT":   "5",
		"SRANDMEMBER s " + most:                       `["m"]`,
		"SRANDMEMBER s -" + most:                      "out of range",
		"HRANDFIELD h -4000000000 WITHVALUES":         "out of range",
		"SPOP none " + most:                           "[]",
		"SINTERCARD " + most + " s":                   "can't be greater",
		"SSCAN s 0 COUNT " + most:                     `["0" ["m"]]`,
		"SCAN 0 MATCH h COUNT " + most:                `["0" ["h"]]`,
		"KEYS " + strings.Repeat("a*", 1000) + "b":    "[]",
		"KEYS " + strings.Repeat("[a]*?", 1000) + "b": "[]",
		"LCS wide wide":                               "exceeds proto-max-bulk-len",
		"EXPIRE k " + most:                            "invalid expire time",
	} {
		var got string
		size := allocatedBy(func() { got = c.do(c.words(line)...).String() })
		if !strings.Contains(got, want) || size > 4<<20 {
			t.Errorf("%.60s: %.80s after allocating %d bytes, want %s", line, got, size, want)
		}
	}
}

func TestHotCommandsDoNotAllocate(t *testing.T) {
	newClient(t).wantNoAllocations("SET k value", "GET k", "INCR n", "HSET h f v", "HGET h f", "SADD s m", "EXISTS k")
}

func (c *testClient) wantNoAllocations(lines ...string) {
	c.t.Helper()
	c.log.records = append(make([]byte, 0, 1<<20), c.log.records...)
	for _, line := range lines {
		args := c.arguments(line)
		if allocations := testing.AllocsPerRun(100, func() { c.execute(args) }); allocations != 0 {
			c.t.Errorf("%s allocates %v times", line, allocations)
		}
	}
}

// A write that meets a running snapshot copies a piece of a large value, not all of it.
func TestWritesDuringASnapshotCopyLittle(t *testing.T) {
	c := newClient(t)
	c.do("SET", "string", strings.Repeat("x", 4<<20))
	for i := range 30000 {
		name := fmt.Sprintf("%050d", i)
		c.sendArgs("HSET", "hash", name, name)
		c.sendArgs("SADD", "set", name)
		c.session.Out.Buf = c.session.Out.Buf[:0]
	}
	c.wantCheapDuringSnapshot("SETRANGE string 5 y", "HSET hash f v", "SADD set m")
}

// wantCheapDuringSnapshot runs each line once a snapshot has begun, and bounds what it allocates.
func (c *testClient) wantCheapDuringSnapshot(lines ...string) {
	c.t.Helper()
	c.log.records = append(make([]byte, 0, len(c.log.records)+1<<16), c.log.records...)
	atCut, restored := c.inst.keyspace.Digest(), engine.New(engine.Options{Types: Types()})
	applier := restored.NewApplier()
	err := c.inst.keyspace.Snapshot(func() {}, func(chunk []byte) error {
		for _, line := range lines {
			if size := allocatedBy(func() { c.run(line) }); size > 128<<10 {
				c.t.Errorf("%s allocated %d bytes", line, size)
			}
		}
		lines = nil
		return applier.Apply(chunk)
	})
	if err != nil || restored.Digest() != atCut {
		c.t.Errorf("the snapshot differs from the data at its cut: %v", err)
	}
}
