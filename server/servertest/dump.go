package servertest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// Dump describes every key of every database, in order, for a failing test's message. Its format may change.
func (s *Server) Dump() string {
	client := &localClient{node: s.node}
	defer client.close()
	ask := func(words ...string) resp.Value {
		reply, _ := client.do(words...) // an error is shown as the reply
		return reply
	}
	ask("CLIENT", "NO-TOUCH", "ON")
	var text strings.Builder
	for db := range s.node.Keyspace.Databases() {
		ask("SELECT", strconv.Itoa(db))
		for _, key := range slices.Sorted(slices.Values(ask("KEYS", "*").Strings())) {
			kind := ask("TYPE", key).Text
			if kind == "zset" && ask("OBJECT", "ENCODING", key).Text == geoEncoding {
				kind = "geo"
			}
			fmt.Fprintf(&text, "db%d %s (%s", db, resp.Quote(key), kind)
			if left := ask("PTTL", key).Int; left >= 0 {
				fmt.Fprintf(&text, ", %v left", time.Duration(left)*time.Millisecond)
			}
			text.WriteString(")\n")
			for _, line := range contents(ask, kind, key) {
				text.WriteString("  " + line + "\n")
			}
		}
	}
	return text.String()
}

const geoEncoding = "geoindex"

func contents(ask func(...string) resp.Value, kind, key string) []string {
	switch kind {
	case "string":
		return []string{ask("GET", key).String()}
	case "list":
		return lines(ask("LRANGE", key, "0", "-1"), 1)
	case "set":
		return slices.Sorted(slices.Values(lines(ask("SMEMBERS", key), 1)))
	case "hash":
		return slices.Sorted(slices.Values(lines(ask("HGETALL", key), 2)))
	case "zset":
		return lines(ask("ZRANGE", key, "0", "-1", "WITHSCORES"), 2)
	case "stream":
		return lines(ask("XRANGE", key, "-", "+"), 1)
	case "geo":
		return lines(ask("NEARBY", key, "BYBOUNDS", "-180", "-90", "180", "90", "WITHCOORD", "WITHFIELDS"), 1)
	}
	return nil
}

// lines puts perLine elements on each line.
func lines(reply resp.Value, perLine int) (shown []string) {
	for elems := range slices.Chunk(reply.Elems, perLine) {
		var words []string
		for _, elem := range elems {
			words = append(words, elem.String())
		}
		shown = append(shown, strings.Join(words, " "))
	}
	return shown
}
