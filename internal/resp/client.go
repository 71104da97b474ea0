package resp

import (
	"bufio"
	"net"
	"time"
)

const dialTimeout = 5 * time.Second

// Client is a plain connection to a server, for tests and tools. One goroutine may call Send and Flush while
// another calls Receive. Conn gives access to deadlines and raw writes.
type Client struct {
	Conn   net.Conn
	reader *bufio.Reader
	queued []byte
}

// Dial connects to a TCP address.
func Dial(addr string) (*Client, error) {
	conn, err := net.DialTimeout("tcp", addr, dialTimeout)
	if err != nil {
		return nil, err
	}
	return NewClient(conn), nil
}

// NewClient takes over an open connection.
func NewClient(conn net.Conn) *Client {
	return &Client{Conn: conn, reader: bufio.NewReader(conn)}
}

// Do sends a command and reads one reply. An error reply is a Value, not an error: see Value.Err.
func (c *Client) Do(args ...string) (Value, error) {
	c.Send(args...)
	if err := c.Flush(); err != nil {
		return Value{}, err
	}
	return c.Receive()
}

// Send queues a command until Flush.
func (c *Client) Send(args ...string) { c.queued = AppendCommand(c.queued, args...) }

// Flush writes the queued commands.
func (c *Client) Flush() error {
	_, err := c.Conn.Write(c.queued)
	c.queued = c.queued[:0]
	return err
}

// Receive reads the next reply or pushed message.
func (c *Client) Receive() (Value, error) { return ReadValue(c.reader) }

// Close closes the connection.
func (c *Client) Close() error { return c.Conn.Close() }
