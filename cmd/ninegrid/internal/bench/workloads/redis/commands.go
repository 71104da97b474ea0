package redis

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"maps"
	"math"
	"os/exec"
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	randomKeys = 1_000_000
	// requestsASecond turns the run's duration into a count, which is all that redis-benchmark takes.
	requestsASecond = 400_000
	toolClients     = 50
	toolDepth       = 16

	smallHashes = 1_000_000
)

// toolRuns drives the real redis-benchmark, and remembers how many requests each of its tests has sent.
type toolRuns struct {
	binary string
	sent   map[string]int
}

func commandsSuite() harness.Suite {
	d := harness.Dataset[*toolRuns]{Name: "commands", Load: func(*harness.Trial) (*toolRuns, error) {
		binary, err := peer.Redis88.Find("benchmark")
		return &toolRuns{binary, make(map[string]int)}, err
	}}
	for _, test := range []string{"set", "get", "hset", "sadd", "lpush", "zadd"} {
		d.Workloads = append(d.Workloads, harness.Workload[*toolRuns]{
			Name: test, About: "redis-benchmark -P 16 -r 1000000 -t " + test, NeedsProcess: true,
			Run: func(r *toolRuns, t *harness.Trial) (report.Figures, error) { return r.run(t, test) },
		})
	}
	return d
}

func (r *toolRuns) run(t *harness.Trial, test string) (report.Figures, error) {
	if test == "get" && r.sent[test] == 0 {
		if err := fillStrings(t); err != nil {
			return nil, err
		}
	}
	const batch = toolClients * toolDepth
	requests := batch * max(1, int(t.Duration.Seconds()*requestsASecond/batch))
	var output, complaints bytes.Buffer
	tool := exec.CommandContext(t.Ctx, r.binary, "-h", t.Endpoint.Host, "-p", strconv.Itoa(t.Endpoint.Port), "--csv",
		"-t", test, "-n", strconv.Itoa(requests), "-r", strconv.Itoa(t.Scaled(randomKeys)),
		"-c", strconv.Itoa(toolClients), "-P", strconv.Itoa(toolDepth), "--seed", strconv.Itoa(t.Random().IntN(1<<30)))
	tool.Stdout, tool.Stderr = &output, &complaints
	cpu, err := t.CPUOf(tool.Run)
	if err != nil {
		return nil, fmt.Errorf("redis-benchmark: %w: %s", err, bytes.TrimSpace(complaints.Bytes()))
	}
	r.sent[test] += requests
	rows, err := csv.NewReader(&output).ReadAll()
	if err != nil || len(rows) != 2 {
		return nil, fmt.Errorf("redis-benchmark printed %q, not one row of figures", rows)
	}
	column := make(map[string]float64)
	for i, name := range rows[0] {
		column[name], _ = strconv.ParseFloat(rows[1][i], 64) // the test's name is not a number
	}
	return report.Figures{
		{Unit: report.PerSecond, Value: column["rps"]},
		{Name: report.CPUEach, Unit: report.Seconds, Value: cpu / float64(requests)},
		{Name: report.MedianLatency, Unit: report.Seconds, Value: column["p50_latency_ms"] / 1000},
		{Name: report.TailLatency, Unit: report.Seconds, Value: column["p99_latency_ms"] / 1000},
	}, r.check(t, test)
}

// fillStrings stores every key that the get test can ask for, so that none is a miss.
func fillStrings(t *harness.Trial) error {
	err := t.Fill(t.Scaled(randomKeys), func(out []byte, from, to int) ([]byte, int) {
		for i := from; i < to; i++ {
			out = resp.AppendCommand(out, "SET", fmt.Sprintf("key:%012d", i), "xxx")
		}
		return out, to - from
	})
	if err != nil {
		return err
	}
	return t.AwaitIdle()
}

// check compares the size of what a test built with what its random requests should have built.
func (r *toolRuns) check(t *harness.Trial, test string) error {
	keys, sent := float64(t.Scaled(randomKeys)), float64(r.sent[test])
	want := keys * (1 - math.Exp(-sent/keys))
	var size string
	switch test {
	case "get":
		return t.Expect(len("xxx"), "STRLEN", fmt.Sprintf("key:%012d", t.Random().IntN(int(keys))))
	case "lpush":
		return t.Expect(r.sent[test], "LLEN", "mylist")
	case "set":
		size = "DBSIZE"
	case "hset":
		size = "HLEN myhash"
	case "sadd":
		size = "SCARD myset"
	case "zadd":
		size = "ZCARD myzset"
	}
	got, err := t.Do(strings.Fields(size)...)
	if err == nil && math.Abs(float64(got.Int)-want) > 6*math.Sqrt(want) {
		return fmt.Errorf("wrong answer: %s gives %d, not about %.0f", size, got.Int, want)
	}
	return err
}

func hashesSuite() harness.Suite {
	return harness.Dataset[int]{Name: "hashes", Load: loadHashes, Workloads: []harness.Workload[int]{
		{Name: "hashes", About: "resident bytes for each of a million hashes of three short fields", Once: true,
			Run: func(count int, t *harness.Trial) (report.Figures, error) { return t.ResidentEach("hash", count) }},
	}}
}

func profile(id int) (key string, fields []string) {
	n := strconv.Itoa(id)
	return harness.KeyPrefix + "user:" + n, []string{"name", "user" + n, "age", strconv.Itoa(18 + id%60), "city", "Chengdu"}
}

func loadHashes(t *harness.Trial) (int, error) {
	count := t.Scaled(smallHashes)
	err := t.Fill(count, func(out []byte, from, to int) ([]byte, int) {
		for id := from; id < to; id++ {
			key, fields := profile(id)
			out = resp.AppendCommand(out, append([]string{"HSET", key}, fields...)...)
		}
		return out, to - from
	})
	if err != nil {
		return 0, err
	}
	rng := t.Random()
	for range 20 {
		key, fields := profile(rng.IntN(count))
		stored, err := t.Do("HGETALL", key)
		if err != nil {
			return 0, err
		}
		if !maps.Equal(pairs(stored.Strings()), pairs(fields)) {
			return 0, fmt.Errorf("wrong answer: %s holds %q", key, stored.Strings())
		}
	}
	return count, t.Expect(count, "DBSIZE")
}

func pairs(flat []string) map[string]string {
	byName := make(map[string]string)
	for ; len(flat) >= 2; flat = flat[2:] {
		byName[flat[0]] = flat[1]
	}
	return byName
}
