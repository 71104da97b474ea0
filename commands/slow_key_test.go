package commands_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/engine"
)

// The slow command is a lock that the test holds. Among so many keys, some share the slow one's home stripe.
func TestCommandsBehindASlowOneHoldUpNoOtherKey(t *testing.T) {
	const others = 6000
	for _, lines := range []string{
		"DBSIZE", "INFO", "RANDOMKEY", "KEYS *", "SCAN 0 COUNT 1000000", "MGET 1 2 3 4 5 slow", "DEL 1 2 3 4 5 slow",
		"CONFIG SET hz 20", "CLIENT TRACKING ON", "SWAPDB 1 2", "WATCH 1 2 3 slow", "MULTI;SET 1 1;DBSIZE;EXEC",
	} {
		t.Run(lines, func(t *testing.T) {
			c := commandtest.NewClient(t)
			c.Do("SET", "slow", strings.Repeat("x", 1<<20))
			c.Advance(time.Second)
			slow := c.Keyspace.NewTx()
			slow.Want([]byte("slow"), engine.Exclusive)
			slow.Lock()
			waiter, waited, wrote := c.Connect(), make(chan struct{}), make(chan struct{})
			go func() {
				defer close(waited)
				waiter.Run(strings.Split(lines, ";")...)
			}()
			go func() {
				defer close(wrote)
				for i := range others {
					c.Do("SET", fmt.Sprint(i), "v")
				}
			}()
			select {
			case <-wrote:
			case <-time.After(time.Minute):
				t.Error("the other keys are held up")
			}
			slow.Release()
			<-wrote
			<-waited
		})
	}
}
