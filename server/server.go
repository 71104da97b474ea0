// Package server runs ninegrid inside a Go program. Clients reach it over the network, with any Redis library.
// Any number of servers may run in one process, and importing the package starts nothing.
//
// For tests, package servertest adds a frozen clock and cleans up by itself.
package server

import (
	"log/slog"
	"maps"

	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/server/internal/node"
	"github.com/ninegrid/ninegrid/server/internal/web"
)

// Config describes a server. The zero value is the ninegrid program without arguments: it listens on
// 127.0.0.1:6379 and keeps its data in the folder ninegrid-data.
type Config struct {
	// Addr is a host:port to listen on, in place of the port setting. Port 0 picks a free one.
	Addr string
	// File is a configuration file in the syntax of redis.conf.
	File string
	// Settings holds values by name, spelled as for CONFIG SET. They override File. An empty "dir" keeps the data
	// in memory only.
	Settings map[string]string
	// Logger takes the server's messages, in place of the logfile and loglevel settings.
	Logger *slog.Logger
	// SetMemoryLimit lets the server derive Go's memory limit from the maxmemory setting. That limit covers the whole
	// process, so this suits a program that does little else.
	SetMemoryLimit bool
	// ReleaseMemory lets the server start a collection, and return free pages to the system, once its data has shrunk.
	// That too covers the whole process. Without it, the memory goes back at the program's own pace.
	ReleaseMemory bool
}

// A Server is one ninegrid server. Its methods are safe for concurrent use.
type Server struct {
	node           *node.Node
	releasesMemory bool
}

// ErrClosed is what Start returns if the server was closed before it was ready.
var ErrClosed = node.ErrClosed

// New checks the configuration and returns a server that is not yet listening.
func New(c Config) (*Server, error) {
	settings := config.Default()
	if c.File != "" {
		if err := settings.ReadFile(c.File); err != nil {
			return nil, err
		}
	}
	if err := settings.Apply(c.Settings); err != nil {
		return nil, err
	}
	settings.Overrides = maps.Clone(c.Settings)
	n, err := node.New(node.Options{
		Settings: settings, Addr: c.Addr, Logger: c.Logger, SetMemoryLimit: c.SetMemoryLimit, Routes: web.New,
	})
	if err != nil {
		return nil, err
	}
	return &Server{node: n, releasesMemory: c.ReleaseMemory}, nil
}

// Start listens, loads the saved data and returns, leaving the server running. After an error nothing is left
// running. A server starts only once.
func (s *Server) Start() error {
	err := s.node.Start()
	if err == nil && s.releasesMemory {
		go s.node.ReleaseMemory()
	}
	return err
}

// Addr returns the address that clients connect to: the first plain TCP address, or else the first for TLS, or else
// the Unix socket's path. It is empty before Start.
func (s *Server) Addr() string {
	if addr := s.node.Addr(); addr != nil {
		return addr.String()
	}
	return ""
}

// HTTPAddr returns the address of the console and metrics once Start has returned, or nothing if the http setting
// is empty.
func (s *Server) HTTPAddr() string {
	if addr := s.node.HTTPAddr(); addr != nil {
		return addr.String()
	}
	return ""
}

// Close stops listening, answers the commands already read, and writes out and closes the data files. It returns
// what Wait does, and may be called again.
func (s *Server) Close() error { return s.node.Close() }

// Wait returns once the server has stopped, by Close or by a client's SHUTDOWN. The error says why it could not
// start, or could not write its last data.
func (s *Server) Wait() error { return s.node.Wait() }
