// Package node wires one server together: its keyspace, storage, listeners and connections. Packages server and
// servertest are its public faces.
package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/cluster/raftnode"
	"github.com/ninegrid/ninegrid/cluster/replication"
	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/version"
)

// Options are what a Node is made from.
type Options struct {
	Settings config.Settings
	// Addr, if set, is the one plain TCP address, in place of the settings' port. Its port may be 0.
	Addr string
	// TLS, if set, is spoken on Addr.
	TLS *tls.Config
	// PosesAsCluster lets cluster clients use a server on its own.
	PosesAsCluster bool
	// Logger, if set, takes the place of the settings' log file and level.
	Logger *slog.Logger
	// Clock, if set, returns Unix milliseconds in place of the system's clock.
	Clock func() int64
	// SetMemoryLimit makes Go's memory limit follow maxmemory.
	SetMemoryLimit bool
	// Routes makes the handler for the http setting. It is passed in so that servertest need not link it.
	Routes func(*Node) http.Handler
}

// ErrClosed is what Start returns once the server has been told to stop.
var ErrClosed = errors.New("the server is closed")

// A Node is one server. It is started once and stopped once.
type Node struct {
	Keyspace *engine.Keyspace
	Instance *commands.Instance

	addr     string
	tls      *tls.Config // of addr
	logger   *slog.Logger
	logLevel slog.LevelVar
	logFile  *os.File
	storage  *storage
	cluster  *raftnode.Node // nil outside a cluster
	clients  clients
	// replication is set with storage.
	replication *replication.Node
	// setsMemoryLimit is Options.SetMemoryLimit.
	setsMemoryLimit bool
	routes          func(*Node) http.Handler
	httpListener    net.Listener
	// fault, if set, is the error reply to every command from the network.
	fault atomic.Pointer[string]

	networkMu  sync.Mutex // held while the listeners close or reopen
	listeners  atomic.Pointer[[]listener]
	accepting  sync.WaitGroup
	background sync.WaitGroup

	// stopping ends when the server is told to stop, and stopped is closed when it has. err is then final.
	stopping context.Context
	stop     context.CancelFunc
	stopped  chan struct{}
	err      error
	// claimed is set by the first of Start and Close, which must then close stopped.
	claimed atomic.Bool
	// finalSaveDone says that SHUTDOWN has taken the last snapshot, or declined it.
	finalSaveDone atomic.Bool
	shutdownNow   atomic.Bool // SHUTDOWN NOW does not wait for replicas
	shutdownMu    sync.Mutex
}

// New prepares a server. It starts no goroutine and opens no socket.
func New(options Options) (*Node, error) {
	n := &Node{addr: options.Addr, tls: options.TLS, logger: options.Logger, stopped: make(chan struct{})}
	n.stopping, n.stop = context.WithCancel(context.Background())
	settings := options.Settings
	if settings.ClusterEnabled {
		settings.Databases = 1
		if settings.ReplicaOf != "" {
			return nil, errors.New("replicaof does not go with cluster-enabled, where the cluster assigns the roles")
		}
	}
	if err := n.openLog(&settings); err != nil {
		return nil, err
	}
	if ignored := settings.FromRedis.Ignored; len(ignored) > 0 {
		n.logger.Info("ignoring settings of Redis that mean nothing here", "file", settings.File,
			"settings", strings.Join(ignored, " "))
	}
	n.setsMemoryLimit, n.routes = options.SetMemoryLimit, options.Routes
	n.limitMemory(&settings)
	n.Keyspace = engine.New(engine.Options{Types: commands.Types(), Databases: settings.Databases, Clock: options.Clock})
	n.Instance = commands.NewInstance(commands.Options{Keyspace: n.Keyspace, Settings: settings, Logger: n.logger})
	n.Instance.SetHost(process{n})
	if options.PosesAsCluster {
		n.Instance.PoseAsCluster(newSoloCluster(n))
	}
	if err := n.Instance.LoadUsers(); err != nil {
		return nil, errors.Join(err, n.closeLog())
	}
	return n, nil
}

func (n *Node) openLog(settings *config.Settings) (err error) {
	if n.logger != nil {
		return nil
	}
	out := os.Stderr
	if settings.LogFile != "" {
		n.logFile, err = os.OpenFile(settings.LogFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return fmt.Errorf("logfile: %w", err)
		}
		out = n.logFile
	}
	n.logLevel.Set(settings.LogLevel.Level())
	n.logger = slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{Level: &n.logLevel}))
	return nil
}

func (n *Node) closeLog() error {
	if n.logFile == nil {
		return nil
	}
	return n.logFile.Close()
}

