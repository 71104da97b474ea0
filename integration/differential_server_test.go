package integration

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// endOfStep is a channel that the listener hears along with the keyspace events, and that separates the steps'.
const endOfStep = "__keyevent@end"

// A diffServer is one of the two servers in the differential test.
type diffServer struct {
	t                *testing.T
	client, listener *resp.Client
	// newer says that the comparison is with a Redis after 7.2.
	newer bool
}

func newDiffServer(t *testing.T, addr, protocol string, newer bool) *diffServer {
	c := &diffServer{t, dial(t, addr), dial(t, addr), newer}
	mustDo(t, c.client, "HELLO", protocol)
	mustDo(t, c.client, "CONFIG", "SET", "notify-keyspace-events", "EAn")
	mustDo(t, c.listener, "PSUBSCRIBE", "__keyevent@*")
	return c
}

func (c *diffServer) receive(from *resp.Client, awaited any) resp.Value {
	reply, err := from.Receive()
	if err != nil {
		c.t.Fatalf("%v, awaiting the reply to %v: %v", from.Conn.RemoteAddr(), awaited, err)
	}
	return reply
}

// play runs a script, pipelined a few steps at a time.
func (c *diffServer) play(script []step) (results []stepResult) {
	for batch := range slices.Chunk(script, 32) {
		for _, s := range batch {
			for _, cmd := range s {
				c.client.Send(cmd.args...)
			}
			c.client.Send("PUBLISH", endOfStep, "")
		}
		if err := c.client.Flush(); err != nil {
			c.t.Fatal(err)
		}
		for _, s := range batch {
			var result stepResult
			for _, cmd := range s {
				result.replies = append(result.replies, c.receive(c.client, cmd))
			}
			c.receive(c.client, "PUBLISH")
			result.events = c.events()
			results = append(results, result)
		}
	}
	return results
}

// events returns the next step's events. Only their order within each key is promised.
func (c *diffServer) events() (events []keyEvent) {
	for {
		message := c.receive(c.listener, "PSUBSCRIBE").Strings()
		if message[2] == endOfStep {
			slices.SortStableFunc(events, func(a, b keyEvent) int { return strings.Compare(a.key, b.key) })
			return events
		}
		events = append(events, keyEvent{key: message[3], name: strings.TrimPrefix(message[2], "__keyevent@")})
	}
}

// data spells out every key, under its database's number and its name.
func (c *diffServer) data() map[string]string {
	data := map[string]string{}
	for db := range 16 {
		mustDo(c.t, c.client, "SELECT", strconv.Itoa(db))
		for _, key := range mustDo(c.t, c.client, "KEYS", "*").Strings() {
			kind, expires := mustDo(c.t, c.client, "TYPE", key).Text, mustDo(c.t, c.client, "PTTL", key).Int >= 0
			data[fmt.Sprint(db, " ", key)] = fmt.Sprintf("%s, expires: %t, %s", kind, expires, c.value(kind, key))
		}
	}
	return data
}

func (c *diffServer) value(kind, key string) string {
	do := func(args ...string) resp.Value { return mustDo(c.t, c.client, args...) }
	switch kind {
	case "list":
		return spell(do("LRANGE", key, "0", "-1"))
	case "hash":
		return fmt.Sprint(sortedRuns(do("HGETALL", key), 2))
	case "set":
		return fmt.Sprint(sortedRuns(do("SMEMBERS", key), 1))
	case "zset":
		return spell(withPlainScores(do("ZRANGE", key, "0", "-1", "WITHSCORES")))
	case "stream":
		if c.newer { // Redis 8 describes a stream with more fields
			return spell(do("XRANGE", key, "-", "+"))
		}
		return spell(withoutStreamTimes(do("XINFO", "STREAM", key, "FULL", "COUNT", "0")))
	}
	text := do("GET", key)
	if strings.HasPrefix(text.Text, "HYLL") {
		if count, err := c.client.Do("PFCOUNT", key); err == nil && count.Err() == nil {
			return "a HyperLogLog of " + count.Text
		}
	}
	return spell(text)
}
