package grids_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// packMoves builds the blob of GRID.MMOVEPACKED from its description in the manual.
func packMoves(dim int, names []string, coordinates ...float64) string {
	blob := binary.LittleEndian.AppendUint32([]byte{1, byte(dim)}, uint32(len(names)))
	for i, name := range names {
		blob = append(binary.AppendUvarint(blob, uint64(len(name))), name...)
		for _, coordinate := range coordinates[i*dim : (i+1)*dim] {
			blob = binary.LittleEndian.AppendUint64(blob, math.Float64bits(coordinate))
		}
	}
	return string(blob)
}

func TestGridKeepsPositionsFieldsAndDeadlines(t *testing.T) {
	c := commandtest.NewClient(t)
	c.WantError("GRID.MOVE w a 1 1", "GRID.CREATE")
	c.Want("GRID.CREATE w 10", "OK")
	c.Want("GRID.CREATE w 10 DIM 2", "OK")
	c.WantError("GRID.CREATE w 10 DIM 3", "exists with size 10 and DIM 2")
	c.Want("TYPE w", "grid")
	c.Want("GRID.MOVE w a -0.5 10 EX 5 FIELDS 1 hp 9", "1")
	c.Want("GRID.MOVE w a -10 19.5 KEEPTTL FIELDS 1 team red", "0")
	c.Want("GRID.MMOVE w 2 b -1 11 a -10 12", "1")
	c.Want("GRID.GET w a", `["pos" ["-10" "12"] "cell" [-1 1] "pttl" 5000 "fields" ["hp" "9" "team" "red"]]`)
	c.Want("GRID.CELL w -1 1", `["a" "b"]`)
	c.Want("GRID.MOVE w c 50 50 PX 10", "1")
	c.Want("GRID.INFO w", `["size" "10" "dim" 2 "entities" 3 "cells" 2 "groups" 0]`)

	c.Skip(6 * time.Second)
	c.Want("GRID.GET w a", "nil")
	c.Want("GRID.CELL w -1 1", `["b"]`)
	c.Want("GRID.INFO w", `["size" "10" "dim" 2 "entities" 1 "cells" 1 "groups" 0]`)
	c.Want("GRID.MMOVE w 2 b 0 0 a 1 1", "1")
	c.Want("GRID.GET w a", `["pos" ["1" "1"] "cell" [0 0] "pttl" -1 "fields" []]`)
	c.Want("GRID.DEL w a b c nobody", "2")
	c.Advance(time.Second)
	c.Want("GRID.INFO w", `["size" "10" "dim" 2 "entities" 0 "cells" 0 "groups" 0]`)

	c.Want("GRID.GET nokey a", "nil")
	c.Want("GRID.INFO nokey", "nil")
	c.Want("GRID.CELL nokey 0 0", "[]")
	c.Want("GRID.VIEW nokey FROMPOS 0 0", "[]")
}

func TestGridViewRows(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GRID.CREATE w 10 DIM 3", "GRID.MMOVE w 3 z 3 4 0 m 0 3 4 far 0 0 20", "SADD friends z me",
		"GRID.MOVE w a 0 0 -5 FIELDS 1 hp 3")
	c.Want("GRID.MOVE w me 0 0 0 VIEW", `["a" "m" "z"]`)
	c.Want("GRID.MOVE w me 0 0 0 VIEW RING 2 COUNT 2 WITHSELF", `["me" "a"]`)
	c.Run("HSET player:a level 7")
	c.Want("GRID.MOVE w me 0 0 0 VIEW COUNT 2 GET player:*->level", `[["a" "7"] ["m" nil]]`)
	c.Want("GRID.VIEW w FROMMEMBER me RING 0", `["m" "z"]`)
	c.Want("GRID.VIEW w FROMMEMBER me RADIUS 20 NOTIN friends", `["a" "m" "far"]`)
	c.Want("GRID.VIEW w WITHFIELDS WHERE hp < 5 WITHCOORD FROMPOS 0 0 0 WITHDIST", `[["a" "5" ["0" "0" "-5"] ["hp" "3"]]]`)
	c.Want("GRID.VIEW w FROMPOS 0 0 0 RING 9223372036854775807", `["me" "a" "m" "z" "far"]`)
	c.Want("GRID.VIEW w FROMPOS 2e10 0 0 RADIUS 1e308 COUNT 1", `["z"]`)
}

