package commands_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

// A small value shares an allocation with its key. These lengths cross every size of that, and both of its limits.
func TestValuesBesideTheirKeysGrowAndMove(t *testing.T) {
	c := commandtest.NewClient(t)
	want := func(text string, command ...string) {
		t.Helper()
		if got := c.Do(command...); got.Text != text {
			t.Fatalf("%q gave %q, want %q", command, got.Text, text)
		}
	}
	for keyLength := 1; keyLength <= 84; keyLength++ {
		for size := keyLength % 3; size <= 70; size += 3 {
			name, value := strings.Repeat("k", keyLength-1), strings.Repeat("v", size)
			text, fields, members := name+"t", name+"h", name+"s"
			c.Do("SET", text, value)
			c.Do("HSET", fields, "f", value)
			c.Do("SADD", members, value)
			want(value, "GET", text)
			want(value, "HGET", fields, "f")
			want(value, "SRANDMEMBER", members)
			for _, key := range []string{text, fields, members} {
				want("OK", "RENAME", key, key+"'")
			}
			c.Do("APPEND", text+"'", "more")
			c.Do("HSET", fields+"'", "g", "more")
			c.Do("SADD", members+"'", "more")
			if size < 3 {
				runtime.GC()
			}
			want(value+"more", "GETDEL", text+"'")
			want(value, "HGET", fields+"'", "f")
			want("more", "HGET", fields+"'", "g")
			c.Do("SREM", members+"'", "more")
			want(value, "SPOP", members+"'")
			c.Do("DEL", fields+"'")
		}
	}
}
