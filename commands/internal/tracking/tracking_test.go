package tracking_test

import (
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

func TestEveryKindOfChangeInvalidates(t *testing.T) {
	writer := commandtest.NewClient(t)
	cache := writer.Connect()
	cache.Run("HELLO 3", "CLIENT TRACKING ON")
	const invalidated = `["invalidate" ["k"]]`
	for _, change := range []string{"GEOUPDATE k 2 2 a", "GEOFSET k a f v", "ZREM k a", "RENAME k other", "EXPIRE k 9"} {
		writer.Run("GEOUPDATE k 1 1 a")
		cache.Run("NEARBY k 1 1")
		writer.Run(change)
		cache.WantNext(invalidated)
		writer.Run("DEL k")
		cache.WantSilence()
	}
	for _, expiring := range [][]string{{"GEOUPDATE k 1 1 a EX 1", "GEOUPDATE k 1 1 b"}, {"SET k v EX 1"}} {
		writer.Run(expiring...)
		cache.Run("EXISTS k")
		writer.Advance(2 * time.Second)
		cache.WantNext(invalidated)
	}
	writer.Run("FLUSHALL")
	cache.WantNext(`["invalidate" nil]`)
}

func TestAKeyReadThroughAFilterIsTracked(t *testing.T) {
	writer := commandtest.NewClient(t)
	cache := writer.Connect()
	writer.Run("GEOUPDATE k 1 1 a", "SADD friends a")
	cache.Run("HELLO 3", "CLIENT TRACKING ON", "NEARBY k 1 1 IN friends")
	writer.Run("SREM friends a")
	cache.WantNext(`["invalidate" ["friends"]]`)
}

func TestAFullTrackingTableInvalidatesToMakeRoom(t *testing.T) {
	cache := commandtest.NewClient(t)
	cache.Run("CONFIG SET tracking-table-max-keys 1", "HELLO 3", "CLIENT TRACKING ON", "GET a", "GET b")
	cache.WantNext(`["invalidate" ["a"]]`)
}

func TestBroadcastsNameOnlyTheUsersKeys(t *testing.T) {
	writer := commandtest.NewClient(t)
	writer.Run("ACL SETUSER u on nopass +@all ~mine")
	cache := writer.Connect()
	cache.Run("HELLO 3 AUTH u x", "CLIENT TRACKING ON BCAST")
	writer.Run("MSET theirs 1 mine 1")
	cache.WantNext(`["invalidate" ["mine"]]`)
	cache.WantSilence()
}