func TestGridRefusesBadInputAndChangesNothing(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GRID.CREATE w 10", "GRID.CREATE other 5", "GRID.MOVE w a 1 1", "SET text x")
	before := c.Keyspace.Digest()
	for line, part := range map[string]string{
		"GRID.CREATE n 0":                              "size 0 is outside",
		"GRID.CREATE n inf":                            "size inf is outside",
		"GRID.CREATE n 1 DIM 4":                        "DIM '4'",
		"GRID.CREATE text 1":                           "WRONGTYPE",
		"GRID.MOVE w a nan 1":                          "x 'nan' is not a number",
		"GRID.MOVE w a 2 -inf":                         "y -inf is not finite",
		"GRID.MOVE w a 2 21474836480":                  "outside the grid",
		"GRID.MOVE w a 2 2 2":                          "2 dimensions, but 3 coordinates",
		"GRID.MOVE w a 2 2 EX 0":                       "EX '0'",
		"GRID.MOVE w a 2 2 VIEW RING -1":               "RING '-1'",
		"GRID.MOVE w a 2 2 VIEW EX 1":                  "syntax error at 'EX'",
		"GRID.MOVE w a 2 2 VIEW IN text":               "WRONGTYPE",
		"GRID.MOVE w a 2 2 VIEW PHASES 1 other":        "phase 'other' has size 5",
		"GRID.MMOVE w 2 a 2 2 b 3":                     "needs a name and 2 coordinates",
		"GRID.MMOVE w 2 a 2 2 b 3 1e300":               "entity 'b': y 1e+300 is outside",
		"GRID.MMOVE w 3 a 2 2 2":                       "2 dimensions",
		"GRID.DEL nokey a":                             "no such grid",
		"GRID.CELL w 0 0 0":                            "2 dimensions",
		"GRID.CELL w 0 0.5":                            "cy '0.5'",
		"GRID.VIEW w RING 1":                           "origin is missing",
		"GRID.VIEW w FROMMEMBER nobody":                "'nobody' is not an entity",
		"GRID.VIEW w FROMPOS 1e300 0":                  "outside the grid",
		"GRID.VIEW w FROMPOS 0 0 RADIUS inf":           "must be finite",
		"GRID.VIEW w FROMPOS 0 0 RING 1 RADIUS 1":      "more than one",
		"GRID.VIEW w FROMPOS 0 0 PHASES 1 text":        "WRONGTYPE",
		"GRID.WATCH w g RADIUS 5 HIDE 4 ENTITIES 1 a":  "less than RADIUS",
		"GRID.WATCH w g HIDE 4 ENTITIES 1 a":           "HIDE needs RADIUS",
		"GRID.WATCH w g ENTITIES 2 a":                  "needs more arguments",
		"GRID.WATCH w g RING 1":                        "ENTITIES is missing",
		"GRID.WATCH w g PHASES 1 other ENTITIES 1 a":   "phase 'other'",
		"GRID.POLL w g 0":                              "NOGROUP",
		"GRID.UNWATCH w g":                             "NOGROUP",
		"PHASE.MOVE w other a":                         "phase 'other' has size 5",
		"PHASE.MOVE w nokey a":                         "no such grid",
		"PHASE.MOVE w text a":                          "WRONGTYPE",
		"PHASE.MOVE text w a":                          "WRONGTYPE",
		"NEARBY nokey 0 0 PHASES 1 w":                  "WRONGTYPE",
		"GEOCLAIM nokey 0 0 PHASES 1 k SET 1 taken by": "syntax error at 'PHASES'",
	} {
		c.WantError(line, part)
	}
	good := packMoves(2, []string{"a", "b"}, 2, 2, 3, 3)
	blobs := []string{
		good + "x", "\x02" + good[1:], good[:2] + "\xff\xff\xff\xff" + good[6:], good[:6] + strings.Repeat("\xff", 40),
		packMoves(3, []string{"a"}, 2, 2, 2), packMoves(2, []string{"a", "b"}, 2, 2, 3, math.NaN()),
	}
	for cut := range len(good) {
		blobs = append(blobs, good[:cut])
	}
	for _, blob := range blobs {
		if reply := c.Do("GRID.MMOVEPACKED", "w", blob); reply.Err() == nil {
			t.Errorf("the blob %q was accepted", blob)
		}
	}
	if c.Keyspace.Digest() != before {
		t.Error("a refused command changed the data")
	}
	if reply := c.Do("GRID.MMOVEPACKED", "w", good); reply.Int != 1 {
		t.Errorf("the good blob gives %s", reply)
	}
}

