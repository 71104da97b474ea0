// Package host declares what commands need of the server around them: its process, its data folder, its replicas and
// its cluster.
package host

import "github.com/ninegrid/ninegrid/internal/config"

// A Host is the server around an Instance: its sockets and its process.
type Host interface {
	// Reconfigure follows a CONFIG SET. Every key is locked meanwhile.
	Reconfigure(*config.Settings)
	// Port is the TCP port that clients reach, or 0.
	Port() int
	Traffic() Traffic
	ResetTraffic()
	// AwaitMemory waits for the collector if that has fallen behind. The caller holds no keys.
	AwaitMemory()
	// Shutdown starts to stop the server, unless it returns an error. The caller holds no keys.
	Shutdown(Shutdown) error
}

// Traffic counts what the network has seen.
type Traffic struct {
	Accepted, Rejected      int64 // connections
	InputDrops, OutputDrops int64 // connections closed for passing a buffer's limit
	BytesIn, BytesOut       int64
}

// Shutdown holds the options of SHUTDOWN.
type Shutdown struct{ Save, NoSave, Now, Force bool }
