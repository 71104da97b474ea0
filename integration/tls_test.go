package integration

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// An identity is a self-signed certificate for 127.0.0.1, and so its own authority.
type identity struct {
	certFile, keyFile string
	pair              tls.Certificate
}

func newIdentity(t *testing.T, name string) identity {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	save := func(kind string, der []byte) string {
		return writeFile(t, t.TempDir(), name+".pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	id := identity{certFile: save("CERTIFICATE", certificate), keyFile: save("PRIVATE KEY", key)}
	id.pair, err = tls.LoadX509KeyPair(id.certFile, id.keyFile)
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func startWithTLS(t *testing.T, server, client identity, mode string) (port string) {
	free, err := peer.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	port = strconv.Itoa(free)
	startNinegrid(t, "--tls-port", port, "--tls-cert-file", server.certFile, "--tls-key-file", server.keyFile,
		"--tls-ca-cert-file", client.certFile, "--tls-auth-clients", mode)
	return port
}

func TestTLSAdmitsTheRightClients(t *testing.T) {
	server, friend, stranger := newIdentity(t, "server"), newIdentity(t, "friend"), newIdentity(t, "stranger")
	roots := x509.NewCertPool()
	roots.AddCert(server.pair.Leaf)
	large := strings.Repeat("x", 1<<20)
	for mode, want := range map[string][3]bool{
		"yes": {true, false, false}, "optional": {true, true, false}, "no": {true, true, true},
	} {
		addr := "127.0.0.1:" + startWithTLS(t, server, friend, mode)
		if reply, err := dial(t, addr).Do("PING"); err == nil {
			t.Errorf("a plain client got %s", reply)
		}
		for i, shown := range []tls.Certificate{friend.pair, {}, stranger.pair} {
			c := resp.NewClient(tls.Client(dial(t, addr).Conn, &tls.Config{
				RootCAs: roots, ServerName: "127.0.0.1",
				GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &shown, nil },
			}))
			if reply, err := c.Do("ECHO", large); (reply.Text == large) != want[i] {
				t.Errorf("tls-auth-clients %s, client %d: %v", mode, i, err)
			}
		}
	}
}

func TestRedisCLIOverTLS(t *testing.T) {
	server, client := newIdentity(t, "server"), newIdentity(t, "client")
	cli := program(t, peerProgram(t, peer.Redis88, "cli"), "-p", startWithTLS(t, server, client, "yes"),
		"--tls", "--cacert", server.certFile, "--cert", client.certFile, "--key", client.keyFile)
	cli.Stdin = strings.NewReader("GEOUPDATE drivers 1 1 ada\nNEARBY drivers 1 1\n")
	if got := outputOf(t, cli); got != "1\nada\n" {
		t.Errorf("got %q", got)
	}
}
