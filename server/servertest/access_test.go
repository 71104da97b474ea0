package servertest_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/server/servertest"
)

func TestPosingAsAClusterTakesNothingFromOtherClients(t *testing.T) {
	srv := servertest.Start(t)
	c := dial(t, srv)
	want(t, c, "CLUSTER KEYSLOT foo", "12182")
	for _, subcommand := range do(t, srv, "COMMAND LIST FILTERBY PATTERN cluster|*").([]any) {
		for _, arguments := range []string{"", " FORCE", " 1", " 1 1"} {
			line := strings.Replace(subcommand.(string), "|", " ", 1) + arguments
			if reply, err := c.Do(strings.Fields(line)...); err != nil || strings.Contains(reply.Text, "internal") {
				t.Fatalf("%s: %v, %v", line, reply, err)
			}
		}
	}
	want(t, c, "SELECT 3", "OK")
	want(t, c, "MSET a 1 b 2", "OK")
}

func TestImportTimeHoldsExpiryBackForOneConnection(t *testing.T) {
	srv := servertest.Start(t)
	srv.SetTime(time.UnixMilli(1000))
	importer, slower, reader := dial(t, srv), dial(t, srv), dial(t, srv)
	want(t, importer, "CLIENT IMPORT-TIME 1200", "OK")
	want(t, slower, "CLIENT IMPORT-TIME 1000", "OK")
	for _, line := range []string{"SET renewed 1 PXAT 1500", "SET early 1 PXAT 1100", "SET late 1 PXAT 1500"} {
		want(t, importer, line, "OK")
	}
	srv.FastForward(time.Second)
	want(t, reader, "EXISTS renewed early late", "0")
	want(t, reader, "DBSIZE", "3")
	want(t, importer, "PEXPIREAT renewed 9000", "1")
	want(t, reader, "PTTL renewed", "7000")
	want(t, slower, "RESET", "RESET")
	srv.FastForward(0)
	want(t, reader, "DBSIZE", "2")
	importer.Close()
	for deadline := time.Now().Add(time.Minute); do(t, srv, "DBSIZE") != int64(1); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the hold outlasts its connection")
		}
	}
}
