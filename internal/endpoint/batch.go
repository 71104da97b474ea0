package endpoint

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	batchTimeout = 5 * time.Minute
	// cancelGrace is how long a batch in flight may take once its context has ended, so that its outcome is known.
	cancelGrace = time.Second
)

// Batch sends commands at once and returns their replies, error replies among them. If the connection fails, it
// returns those that arrived. It reads while it writes, so no size of batch can fill both sides' buffers.
func Batch(ctx context.Context, c *resp.Client, commands [][]string) ([]resp.Value, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	_ = c.Conn.SetDeadline(time.Now().Add(batchTimeout))
	defer context.AfterFunc(ctx, func() { _ = c.Conn.SetDeadline(time.Now().Add(cancelGrace)) })()
	for _, command := range commands {
		c.Send(command...)
	}
	flushed := make(chan error, 1)
	go func() { flushed <- c.Flush() }()
	replies := make([]resp.Value, 0, len(commands))
	for range commands {
		reply, err := c.Receive()
		if err != nil {
			c.Close()
			<-flushed
			return replies, cmp.Or(context.Cause(ctx), fmt.Errorf("connection to %s lost: %w", c.Conn.RemoteAddr(), err))
		}
		replies = append(replies, reply)
	}
	return replies, <-flushed
}

// Do runs one command. An error reply is an error.
func Do(ctx context.Context, c *resp.Client, command ...string) (resp.Value, error) {
	replies, err := Batch(ctx, c, [][]string{command})
	if err != nil {
		return resp.Value{}, err
	}
	if err := replies[0].Err(); err != nil {
		return replies[0], fmt.Errorf("%s: %w", command[0], err)
	}
	return replies[0], nil
}

// Fields returns the values of a map reply by name.
func Fields(reply resp.Value) map[string]resp.Value {
	fields := make(map[string]resp.Value, len(reply.Elems)/2)
	for i := 0; i+1 < len(reply.Elems); i += 2 {
		fields[reply.Elems[i].Text] = reply.Elems[i+1]
	}
	return fields
}
