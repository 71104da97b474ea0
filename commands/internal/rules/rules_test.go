package rules_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/commands/internal/rules"
)

// ruleField returns one entry of RULE.GET.
func ruleField(c *commandtest.Client, keyAndName, field string) string {
	c.T.Helper()
	reply := c.Run("RULE.GET " + keyAndName).Elems
	for i := 0; i < len(reply); i += 2 {
		if reply[i].Text == field {
			return reply[i+1].Text
		}
	}
	c.T.Fatalf("RULE.GET %s has no %s", keyAndName, field)
	return ""
}

func wantRule(c *commandtest.Client, keyAndName, counts string) {
	c.T.Helper()
	for pair := range slices.Chunk(strings.Fields(counts), 2) {
		if got := ruleField(c, keyAndName, pair[0]); got != pair[1] {
			c.T.Errorf("%s of %s is %s, want %s", pair[0], keyAndName, got, pair[1])
		}
	}
}

func wantRuleError(c *commandtest.Client, keyAndName, part string) {
	c.T.Helper()
	if got := ruleField(c, keyAndName, "last-error"); !strings.Contains(got, part) {
		c.T.Errorf("last-error of %s is %q, want %q in it", keyAndName, got, part)
	}
}

func TestARuleStartsAtTheEndAndAReplacedOneInItsPlace(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("XADD s * n old")
	c.Want("RULE.SET s r DO 3 RPUSH seen v1:${event.n}", "1")
	c.Run("XADD s * n a")
	c.RunRules()
	c.Run("XADD s * n b", "XADD s * n skipped")
	wantRule(c, "s r", "lag 2")
	c.Want(`RULE.SET s r DO 3 RPUSH seen v2:${event.n} IF 'len(event.n) == 1'`, "0")
	c.RunRules()
	c.Want("LRANGE seen 0 -1", `["v1:a" "v2:b"]`)
	c.Want("RULE.GET s r", `["definition" ["IF" "len(event.n) == 1" "DO" "3" "RPUSH" "seen" "v2:${event.n}"] `+
		`"version" 2 "lag" 0 "matched" 2 "failed" 0 "trimmed" 0 "last-error" nil]`)
	c.Want("RULE.LIST s", `["r"]`)
	c.Want("RULE.DEL s r", "1")
	c.Want("RULE.DEL s r", "0")
	c.Run("XADD s * n c")
	c.RunRules()
	c.Want("LLEN seen", "2")
	c.Want("RULE.GET s r", "nil")
	if c.Instance.Rules().Count() != 0 {
		t.Error("the runner outlived its rule")
	}
}

func TestRuleExpressions(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("SET rate 1.5", `SET empty ""`, "HSET user:ann tier gold", "REL.ADD follows ann bo")
	for _, protocol := range []string{"2", "3"} {
		c.Run("HELLO " + protocol)
		for template, want := range map[string]string{
			`{${event.user}}:${event.absent}$`:                                              "{ann}:$",
			`${num(event.amount) * 1.2}`:                                                    "12",
			`${num(event.amount) * 1e20}`:                                                   "1000000000000000000000",
			`${-num(event.absent)}`:                                                         "0",
			`${int(num(event.amount)) % 3} ${round(2.5)}`:                                   "1 3",
			`${event["a b"] + "}"}${"${"}`:                                                  "c}${",
			`${num(get("rate")) * 2}|${get("none")}`:                                        "3|",
			`${get("none") ?? "-"}${get("empty") ?? "-"}${hget("user:ann", "none") ?? "+"}`: "-+",
			`${upper(hget("user:" + event.user, "tier"))}`:                                  "GOLD",
			`${related("follows", event.user, "bo")}`:                                       "true",
			`${related("follows", "bo", event.user)}`:                                       "false",
			`${event.user in ["ann"] && event.user matches "^a" ? 1: 2}`:                    "1",
			`${id} ${time} ${event.id}`:                                                     "1767225600000-0 1767225600000 own",
		} {
			got := c.Do("RULE.TEST", "s", "DO", "3", "SET", "k", template,
				"EVENT", "4", "user", "ann", "amount", "10", "a b", "c", "id", "own")
			if len(got.Elems) != 1 || got.Elems[0].Elems[2].Text != want {
				t.Errorf("%s gave %s, want %q", template, got, want)
			}
		}
	}
	c.Want("RULE.TEST s IF false DO 2 INCR k EVENT 1 a 1", "[]")
	c.WantError(`RULE.TEST s DO 3 SET k ${num(event.a)} EVENT 1 a x`, "'x' is not a number")
	c.WantError(`RULE.TEST s DO 3 SET k ${1/num(event.a)} EVENT 1 a 0`, "division by zero")
	c.WantError(`RULE.TEST s DO 3 SET k '${get("user:ann")}' EVENT 1 a 0`, "WRONGTYPE")
	c.WantError("RULE.TEST s DO 3 SET k ${event.a+event.a} EVENT 1 a "+strings.Repeat("x", 600_000), "more than")
	c.WantError("RULE.TEST s NAME r EVENT 1 a 0", "no such rule")
	c.Want("EXISTS k s", "0")
}

