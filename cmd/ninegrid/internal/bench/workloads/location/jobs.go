package location

import (
	"fmt"
	"strconv"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// These scripts work as BullMQ's do: options come in MessagePack and are stored as JSON, every change goes to a stream,
// and a job's own keys are made from its number, and so are not declared. KEYS are the queue's settings, its waiting and
// active lists, its finished jobs and its events.
const (
	addJobScript = `
local prefix, options = ARGV[1], cmsgpack.unpack(ARGV[3])
local id = redis.call('HINCRBY', KEYS[1], 'added', 1)
if redis.call('EXISTS', prefix .. id) == 1 or redis.call('HEXISTS', KEYS[1], 'paused') == 1 then
	return redis.error_reply('ERR cannot add job ' .. id)
end
redis.call('HSET', prefix .. id, 'name', 'notify', 'data', ARGV[2], 'opts', cjson.encode(options), 'delay', options.delay or 0)
redis.call('XADD', KEYS[5], 'MAXLEN', '~', 10000, '*', 'event', 'added', 'jobId', id)
redis.call('LPUSH', KEYS[2], id)
redis.call('XADD', KEYS[5], 'MAXLEN', '~', 10000, '*', 'event', 'waiting', 'jobId', id)
return tostring(id)`

	runJobScript = `
local id = redis.call('RPOPLPUSH', KEYS[2], KEYS[3])
local job = ARGV[1] .. id
redis.call('SET', job .. ':lock', 'worker', 'PX', 30000)
local fields = redis.call('HGETALL', job)
if cjson.decode(redis.call('HGET', job, 'opts')).attempts ~= 3 then
	return redis.error_reply('ERR job ' .. id .. ' has lost its options')
end
redis.call('HINCRBY', job, 'attemptsMade', 1)
redis.call('LREM', KEYS[3], -1, id)
redis.call('DEL', job .. ':lock')
redis.call('ZADD', KEYS[4], redis.call('HINCRBY', KEYS[1], 'finished', 1), id)
for _, old in ipairs(redis.call('ZRANGE', KEYS[4], 0, -101)) do
	redis.call('DEL', ARGV[1] .. old)
	redis.call('ZREM', KEYS[4], old)
end
redis.call('XADD', KEYS[5], 'MAXLEN', '~', 10000, '*', 'event', 'completed', 'jobId', id)
return {fields, id}`

	scriptsASecond, jobClients = 2000, 4
	queuePrefix                = harness.KeyPrefix + "queue:"
	// jobOptions is {attempts = 3, delay = 0}.
	jobOptions = "\x82\xa8attempts\x03\xa5delay\x00"
)

// besideJobs measures the mixed workload alone, and then while a job queue runs its scripts at a steady rate.
func (f *fleet) besideJobs(t *harness.Trial) (report.Figures, error) {
	keys := []string{queuePrefix + "meta", queuePrefix + "wait", queuePrefix + "active", queuePrefix + "done",
		queuePrefix + "events"}
	var job [][]byte
	for _, script := range []string{addJobScript, runJobScript} {
		digest, err := t.Do("SCRIPT", "LOAD", script)
		if err != nil {
			return nil, err
		}
		args := append([]string{"EVALSHA", digest.Text, strconv.Itoa(len(keys))}, keys...)
		job = append(job, resp.AppendCommand(nil, append(args, queuePrefix, `{"rider":"r42","eta":180}`, jobOptions)...))
	}
	sources := make([]harness.Source, jobClients)
	for i := range sources {
		sent := 0
		sources[i] = func(out []byte) []byte {
			sent++
			return append(out, job[(sent-1)%len(job)]...)
		}
	}
	alone, err := f.mixed(t)
	if err != nil {
		return nil, err
	}
	var beside report.Figures
	scripts, err := t.OpenLoop(scriptsASecond, sources, func() (err error) {
		beside, err = f.mixed(t)
		return err
	})
	if err != nil {
		return nil, err
	}
	counts, err := t.Do("HMGET", keys[0], "added", "finished")
	if err != nil {
		return nil, err
	}
	if jobs := strconv.Itoa(scripts.Operations / len(job)); counts.Elems[0].Text != jobs || counts.Elems[1].Text != jobs {
		return nil, fmt.Errorf("wrong answer: of %s jobs, %v were added and finished", jobs, counts)
	}
	// The queue goes, so that the fleet is as it was for the next workload.
	_, err = t.Do(append([]string{"EVAL", `for _, id in ipairs(redis.call('ZRANGE', KEYS[4], 0, -1)) do
		redis.call('DEL', ARGV[1] .. id) end return redis.call('DEL', unpack(KEYS))`, strconv.Itoa(len(keys))},
		append(keys, queuePrefix)...)...)
	return append(beside,
		report.Figure{Name: "of the rate alone", Unit: report.Multiple, Value: beside[0].Value / alone[0].Value},
		report.Figure{Name: "scripts", Unit: report.PerSecond, Value: scripts.Rate()},
		report.Figure{Name: "scripts' p99", Unit: report.Seconds, Value: scripts.Percentile(99)},
	), err
}
