package commandtest

import (
	"fmt"
	"strings"

	"github.com/ninegrid/ninegrid/engine"
)

func (c *Client) AddSample(lines []string, from, to int) {
	for i := from; i <= to; i++ {
		for _, line := range lines {
			c.Run(strings.ReplaceAll(line, "#", fmt.Sprint(i)))
		}
	}
}

// Marshalled returns the portable form of k, which must be of that type.
func (c *Client) Marshalled(want *engine.Type) (data []byte, digest uint64) {
	tx := c.Keyspace.NewTx()
	tx.WantAll(engine.Exclusive)
	tx.Lock()
	defer tx.Release()
	v, err := tx.Read([]byte("k"))
	if err != nil || v == nil || v.Type() != want {
		c.T.Fatalf("type %d (%s) has no sample that leaves it in k: %v", want.ID, want.Name, err)
	}
	return engine.Marshal(nil, v), engine.DigestValue(v)
}
