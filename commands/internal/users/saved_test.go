package users_test

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

func useConfigurationFile(srv *commandtest.Server) (path string) {
	settings := srv.Instance.Settings() // no command has run yet
	settings.File = filepath.Join(srv.T.TempDir(), "ninegrid.conf")
	if err := os.WriteFile(settings.File, nil, 0o600); err != nil {
		srv.T.Fatal(err)
	}
	return settings.File
}

// occupyDisk starts a save of the users that does not end until free is called.
func occupyDisk(srv *commandtest.Server) (free func()) {
	var first sync.Once
	busy, freed, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	err := srv.Instance.RestoreUsers(nil, func([]byte) error {
		first.Do(func() { close(busy) })
		<-freed
		return nil
	})
	if err != nil {
		srv.T.Fatal(err)
	}
	c := srv.Connect()
	go func() {
		defer close(done)
		c.Run("ACL SETUSER slow on")
	}()
	<-busy
	return func() {
		close(freed)
		<-done
	}
}

// The slow disk is kept busy by another client's change, until the test lets that end.
func TestATransactionWaitsForNoDiskUnderItsLocks(t *testing.T) {
	for _, line := range []string{"CONFIG REWRITE", "CONFIG SET requirepass x", "ACL SETUSER ada on", "ACL DELUSER ada"} {
		c := commandtest.NewClient(t)
		useConfigurationFile(c.Server)
		other := c.Connect()
		other.Session.Trust()
		c.Run("MULTI", "SET k v", line)
		freeDisk := occupyDisk(c.Server)
		replied, seen := make(chan struct{}), make(chan struct{})
		go func() {
			defer close(replied)
			c.Run("EXEC")
		}()
		go func() {
			defer close(seen)
			for other.Do("GET", "k").Text != "v" {
				time.Sleep(time.Millisecond)
			}
		}()
		select {
		case <-seen:
		case <-time.After(time.Minute):
			t.Errorf("%s holds the keys while it waits", line)
		}
		select {
		case <-replied:
			t.Errorf("%s replied before its file was written", line)
		default:
		}
		freeDisk()
		<-replied
		<-seen
	}
}

func TestAFileThatCannotBeWrittenFailsItsCommand(t *testing.T) {
	c := commandtest.NewClient(t)
	if err := os.Remove(useConfigurationFile(c.Server)); err != nil {
		t.Fatal(err)
	}
	failure, saves := errors.New("the disk is full"), 0
	if err := c.Instance.RestoreUsers(nil, func([]byte) error { saves++; return failure }); err != nil {
		t.Fatal(err)
	}
	c.WantError("ACL SETUSER ada on", "a restart would undo it")
	c.WantError("CONFIG REWRITE", "Rewriting config file")
	replies := c.Run("MULTI", "INCR n", "CONFIG REWRITE", "INCR n", "ACL SETUSER bob on", "INCR n", "EXEC").Elems
	for i, reply := range replies {
		if failed := reply.Err() != nil; len(replies) != 5 || failed != (i%2 == 1) || !failed && reply.Int != int64(i/2+1) {
			t.Fatalf("EXEC gave %s", replies)
		}
	}
	failure, saves = nil, 0
	c.Run("ACL SETUSER bob on", "ACL SETUSER bob on")
	if saves != 1 {
		t.Errorf("repeating the command twice saved %d times", saves)
	}
}