func FuzzPackedMoves(f *testing.F) {
	f.Add(packMoves(2, []string{"a", "a long name", "a"}, 1, 2, -3e5, 4, 5, 6))
	f.Fuzz(func(t *testing.T, blob string) {
		c := commandtest.NewClient(t)
		c.Run("GRID.CREATE w 3")
		added := c.Do("GRID.MMOVEPACKED", "w", blob).Int
		if seen := c.Run("GRID.VIEW w FROMPOS 0 0 RADIUS 1e300"); len(seen.Elems) != int(added) {
			t.Errorf("%d were added and %d are there", added, len(seen.Elems))
		}
	})
}

// A poller polls one group, passing on each frame.
type poller struct {
	*commandtest.Client
	frame string
}

func (p *poller) wantChanges(full int64, changes string) {
	p.T.Helper()
	p.SendArgs("GRID.POLL", "w", "g", p.frame)
	p.wantReply(full, changes)
}

func (p *poller) wantReply(full int64, changes string) {
	p.T.Helper()
	reply := p.Receive()
	if len(reply.Elems) == 3 { // observers come in no promised order
		slices.SortFunc(reply.Elems[2].Elems, func(a, b resp.Value) int { return strings.Compare(a.String(), b.String()) })
	}
	if len(reply.Elems) != 3 || reply.Elems[1].Int != full || reply.Elems[2].String() != changes {
		p.T.Fatalf("got %s\nwant full %d and %s", reply, full, changes)
	}
	p.frame = reply.Elems[0].Text
}

func (p *poller) startWaiting(timeout string) {
	p.T.Helper()
	p.SendArgs("GRID.POLL", "w", "g", p.frame, "BLOCK", timeout)
	if p.Pending() != 0 {
		p.T.Fatalf("the poll did not wait: %s", p.Receive())
	}
}

func TestBothSidesAreToldOnceAtEachEdgeOfAView(t *testing.T) {
	for _, away := range []string{"20 5", "-10.5 5", "5 20", "5 -10.5"} {
		p := &poller{commandtest.NewClient(t), "0"}
		p.Run("GRID.CREATE w 10", "GRID.MMOVE w 2 a 5 5 b 6 6", "GRID.WATCH w g ENTITIES 2 a b")
		p.wantChanges(1, `[["a" [["b" "6" "6"]] [] []] ["b" [["a" "5" "5"]] [] []]]`)
		p.Run("GRID.MOVE w b -10 -10")
		p.wantChanges(0, `[["a" [] [["b" "-10" "-10"]] []]]`)
		p.Run("GRID.MOVE w b " + away)
		p.wantChanges(0, `[["a" [] [] ["b"]] ["b" [] [] ["a"]]]`)
		p.wantChanges(0, "[]")
	}
}

func TestPollWaitsForNews(t *testing.T) {
	p := &poller{commandtest.NewClient(t), "0"}
	mover := p.Connect()
	mover.Run("GRID.CREATE w 10", "GRID.CREATE w2 10", "GRID.MOVE w a 0 0", "GRID.WATCH w g PHASES 1 w2 ENTITIES 1 a")
	p.wantChanges(1, "[]")

	p.startWaiting("0")
	mover.Run("GRID.MOVE w unseen 500 500")
	for range 3 {
		p.Advance(50 * time.Second) // a group does not lapse while its poll waits
	}
	mover.Run("GRID.MOVE w2 b 1 1 PX 100")
	p.wantReply(0, `[["a" [["b" "1" "1"]] [] []]]`)

	p.startWaiting("0")
	p.Advance(time.Second)
	p.wantReply(0, `[["a" [] [] ["b"]]]`)

	p.startWaiting("60000")
	p.Advance(30 * time.Second)
	p.Advance(31 * time.Second)
	p.wantReply(0, "[]")

	p.startWaiting("0")
	mover.Want("GRID.WATCH w g RING 50 ENTITIES 1 a", "0")
	p.wantReply(0, `[["a" [["unseen" "500" "500"]] [] []]]`)

	p.startWaiting("0")
	mover.Run("GRID.WATCH w g PHASES 0 ENTITIES 0")
	p.wantReply(1, `[["a" [["unseen" "500" "500"]] [] []]]`)

	p.startWaiting("0")
	mover.Run("DEL w")
	p.wantReply(0, `[["a" [] [] ["unseen"]]]`)

	p.startWaiting("0")
	mover.Want("GRID.UNWATCH w g", "1")
	if reply := p.Receive(); !strings.HasPrefix(reply.Text, "NOGROUP") {
		t.Errorf("the poll of a removed group gives %s", reply)
	}
}