func TestBadRulesAreRefused(t *testing.T) {
	c := commandtest.NewClient(t)
	for rest, reason := range map[string]string{
		`IF true FAILED f`:                          "needs DO or POST",
		`IF 'event.a >' DO 2 INCR k`:                "IF does not compile",
		`IF 'event.a > 5' DO 2 INCR k`:              "mismatched types",
		`IF event.a DO 2 INCR k`:                    "expected bool",
		`IF 'amount == 1' DO 2 INCR k`:              "unknown name amount",
		`IF 'all([1], # > 0)' DO 2 INCR k`:          "no loops",
		`IF 'let a = 1; a > 0' DO 2 INCR k`:         "no loops",
		`IF '5 in 1..9' DO 2 INCR k`:                "no ranges",
		`IF 'event.a matches event.b' DO 2 INCR k`:  "pattern",
		`DO 2 INCR '${repeat("a", 9)}'`:             "unknown name repeat",
		`DO 2 INCR ${get(user)}`:                    "unknown name user",
		`DO 2 INCR ${max}`:                          "unknown name max",
		`DO 2 INCR ${get(foo(1))}`:                  "unknown name foo",
		`DO 2 INCR ${get(event.a+1)}`:               "mismatched types",
		`DO 2 INCR ${$env}`:                         "unknown name",
		`DO 2 INCR ${event.a`:                       "no closing brace",
		`DO 2 ${event.command} k`:                   "unknown command",
		`DO 4 XGROUP ${event.sub} k g`:              "unknown subcommand",
		`DO 2 SET k`:                                "wrong number of arguments",
		`DO 9 SET k v`:                              "needs more arguments",
		`DO 3 BLPOP k 0`:                            "cannot run 'blpop'",
		`DO 1 FLUSHALL`:                             "cannot run 'flushall'",
		`DO 2 WATCH k`:                              "cannot run 'watch'",
		`DO 4 CONFIG SET hz 1`:                      "cannot run 'config|set'",
		`DO 3 RULE.DEL s r`:                         "cannot run 'rule.del'",
		`DO 5 xadd s * a 1`:                         "would loop",
		`DO 2 INCR k FAILED s`:                      "would loop",
		`POST http://hooks.invalid/`:                "outside webhook-allow",
		`POST http://hooks.invalid/${event.a}`:      "cannot hold an expression",
		`DO 2 INCR ` + strings.Repeat("long", 1024): "rule-max-text",
	} {
		c.WantError("RULE.SET s r "+rest, reason)
	}
	c.Want("EXISTS s", "0")
}

func TestEventTextStaysOneArgument(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("RULE.SET s r DO 3 RPUSH seen ${event.text}")
	texts := []string{"a b", "x\r\nFLUSHALL\r\n", `${get("seen")}`, "", "\x00\xff", `" "`}
	for _, text := range texts {
		c.Do("XADD", "s", "*", "text", text)
	}
	c.RunRules()
	if got := c.Run("LRANGE seen 0 -1").Strings(); !slices.Equal(got, texts) {
		t.Errorf("got %q", got)
	}
}

