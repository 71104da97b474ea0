package keys_test

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/internal/typesample"
)

func TestKeysCarryTheirDeadline(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("HSET a f v", "EXPIRE a 100", "RENAME a b", "COPY b c", "COPY b d DB 1", "MOVE c 2")
	c.Want("EXPIRE b 50 GT", "0")
	c.Want("TTL b", "100")
	c.Want("RENAMENX b b", "0")
	c.WantError("RENAME a b", "no such key")
	for db, key := range map[int]string{1: "d", 2: "c"} {
		c.Run(fmt.Sprint("SWAPDB 0 ", db))
		c.Want("KEYS *", `["`+key+`"]`)
		c.Want("TTL "+key, "100")
		c.Run(fmt.Sprint("SWAPDB 0 ", db))
	}
	c.Skip(101 * time.Second)
	c.Want("SCAN 0 COUNT 100", `["0" []]`)
	c.Want("RANDOMKEY", "nil")
	c.Want("DEL b", "0")
}

func TestEveryTypeIsDumpedRestoredAndCopied(t *testing.T) {
	for _, dataType := range commands.Types() {
		c := commandtest.NewClient(t)
		c.AddSample(typesample.Of(c.T, dataType).Build, 1, 20)
		_, want := c.Marshalled(dataType)
		payload := c.Run("DUMP k").Text
		for _, refused := range [][]string{{"k", "0", payload}, {"other", "0", payload[:5] + "!" + payload[5:]}} {
			if got := c.Do(append([]string{"RESTORE"}, refused...)...); got.Err() == nil {
				t.Errorf("%s: RESTORE %q gave %s", dataType.Name, refused, got)
			}
		}
		c.Do("RESTORE", "restored", "5000", payload)
		c.Run("DEL k", "COPY restored copied", "RENAME copied k")
		c.Want("TYPE k", dataType.Name)
		c.Want("PTTL k", "5000")
		if _, got := c.Marshalled(dataType); got != want {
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
		srv := commandtest.NewServer(t)
		c, writer := srv.Connect(), srv.Connect()
		for i := range staying {
			c.Run(fmt.Sprintf(kind.add, fmt.Sprint("stays", i)))
		}
		var churning sync.WaitGroup
		var churned atomic.Bool
		churning.Go(func() {
			defer churned.Store(true)
			for _, line := range []string{kind.add, kind.remove, kind.add, kind.remove} {
				for i := range passing {
					writer.Run(fmt.Sprintf(line, fmt.Sprint("passes", i)))
				}
			}
		})
		for last := false; !last; last = churned.Load() {
			seen := map[string]int{}
			for cursor, more := "0", true; more; more = cursor != "0" {
				page := c.Run(fmt.Sprintf(kind.scan, cursor))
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
		c, members := commandtest.NewClient(t), []string{}
		for i := range size {
			members = append(members, fmt.Sprintf("m%03d", i))
			c.Run("SADD s "+members[i], "HSET h "+members[i]+" v")
		}
		distinct := func(line string) []string {
			return slices.Compact(slices.Sorted(slices.Values(c.Run(line).Strings())))
		}
		for _, line := range []string{"SRANDMEMBER s -30000", "HRANDFIELD h -30000", "SRANDMEMBER s 9999"} {
			if got := distinct(line); !slices.Equal(got, members) {
				t.Errorf("%s reached %d of %d", line, len(got), size)
			}
		}
		if got := distinct("HRANDFIELD h 4"); len(got) != 4 {
			t.Errorf("4 distinct fields: %v", got)
		}
		popped := slices.Concat(distinct("SPOP s 3"), []string{c.Run("SPOP s").Text}, distinct("SPOP s 9999"))
		slices.Sort(popped)
		if !slices.Equal(popped, members) {
			t.Errorf("popped %d of %d", len(popped), size)
		}
		c.Want("EXISTS s", "0")
	}
}

func TestSMembersUnitesSeveralKeys(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("SADD a 1 2", "SADD b 2 3", "SET text x")
	if got := slices.Sorted(slices.Values(c.Run("SMEMBERS a none b a").Strings())); fmt.Sprint(got) != "[1 2 3]" {
		t.Errorf("got %v", got)
	}
	c.WantError("SMEMBERS a text", "WRONGTYPE")
	c.WantError("SMOVE a text 1", "WRONGTYPE")
	c.Want("SCARD a", "2")
}
