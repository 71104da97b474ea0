package integration

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/ninegrid/ninegrid/server/servertest"
)

// These tests are here, not in servertest, because each package that imports the Go clients is slow to compile.

// loopbackTLS borrows the certificate of package httptest.
func loopbackTLS() (server, client *tls.Config) {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	return &tls.Config{Certificates: lender.TLS.Certificates}, lender.Client().Transport.(*http.Transport).TLSClientConfig
}

func TestServertestSpeaksTLSBeforeAndAfterARestart(t *testing.T) {
	serverSide, clientSide := loopbackTLS()
	srv := servertest.StartTLS(t, serverSide)
	db := redis.NewClient(&redis.Options{Addr: srv.Addr(), TLSConfig: clientSide})
	defer db.Close()
	for visit := range int64(2) {
		if got, err := db.Incr(t.Context(), "visits").Result(); got != visit+1 {
			t.Fatal(got, err)
		}
		if reply, err := dial(t, srv.Addr()).Do("PING"); err == nil {
			t.Errorf("a plain connection got %v", reply)
		}
		if err := srv.Restart(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestServertestRequiresItsUsersToLogIn(t *testing.T) {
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
	if _, err := srv.Do("ACL", "SETUSER", "ann", "-set"); err != nil {
		t.Fatal(err)
	}
	admits("ann", "new", false)
	srv.RequireAuth("")
	admits("", "shared", false)
	admits("", "", false)
	srv.RequireUserAuth("ann", "")
	admits("", "", true)
	admits("ann", "new", false)
}

func TestClusterClientsSeeServertestAsOneNodeWithAllSlots(t *testing.T) {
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

func TestRueidisUsesServertestAsAStandaloneServer(t *testing.T) {
	srv := servertest.Start(t)
	c := dial(t, srv.Addr())
	mustDo(t, c, "SELECT", "3")
	mustDo(t, c, "MSET", "a", "1", "b", "2")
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