func TestAFailedEventGoesToTheFailedStream(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("RULE.SET s r DO 3 INCRBY sum ${event.n} DO 2 INCR count", "XADD s 1-0 n x", "XADD s 2-0 n 5")
	c.Run(`RULE.SET {t}:in r IF 'num(event.n) > 0' DO 2 INCR other`, "XADD {t}:in * n x")
	c.RunRules()
	c.Want("MGET sum count", `["5" "2"]`)
	c.Want("XRANGE {s}:failed - +", `[["1767225600000-0" ["rule" "r" "id" "1-0" `+
		`"reason" "INCRBY: ERR value is not an integer or out of range" "event.n" "x"]]]`)
	wantRule(c, "s r", "matched 2 failed 1")
	c.Want("XLEN {t}:in:failed", "1")
	c.Run("SET {s}:failed text", "XADD s * n y")
	c.RunRules()
	wantRuleError(c, "s r", "not added to {s}:failed: WRONGTYPE")
}

func TestARuleSeesTheWritesOfEarlierEvents(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run(`RULE.SET s r IF 'num(get(get("which"))) < 3' DO 2 INCR '${get("which")}'`, "SET which coupons")
	for range 10 {
		c.Run("XADD s * a 1")
	}
	c.RunRules()
	c.Want("GET coupons", `"3"`)
}

func TestLoopsOfRulesStop(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("RULE.SET a r DO 5 XADD b * n 1", "RULE.SET b r DO 5 XADD a * n 1", "XADD a * n 1")
	c.Run("RULE.SET f r DO 3 INCRBY k x FAILED g", "RULE.SET g r DO 3 INCRBY k x FAILED f", "XADD f * n 1")
	c.RunRules()
	c.Want("XLEN a", "5")
	c.Want("XLEN b", "4")
	c.Want("XLEN {a}:failed", "1")
	wantRuleError(c, "a r", "a chain of rules stops after 8")
	wantRule(c, "g r", "lag 0 failed 5")
}

func TestARuleHasTheRightsOfItsUser(t *testing.T) {
	admin := commandtest.NewClient(t)
	admin.Run("ACL SETUSER ann on nopass +@all -del ~ann:*", "SET secret 1")
	c := admin.Connect()
	c.Run("AUTH ann any")
	c.WantError("RULE.SET ann:s r DO 2 INCR ann:n", "'{ann:s}:failed' key, which is the FAILED stream")
	c.WantError("RULE.SET ann:s r DO 2 INCR secret FAILED ann:f", "NOPERM")
	c.WantError("RULE.SET ann:s r DO 2 DEL ${event.key} FAILED ann:f", "NOPERM")
	c.WantError(`RULE.TEST ann:s DO 3 SET k '${get("secret")}' EVENT 1 a 1`, "NOPERM")
	c.Run("RULE.SET ann:s r DO 2 INCR ann:n DO 3 SET ${event.to} ${get(event.from)} FAILED ann:f",
		"XADD ann:s * from ann:n to secret", "XADD ann:s * from secret to ann:copy")
	c.RunRules()
	admin.Want("MGET secret ann:n ann:copy", `["1" nil nil]`)
	wantRule(admin, "ann:s r", "failed 2")
	wantRuleError(admin, "ann:s r", "NOPERM")

	admin.Run("ACL DELUSER ann", "XADD ann:s * from ann:n to ann:copy")
	admin.RunRules()
	wantRuleError(admin, "ann:s r", "paused: the rule's user 'ann' does not exist")
	admin.Run("ACL SETUSER ann +@all ~ann:*")
	admin.RunRules()
	admin.Want("GET ann:n", `"1"`)
}

func TestRulesFollowRenamesButNotCopies(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("RULE.SET s r DO 2 INCR n", "XADD s * a 1", "COPY s copy", "RENAME s t", "MOVE t 1", "SWAPDB 1 2")
	c.Want("RULE.LIST copy", "[]")
	c.Run("SELECT 2")
	c.Do("RESTORE", "restored", "0", c.Run("DUMP t").Text)
	c.Want("XLEN restored", "1")
	c.Want("RULE.LIST restored", "[]")
	c.Advance(time.Second)
	c.Want("GET n", `"1"`)
}

