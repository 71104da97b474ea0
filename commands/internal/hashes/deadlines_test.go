package hashes_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"
	"unsafe"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/engine/hash"
)

func TestAFieldLivesThroughItsDeadline(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("HSET h a 1 b 2 c 3", "HPEXPIRE h 100 FIELDS 2 a b", "RPUSH keys h")
	c.Skip(100 * time.Millisecond)
	c.Want("HGET h a", `"1"`)
	c.Skip(time.Millisecond) // nothing has been swept
	c.Want("HGETALL h", `["c" "3"]`)
	c.Want("SORT keys BY nosort GET *->a GET *->c", `[nil "3"]`)
	c.Want("HINCRBY h a 5", "5")
	c.Want("HTTL h FIELDS 2 a b", "[-1 -2]")
	c.Want("HPEXPIRE h 1 FIELDS 3 a b c", "[1 -2 1]")
	c.Skip(2 * time.Millisecond)
	c.Want("EXISTS h", "0")
	c.Advance(0)
	c.Want("DBSIZE", "1")
}

func TestFieldsThatExpireAreAnnounced(t *testing.T) {
	c := commandtest.NewClient(t)
	listener := c.Connect()
	c.Run("HSETEX swept PX 10 FIELDS 1 a 1", "HSETEX written PX 10 FIELDS 1 a 1", "CONFIG SET notify-keyspace-events KA")
	listener.Run("PSUBSCRIBE *")
	c.Skip(time.Second)
	c.Want("HDEL written a", "0")
	c.Advance(0)
	for _, event := range []string{`written" "hexpired`, `written" "del`, `swept" "hexpired`, `swept" "del`} {
		listener.WantNext(`["pmessage" "*" "__keyspace@0__:` + event + `"]`)
	}
}

func TestHashesWithoutDeadlinesPayNothingForThem(t *testing.T) {
	if size := unsafe.Sizeof(hash.Hash{}); size != 16 {
		t.Errorf("a hash takes %d bytes, so it no longer fits its key's allocation", size)
	}
	c := commandtest.NewClient(t)
	c.Run("HSET h a 1 b 2")
	c.WantNoAllocations("HSET h a 1", "HGET h a", "HGET missing a", "HGETALL h", "HINCRBY h b 0", "HDEL h z", "HLEN h")
}

func TestAWriteDuringASnapshotDoesNotCopyTheDeadlines(t *testing.T) {
	c := commandtest.NewClient(t)
	for i := range 20000 {
		c.Run(fmt.Sprintf("HSETEX h EX 100 FIELDS 1 f%d v", i))
	}
	c.WantCheapDuringSnapshot("HEXPIRE h 200 FIELDS 1 f1", "HDEL h f2", "HSET h f3 w")
}

type modelField struct {
	value    int
	deadline int64
}

// Time passes with and without sweeps, in a packed hash and in a table.
func TestDeadlinesMatchAModel(t *testing.T) {
	for _, prefix := range []string{"f", string(slices.Repeat([]byte("f"), 70))} {
		c, random := commandtest.NewClient(t), rand.New(rand.NewPCG(1, uint64(len(prefix))))
		model := map[string]modelField{}
		for range 3000 {
			name, in := prefix+strconv.Itoa(random.IntN(30)), 1+random.Int64N(300)
			field, found := model[name]
			switch random.IntN(8) {
			case 0:
				c.Want("HSET h "+name+" 1", commandtest.OneIf(!found))
				model[name] = modelField{value: 1}
			case 1:
				c.Want("HINCRBY h "+name+" 1", strconv.Itoa(field.value+1))
				model[name] = modelField{field.value + 1, field.deadline}
			case 2, 3, 4:
				c.Want(fmt.Sprintf("HSETEX h FNX PX %d FIELDS 1 %s 7", in, name), commandtest.OneIf(!found))
				if !found {
					model[name] = modelField{7, c.Now.Load() + in}
				}
			case 5:
				c.Run(fmt.Sprintf("HGETEX h PX %d FIELDS 1 %s", in, name))
				if found {
					model[name] = modelField{field.value, c.Now.Load() + in}
				}
			case 6:
				c.Want("HDEL h "+name, commandtest.OneIf(found))
				delete(model, name)
			default:
				c.Skip(time.Duration(in/3) * time.Millisecond)
				if random.IntN(5) == 0 {
					c.Advance(0)
				}
			}
			maps.DeleteFunc(model, func(_ string, f modelField) bool { return f.deadline != 0 && f.deadline < c.Now.Load() })
			compareWithModel(t, c, model, name)
		}
	}
}

func compareWithModel(t *testing.T, c *commandtest.Client, model map[string]modelField, name string) {
	t.Helper()
	c.Want("HLEN h", strconv.Itoa(len(model)))
	want := slices.Sorted(maps.Keys(model))
	for _, got := range [][]string{
		c.Run("HKEYS h").Strings(), c.Run("HRANDFIELD h 100").Strings(),
		c.Run("HSCAN h 0 COUNT 1000 NOVALUES").Elems[1].Strings(),
	} {
		if !slices.Equal(slices.Sorted(slices.Values(got)), want) {
			t.Fatalf("the fields are %v, want %v", got, want)
		}
	}
	deadline := int64(-2)
	if field, found := model[name]; found && field.deadline == 0 {
		deadline = -1
	} else if found {
		deadline = field.deadline
	}
	c.Want("HPEXPIRETIME h FIELDS 1 "+name, fmt.Sprintf("[%d]", deadline))
}
