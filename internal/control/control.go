// Package control is how a cluster's nodes and its tools talk: gob messages on an ordinary client connection that
// CLUSTER LINK has taken over.
package control

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"net"
	"time"

	"github.com/ninegrid/ninegrid/internal/endpoint"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// A Purpose is what a link carries. On each, the side that dialled speaks first.
type Purpose string

// The purposes.
const (
	ForRaft     Purpose = "raft"
	ForRequests Purpose = "requests"
	ForFeed     Purpose = "feed"
	ForMessages Purpose = "messages"
)

// Upgrade turns a connection to the node with that id into a link, or closes it.
func Upgrade(ctx context.Context, c *resp.Client, purpose Purpose, node string) (net.Conn, error) {
	if _, err := endpoint.Do(ctx, c, "CLUSTER", "LINK", string(purpose), node); err != nil {
		c.Close()
		return nil, err
	}
	return c.Conn, nil
}

// A Link sends messages of one type and receives those of another.
type Link[Out, In any] struct {
	net.Conn
	out     *bufio.Writer
	encoder *gob.Encoder
	decoder *gob.Decoder
}

// NewLink takes over an upgraded connection.
func NewLink[Out, In any](conn net.Conn) *Link[Out, In] {
	out := bufio.NewWriter(conn)
	return &Link[Out, In]{Conn: conn, out: out, encoder: gob.NewEncoder(out), decoder: gob.NewDecoder(conn)}
}

// Send writes a message within the time given.
func (l *Link[Out, In]) Send(message Out, within time.Duration) error {
	if err := errors.Join(l.SetWriteDeadline(time.Now().Add(within)), l.encoder.Encode(message)); err != nil {
		return err
	}
	return l.out.Flush()
}

// Receive waits for a message until the link closes.
func (l *Link[Out, In]) Receive() (message In, err error) {
	err = l.ReceiveInto(&message)
	return message, err
}

// ReceiveInto is like Receive, but reuses the memory of the message's slices. Its fields must be zero or empty.
func (l *Link[Out, In]) ReceiveInto(message *In) error { return l.decoder.Decode(message) }

// An Op is what a Request asks of Raft's leader.
type Op string

// The ops, and the fields that they use.
const (
	Describe  Op = "describe"
	Heartbeat Op = "heartbeat"   // Report
	Create    Op = "create"      // Nodes, of which the one asked is the first, and Replicas
	Add       Op = "add"         // Node
	Remove    Op = "remove"      // Node.ID
	TakeOver  Op = "take-over"   // Node.ID
	HandOver  Op = "hand-over"   // Node.ID, the heir
	SetInSync Op = "set-in-sync" // Node.ID, the primary, with Revision and InSync
	BeginMove Op = "begin-move"  // Move
	EndMove   Op = "end-move"    // Move.ID and Complete
)

// A Request may be sent to any node, which passes it on to the leader.
type Request struct {
	Op       Op
	Report   topology.Report
	Nodes    []topology.Node
	Replicas int
	Node     topology.Node
	Move     topology.Move
	Complete bool
	Revision uint64
	InSync   []topology.Process
	// PassedOn is set when a node forwards the request, so that it is not forwarded again.
	PassedOn bool
}

// A Response describes the cluster after the request.
type Response struct {
	Err string
	// Layout is nil for a node that has it already.
	Layout *topology.Layout
	Health map[string]topology.Health
	// Lease is how long the layout holds, counted from when a Heartbeat was sent.
	Lease  time.Duration
	Leader string
	// Voters is the number of Raft's members, which follows the layout's nodes.
	Voters int
}

// A Caller is the asking side of a link ForRequests.
type Caller = Link[Request, Response]

// A Refusal is an error that a node answered. The link is still good.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Call sends a request and waits for its response. If the context ends first, it closes the link.
func Call(ctx context.Context, link *Caller, request Request) (Response, error) {
	defer context.AfterFunc(ctx, func() { link.Close() })()
	if err := link.Send(request, time.Minute); err != nil {
		return Response{}, err
	}
	response, err := link.Receive()
	if err == nil && response.Err != "" {
		err = Refusal(response.Err)
	}
	return response, err
}
