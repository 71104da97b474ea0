package commands

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestKeysCarryTheirDeadline(t *testing.T) {
	c := newClient(t)
	c.run("HSET a f v", "EXPIRE a 100", "RENAME a b", "COPY b c", "COPY b d DB 1", "MOVE c 2")
	c.want("EXPIRE b 50 GT", "0")
	c.want("TTL b", "100")
	c.want("RENAMENX b b", "0")
	c.wantError("RENAME a b", "no such key")
	for db, key := range map[int]string{1: "d", 2: "c"} {
		c.run(fmt.Sprint("SWAPDB 0 ", db))
		c.want("KEYS *", `["`+key+`"]`)
		c.want("TTL "+key, "100")
		c.run(fmt.Sprint("SWAPDB 0 ", db))
	}
	c.skip(101 * time.Second)
	c.want("SCAN 0 COUNT 100", `["0" []]`)
	c.want("RANDOMKEY", "nil")
	c.want("DEL b", "0")
}

func TestEveryTypeIsDumpedRestoredAndCopied(t *testing.T) {
	for _, dataType := range Types() {
		c := newClient(t)
		c.addSample(samples()[dataType.ID], 1, 20)
		_, want := c.marshalled(dataType)
		payload := c.run("DUMP k").Text
		for _, refused := range [][]string{{"k", "0", payload}, {"other", "0", payload[:5] + "!" + payload[5:]}} {
			if got := c.do(append([]string{"RESTORE"}, refused...)...); got.Err() == nil {
				t.Errorf("%s: RESTORE %q gave %s", dataType.Name, refused, got)
			}
		}
		c.do("RESTORE", "restored", "5000", payload)
		c.run("DEL k", "COPY restored copied", "RENAME copied k")
		c.want("TYPE k", dataType.Name)
		c.want("PTTL k", "5000")
		if _, got := c.marshalled(dataType); got != want {
			t.Errorf("%s differs after DUMP, RESTORE, COPY and RENAME", dataType.Name)
		}
	}
}

// While others make the table grow and shrink, a full scan returns each element that stays exactly once.
func TestScansFindWhatStays(t *testing.T) {
	const staying, passing = 1500, 4000
	for _, kind := range []struct {
		add, remove, scan string
		stride            int
	}{
		{"SET %s v", "DEL %s", "SCAN %s COUNT 7", 1},
		{"HSET k %s v", "HDEL k %s", "HSCAN k %s COUNT 7", 2},
		{"SADD k %s", "SREM k %s", "SSCAN k %s COUNT 7", 1},
	} {
		srv := newServer(t)
		c, writer := srv.connect(), srv.connect()
		for i := range staying {
			c.run(fmt.Sprintf(kind.add, fmt.Sprint("stays", i)))
		}
		var churning sync.WaitGroup
		var churned atomic.Bool
		churning.Go(func() {
			defer churned.Store(true)
			for _, line := range []string{kind.add, kind.remove, kind.add, kind.remove} {
				for i := range passing {
					writer.run(fmt.Sprintf(line, fmt.Sprint("passes", i)))
				}
			}
		})
		for last := false; !last; last = churned.Load() {
			seen := map[string]int{}
			for cursor, more := "0", true; more; more = cursor != "0" {
				page := c.run(fmt.Sprintf(kind.scan, cursor))
				cursor = page.Elems[0].Text
				for item := range slices.Chunk(page.Elems[1].Strings(), kind.stride) {
					seen[item[0]]++
				}
			}
			for i := range staying {
				if times := seen[fmt.Sprint("stays", i)]; times != 1 {
					t.Errorf("%s returned stays%d %d times", kind.scan, i, times)
					break
				}
			}
		}
		churning.Wait()
	}
}

func TestRandomPicksComeFromTheValueAndReachAllOfIt(t *testing.T) {
	for _, size := range []int{5, 700} {
		c, members := newClient(t), []string{}
		for i := range size {
			members = append(members, fmt.Sprintf("m%03d", i))
			c.run("SADD s "+members[i], "HSET h "+members[i]+" v")
		}
		distinct := func(line string) []string {
			return slices.Compact(slices.Sorted(slices.Values(c.run(line).Strings())))
		}
		for _, line := range []string{"SRANDMEMBER s -30000", "HRANDFIELD h -30000", "SRANDMEMBER s 9999"} {
			if got := distinct(line); !slices.Equal(got, members) {
				t.Errorf("%s reached %d of %d", line, len(got), size)
			}
		}
		if got := distinct("HRANDFIELD h 4"); len(got) != 4 {
			t.Errorf("4 distinct fields: %v", got)
		}
		popped := slices.Concat(distinct("SPOP s 3"), []string{c.run("SPOP s").Text}, distinct("SPOP s 9999"))
		slices.Sort(popped)
		if !slices.Equal(popped, members) {
			t.Errorf("popped %d of %d", len(popped), size)
		}
		c.want("EXISTS s", "0")
	}
}

func TestSMembersUnitesSeveralKeys(t *testing.T) {
	c := newClient(t)
	c.run("SADD a 1 2", "SADD b 2 3", "SET text x")
	if got := slices.Sorted(slices.Values(c.run("SMEMBERS a none b a").Strings())); fmt.Sprint(got) != "[1 2 3]" {
		t.Errorf("got %v", got)
	}
	c.wantError("SMEMBERS a text", "WRONGTYPE")
	c.wantError("SMOVE a text 1", "WRONGTYPE")
	c.want("SCARD a", "2")
}
