package scripts_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

func BenchmarkRateLimiter(b *testing.B) {
	c := commandtest.NewClient(b)
	digest := c.Do("SCRIPT", "LOAD", `
		local limit, window = tonumber(ARGV[1]), tonumber(ARGV[2])
		local used = redis.call('INCRBY', KEYS[1], 1)
		local left = redis.call('PTTL', KEYS[1])
		if left < 0 then
			redis.call('PEXPIRE', KEYS[1], window)
			left = window
		end
		return {used <= limit and 1 or 0, math.max(limit - used, 0), left}`).Text
	commandtest.BenchmarkCommands(b, c, func(random *rand.Rand) string {
		return fmt.Sprintf("EVALSHA %s 1 limit:%d 10 36000000", digest, random.IntN(100_000))
	})
}
