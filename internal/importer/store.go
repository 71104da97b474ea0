package importer

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	batchRows    = 1000
	batchTimeout = 5 * time.Minute
)

// Outcome counts the members that the server has acknowledged.
type Outcome struct{ Added, Updated int }

// Store sends members with GEOUPDATE, and tells progress how many each batch held. It stops after a batch in which the
// server refuses one. The first member goes alone, so that a wrong key or a missing right is found at once.
func Store(ctx context.Context, c *resp.Client, key string, members []Member, progress func(int)) (Outcome, error) {
	var outcome Outcome
	for size := 1; len(members) > 0; size = batchRows {
		batch := members[:min(size, len(members))]
		members = members[len(batch):]
		if err := outcome.store(ctx, c, key, batch); err != nil {
			return outcome, err
		}
		progress(len(batch))
	}
	return outcome, nil
}

func (o *Outcome) store(ctx context.Context, c *resp.Client, key string, batch []Member) error {
	_ = c.Conn.SetDeadline(time.Now().Add(batchTimeout))
	defer context.AfterFunc(ctx, func() { _ = c.Conn.SetDeadline(time.Now().Add(time.Second)) })()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	for _, m := range batch {
		c.Send(m.command(key)...)
	}
	if err := c.Flush(); err != nil {
		return fmt.Errorf("connection lost at line %d: %w", batch[0].Line, err)
	}
	var refusal error
	for _, m := range batch {
		switch reply, err := c.Receive(); {
		case err != nil && refusal != nil:
			return refusal
		case err != nil:
			return fmt.Errorf("connection lost at line %d: %w", m.Line, err)
		case reply.Kind == resp.KindInt && reply.Int == 1:
			o.Added++
		case reply.Kind == resp.KindInt:
			o.Updated++
		case refusal == nil:
			refusal = fmt.Errorf("the server refused line %d: %s", m.Line, reply.Text)
		}
	}
	return refusal
}

func (m Member) command(key string) []string {
	degrees := func(v float64) string { return strconv.FormatFloat(v, 'g', -1, 64) }
	args := append(make([]string, 0, 7+len(m.Fields)), "GEOUPDATE", key, degrees(m.Lon), degrees(m.Lat), m.Name)
	if len(m.Fields) > 0 {
		args = append(append(args, "FIELDS", strconv.Itoa(len(m.Fields)/2)), m.Fields...)
	}
	return args
}
