package replication

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const dialTimeout = 5 * time.Second

// Dial connects to another node's client port, with TLS and a login if the settings ask for them. ctx bounds only that.
func Dial(ctx context.Context, addr string, settings *config.Settings) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if settings.TLSReplication {
		secure, err := clientTLS(settings)
		if err != nil {
			return nil, err
		}
		dial = (&tls.Dialer{Config: secure}).DialContext
	}
	conn, err := dial(ctx, "tcp", addr)
	if err != nil || settings.MasterAuth == "" {
		return conn, err
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	err = logIn(conn, settings)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("logging in with masteruser and masterauth: %w", err)
	}
	return conn, nil
}

func logIn(conn net.Conn, settings *config.Settings) error {
	args := []string{"AUTH", settings.MasterAuth}
	if settings.MasterUser != "" {
		args = []string{"AUTH", settings.MasterUser, settings.MasterAuth}
	}
	reply, err := resp.NewClient(conn).Do(args...)
	if err != nil {
		return err
	}
	return reply.Err()
}

// clientTLS presents the server's own certificate, and trusts tls-ca-cert-file or else the system's authorities.
func clientTLS(settings *config.Settings) (*tls.Config, error) {
	secure := &tls.Config{MinVersion: tls.VersionTLS12}
	if settings.TLSCertFile != "" {
		certificate, err := settings.ReadCertificate()
		if err != nil {
			return nil, err
		}
		secure.Certificates = []tls.Certificate{certificate}
	}
	if settings.TLSCACertFile != "" {
		authorities, err := settings.ReadAuthorities()
		if err != nil {
			return nil, err
		}
		secure.RootCAs = authorities
	}
	return secure, nil
}
