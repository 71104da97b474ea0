package migrate

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/internal/endpoint"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// losses counts what a geo key or a stream of ninegrid's holds and Redis cannot.
type losses struct {
	fences, rules                         int
	fields, deadlines, reportTimes, polar int // members that have them
}

// maxRedisLatitude is where the scores of Redis's geo commands end.
const maxRedisLatitude = 85.05112878

func (j *Job) exporting() bool { return j.options.Target.Foreign }

// inspectOwn finds the geo keys, and counts the fences and rules.
func (j *Job) inspectOwn(ctx context.Context, keys []*key) error {
	err := each(ctx, j.source, keys, func(k *key) [][]string {
		return map[string][][]string{"zset": {{"OBJECT", "ENCODING", k.name}}, "stream": {{"RULE.LIST", k.name}}}[k.kind]
	}, func(k *key, replies []resp.Value) {
		if k.kind == "stream" || replies[0].Text == geoEncoding {
			k.losses = &losses{rules: len(replies[0].Elems)}
		}
	})
	if err != nil {
		return err
	}
	geoKeys := slices.DeleteFunc(slices.Clone(keys), func(k *key) bool { return k.kind != "zset" || k.losses == nil })
	return each(ctx, j.source, geoKeys, func(k *key) [][]string { return [][]string{{"FENCE.LIST", k.name}} },
		func(k *key, replies []resp.Value) { k.losses.fences = len(replies[0].Elems) })
}

// memberRequests asks what the members on a geo key's page have beside their scores.
func (k *key) memberRequests() (commands [][]string) {
	if k.kind == "zset" && k.losses != nil {
		for pair := range slices.Chunk(k.page, 2) {
			commands = append(commands, []string{"GEOGET", k.name, pair[0]})
		}
	}
	return commands
}

func (k *key) noteMembers(replies []resp.Value) {
	for _, reply := range replies {
		member := endpoint.Fields(reply)
		if len(member["fields"].Elems) > 0 {
			k.losses.fields++
		}
		if ttl := member["pttl"]; ttl.Kind == resp.KindInt && ttl.Int >= 0 {
			k.losses.deadlines++
		}
		if member["ts"].Kind == resp.KindInt {
			k.losses.reportTimes++
		}
		if latitude, _ := strconv.ParseFloat(member["lat"].Text, 64); math.Abs(latitude) > maxRedisLatitude {
			k.losses.polar++
		}
	}
}

func (j *Job) reportLosses(k *key) {
	if k.losses == nil {
		return
	}
	var lost []string
	note := func(what string, count int) {
		if count > 0 {
			lost = append(lost, fmt.Sprintf("%s (%d)", what, count))
		}
	}
	note("fences", k.losses.fences)
	note("rules", k.losses.rules)
	note("members' fields", k.losses.fields)
	note("members' deadlines", k.losses.deadlines)
	note("members' report times", k.losses.reportTimes)
	note("latitudes beyond 85.05", k.losses.polar)
	if lost != nil {
		j.remark(k, "was copied without what Redis cannot hold: "+strings.Join(lost, ", "))
	}
}
