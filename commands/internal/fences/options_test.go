package fences_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

// Near the equator, 0.0001 degrees are 11 m.

func TestJitterInsideTheMarginFiresOneEvent(t *testing.T) {
	c, random := commandtest.NewClient(t), rand.New(rand.NewPCG(1, 1))
	c.Run("FENCE.SET k f MARGIN 20 m"+unitSquare, "GEOUPDATE k 1.0001 0.5 car")
	wantReplies(c, "FENCE.MEMBERS k f", "[]")
	for i := range 60 {
		c.Run(fmt.Sprint("GEOUPDATE k ", 1+0.0003*(random.Float64()-0.5), " 0.5 car"))
		if i%20 == 19 {
			c = c.Reopen()
		}
	}
	c.Run("GEOUPDATE k 1.0001 0.5 car", "FENCE.SET k f MARGIN 15 m"+unitSquare, "FENCE.FSET k f a 1", "COPY k copy")
	wantEvents(c, "enter f car move")
	wantReplies(c, "FENCE.MEMBERS k f", "[car]", "FENCE.MEMBERS copy f", "[car]", "FENCE.AT k 1.0001 0.5", "[]")
	c.Run("GEOUPDATE k 1.0002 0.5 car", "GEOUPDATE k 1.0001 0.5 car", "FENCE.SET copy f MARGIN 5 m"+unitSquare)
	wantEvents(c, "exit f car move", "exit f car fence")
}

func TestMovesCrossingsFieldsAndTimes(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("FENCE.SET k f MOVES CROSSINGS WHERE n != 1"+unitSquare, "FENCE.SET k gate BYPATH 2 180 0 180 1 0 m CROSSINGS STREAM s",
		"GEOUPDATE k -1 0.5 a FIELDS 1 n 0", "GEOUPDATE k 2 0.5 a", "GEOUPDATE k 0.5 3 a", "GEOUPDATE k 0.5 0.5 a",
		"GEOUPDATE k 0.5 0.5 a", "GEOFSET k a n 2", "GEOUPDATE k 0.6 0.5 a NX", "GEOADD k 0.7 0.5 a", "GEOUPDATE k 2 0.5 a",
		"GEOUPDATE k -1 0.5 a FIELDS 1 n 1", "GEOUPDATE k 179 0.5 b", "GEOUPDATE k -179 0.5 b")
	wantEvents(c, "cross f a move", "enter f a move", "move f a move", "move f a move", "exit f a move", "cross gate b move")
	wantReplies(c, "FENCE.GET k gate", "[shape [BYPATH 2 180 0 180 1 0 m] filters [] dwell nil stream s maxlen nil dropped 0 options [CROSSINGS]]")

	c.Run("FENCE.SET cars f BYBOUNDS 0 0 1 1 STREAM t WITHFIELDS", fmt.Sprint("GEOUPDATE cars 0.5 0.5 a FIELDS 1 n 7 TS ", commandtest.Epoch-5), "ZREM cars a")
	wantReplies(c, "XRANGE t - +", fmt.Sprintf("[[%d-0 [event enter fence f member a lon 0.5 lat 0.5 reason move ts %d field.n 7]] "+
		"[%[1]d-1 [event exit fence f member a lon 0.5 lat 0.5 reason deleted field.n 7]]]", commandtest.Epoch, commandtest.Epoch-5))
}

func TestAFenceFollowsItsMember(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("FENCE.SET k f FROMMEMBER me BYRADIUS 100 m STREAM s", "GEOUPDATE k 0 0 a", "GEOUPDATE k 0.01 0 b")
	wantReplies(c, "FENCE.AT k 0 0", "[]", "FENCE.LIST k", "[f]")
	c.WantError("NEARBY k BYFENCE k f", "the member that it follows is missing")
	c.Run("GEOUPDATE k 0.0005 0 me", "GEOUPDATE k 0.0095 0 me EX 5", "GEOUPDATE k 0.0096 0 a")
	wantEvents(c, "enter f a fence", "exit f a fence", "enter f b fence", "enter f a move")
	c = c.Reopen()
	wantReplies(c, "FENCE.MEMBERS k f", "[a b]", "FENCE.AT k 0.01 0", "[f]", "NEARBY k BYFENCE k f", "[a b me]")
	c.Skip(6 * time.Second)
	c.Run("GEOUPDATE k 0.0095 0 late")
	wantReplies(c, "FENCE.MEMBERS k f", "[]")
	c.Advance(0)
	wantEvents(c, "exit f a fence", "exit f b fence")

	// The second change of one command meets the fence where the first has put it.
	c.Run("GEOADD k 50 50 me 50 50 a", "ZREM k me")
	wantEvents(c, "enter f a move", "exit f a fence")
}

func TestAKeyThatGoesEndsItsFences(t *testing.T) {
	for _, lines := range [][]string{
		{"DEL other k"}, {"UNLINK k"}, {"SET k x"}, {"MSET other y k x"}, {"MSETEX 2 other y k x EX 9"}, {"RENAME other k"}, {"COPY other k REPLACE"},
		{"ZUNIONSTORE k 1 nothing"}, {"SORT nothing STORE k"}, {"EXPIRE k -1"}, {"MULTI", "GET other", "DEL k", "EXEC"},
		{"GEOSEARCHSTORE k k FROMLONLAT 0 0 BYRADIUS 500 km"},
	} {
		c := commandtest.NewClient(t)
		c.Run("FENCE.SET k f"+unitSquare, "FENCE.SET k zone BYBOUNDS 0 0 1 1", "FENCE.SET k g"+unitSquare, "SET other x")
		c.Run(lines...)
		wantEvents(c, "end f  deleted", "end g  deleted")
	}
	c := commandtest.NewClient(t)
	c.Run("FENCE.SET k f"+unitSquare, "PEXPIRE k 5")
	c.Advance(time.Second)
	wantEvents(c, "end f  expired")
	c.Run("FENCE.SET k f"+unitSquare, "PEXPIRE k 5")
	c.Skip(time.Second)
	c.Run("WATCH k", "UNWATCH", "GEOUPDATE k 0.5 0.5 a", "FENCE.SET k f"+unitSquare, "RENAME k moved", "DEL moved s")
	wantReplies(c, "DBSIZE", "0")

	c.Run("FENCE.SET k f"+unitSquare, "CONFIG SET maxmemory-policy volatile-lru", "EXPIRE k 100", "CONFIG SET maxmemory 1")
	c.Do("SET", "other", "x")
	c.Run("CONFIG SET maxmemory 0")
	wantEvents(c, "end f  deleted")
}

func TestATransactionCanWriteToTheFencesThatItCopies(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("FENCE.SET k f"+unitSquare, "MULTI", "COPY k copy", "GEOUPDATE copy 0.5 0.5 a", "EXEC")
	payload := c.Run("DUMP copy").Text
	c.Run("MULTI")
	c.Do("RESTORE", "restored", "0", payload)
	c.Run("ZREM restored a", "EXEC")
	wantEvents(c, "enter f a move", "exit f a deleted")
}
