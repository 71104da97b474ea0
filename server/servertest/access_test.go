package servertest_test

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/ninegrid/ninegrid/server/servertest"
)

// loopbackTLS borrows the certificate of package httptest.
func loopbackTLS() (server, client *tls.Config) {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	return &tls.Config{Certificates: lender.TLS.Certificates}, lender.Client().Transport.(*http.Transport).TLSClientConfig
}

func TestTLSIsSpokenBeforeAndAfterARestart(t *testing.T) {
	serverSide, clientSide := loopbackTLS()
	srv := servertest.StartTLS(t, serverSide)
	db := redis.NewClient(&redis.Options{Addr: srv.Addr(), TLSConfig: clientSide})
	defer db.Close()
	for visit := range int64(2) {
		if got, err := db.Incr(t.Context(), "visits").Result(); got != visit+1 {
			t.Fatal(got, err)
		}
		if reply, err := dial(t, srv).Do("PING"); err == nil {
			t.Errorf("a plain connection got %v", reply)
		}
		if err := srv.Restart(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestRequiredUsersMustLogIn(t *testing.T) {
	srv := servertest.Start(t)
	admits := func(user, password string, want bool) {
		t.Helper()
		db := redis.NewClient(&redis.Options{Addr: srv.Addr(), Username: user, Password: password})
		defer db.Close()
		if err := db.Set(t.Context(), "k", "v", 0).Err(); (err == nil) != want {
			t.Errorf("%q with %q: got %v, want success: %t", user, password, err, want)
		}
	}
	srv.RequireUserAuth("ann", "old")
	srv.RequireUserAuth("ann", "new")
	admits("ann", "new", true)
	admits("ann", "old", false)
	admits("", "", false)
	admits("", "new", false)
	srv.RequireAuth("shared")
	admits("", "shared", true)
	do(t, srv, "ACL SETUSER ann -set")
	admits("ann", "new", false)
	srv.RequireAuth("")
	admits("", "shared", false)
	admits("", "", false)
	srv.RequireUserAuth("ann", "")
	admits("", "", true)
	admits("ann", "new", false)
}

func TestClusterClientsSeeOneNodeWithAllSlots(t *testing.T) {
	serverSide, clientSide := loopbackTLS()
	for secure, srv := range map[*tls.Config]*servertest.Server{
		nil: servertest.Start(t), clientSide: servertest.StartTLS(t, serverSide),
	} {
		srv.RequireUserAuth("ann", "secret")
		db := redis.NewClusterClient(&redis.ClusterOptions{
			Addrs: []string{srv.Addr()}, Username: "ann", Password: "secret", TLSConfig: secure, ReadOnly: true,
		})
		defer db.Close()
		db.Set(t.Context(), "a", 1, 0)
		db.Set(t.Context(), "b", 2, 0)
		if got := db.Get(t.Context(), "b"); got.Val() != "2" {
			t.Error(got)
		}
		slots, err := db.ClusterSlots(t.Context()).Result() //nolint:staticcheck // most clients still use it
		if err != nil || len(slots) != 1 || slots[0].End != 16383 || slots[0].Nodes[0].Addr != srv.Addr() {
			t.Error(slots, err)
		}
	}
}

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
	db, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{srv.Addr()}, SelectDB: 3})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	got, err := db.Do(t.Context(), db.B().Mget().Key("a", "b").Build()).AsStrSlice()
	if !slices.Equal(got, []string{"1", "2"}) {
		t.Error(got, err)
	}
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