func TestGroupLapsesAndItsFramesAreNotReused(t *testing.T) {
	p := &poller{commandtest.NewClient(t), "0"}
	p.Run("GRID.CREATE w 10", "GRID.WATCH w g ENTITIES 1 a")
	p.wantChanges(1, "[]")
	p.Advance(60 * time.Second)
	p.wantChanges(0, "[]")
	p.Want("GRID.INFO w", `["size" "10" "dim" 2 "entities" 0 "cells" 0 "groups" 1]`)
	p.Advance(61 * time.Second)
	p.WantError("GRID.POLL w g 0", "NOGROUP")
	p.Run("GRID.WATCH w g ENTITIES 1 a", "GRID.POLL w g 0")
	p.wantChanges(1, "[]")

	p.Run("GRID.MMOVE w 2 a 0 0 b 1 1")
	p.wantChanges(0, `[["a" [["b" "1" "1"]] [] []]]`)
	p.Run("DEL w", "GRID.CREATE w 10 DIM 3", "GRID.MMOVE w 3 a 0 0 0 b 1 1 0")
	p.wantChanges(1, `[["a" [["b" "1" "1" "0"]] [] []]]`)
}

func TestPollRefusesViewsBeyondItsLimit(t *testing.T) {
	p := &poller{commandtest.NewClient(t), "0"}
	p.Run("GRID.CREATE w 1", "CONFIG SET grid-max-pairs 39799")
	for i := range 200 {
		p.Run(fmt.Sprintf("GRID.MOVE w e%d %d 0", i, i), fmt.Sprintf("GRID.WATCH w g RADIUS 1e300 ENTITIES 1 e%d", i))
	}
	p.WantError("GRID.POLL w g 0", "grid-max-pairs (39799)")
	p.Run("CONFIG SET grid-max-pairs 39800")
	if reply := p.Run("GRID.POLL w g 0"); len(reply.Elems[2].Elems) != 200 {
		t.Errorf("%d observers have news", len(reply.Elems[2].Elems))
	}
}

func TestPhasesObeyAccessRulesAndWorkInTransactions(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GRID.CREATE w 10", "GRID.CREATE secret 10", "GRID.MOVE w a 0 0", "GRID.MOVE secret b 1 1",
		"GRID.WATCH w g PHASES 1 secret ENTITIES 1 a", "GEOUPDATE places 1 1 p",
		"MULTI", "GRID.VIEW w FROMMEMBER a PHASES 1 secret", "NEARBY nokey 1 1 PHASES 1 places")
	c.Want("EXEC", `[["b"] ["p"]]`)
	c.Run("ACL SETUSER u on nopass ~w ~nokey +@all", "AUTH u x")
	for _, line := range []string{
		"GRID.VIEW w FROMMEMBER a PHASES 1 secret", "GRID.POLL w g 0", "NEARBY nokey 1 1 PHASES 1 places",
	} {
		c.WantError(line, "NOPERM")
	}
}

