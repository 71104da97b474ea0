package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
)

const (
	maxHTTPClients = 256
	httpTimeout    = 30 * time.Second
	maxHTTPHeader  = 32 << 10
)

// openHTTP serves the routes on the address of the http setting, until the server stops.
func (n *Node) openHTTP() error {
	addr := n.Instance.Settings().HTTP
	if addr == "" || n.routes == nil {
		return nil
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return fmt.Errorf("http: %w", err)
	}
	n.httpListener = netutil.LimitListener(listener, maxHTTPClients)
	return nil
}

func (n *Node) serveHTTP() {
	if n.httpListener == nil {
		return
	}
	server := &http.Server{
		Handler: n.routes(n), ErrorLog: slog.NewLogLogger(n.logger.Handler(), slog.LevelWarn),
		ReadTimeout: httpTimeout, WriteTimeout: httpTimeout, MaxHeaderBytes: maxHTTPHeader,
	}
	n.logger.Info("serving the console and metrics", "url", "http://"+n.httpListener.Addr().String())
	n.background.Go(func() {
		if err := server.Serve(n.httpListener); !errors.Is(err, http.ErrServerClosed) {
			n.logger.Error("HTTP has stopped", "error", err)
		}
	})
	n.background.Go(func() {
		<-n.stopping.Done()
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			server.Close()
		}
	})
}

// HTTPAddr returns the address of the console, or nil if there is none. Start has returned.
func (n *Node) HTTPAddr() net.Addr {
	if n.httpListener == nil {
		return nil
	}
	return n.httpListener.Addr()
}

// NotReady returns why clients should go elsewhere for now, or nothing.
func (n *Node) NotReady() string {
	if n.stopping.Err() != nil {
		return "stopping"
	}
	return n.Instance.NotReady()
}
