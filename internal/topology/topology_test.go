package topology

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// The slots are those that Redis's CLUSTER KEYSLOT gives.
func TestSlot(t *testing.T) {
	for key, want := range map[string]int{"": 0, "123456789": 0x31c3, "foo": 12182, "a{foo}b{c}": 12182, "{}foo": 9500} {
		if got := Slot(key); got != want {
			t.Errorf("Slot(%q) = %d, want %d", key, got, want)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serving(t *testing.T, nodes, replicas int) *Layout {
	l := new(Layout).Next()
	var list []Node
	for i := range nodes {
		list = append(list, Node{ID: fmt.Sprint(i), Addr: fmt.Sprint("host:", i)})
	}
	must(t, l.Create("test", list, replicas))
	for i := range l.Shards {
		s := &l.Shards[i]
		s.State, s.Run, s.History = Serving, "run", "h"
	}
	return l
}

func TestBalanceGivesEachSlotOneOwnerAndEqualShares(t *testing.T) {
	random, l := rand.New(rand.NewPCG(1, 1)), serving(t, 3, 0)
	for round := range 20 {
		var draining Shard
		if len(l.Shards) > 1 && random.IntN(3) == 0 {
			draining = l.Shards[random.IntN(len(l.Shards))]
		} else {
			must(t, l.Add(Node{ID: fmt.Sprint("new", round), Addr: fmt.Sprint("new:", round)}))
			l.Shards[len(l.Shards)-1].State = Serving
		}
		move, planned, err := l.Balance(draining.ID)
		for ; len(move.Slots) > 0; move, _, err = l.Balance(draining.ID) {
			must(t, l.BeginMove(move))
			must(t, l.EndMove(l.Move.ID, true))
			planned -= move.Slots.Count()
		}
		if must(t, err); planned != 0 {
			t.Fatalf("round %d moved %d slots fewer than planned", round, planned)
		}
		if draining.ID != 0 {
			must(t, l.Remove(draining.Primary))
		}
		var all Slots
		total := 0
		for _, s := range l.Shards {
			if extra := s.Slots.Count() - SlotCount/len(l.Shards); extra < 0 || extra > 1 {
				t.Fatalf("round %d left one of %d shards with %d slots", round, len(l.Shards), s.Slots.Count())
			}
			all, total = all.with(s.Slots, true), total+s.Slots.Count()
		}
		if total != SlotCount || all.Count() != SlotCount {
			t.Fatalf("round %d: the shards have %d slots, which cover %s", round, total, all)
		}
	}
}

func TestSuccessor(t *testing.T) {
	const stopped = 9
	at := func(position int64) *Report {
		return &Report{Run: "run", Version: stopped, History: "h", Position: position, Followed: true}
	}
	restarted := func(position int64) *Report {
		return &Report{Run: "again", Version: stopped, History: "new", Former: "h", FormerEnd: position, Position: 999}
	}
	for name, test := range map[string]struct {
		reports Reports
		want    string // empty while the shard stays vacant
	}{
		"the most advanced replica":       {Reports{"1": at(5), "2": at(7)}, "2"},
		"a restarted primary, on a tie":   {Reports{"0": restarted(7), "1": at(7)}, "0"},
		"not a primary that lost a tail":  {Reports{"0": restarted(6), "1": at(7)}, "1"},
		"not a primary that lost all":     {Reports{"0": {Run: "again", Version: stopped, History: "x"}, "1": at(0)}, "1"},
		"not a divergent replica":         {Reports{"1": {Version: stopped, History: "x", Position: 9, Followed: true}}, ""},
		"not a replica that never linked": {Reports{"1": restarted(7)}, ""},
		"nobody while one may go on":      {Reports{"1": at(5), "2": {Version: 1, History: "h"}}, ""},
		"nobody while one is unheard of":  {Reports{"1": at(5), "2": {}}, ""},
	} {
		l := serving(t, 3, 2)
		for id, r := range test.reports {
			r.Node = id
		}
		for range 2 {
			l = l.Next()
			l.Review(test.reports)
		}
		s := l.Shards[0]
		if test.want == "" && s.State != Vacant || test.want != "" && (s.State != Starting || s.Primary != test.want) {
			t.Errorf("%s: the shard is %s with primary %s", name, s.State, s.Primary)
		}
	}
}

func TestNewLeaderWaitsForReports(t *testing.T) {
	if serving(t, 2, 1).Next().Review(Reports{"0": {}, "1": {}}) {
		t.Error("a primary whose lease may still run was replaced")
	}
}

func TestFailoverCallsOffAMove(t *testing.T) {
	l := serving(t, 2, 0)
	must(t, l.BeginMove(Move{From: 1, To: 2, Slots: Slots{{0, 9}}}))
	id := l.Move.ID
	l.Review(Reports{"1": {Run: "run"}})
	if l.EndMove(id, true) == nil {
		t.Error("slots were taken from a primary that had been replaced")
	}
}
