package commands

import (
	"testing"
	"time"
)

func (c *testClient) wantSilence() {
	c.t.Helper()
	if c.pending() > 0 {
		c.t.Errorf("received %s", c.receive())
	}
}

func TestEveryKindOfChangeInvalidates(t *testing.T) {
	writer := newClient(t)
	cache := writer.connect()
	cache.run("HELLO 3", "CLIENT TRACKING ON")
	const invalidated = `["invalidate" ["k"]]`
	for _, change := range []string{"GEOUPDATE k 2 2 a", "GEOFSET k a f v", "ZREM k a", "RENAME k other", "EXPIRE k 9"} {
		writer.run("GEOUPDATE k 1 1 a")
		cache.run("NEARBY k 1 1")
		writer.run(change)
		cache.wantNext(invalidated)
		writer.run("DEL k")
		cache.wantSilence()
	}
	for _, expiring := range [][]string{{"GEOUPDATE k 1 1 a EX 1", "GEOUPDATE k 1 1 b"}, {"SET k v EX 1"}} {
		writer.run(expiring...)
		cache.run("EXISTS k")
		writer.advance(2 * time.Second)
		cache.wantNext(invalidated)
	}
	writer.run("FLUSHALL")
	cache.wantNext(`["invalidate" nil]`)
}

func TestAKeyReadThroughAFilterIsTracked(t *testing.T) {
	writer := newClient(t)
	cache := writer.connect()
	writer.run("GEOUPDATE k 1 1 a", "SADD friends a")
	cache.run("HELLO 3", "CLIENT TRACKING ON", "NEARBY k 1 1 IN friends")
	writer.run("SREM friends a")
	cache.wantNext(`["invalidate" ["friends"]]`)
}

func TestAFullTrackingTableInvalidatesToMakeRoom(t *testing.T) {
	cache := newClient(t)
	cache.run("CONFIG SET tracking-table-max-keys 1", "HELLO 3", "CLIENT TRACKING ON", "GET a", "GET b")
	cache.wantNext(`["invalidate" ["a"]]`)
}

func TestBroadcastsNameOnlyTheUsersKeys(t *testing.T) {
	writer := newClient(t)
	writer.run("ACL SETUSER u on nopass +@all ~mine")
	cache := writer.connect()
	cache.run("HELLO 3 AUTH u x", "CLIENT TRACKING ON BCAST")
	writer.run("MSET theirs 1 mine 1")
	cache.wantNext(`["invalidate" ["mine"]]`)
	cache.wantSilence()
}
