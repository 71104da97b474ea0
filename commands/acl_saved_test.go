package commands

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func (srv *testServer) useConfigurationFile() (path string) {
	settings := *srv.inst.Settings()
	settings.File = filepath.Join(srv.t.TempDir(), "ninegrid.conf")
	srv.inst.settings.Store(&settings)
	if err := os.WriteFile(settings.File, nil, 0o600); err != nil {
		srv.t.Fatal(err)
	}
	return settings.File
}

// The slow disk is the lock on the files, which the test holds.
func TestATransactionWaitsForNoDiskUnderItsLocks(t *testing.T) {
	for _, line := range []string{"CONFIG REWRITE", "CONFIG SET requirepass x", "ACL SETUSER ada on", "ACL DELUSER ada"} {
		c := newClient(t)
		c.useConfigurationFile()
		other := c.connect()
		other.session.Trust()
		c.run("MULTI", "SET k v", line)
		c.inst.userFiles.mu.Lock()
		replied, seen := make(chan struct{}), make(chan struct{})
		go func() {
			defer close(replied)
			c.run("EXEC")
		}()
		go func() {
			defer close(seen)
			for other.do("GET", "k").Text != "v" {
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
		c.inst.userFiles.mu.Unlock()
		<-replied
		<-seen
	}
}

func TestAFileThatCannotBeWrittenFailsItsCommand(t *testing.T) {
	c := newClient(t)
	if err := os.Remove(c.useConfigurationFile()); err != nil {
		t.Fatal(err)
	}
	failure, saves := errors.New("the disk is full"), 0
	if err := c.inst.RestoreUsers(nil, func([]byte) error { saves++; return failure }); err != nil {
		t.Fatal(err)
	}
	c.wantError("ACL SETUSER ada on", "a restart would undo it")
	c.wantError("CONFIG REWRITE", "Rewriting config file")
	replies := c.run("MULTI", "INCR n", "CONFIG REWRITE", "INCR n", "ACL SETUSER bob on", "INCR n", "EXEC").Elems
	for i, reply := range replies {
		if failed := reply.Err() != nil; len(replies) != 5 || failed != (i%2 == 1) || !failed && reply.Int != int64(i/2+1) {
			t.Fatalf("EXEC gave %s", replies)
		}
	}
	failure, saves = nil, 0
	c.run("ACL SETUSER bob on", "ACL SETUSER bob on")
	if saves != 1 {
		t.Errorf("repeating the command twice saved %d times", saves)
	}
}
