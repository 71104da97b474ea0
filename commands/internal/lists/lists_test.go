package lists_test

import (
	"testing"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

func TestListCommands(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Want("LPUSHX k a", "0")
	c.Want("RPUSH k a b c a b c", "6")
	c.Want("LPOS k b RANK -1 COUNT 0", "[4 1]")
	c.Want("LINSERT k AFTER c x", "7")
	c.Want("LINSERT k AFTER z x", "-1")
	c.Want("LREM k -1 a", "1")
	c.Want("LSET k -1 z", "OK")
	c.WantError("LSET k 6 z", "index out of range")
	c.Want("LMOVE k k RIGHT LEFT", `"z"`)
	c.Want("LRANGE k 0 -1", `["z" "a" "b" "c" "x" "b"]`)
	c.Want("LTRIM k 1 -2", "OK")
	c.Want("LMPOP 2 none k RIGHT COUNT 2", `["k" ["x" "c"]]`)
	c.Want("LPOP k 0", "[]")
	c.Want("LPOP k 5", `["a" "b"]`)
	c.Want("EXISTS k", "0")
}

func TestHugeListArgumentsCostNothing(t *testing.T) {
	const most, least = " 9223372036854775807", " -9223372036854775808"
	c := commandtest.NewClient(t)
	c.Run("RPUSH k a b")
	c.Want("LRANGE k"+least+most, `["a" "b"]`)
	c.Want("LINDEX k"+least, "nil")
	c.Want("LPOS k a COUNT"+most+" MAXLEN"+most, "[0]")
	c.WantError("LPOS k a RANK"+least, "out of range")
	c.WantError("LMPOP"+most+" k LEFT", "syntax error")
	c.WantError("BLPOP k"+most, "timeout is out of range")
	c.Want("RPOP k"+most, `["b" "a"]`)
}
