package node

import (
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/ninegrid/ninegrid/internal/config"
)

// A listener's clients speak TLS if it has a configuration for it.
type listener struct {
	net.Listener
	tls *tls.Config
}

// listen opens every address that the settings name, plain TCP first, or none.
func (n *Node) listen() ([]listener, error) {
	settings := n.Instance.Settings()
	var set listenerSet
	err := set.openMain(n.addr, n.tls, settings)
	if err == nil && settings.TLSPort != 0 {
		err = set.openTLS(settings)
	}
	if err == nil && settings.UnixSocket != "" {
		err = set.openUnix(settings.UnixSocket, settings.UnixSocketPerm)
	}
	if err == nil && len(set) == 0 {
		err = errors.New("nothing to listen on: set bind with port or tls-port, or set unixsocket")
	}
	if err != nil {
		for _, l := range set {
			l.Close()
		}
		return nil, err
	}
	return set, nil
}

type listenerSet []listener

func (set *listenerSet) open(network, addr string, secure *tls.Config) error {
	// Keep-alive follows the settings, connection by connection.
	l, err := (&net.ListenConfig{KeepAlive: -1}).Listen(context.Background(), network, addr)
	if err == nil {
		*set = append(*set, listener{l, secure})
	}
	return err
}

func (set *listenerSet) openMain(addr string, secure *tls.Config, settings *config.Settings) error {
	switch {
	case addr != "":
		return set.open("tcp", addr, secure)
	case settings.Port != 0:
		return set.openBound(settings.Bind, settings.Port, nil)
	}
	return nil
}

func (set *listenerSet) openBound(bind []string, port int, secure *tls.Config) error {
	for _, entry := range bind {
		name, optional := strings.CutPrefix(entry, "-")
		network, host := bindAddress(name)
		err := set.open(network, net.JoinHostPort(host, strconv.Itoa(port)), secure)
		// An optional address may be missing from this machine, but not taken by another program.
		if err != nil && (!optional || errors.Is(err, syscall.EADDRINUSE)) {
			return err
		}
	}
	return nil
}

// bindAddress keeps the IP versions apart, so that both wildcards can be bound together.
func bindAddress(name string) (network, host string) {
	switch {
	case name == "*":
		return "tcp4", "0.0.0.0"
	case name == "::*":
		return "tcp6", "::"
	case strings.Contains(name, ":"):
		return "tcp6", name
	}
	return "tcp4", name
}

func (set *listenerSet) openTLS(settings *config.Settings) error {
	if settings.TLSCertFile == "" || settings.TLSKeyFile == "" {
		return errors.New("tls-port needs tls-cert-file and tls-key-file")
	}
	certificate, err := settings.ReadCertificate()
	if err != nil {
		return err
	}
	secure := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	if settings.TLSAuthClients != config.ClientAuthNo {
		secure.ClientAuth = tls.RequireAndVerifyClientCert
		if settings.TLSAuthClients == config.ClientAuthOptional {
			secure.ClientAuth = tls.VerifyClientCertIfGiven
		}
		if settings.TLSCACertFile == "" {
			return errors.New("tls-port needs tls-ca-cert-file to check clients, unless tls-auth-clients is no")
		}
		secure.ClientCAs, err = settings.ReadAuthorities()
		if err != nil {
			return err
		}
	}
	return set.openBound(settings.Bind, settings.TLSPort, secure)
}

func (set *listenerSet) openUnix(path string, mode fs.FileMode) error {
	removeDeadSocket(path)
	if err := set.open("unix", path, nil); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}

// removeDeadSocket clears what a killed server left. Any other file stays, and listening then fails.
func removeDeadSocket(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	if probe, err := net.Dial("unix", path); err == nil {
		probe.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		os.Remove(path)
	}
}

func (n *Node) describeListeners() string {
	var addrs []string
	for _, l := range *n.listeners.Load() {
		if l.tls != nil {
			addrs = append(addrs, "tls://"+l.Addr().String())
		} else {
			addrs = append(addrs, l.Addr().String())
		}
	}
	return strings.Join(addrs, " ")
}

func (n *Node) acceptOn(listeners []listener) {
	for _, l := range listeners {
		n.accepting.Go(func() { n.accept(l) })
	}
}

func (n *Node) stopListening() {
	if listeners := n.listeners.Load(); listeners != nil {
		for _, l := range *listeners {
			l.Close()
		}
	}
	n.accepting.Wait()
}

const (
	firstAcceptPause = 5 * time.Millisecond
	lastAcceptPause  = time.Second
)

// accept runs until the listener is closed. It pauses after an error, which is most often a lack of descriptors.
func (n *Node) accept(l listener) {
	for pause := firstAcceptPause; ; {
		socket, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			pause = firstAcceptPause
			n.admit(socket, l.tls)
			continue
		}
		n.logger.Warn("cannot accept a client", "error", err, "pause", pause)
		select {
		case <-time.After(pause):
			pause = min(2*pause, lastAcceptPause)
		case <-n.stopping.Done():
			return
		}
	}
}

func (n *Node) admit(socket net.Conn, secure *tls.Config) {
	settings := n.Instance.Settings()
	c := newConn(n, socket, secure)
	if !n.clients.add(c, settings.MaxClients) {
		if secure == nil { // telling a TLS client would take a handshake, too costly for a full server
			_, _ = socket.Write([]byte("-ERR max number of clients reached\r\n")) // a new socket has room
		}
		socket.Close()
		return
	}
	if tcp, isTCP := socket.(*net.TCPConn); isTCP && settings.TCPKeepAlive > 0 {
		const probes = 3
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{ // the connection works without
			Enable: true, Idle: settings.TCPKeepAlive, Interval: settings.TCPKeepAlive / probes, Count: probes,
		})
	}
	go c.run()
}

// isLocal reports whether a client is on this machine.
func isLocal(remote net.Addr) bool {
	if remote.Network() == "unix" {
		return true
	}
	addr, err := netip.ParseAddrPort(remote.String())
	return err == nil && addr.Addr().IsLoopback()
}
