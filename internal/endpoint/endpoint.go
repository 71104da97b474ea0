// Package endpoint holds the flags with which a subcommand reaches a running server, and connects to it.
package endpoint

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	passwordVariable = "NINEGRID_PASSWORD"
	connectTimeout   = 10 * time.Second
)

// Endpoint says where a server is and how to log in to it.
type Endpoint struct {
	Host           string
	Port           int
	Database       int
	User, Password string
	TLS            bool
	CACert         string
	Cert, Key      string
	// Foreign marks a server that is not ninegrid, and so is never sent the password from the environment.
	Foreign bool
}

// AddFlags binds the fields to a subcommand's flags.
func (e *Endpoint) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&e.Host, "host", "127.0.0.1", "the server's host")
	flags.IntVar(&e.Port, "port", 6379, "the server's port")
	flags.IntVar(&e.Database, "db", 0, "the database number")
	e.AddLoginFlags(flags)
}

// AddLoginFlags is AddFlags for a subcommand that takes addresses as its arguments.
func (e *Endpoint) AddLoginFlags(flags *pflag.FlagSet) {
	flags.StringVar(&e.User, "user", "", "the user to log in as")
	flags.StringVar(&e.Password, "password", "", "the password; $"+passwordVariable+" keeps it out of the process list")
	flags.BoolVar(&e.TLS, "tls", false, "connect with TLS; implied by --cacert and --cert")
	flags.StringVar(&e.CACert, "cacert", "", "a PEM `file` of the authorities to trust, in place of the system's")
	flags.StringVar(&e.Cert, "cert", "", "a PEM `file` with the client's certificate")
	flags.StringVar(&e.Key, "key", "", "a PEM `file` with that certificate's key")
}

// Addr returns the host and port.
func (e Endpoint) Addr() string { return net.JoinHostPort(e.Host, strconv.Itoa(e.Port)) }

// Dial connects, logs in and selects the database. Nothing is left unread on the client's connection.
func (e Endpoint) Dial(ctx context.Context) (*resp.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := e.open(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", e.Addr(), err)
	}
	client := resp.NewClient(conn)
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	err = e.logIn(client)
	if !stop() {
		err = fmt.Errorf("no answer: %w", ctx.Err())
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("%s: %w", e.Addr(), err)
	}
	return client, nil
}

// DialFor is Dial to the server that holds a key, which in a cluster may be another node than the one named.
func (e Endpoint) DialFor(ctx context.Context, key string) (*resp.Client, error) {
	client, err := e.Dial(ctx)
	if err != nil {
		return nil, err
	}
	reply, _ := Do(ctx, client, "TYPE", key) // any other trouble is for the caller's own commands to meet
	words := strings.Fields(reply.Text)
	if reply.Kind != resp.KindError || len(words) != 3 || words[0] != "MOVED" {
		return client, nil
	}
	client.Close()
	colon := strings.LastIndexByte(words[2], ':') // an IPv6 host comes without brackets
	e.Port, err = strconv.Atoi(words[2][colon+1:])
	if err != nil || colon < 1 {
		return nil, fmt.Errorf("the server sends the key to %q, which is not an address", words[2])
	}
	e.Host = words[2][:colon]
	return e.Dial(ctx)
}

func (e Endpoint) open(ctx context.Context) (net.Conn, error) {
	if !e.TLS && e.CACert == "" && e.Cert == "" && e.Key == "" {
		return new(net.Dialer).DialContext(ctx, "tcp", e.Addr())
	}
	secure, err := e.tlsConfig()
	if err != nil {
		return nil, err
	}
	return (&tls.Dialer{Config: secure}).DialContext(ctx, "tcp", e.Addr())
}

func (e Endpoint) tlsConfig() (*tls.Config, error) {
	secure := new(tls.Config)
	if e.CACert != "" {
		authorities, err := config.ReadCertPool(e.CACert)
		if err != nil {
			return nil, err
		}
		secure.RootCAs = authorities
	}
	if (e.Cert == "") != (e.Key == "") {
		return nil, errors.New("--cert and --key go together")
	}
	if e.Cert != "" {
		pair, err := tls.LoadX509KeyPair(e.Cert, e.Key)
		if err != nil {
			return nil, err
		}
		secure.Certificates = []tls.Certificate{pair}
	}
	return secure, nil
}

func (e Endpoint) logIn(client *resp.Client) error {
	var steps [][]string
	password := e.Password
	if password == "" && !e.Foreign {
		password = os.Getenv(passwordVariable)
	}
	if e.User != "" || password != "" {
		steps = append(steps, []string{"AUTH", cmp.Or(e.User, "default"), password})
	}
	if e.Database != 0 {
		steps = append(steps, []string{"SELECT", strconv.Itoa(e.Database)})
	}
	for _, step := range steps {
		reply, err := client.Do(step...)
		if err = cmp.Or(err, reply.Err()); err != nil {
			return fmt.Errorf("%s: %w", step[0], err)
		}
	}
	return nil
}