func TestRemovedEventsAreCountedAndReusedIDsAreSeen(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("RULE.SET s r DO 2 INCR n", "XADD s 1-0 a 1")
	c.RunRules()
	c.Run("XADD s 2-0 a 1", "XADD s 3-0 a 1", "XADD s 4-0 a 1", "XDEL s 1-0 2-0")
	wantRule(c, "s r", "lag 2 trimmed 1")
	c.RunRules()
	c.Run("XTRIM s MAXLEN 0", "XSETID s 2-0", "XADD s 3-0 a 1")
	c.RunRules()
	wantRule(c, "s r", "lag 0 trimmed 1 matched 4")
}

func TestTrimmingCostsARuleNoEvent(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("RULE.SET s r DO 3 RPUSH seen ${event.n}", "XGROUP CREATE s g $")
	c.Run("XADD s 1-0 n 1", "XADD s MAXLEN 1 2-0 n 2", "XADD s MINID 3 3-0 n 3", "XADD s 4-0 n 4")
	c.Want("XTRIM s MAXLEN 1", "1")
	c.Run("COPY s copy")
	for _, key := range []string{"s", "copy"} {
		c.Want("XLEN "+key, "1")
		c.Want("XREVRANGE "+key+" + -", `[["4-0" ["n" "4"]]]`)
		c.Want("XREADGROUP GROUP g me STREAMS "+key+" >", `[["`+key+`" [["4-0" ["n" "4"]]]]]`)
		c.Want("XDEL "+key+" 2-0", "0")
	}
	c.Want("XTRIM s MAXLEN 0", "1")
	c.WantError("XSETID s 1-0", "4 trimmed entries that rules have yet to run")
	wantRule(c, "s r", "lag 4 trimmed 0")
	c.CheckReplay()
	c.RunRules()
	c.Want("LRANGE seen 0 -1", `["1" "2" "3" "4"]`)
	c.Want("XSETID s 1-0", "OK")
}

func TestAFencesMaxLenCostsARuleNoEventAndThenNoMemory(t *testing.T) {
	const entries = 5000
	c := commandtest.NewClient(t)
	c.Run("FENCE.SET k f FROMLONLAT 1 1 BYRADIUS 1 km STREAM s MAXLEN 100", "RULE.SET s r DO 2 INCR n")
	for i := range entries {
		c.Run(fmt.Sprint("GEOUPDATE k 1 1 member", i))
	}
	c.Want("XLEN s", "100")
	waiting := c.Run("MEMORY USAGE s").Int
	c.RunRules()
	c.Want("GET n", fmt.Sprintf(`"%d"`, entries))
	if done := c.Run("MEMORY USAGE s").Int; done > waiting/10 {
		t.Errorf("the stream takes %d bytes before the rule has run, and %d after", waiting, done)
	}
}

func TestOnlyTheDefaultFailedStreamIsBounded(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("RULE.SET s r DO 3 INCRBY n x", "RULE.SET s named DO 3 INCRBY n x FAILED all",
		"RULE.SET {s}:failed count DO 2 INCR failures")
	for i := range rules.KeptFailures + 5 {
		c.Run(fmt.Sprintf("XADD s MAXLEN 1 %d-1 a 1", i))
	}
	c.RunRules()
	c.Want("XLEN {s}:failed", fmt.Sprint(rules.KeptFailures))
	c.Want("XLEN all", fmt.Sprint(rules.KeptFailures+5))
	c.Want("GET failures", fmt.Sprintf(`"%d"`, rules.KeptFailures+5))
	if oldest := c.Run("XRANGE {s}:failed - + COUNT 1").Elems[0].Elems[1].Elems[3].Text; oldest != "5-1" {
		t.Errorf("the oldest failure that is kept is of %s", oldest)
	}
}

func TestARuleMayEmptyOrDeleteItsOwnStream(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("RULE.SET s r DO 2 INCR n DO 3 XDEL s ${id}", "XADD s * a 1", "XADD s * a 2")
	c.Run("RULE.SET t r DO 2 DEL t DO 3 INCRBY n x", "XADD t * a 1")
	c.RunRules()
	wantRule(c, "s r", "lag 0 trimmed 0 matched 2")
	c.Want("EXISTS t {t}:failed", "1")
}

