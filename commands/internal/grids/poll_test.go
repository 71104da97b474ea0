package grids_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

func TestFieldsAndFiltersBelongToTheGroup(t *testing.T) {
	p := &poller{commandtest.NewClient(t), "0"}
	p.Run("GRID.CREATE w 10", "GRID.MOVE w a 0 0", "GRID.MOVE w b 1 1 FIELDS 2 hp 9 mana 1",
		"GRID.WATCH w g WHERE hp > 0 FIELDS 3 hp none hp ENTITIES 1 a")
	p.wantChanges(1, `[["a" [["b" "1" "1" ["hp" "9"]]] [] []]]`)
	p.Run("GRID.MOVE w b 1 1 FIELDS 1 mana 2", "GRID.WATCH w g ENTITIES 1 b")
	p.wantChanges(0, "[]")
	p.Run("GRID.MOVE w b 1 1 FIELDS 1 hp 10", "GRID.WATCH w g WHERE hp > 0 FIELDS 2 hp none ENTITIES 0")
	p.wantChanges(0, `[["a" [] [["b" "1" "1" ["hp" "10"]]] []]]`)
	p.Run("GRID.MOVE w b 1 1 FIELDS 1 hp 0")
	p.wantChanges(0, `[["a" [] [] ["b"]]]`)
	p.Run("GRID.MOVE w a 0 0 FIELDS 1 hp 1") // b is hidden, and still sees
	p.wantChanges(0, `[["b" [["a" "0" "0" ["hp" "1"]]] [] []]]`)
	p.Run("GRID.WATCH w g WHERE mana = 2 FIELDS 0 ENTITIES 0")
	p.wantChanges(1, `[["a" [["b" "1" "1"]] [] []]]`)

	p.WantError("GRID.WATCH w g WHERE hp ~ 1 ENTITIES 1 a", "operator")
	p.WantError("GRID.WATCH w g ENTITIES 1 a WHERE hp", "")
	p.WantError("GRID.WATCH w g FIELDS 65"+strings.Repeat(" f", 65)+" ENTITIES 1 a", "at most 64")
	p.WantError("GRID.WATCH w g IN w ENTITIES 1 a", "WRONGTYPE")
	p.WantError("GRID.POLL w g 0 PACKED COMPACT", "PACKED and COMPACT")
	p.wantChanges(0, "[]")
}

func TestAFilterOnAnotherKeyWakesAPollAndObeysAccessRules(t *testing.T) {
	p := &poller{commandtest.NewClient(t), "0"}
	other := p.Connect()
	other.Run("GRID.CREATE w 10", "GRID.MMOVE w 2 a 0 0 b 1 1", "GRID.WATCH w g NOTIN cloaked ENTITIES 1 a")
	p.wantChanges(1, `[["a" [["b" "1" "1"]] [] []]]`)
	p.startWaiting("0")
	other.Run("SADD cloaked b")
	p.wantReply(0, `[["a" [] [] ["b"]]]`)
	p.startWaiting("0")
	other.Run("DEL cloaked")
	p.wantReply(0, `[["a" [["b" "1" "1"]] [] []]]`)
	p.Run("ACL SETUSER u on nopass ~w +@all", "AUTH u x")
	p.WantError("GRID.POLL w g 0", "NOPERM")
	p.WantError("GRID.WATCH w h IN cloaked ENTITIES 1 a", "NOPERM")
}

func TestBinaryFormsWithoutNewsAndAfterAChangeOfForm(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GRID.CREATE w 10", "GRID.MMOVE w 2 a 0 0 b 1 1", "GRID.WATCH w g FIELDS 1 hp ENTITIES 1 a")
	frame := "0"
	for _, form := range []string{"COMPACT", "PACKED", "COMPACT"} {
		g := newGateway(t, form)
		g.apply(c.Run("GRID.POLL w g " + frame + " " + form)) // it holds nothing, so the reply must be full
		g.apply(c.Run("GRID.POLL w g " + g.frame + " " + form))
		c.SendArgs("GRID.POLL", "w", "g", g.frame, "BLOCK", "10", form)
		c.Advance(time.Second)
		g.apply(c.Receive())
		g.check(views{"a": {"b": {at: gridPoint{1, 1}}}})
		frame = g.frame
	}
}

