package commands

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/engine"
)

// samples holds, for each data type, commands that make the key k and add an element to it. # stands for a number
// that rises from 1. A type without a sample fails the round trip.
func samples() map[engine.TypeID][]string {
	return map[engine.TypeID][]string{
		// strings, hashes and sets
		engine.TypeString: {"APPEND k #"},
		engine.TypeHash:   {"HSET k f# v#"},
		engine.TypeSet:    {"SADD k m#"},

		// boards, cache entries and relations
		engine.TypeBoard:    {"RANK.SET k m# TIER 2 SCORE #.5 TAGS 2 all t# FALLBACK -1 #", "RANK.SET k plain#"},
		engine.TypeCache:    {"CACHE.SET k page# FRESH 0 STALE 60", "CACHE.GET k LEASE #"},
		engine.TypeRelation: {"REL.ADD k star fan# MUTUAL AT #", "REL.ADD k fan# other#"},

		// lists and streams
		engine.TypeList: {"RPUSH k element:#"},
		engine.TypeStream: {
			"XADD k * n #", "XGROUP CREATE k g# $", "XREADGROUP GROUP g1 c# STREAMS k >",
		},
		engine.TypeStat: {"STAT.CREATE k DIMS 1 city ZONE Asia/Kolkata", "STAT.ADD k #.1 AT 1767225#000 DIMS 1 city c#"},

		// sorted sets
		engine.TypeZSet: {"ZADD k #.5 m#"},

		// grids
		engine.TypeGrid: {
			"GRID.CREATE k 30 DIM 3", "GRID.MOVE k player:# # -# 0.# EX 100 FIELDS 1 n #", "GRID.MOVE k player:1 # 0 0 KEEPTTL",
			"GRID.MMOVE k 3 1 0 # 0 2 # # # # 1 2 3 gone 0 0 0", "GRID.DEL k gone",
		},

		// geo
		engine.TypeGeo: {
			"GEOUPDATE k 2.# 48.# #", "GEOUPDATE k 3.# -9.# driver:# EX 100 TS 1767225600000 FIELDS 1 n #",
			"GEOUPDATE k 3.# -9.# driver:# EX 100 TS 1767225600001 FIELDS 1 n 0#", "GEOCLAIM k MEMBER # SET 1 n # LEASE 90000",
		},
	}
}

func (c *testClient) addSample(lines []string, from, to int) {
	for i := from; i <= to; i++ {
		for _, line := range lines {
			c.run(strings.ReplaceAll(line, "#", fmt.Sprint(i)))
		}
	}
}

// marshalled returns the portable form of k, which must be of that type.
func (c *testClient) marshalled(want *engine.Type) (data []byte, digest uint64) {
	tx := c.inst.keyspace.NewTx()
	tx.WantAll(engine.Exclusive)
	tx.Lock()
	defer tx.Release()
	v, err := tx.Read([]byte("k"))
	if err != nil || v == nil || v.Type() != want {
		c.t.Fatalf("type %d (%s) has no sample that leaves it in k: %v", want.ID, want.Name, err)
	}
	return engine.Marshal(nil, v), engine.DigestValue(v)
}

// The harness checks the log and a plain snapshot when each subtest ends.
func TestEveryTypeSurvivesARoundTrip(t *testing.T) {
	for _, dataType := range Types() {
		for _, size := range []int{1, 3000} {
			t.Run(fmt.Sprintf("%s-%d/%d", dataType.Name, dataType.ID, size), func(t *testing.T) {
				c, sample := newClient(t), samples()[dataType.ID]
				c.addSample(sample, 1, size)
				data, digest := c.marshalled(dataType)
				if v, err := c.inst.keyspace.Unmarshal(data); err != nil || engine.DigestValue(v) != digest {
					t.Fatalf("the value differs after Marshal and Unmarshal: %v", err)
				}

				// A snapshot holds the data of its cut, whatever is written while it is emitted.
				atCut, restored := c.inst.keyspace.Digest(), engine.New(engine.Options{Types: Types()})
				loader, next := restored.NewLoader(), size+1
				err := c.inst.keyspace.Snapshot(func() {}, func(chunk []byte) error {
					c.addSample(sample, next, next+50)
					next += 51
					return loader.Load(chunk)
				})
				if err == nil {
					err = loader.Finish()
				}
				if err != nil || restored.Digest() != atCut {
					t.Fatalf("the snapshot differs from the data at its cut: %v", err)
				}
				if c.inst.keyspace.Digest() == atCut {
					t.Fatal("the sample does not change the digest")
				}
			})
		}
	}
}

func FuzzUnmarshal(f *testing.F) {
	for _, dataType := range Types() {
		c := newClient(f)
		c.addSample(samples()[dataType.ID], 1, 3)
		data, _ := c.marshalled(dataType)
		f.Add(data)
	}
	keyspace := engine.New(engine.Options{Types: Types()})
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := keyspace.Unmarshal(data)
		if err != nil {
			return
		}
		again, err := keyspace.Unmarshal(engine.Marshal(nil, v))
		if err != nil || engine.DigestValue(again) != engine.DigestValue(v) {
			t.Fatalf("an accepted value does not survive a round trip: %v", err)
		}
	})
}

func FuzzApply(f *testing.F) {
	for _, dataType := range Types() {
		c := newClient(f)
		c.addSample(samples()[dataType.ID], 1, 3)
		f.Add(c.log.records)
	}
	f.Fuzz(func(t *testing.T, records []byte) {
		keyspace, restored := engine.New(engine.Options{Types: Types()}), engine.New(engine.Options{Types: Types()})
		if keyspace.NewApplier().Apply(records) != nil {
			return
		}
		err := keyspace.Snapshot(func() {}, restored.NewApplier().Apply)
		if err != nil || restored.Digest() != keyspace.Digest() {
			t.Fatalf("accepted records do not survive a snapshot: %v", err)
		}
	})
}
