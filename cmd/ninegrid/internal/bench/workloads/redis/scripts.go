package redis

import (
	"fmt"
	"strconv"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	releaseScript = `
local token = redis.call('GET', KEYS[1])
if not token or token ~= ARGV[1] then
	return 0
end
redis.call('DEL', KEYS[1])
return 1`

	// limitScript is a fixed window. It returns whether the request may pass, what is left, and when that renews.
	limitScript = `
local limit, window = tonumber(ARGV[1]), tonumber(ARGV[2])
local used = redis.call('INCRBY', KEYS[1], 1)
local left = redis.call('PTTL', KEYS[1])
if left < 0 then
	redis.call('PEXPIRE', KEYS[1], window)
	left = window
end
return {used <= limit and 1 or 0, math.max(limit - used, 0), left}`

	limitedUsers, requestLimit, windowMillis = 100_000, 10, "36000000"
)

// loadedScripts holds the digests, and how often each user has been counted by the limiter.
type loadedScripts struct {
	release, limit string
	requests       []int
}

func scriptsSuite() harness.Suite {
	type workload = harness.Workload[*loadedScripts]
	return harness.Dataset[*loadedScripts]{Name: "scripts", Load: loadScripts, Workloads: []workload{
		{Name: "script-lock", About: "SET NX PX, then a script that releases the lock if its token matches; pipelined",
			Run: func(s *loadedScripts, t *harness.Trial) (report.Figures, error) { return s.lock(t, toolDepth) }},
		{Name: "script-lock-1by1", About: "the same from 50 clients, one lock at a time",
			Run: func(s *loadedScripts, t *harness.Trial) (report.Figures, error) { return s.lock(t, 1) }},
		{Name: "script-limiter", About: "a rate limiter's script for one of 100,000 users, pipelined",
			Run: (*loadedScripts).limiter},
	}}
}

func loadScripts(t *harness.Trial) (*loadedScripts, error) {
	release, err := t.Do("SCRIPT", "LOAD", releaseScript)
	if err != nil {
		return nil, err
	}
	limit, err := t.Do("SCRIPT", "LOAD", limitScript)
	return &loadedScripts{release.Text, limit.Text, make([]int, max(t.Scaled(limitedUsers), toolClients))}, err
}

// lock gives each client its own locks. One that was not released would refuse the next token, and so stay for good.
func (s *loadedScripts) lock(t *harness.Trial, depth int) (report.Figures, error) {
	rounds, exists := make([]harness.Round, toolClients), []string{"EXISTS"}
	for i := range rounds {
		var keys []string
		for n := range depth {
			keys = append(keys, fmt.Sprint(harness.KeyPrefix, "lock:", i, ":", n))
		}
		exists = append(exists, keys...)
		rng := t.Random()
		rounds[i] = func(l *harness.Conn) (int, error) {
			token := fmt.Sprintf("%016x%016x", rng.Uint64(), rng.Uint64())
			for _, key := range keys {
				l.Out = resp.AppendCommand(l.Out, "SET", key, token, "NX", "PX", windowMillis)
				l.Out = resp.AppendCommand(l.Out, "EVALSHA", s.release, "1", key, token)
			}
			if err := l.Flush(); err != nil {
				return 0, err
			}
			return depth, l.Skim(2 * depth)
		}
	}
	done, err := t.ClosedLoop(rounds)
	if err != nil {
		return nil, err
	}
	if err := t.Expect(0, exists...); err != nil {
		return nil, err
	}
	if _, err := t.Do("SET", exists[1], "mine"); err != nil {
		return nil, err
	}
	if err := t.Expect(0, "EVALSHA", s.release, "1", exists[1], "another's"); err != nil {
		return nil, err
	}
	return done.Figures(), t.Expect(1, "EVALSHA", s.release, "1", exists[1], "mine")
}

func (s *loadedScripts) limitRequest(user int) []string {
	s.requests[user]++
	return []string{"EVALSHA", s.limit, "1", harness.KeyPrefix + "limit:" + strconv.Itoa(user),
		strconv.Itoa(requestLimit), windowMillis}
}

func (s *loadedScripts) limiter(t *harness.Trial) (report.Figures, error) {
	rounds, usersEach := make([]harness.Round, toolClients), len(s.requests)/toolClients
	for i := range rounds {
		rng := t.Random()
		rounds[i] = harness.Pipelined(toolDepth, func(out []byte) []byte {
			return resp.AppendCommand(out, s.limitRequest(i*usersEach+rng.IntN(usersEach))...)
		})
	}
	done, err := t.ClosedLoop(rounds)
	if err != nil {
		return nil, err
	}
	rng := t.Random()
	for range 50 {
		user := rng.IntN(len(s.requests))
		request := s.limitRequest(user)
		reply, err := t.Do(request...)
		if err != nil {
			return nil, err
		}
		counted, err := t.Do("GET", request[3])
		if err != nil {
			return nil, err
		}
		used, row := s.requests[user], reply.Elems
		if counted.Text != strconv.Itoa(used) || len(row) != 3 || (row[0].Int == 1) != (used <= requestLimit) ||
			row[1].Int != int64(max(requestLimit-used, 0)) || row[2].Int <= 0 {
			return nil, fmt.Errorf("wrong answer: request %d of a user gives %v, and is counted as %s", used, reply, counted.Text)
		}
	}
	return done.Figures(), nil
}