func TestRulesWaitWhileWritesAreRefused(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("RULE.SET s r DO 2 INCR n", "XADD s * a 1")
	c.Instance.RefuseWrites(commands.RefusedByRole, "READONLY")
	c.Advance(time.Minute)
	c.Instance.RefuseWrites(commands.RefusedByRole, "")
	c.Run("CLIENT PAUSE 100000 WRITE")
	c.Advance(time.Minute)
	c.Want("GET n", "nil")
	c.Advance(time.Minute)
	c.Want("GET n", `"1"`)
}

func TestEachEventMeetsOneVersionUnderLoad(t *testing.T) {
	const events = 5000
	c := commandtest.NewClient(t)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { c.Instance.RunRules(ctx, func() error { return nil }) })
	defer running.Wait()
	defer stop()
	versions := []string{"${event.n}", `'${event.n + get("nothing")}'`}
	reader := c.Connect()
	for n := range events {
		if n%100 == 0 {
			c.Run("RULE.SET s r DO 3 RPUSH seen " + versions[n/100%2])
		}
		c.Run(fmt.Sprint("XADD s * n ", n))
		if n%1000 == 500 {
			_ = c.Keyspace.Snapshot(func() {}, func([]byte) error { return nil })
		}
	}
	for n := range events {
		reader.Want("BLPOP seen 0", fmt.Sprintf(`["seen" "%d"]`, n))
	}
	wantRule(c, "s r", fmt.Sprint("lag 0 matched ", events))
}

func TestARuleWaitsForMemoryRatherThanFail(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("RULE.SET s r DO 2 INCR n", "XADD s * a 1", "CONFIG SET maxmemory 1")
	c.RunRules()
	wantRuleError(c, "s r", "paused: OOM")
	c.Run("CONFIG SET maxmemory 0")
	c.RunRules()
	c.Want("GET n", `"1"`)
	wantRule(c, "s r", "failed 0")
}

// BenchmarkRule runs one HINCRBY for each event. Adding the events is not timed.
func BenchmarkRule(b *testing.B) {
	const batch = 10_000
	c := commandtest.NewClient(b)
	c.Keyspace.SetLog(&c.Log)
	c.Run("RULE.SET s r DO 4 HINCRBY counts ${event.user} 1")
	for done := 0; done < b.N; done += batch {
		b.StopTimer()
		c.Log.Records = c.Log.Records[:0]
		c.Run("XTRIM s MAXLEN 0")
		for i := range batch {
			c.SendArgs("XADD", "s", "*", "item", "tea", "amount", "12", "user", fmt.Sprint((done+i)*7919%100_000))
			c.Session.Out.Buf = c.Session.Out.Buf[:0]
		}
		b.StartTimer()
		c.RunRules()
	}
}

func TestARuleThatMovesMembersFiresFences(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("FENCE.SET drivers airport FROMLONLAT 1 1 BYRADIUS 1 km STREAM zones",
		"RULE.SET reports r DO 5 GEOUPDATE ${event.fleet} 1 1 ${event.who}",
		"RULE.SET zones r DO 3 RPUSH arrived ${event.member}",
		"XADD reports * fleet drivers who ann", "XADD reports * fleet others who bo",
		"XADD reports * fleet drivers who cy")
	c.RunRules()
	c.Want("LRANGE arrived 0 -1", `["ann" "cy"]`)
	wantRule(c, "reports r", "matched 3 failed 0")
}

// A batch is locked before it runs, so these commands gain a linked key in the middle of a transaction.
func TestARuleMaySetAFenceAndThenFireIt(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("RULE.SET s r DO 11 FENCE.SET k ${event.n} FROMLONLAT 1 1 BYRADIUS 1 km STREAM out:${event.n} "+
		"DO 5 GEOUPDATE k 1 1 ${event.n}", "XADD s * n 1", "XADD s * n 2")
	c.Run("FENCE.SET fenced f FROMLONLAT 1 1 BYRADIUS 1 km STREAM far", "XGROUP CREATE t g $ MKSTREAM",
		"RULE.SET t r DO 3 RENAME fenced moved DO 5 GEOUPDATE moved 1 1 a", "XADD t * n 1")
	c.RunRules()
	c.Want("XLEN out:2", "2")
	c.Want("XLEN far", "1")
}
