package topology

import (
	"fmt"
	"math/rand/v2"
	"slices"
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
		must(t, err)
		if planned != 0 {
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

const stopped = 99 // a Version after that of any vacancy

func reportAt(position int64) *Report {
	return &Report{Run: "run", Version: stopped, History: "h", Position: position}
}

func restartedAt(position int64) *Report {
	return &Report{Run: "again", Version: stopped, History: "new", Former: "h", FormerEnd: position, Position: 999}
}

func (reports Reports) named() Reports {
	for id, r := range reports {
		r.Node = id
	}
	return reports
}

// shardOfFour has the primary 0, the in-sync replicas 1 and 2, and the replica 3.
func shardOfFour(t *testing.T) *Layout {
	l := serving(t, 4, 3)
	must(t, l.SetInSync("0", 0, []Process{{"1", "run"}, {"2", "run"}}))
	return l.Next()
}

func reviewed(l *Layout, times int, reports Reports) *Layout {
	for range times {
		l = l.Next()
		l.Review(reports.named())
	}
	return l
}

func TestSuccessor(t *testing.T) {
	at, restarted := reportAt, restartedAt
	empty := func() *Report { return &Report{Run: "again", Version: stopped, History: "x"} }
	volatile := restarted(3)
	volatile.Volatile = true
	for name, test := range map[string]struct {
		reports Reports
		want    string // empty while the shard stays vacant
	}{
		"the most advanced member":             {Reports{"1": at(5), "2": at(7)}, "2"},
		"a member, though the other is down":   {Reports{"1": at(5), "3": at(9)}, "1"},
		"not a replica outside the set":        {Reports{"3": at(9)}, ""},
		"not a member that has restarted":      {Reports{"1": restarted(7)}, ""},
		"not a divergent member":               {Reports{"1": {Run: "run", Version: stopped, History: "x", Position: 9}}, ""},
		"a restarted primary, on a tie":        {Reports{"0": restarted(7), "1": at(7)}, "0"},
		"a restarted primary with its log":     {Reports{"0": restarted(7)}, "0"},
		"not a primary that lost a tail":       {Reports{"0": restarted(6), "1": at(7)}, "1"},
		"not a primary that lost all":          {Reports{"0": empty(), "1": at(0)}, "1"},
		"nobody while the data may come back":  {Reports{"0": empty(), "3": at(2)}, ""},
		"nor a primary that kept no log":       {Reports{"0": volatile}, ""},
		"the best of all when none is missing": {Reports{"0": empty(), "1": empty(), "2": restarted(4), "3": at(2)}, "2"},
		"nobody while one may go on":           {Reports{"1": at(5), "2": {Version: 1, History: "h"}}, ""},
		"nobody while one is unheard of":       {Reports{"1": at(5), "2": {}}, ""},
	} {
		s := reviewed(shardOfFour(t), 2, test.reports).Shards[0]
		if test.want == "" && s.State != Vacant || test.want != "" && (s.State != Starting || s.Primary != test.want) {
			t.Errorf("%s: the shard is %s with primary %s", name, s.State, s.Primary)
		}
	}
}

func TestOnlyIntactMembersStayInTheSet(t *testing.T) {
	reports := Reports{"0": restartedAt(1), "1": reportAt(5), "2": reportAt(4), "3": reportAt(4)}
	s := reviewed(shardOfFour(t), 2, reports).Shards[0]
	if !slices.Equal(s.InSync, []Process{{"2", "run"}}) {
		t.Errorf("the set of primary %s is %v", s.Primary, s.InSync)
	}
}

func TestAProposalHoldsForOneRevision(t *testing.T) {
	l := shardOfFour(t)
	revision := l.Shards[0].Revision
	if l.SetInSync("1", revision, nil) == nil {
		t.Error("a replica changed the set")
	}
	must(t, l.SetInSync("0", revision, l.Shards[0].InSync))
	if l.Next().SetInSync("0", revision, []Process{{"3", "run"}}) == nil {
		t.Error("a late proposal brought in a replica for which the primary no longer waits")
	}
}

func TestHandOver(t *testing.T) {
	for heirAt, want := range map[int64]string{7: "2", 6: "0"} {
		l := shardOfFour(t)
		reports := Reports{"0": reportAt(7), "1": reportAt(7), "2": reportAt(heirAt), "3": reportAt(7)}.named()
		if l.HandOver("3", reports) == nil {
			t.Error("a replica outside the set was made the heir")
		}
		must(t, l.HandOver("2", reports))
		if !NewView(l, "0", "run").Holds(0) {
			t.Error("the primary goes on with commands")
		}
		reports["0"].Version = l.Version - 1
		if l.Next().Review(reports) {
			t.Error("the replicas were stopped before the primary had drained")
		}
		reports["0"].Version = stopped
		l = reviewed(l, 3, reports)
		if s := l.Shards[0]; s.State != Serving || s.Primary != want || NewView(l, "0", "run").Holds(0) {
			t.Errorf("with the heir at %d the shard is %+v", heirAt, s)
		}
	}
}

func TestClientsAreNotHeldForAnHeirThatHasGone(t *testing.T) {
	l, reports := shardOfFour(t), Reports{"0": reportAt(7), "2": reportAt(7)}.named()
	must(t, l.HandOver("2", reports))
	l = reviewed(reviewed(l, 1, reports), 1, Reports{})
	if NewView(l, "3", "run").Holds(0) {
		t.Errorf("the shard is %+v", l.Shards[0])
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