func TestPhaseMoveKeepsWhatAMemberHas(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GRID.CREATE w1 10", "GRID.CREATE w2 10", "GRID.MOVE w1 a 1 2 EX 9 FIELDS 1 hp 3",
		"GRID.MOVE w2 a 50 50 FIELDS 1 old 1", "GEOUPDATE g1 2 48 a EX 9 TS 1767225600000 FIELDS 1 hp 3",
		"GEOUPDATE g2 9 9 a TS 1767225600001 FIELDS 1 old 1")
	for _, keys := range [][3]string{{"GRID.GET", "w1", "w2"}, {"GEOGET", "g1", "g2"}, {"GEOGET", "g2", "new"}} {
		get, from, to := keys[0], keys[1], keys[2]
		was := c.Do(get, from, "a").String()
		c.Want("PHASE.MOVE "+from+" "+from+" a", "1")
		c.Want("PHASE.MOVE "+from+" "+to+" a", "1")
		c.Want("PHASE.MOVE "+from+" "+to+" a", "0")
		c.Want(get+" "+to+" a", was)
		c.Want(get+" "+from+" a", "nil")
	}
	c.WantError("PHASE.MOVE new w1 a", "WRONGTYPE")
	c.Want("GEOUPDATE g1 3 48 a EX 9 TS 1767225599999", "nil") // a late report leaves no ghost in the former phase
	c.Advance(10 * time.Second)
	c.Want("EXISTS w1 g1 g2 new", "1")
}

// The phases must answer as one key does that holds each member as its first phase has it.
func TestNearbyAcrossPhasesEqualsOneKey(t *testing.T) {
	c := commandtest.NewClient(t)
	for phase, key := range slices.Backward([]string{"p0", "p1", "p2"}) {
		for i := phase * 100; i < phase*100+180; i++ {
			report := fmt.Sprintf(" 2.%02d 48.%02d m%d FIELDS 1 n %d", i*(phase+3)%23, i*7%19, i, (i+phase)%4)
			c.Run("GEOUPDATE "+key+report, "GEOUPDATE all"+report)
		}
	}
	for _, query := range []string{
		"2.1 48.1", "2.1 48.1 5 km WITHDIST WITHCOORD WITHFIELDS", "FROMMEMBER m150 COUNT 40 WITHDIST",
		"FROMMEMBER m370 BYBOX 9 9 km DESC COUNT 30 WITHSELF", "2 48 WHERE n = 1 COUNT 25 AFTER 9000 m1 WITHFIELDS",
		"BYBOUNDS 2 48 2.1 48.1 AFTERMEMBER m2 COUNT 20", "FROMMEMBER m250 BYRADIUS 2 km WITHSELF",
	} {
		want := c.Run("NEARBY all " + query)
		if len(want.Elems) < 2 {
			t.Fatalf("%s finds too little", query)
		}
		c.Want("NEARBY p0 "+query+" PHASES 5 p1 nokey p2 p1 p0", want.String())
	}
	c.WantError("NEARBY p0 FROMMEMBER nobody PHASES 1 p1", "not a member")
}

func TestBinaryChangesAreAsTheManualDrawsThem(t *testing.T) {
	page, err := os.ReadFile("../../../docs/game-formats.md")
	if err != nil {
		t.Fatal(err)
	}
	drawn := ""
	for _, line := range regexp.MustCompile(`(?m)^    ((?:[0-9a-f]+ )+) `).FindAllSubmatch(page, -1) {
		drawn += strings.ReplaceAll(string(line[1]), " ", "")
	}
	c := commandtest.NewClient(t)
	c.Run("GRID.CREATE w 30", "GRID.MMOVE w 2 ann 10 10 bob 40 10", "GRID.WATCH w g RADIUS 40 ENTITIES 2 bob cyd")
	compact, packed := c.Run("GRID.POLL w g 0 COMPACT"), c.Run("GRID.POLL w g 0 PACKED")
	if got := fmt.Sprintf("%x", compact.Elems[2].Text+packed.Elems[2].Text); got != drawn {
		t.Errorf("got %s, and the page has %s", got, drawn)
	}
}

func TestGridMoveWithViewAllocatesNothing(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GRID.CREATE w 10", "GRID.MMOVE w 2 a 1 1 b 2 2 c 15 2")
	there, back := bytes.Fields([]byte("GRID.MOVE w a 12 3 VIEW COUNT 2")), bytes.Fields([]byte("GRID.MOVE w a 1 1 VIEW"))
	c.Log.Records = slices.Grow(c.Log.Records, 1<<20)
	if allocations := testing.AllocsPerRun(100, func() {
		c.Session.Execute(there)
		c.Session.Execute(back)
		c.Session.EndBatch()
		c.Session.Out.Buf = c.Session.Out.Buf[:0]
	}); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
