package strings_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

func TestSetOptions(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Want("SET k a XX", "nil")
	c.Want("SET k a NX GET PX 1500", "nil")
	c.Want("SET k b NX GET", `"a"`)
	c.Want("SET k b KEEPTTL", "OK")
	c.Want("PTTL k", "1500")
	c.Want("INCRBYFLOAT n 0.1", `"0.1"`)
	c.Want("INCRBYFLOAT n 0.2", `"0.3"`)
	c.Skip(1500 * time.Millisecond)
	c.Want("GET k", `"b"`)
	c.Skip(time.Millisecond)
	c.Want("GET k", "nil")
	c.Want("APPEND k c", "1")
	c.Want("TTL k", "-1")
	c.Run("SADD s m")
	c.WantError("SET s v GET", "WRONGTYPE")
	c.WantError("SET s v EX 0", "invalid expire time in 'set' command")
	c.Want("TYPE s", "set")
	c.Want("SET s v", "OK")
	c.Want("MSET a 1 a 2 s 3", "OK")
	c.Want("MGET a s none", `["2" "3" nil]`)
	c.Want("MSETNX fresh 1 a 3", "0")
	c.Want("EXISTS fresh", "0")
}

func TestLongStringsAreEditedAcrossPages(t *testing.T) {
	c, want := commandtest.NewClient(t), []byte(strings.Repeat("0123456789", 10000))
	c.Do("SET", "k", string(want))
	c.Want("SETRANGE k 32766 abcd", "100000")
	copy(want[32766:], "abcd")
	c.Want("APPEND k end", "100003")
	if got := c.Run("GET k").Text; got != string(want)+"end" {
		t.Error("GET differs from the edited bytes")
	}
	c.Want("GETRANGE k 32765 32770", `"5abcd0"`)
	c.WantError("INCR k", "not an integer")
}

func TestHyperLogLogEstimates(t *testing.T) {
	c := commandtest.NewClient(t)
	for i := range 20000 {
		c.Do("PFADD", fmt.Sprint("part", i%2), fmt.Sprint(i))
	}
	c.Run("PFMERGE all part0 part1")
	if got := c.Run("PFCOUNT all").Int; math.Abs(float64(got)-20000) > 500 || got != c.Run("PFCOUNT part0 part1").Int {
		t.Errorf("counted %d of 20000", got)
	}
	c.Run("SET text HYLL")
	c.WantError("PFADD text a", "not a valid HyperLogLog")
}

func TestHugeCountsAndOffsetsAllocateLittle(t *testing.T) {
	const most = "9223372036854775807"
	c := commandtest.NewClient(t)
	c.Run("SADD s m", "HSET h f v", "SET k v")
	c.Do("SET", strings.Repeat("a", 3000), "v")
	c.Do("SET", "wide", strings.Repeat("x", 20000))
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
		size := commandtest.AllocatedBy(func() { got = c.Do(c.Words(line)...).String() })
		if !strings.Contains(got, want) || size > 4<<20 {
			t.Errorf("%.60s: %.80s after allocating %d bytes, want %s", line, got, size, want)
		}
	}
}

func TestHotCommandsDoNotAllocate(t *testing.T) {
	commandtest.NewClient(t).WantNoAllocations("SET k value", "GET k", "INCR n", "HSET h f v", "HGET h f", "SADD s m", "EXISTS k")
}

// A write that meets a running snapshot copies a piece of a large value, not all of it.
func TestWritesDuringASnapshotCopyLittle(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Do("SET", "string", strings.Repeat("x", 4<<20))
	for i := range 30000 {
		name := fmt.Sprintf("%050d", i)
		c.SendArgs("HSET", "hash", name, name)
		c.SendArgs("SADD", "set", name)
		c.Session.Out.Buf = c.Session.Out.Buf[:0]
	}
	c.WantCheapDuringSnapshot("SETRANGE string 5 y", "HSET hash f v", "SADD set m")
}