func TestPackedWordsWidenForManyRows(t *testing.T) {
	const others = 66_000
	c, names, want := commandtest.NewClient(t), []string{"a"}, views{}
	for i := range others {
		names = append(names, strconv.Itoa(i))
		want.put("a", names[1+i], sighting{})
	}
	c.Run("GRID.CREATE w 10", "GRID.WATCH w g ENTITIES 1 a")
	c.Do("GRID.MMOVEPACKED", "w", packMoves(2, names, make([]float64, 2*len(names))...))
	g := newGateway(t, "PACKED")
	g.apply(c.Run("GRID.POLL w g 0 PACKED"))
	c.Run("GRID.MMOVE w 2 65999 1 1 7 50 50 new 2 2")
	g.apply(c.Run("GRID.POLL w g " + g.frame + " PACKED"))
	want["a"]["65999"], want["a"]["new"] = sighting{at: gridPoint{1, 1}}, sighting{at: gridPoint{2, 2}}
	delete(want["a"], "7")
	g.check(want)
}

// A group that loses most of its observers gives up memory at once, and renumbers what it keeps.
func TestCompactIDsSurviveAMassUnwatch(t *testing.T) {
	m := newModel(t, 2, 1, 3000, 300, true)
	g, sights, plan := newGateway(t, "COMPACT"), map[string]modelSight{}, new(groupPlan)
	for _, command := range []string{"WATCH", "UNWATCH", "WATCH"} {
		for name := range m.phases[0] {
			if command == "WATCH" && len(sights) < 300 {
				m.Run("GRID.WATCH w0 g ENTITIES 1 " + name)
				sights[name] = modelSight{ring: 1, radius: -1}
			} else if _, watched := sights[name]; command == "UNWATCH" && watched && len(sights) > 20 {
				m.Run("GRID.UNWATCH w0 g " + name)
				delete(sights, name)
			}
		}
		m.moveMany(0, 500)
		reply := m.Run("GRID.POLL w0 g " + g.frame + " COMPACT")
		if (reply.Elems[1].Int == 1) != (g.frame == "0") {
			t.Fatalf("after %s, full is %d", command, reply.Elems[1].Int)
		}
		g.apply(reply)
		g.check(plan.trueViews(m.entities(), sights, nil))
		g.checkEntities(plan, m.entities(), sights)
	}
}

func TestMExpireSetsDeadlinesAndKeepsTheRest(t *testing.T) {
	c := commandtest.NewClient(t)
	c.WantError("GRID.MEXPIRE w 100 a", "GRID.CREATE")
	c.Run("GRID.CREATE w 10", "GRID.MOVE w a 1 2 FIELDS 1 hp 9", "GRID.MOVE w b 0 0 EX 60", "GRID.MOVE w late 0 0 PX 1")
	c.Skip(5 * time.Millisecond)
	c.WantError("GRID.MEXPIRE w 0 a", "milliseconds")
	c.Want("GRID.MEXPIRE w 100 a b late absent", "2")
	c.Run("GRID.MMOVE w 2 a 3 4")
	c.Want("GRID.GET w a", `["pos" ["3" "4"] "cell" [0 0] "pttl" 100 "fields" ["hp" "9"]]`)
	c.Advance(101 * time.Millisecond)
	c.Want("GRID.CELL w 0 0", "[]")
}

func TestABatchLogsOnlyThoseThatMove(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GRID.CREATE w 10", "GRID.MMOVE w 2 still 1 1 mover 2 2 resting 3 3 zero 0 0")
	before := len(c.Log.Records)
	c.Run("GRID.MMOVE w 2 still 1 1 resting 3 3", "GRID.MMOVE w 2 still 1 1 mover 5 5 resting 3 3 zero -0 0 mover 2 2")
	logged := string(c.Log.Records[before:])
	if strings.Contains(logged, "still") || strings.Contains(logged, "resting") || !strings.Contains(logged, "zero") ||
		strings.Count(logged, "mover") != 2 {
		t.Errorf("the log has %q", logged)
	}
}
