package commands

import "testing"

func TestListCommands(t *testing.T) {
	c := newClient(t)
	c.want("LPUSHX k a", "0")
	c.want("RPUSH k a b c a b c", "6")
	c.want("LPOS k b RANK -1 COUNT 0", "[4 1]")
	c.want("LINSERT k AFTER c x", "7")
	c.want("LINSERT k AFTER z x", "-1")
	c.want("LREM k -1 a", "1")
	c.want("LSET k -1 z", "OK")
	c.wantError("LSET k 6 z", "index out of range")
	c.want("LMOVE k k RIGHT LEFT", `"z"`)
	c.want("LRANGE k 0 -1", `["z" "a" "b" "c" "x" "b"]`)
	c.want("LTRIM k 1 -2", "OK")
	c.want("LMPOP 2 none k RIGHT COUNT 2", `["k" ["x" "c"]]`)
	c.want("LPOP k 0", "[]")
	c.want("LPOP k 5", `["a" "b"]`)
	c.want("EXISTS k", "0")
}

func TestHugeListArgumentsCostNothing(t *testing.T) {
	const most, least = " 9223372036854775807", " -9223372036854775808"
	c := newClient(t)
	c.run("RPUSH k a b")
	c.want("LRANGE k"+least+most, `["a" "b"]`)
	c.want("LINDEX k"+least, "nil")
	c.want("LPOS k a COUNT"+most+" MAXLEN"+most, "[0]")
	c.wantError("LPOS k a RANK"+least, "out of range")
	c.wantError("LMPOP"+most+" k LEFT", "syntax error")
	c.wantError("BLPOP k"+most, "timeout is out of range")
	c.want("RPOP k"+most, `["b" "a"]`)
}