// Start listens, loads the data and returns. Clients that come meanwhile are told LOADING. After an error nothing
// is left running.
func (n *Node) Start() error {
	if n.claimed.Swap(true) {
		if n.stopping.Err() != nil {
			return ErrClosed
		}
		return errors.New("the server has been started already")
	}
	err := n.open()
	if n.stopping.Err() != nil && errors.Is(err, context.Canceled) {
		n.finalSaveDone.Store(true)
		n.finish(nil)
		return ErrClosed
	}
	if err != nil {
		n.finalSaveDone.Store(true) // a snapshot of half-loaded data must never replace the files
		n.finish(err)
		return err
	}
	n.logger.Info("ready for clients", "version", version.String(), "listening", n.describeListeners())
	context.AfterFunc(n.stopping, func() {
		n.logger.Info("stopping")
		if n.cluster != nil && !n.shutdownNow.Load() {
			n.cluster.Retire()
		}
		n.finish(nil)
	})
	return nil
}

func (n *Node) open() error {
	// Listening comes first so that a port in use leaves no data folder behind. Nobody is accepted yet.
	listeners, err := n.listen()
	if err != nil {
		return err
	}
	n.listeners.Store(&listeners)
	if err := n.openHTTP(); err != nil {
		return err
	}
	storage, err := n.openStorage()
	if err != nil {
		return err
	}
	n.storage = storage
	if err := n.restoreUsers(); err != nil {
		return err
	}
	if err := n.openReplication(); err != nil {
		return err
	}
	if err := n.openCluster(); err != nil {
		return err
	}
	n.acceptOn(listeners)
	n.serveHTTP()
	n.background.Go(n.clientLoop)
	if err := storage.load(n.stopping); err != nil {
		return err
	}
	n.replication.Start()
	n.Instance.SetLoading(false)
	if n.cluster != nil {
		n.cluster.Start()
	}
	n.background.Go(n.expiryLoop)
	n.background.Go(func() { n.Instance.RunRules(n.stopping, n.awaitEvents) })
	return nil
}

// finish lets clients take their last replies and then closes everything.
func (n *Node) finish(err error) {
	n.stop()
	n.Instance.StopScripts()
	n.closeNetwork(n.Instance.Settings().ShutdownTimeout)
	n.background.Wait()
	if n.cluster != nil {
		err = errors.Join(err, n.cluster.Close())
	}
	if n.httpListener != nil {
		n.httpListener.Close() // in case the start failed before it was served
	}
	n.closeReplication()
	if n.storage != nil {
		if !n.finalSaveDone.Load() && n.storage.savesAtShutdown() {
			err = errors.Join(err, n.storage.Save())
		}
		err = errors.Join(err, n.storage.close())
	}
	if err != nil && n.logFile != nil {
		n.logger.Error("stopped", "error", err)
	}
	n.err = errors.Join(err, n.closeLog())
	close(n.stopped)
}

// Close stops the server and returns what Wait does.
func (n *Node) Close() error {
	n.stop()
	if !n.claimed.Swap(true) {
		n.finish(nil)
	}
	return n.Wait()
}

// Wait returns when the server has stopped, with the error that its start or its last writes met.
func (n *Node) Wait() error {
	<-n.stopped
	return n.err
}

// Addr returns the first address listened on, or nil before Start.
func (n *Node) Addr() net.Addr {
	if listeners := n.listeners.Load(); listeners != nil {
		return (*listeners)[0].Addr()
	}
	return nil
}

// Suspend closes the listeners and drops every client, as a server that went down would, but keeps the data.
func (n *Node) Suspend() {
	n.closeNetwork(0)
	n.replication.DropReplicas()
}

func (n *Node) closeNetwork(grace time.Duration) {
	n.networkMu.Lock()
	defer n.networkMu.Unlock()
	n.stopListening()
	n.clients.drain(grace)
}

// Resume drops any clients and listens again on the same address.
func (n *Node) Resume() error {
	n.networkMu.Lock()
	defer n.networkMu.Unlock()
	if n.stopping.Err() != nil {
		return ErrClosed
	}
	n.stopListening()
	n.clients.drain(0)
	n.addr = n.Addr().String()
	listeners, err := n.listen()
	if err != nil {
		return err
	}
	n.listeners.Store(&listeners)
	n.acceptOn(listeners)
	return nil
}

// SetFault makes every command from the network fail with text, or ends that if text is empty.
func (n *Node) SetFault(text string) {
	if text == "" {
		n.fault.Store(nil)
		return
	}
	n.fault.Store(&text)
}
