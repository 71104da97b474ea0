// Package call is all that a command's handler sees of the server: its row in the table, its arguments, its
// transaction and its reply. The families of commands are written against it, and package commands runs them.
package call

import (
	"errors"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/str"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// A Call is one run of a command. A handler parses every argument, opens its keys, changes them and replies, in that
// order: on engine.ErrRelock it is run again from the start. If it returns an error, that takes the place of what it
// has written to Out.
type Call struct {
	Cursor
	Spec *Spec
	// Keys are the declared keys, which are locked.
	Keys []KeyRef
	Tx   *engine.Tx
	Out  *resp.Writer
	Mode Mode

	Server Server
	// Remote is nil unless the server is a node of a cluster.
	Remote Remote

	// StoresNothing is set by a handler whose row is a write's, when its options make it a read.
	StoresNothing bool
	// Joins is nil unless the command has some.
	Joins Joins

	scratches []any
}

// A Mode says who runs a command, and so what it may wait for.
type Mode uint8

// The modes.
const (
	Direct Mode = iota // sent by a client on its own
	Queued             // part of a transaction or a script, which keeps its locks and never blocks
	Retry              // a blocked command, after one of its keys changed
)

// Server is what every handler may ask of the server. A family that needs more names it in an interface of its own:
// see With.
type Server interface {
	// Settings returns the current settings, which must not be changed.
	Settings() *config.Settings
	// Block suspends the command; its handler returns the result. Inside a transaction it times out at once.
	Block(Wait) error
	// TryCharge charges the client for what a command gathers for its reply, until the command ends, and reports
	// whether that was granted.
	TryCharge(size int) bool
	// OutOfClientMemory returns the error for something that the clients' memory has no room for.
	OutOfClientMemory(what string) error
	// NeedReadRight is for an option that returns what a key holds, when the row declares only that it is written.
	NeedReadRight(key []byte) error
}

// Remote reads beyond the command's slot, and so perhaps beyond this node, as joins and phases do.
type Remote interface {
	// NodeBounds confines a transaction to the keys of this node. It refuses any other with ErrNotHere.
	NodeBounds() engine.Guard
	// PermitRemote checks the caller's right to read a key of another node.
	PermitRemote(key []byte) error
	// Fetch runs reads on the nodes that own their keys. The caller holds no keys.
	Fetch(reads [][]string) ([]resp.Value, error)
	// LockMirrors takes the local copies of those keys that are on other nodes, until the handler returns or calls
	// UnlockMirrors. They come after the node's own keys in the order of locks.
	LockMirrors(keys [][]byte) error
	// MirrorOf returns the transaction that holds a key's copy, or nil if LockMirrors found the key on this node.
	MirrorOf(key []byte) *engine.Tx
	UnlockMirrors()
}

// ErrNotHere is how Remote.NodeBounds refuses a key.
var ErrNotHere = errors.New("the key is on another node")

// Joins are values from other keys that a reply still lacks when its command commits.
type Joins interface {
	// Complete puts them into the reply, which starts at that offset in the call's output.
	Complete(c *Call, replyStart int) error
	// Drop forgets them, after the command has failed.
	Drop(c *Call)
}

// With adapts a handler that needs more of the server than Server offers. S is an interface that the family declares,
// and that package commands lists among those it implements.
func With[S any](handler func(*Call, S) error) func(*Call) error {
	return func(c *Call) error { return handler(c, c.Server.(S)) }
}

// InCluster reports that the server is a node of a cluster.
func (c *Call) InCluster() bool { return c.Remote != nil }

// Prepare makes the call a new command.
func (c *Call) Prepare(sp *Spec, args [][]byte) {
	c.Spec, c.Args = sp, args
	c.Keys = sp.FindKeys(args, c.Keys[:0])
}

// Rewind puts the call back before its first argument, for a run of its handler.
func (c *Call) Rewind() {
	c.Next, c.Err, c.StoresNothing = 1, nil, false
	if c.Spec.Parent != nil {
		c.Next = 2
	}
}

// Detach lets go of a key once a long read has a view of it. Otherwise whoever next needed the key exclusively would wait
// for the read, and every writer behind them. The keys that the read still needs stay locked, and a transaction keeps all.
func (c *Call) Detach(key []byte, needed ...[]byte) {
	if c.MayDetach() {
		c.Tx.UnlockKey(key, needed...)
	}
}

// MayDetach reports that the command is a read that runs on its own.
func (c *Call) MayDetach() bool {
	return c.Mode == Direct && (c.StoresNothing || !c.Spec.Is(FlagWrite))
}

// MaxStringLength bounds what a command may grow a string to.
func (c *Call) MaxStringLength() int64 {
	return min(int64(c.Server.Settings().ProtoMaxBulkLen), str.MaxLength)
}

// Scratch returns the connection's one T, as the last command left it, so that a hot command need not allocate.
func Scratch[T any](c *Call) *T {
	for _, s := range c.scratches {
		if t, ok := s.(*T); ok {
			return t
		}
	}
	t := new(T)
	c.scratches = append(c.scratches, t)
	return t
}

// Shrink gives up the buffers of a connection that has gone idle.
func (c *Call) Shrink() { c.scratches, c.Keys = nil, nil }

// LockEverything locks every key. Inside EXEC they are already held.
func LockEverything(tx *engine.Tx) {
	if tx.NeedAll(engine.Exclusive) != nil {
		tx.Lock()
	}
}

// ServerMode is "cluster" or "standalone", as HELLO and INFO say it.
func (c *Call) ServerMode() string {
	if c.InCluster() {
		return "cluster"
	}
	return "standalone"
}
