package servertest_test

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/redis/go-redis/v9"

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
