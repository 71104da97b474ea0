package commands

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// runRules takes the place of RunRules: it steps every lane until none gets any further.
func (srv *testServer) runRules() {
	for busy := true; busy; {
		busy = false
		rs := &srv.inst.rules
		rs.mu.Lock()
		runners, launched := slices.Collect(maps.Values(rs.byID)), rs.launch != nil
		rs.mu.Unlock()
		if launched {
			return
		}
		for _, runner := range runners {
			for _, l := range runner.lanes() {
				rest, err := l.attempt(context.Background(), func() error { return nil })
				busy = busy || rest == 0 && err == nil
			}
		}
	}
}

// ruleField returns one entry of RULE.GET.
func (c *testClient) ruleField(keyAndName, field string) string {
	c.t.Helper()
	reply := c.run("RULE.GET " + keyAndName).Elems
	for i := 0; i < len(reply); i += 2 {
		if reply[i].Text == field {
			return reply[i+1].Text
		}
	}
	c.t.Fatalf("RULE.GET %s has no %s", keyAndName, field)
	return ""
}

func (c *testClient) wantRule(keyAndName, counts string) {
	c.t.Helper()
	for pair := range slices.Chunk(strings.Fields(counts), 2) {
		if got := c.ruleField(keyAndName, pair[0]); got != pair[1] {
			c.t.Errorf("%s of %s is %s, want %s", pair[0], keyAndName, got, pair[1])
		}
	}
}

func (c *testClient) wantRuleError(keyAndName, part string) {
	c.t.Helper()
	if got := c.ruleField(keyAndName, "last-error"); !strings.Contains(got, part) {
		c.t.Errorf("last-error of %s is %q, want %q in it", keyAndName, got, part)
	}
}

func TestARuleStartsAtTheEndAndAReplacedOneInItsPlace(t *testing.T) {
	c := newClient(t)
	c.run("XADD s * n old")
	c.want("RULE.SET s r DO 3 RPUSH seen v1:${event.n}", "1")
	c.run("XADD s * n a")
	c.runRules()
	c.run("XADD s * n b", "XADD s * n skipped")
	c.wantRule("s r", "lag 2")
	c.want(`RULE.SET s r DO 3 RPUSH seen v2:${event.n} IF 'len(event.n) == 1'`, "0")
	c.runRules()
	c.want("LRANGE seen 0 -1", `["v1:a" "v2:b"]`)
	c.want("RULE.GET s r", `["definition" ["IF" "len(event.n) == 1" "DO" "3" "RPUSH" "seen" "v2:${event.n}"] `+
		`"version" 2 "lag" 0 "matched" 2 "failed" 0 "trimmed" 0 "last-error" nil]`)
	c.want("RULE.LIST s", `["r"]`)
	c.want("RULE.DEL s r", "1")
	c.want("RULE.DEL s r", "0")
	c.run("XADD s * n c")
	c.runRules()
	c.want("LLEN seen", "2")
	c.want("RULE.GET s r", "nil")
	if len(c.inst.rules.byID) != 0 {
		t.Error("the runner outlived its rule")
	}
}

func TestRuleExpressions(t *testing.T) {
	c := newClient(t)
	c.run("SET rate 1.5", `SET empty ""`, "HSET user:ann tier gold", "REL.ADD follows ann bo")
	for _, protocol := range []string{"2", "3"} {
		c.run("HELLO " + protocol)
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
			got := c.do("RULE.TEST", "s", "DO", "3", "SET", "k", template,
				"EVENT", "4", "user", "ann", "amount", "10", "a b", "c", "id", "own")
			if len(got.Elems) != 1 || got.Elems[0].Elems[2].Text != want {
				t.Errorf("%s gave %s, want %q", template, got, want)
			}
		}
	}
	c.want("RULE.TEST s IF false DO 2 INCR k EVENT 1 a 1", "[]")
	c.wantError(`RULE.TEST s DO 3 SET k ${num(event.a)} EVENT 1 a x`, "'x' is not a number")
	c.wantError(`RULE.TEST s DO 3 SET k ${1/num(event.a)} EVENT 1 a 0`, "division by zero")
	c.wantError(`RULE.TEST s DO 3 SET k '${get("user:ann")}' EVENT 1 a 0`, "WRONGTYPE")
	c.wantError("RULE.TEST s DO 3 SET k ${event.a+event.a} EVENT 1 a "+strings.Repeat("x", 600_000), "more than")
	c.wantError("RULE.TEST s NAME r EVENT 1 a 0", "no such rule")
	c.want("EXISTS k s", "0")
}

func TestBadRulesAreRefused(t *testing.T) {
	c := newClient(t)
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
		c.wantError("RULE.SET s r "+rest, reason)
	}
	c.want("EXISTS s", "0")
}

func TestEventTextStaysOneArgument(t *testing.T) {
	c := newClient(t)
	c.run("RULE.SET s r DO 3 RPUSH seen ${event.text}")
	texts := []string{"a b", "x\r\nFLUSHALL\r\n", `${get("seen")}`, "", "\x00\xff", `" "`}
	for _, text := range texts {
		c.do("XADD", "s", "*", "text", text)
	}
	c.runRules()
	if got := c.run("LRANGE seen 0 -1").Strings(); !slices.Equal(got, texts) {
		t.Errorf("got %q", got)
	}
}

func TestAFailedEventGoesToTheFailedStream(t *testing.T) {
	c := newClient(t)
	c.run("RULE.SET s r DO 3 INCRBY sum ${event.n} DO 2 INCR count", "XADD s 1-0 n x", "XADD s 2-0 n 5")
	c.run(`RULE.SET {t}:in r IF 'num(event.n) > 0' DO 2 INCR other`, "XADD {t}:in * n x")
	c.runRules()
	c.want("MGET sum count", `["5" "2"]`)
	c.want("XRANGE {s}:failed - +", `[["1767225600000-0" ["rule" "r" "id" "1-0" `+
		`"reason" "INCRBY: ERR value is not an integer or out of range" "event.n" "x"]]]`)
	c.wantRule("s r", "matched 2 failed 1")
	c.want("XLEN {t}:in:failed", "1")
	c.run("SET {s}:failed text", "XADD s * n y")
	c.runRules()
	c.wantRuleError("s r", "not added to {s}:failed: WRONGTYPE")
}

func TestARuleSeesTheWritesOfEarlierEvents(t *testing.T) {
	c := newClient(t)
	c.run(`RULE.SET s r IF 'num(get(get("which"))) < 3' DO 2 INCR '${get("which")}'`, "SET which coupons")
	for range 10 {
		c.run("XADD s * a 1")
	}
	c.runRules()
	c.want("GET coupons", `"3"`)
}

func TestLoopsOfRulesStop(t *testing.T) {
	c := newClient(t)
	c.run("RULE.SET a r DO 5 XADD b * n 1", "RULE.SET b r DO 5 XADD a * n 1", "XADD a * n 1")
	c.run("RULE.SET f r DO 3 INCRBY k x FAILED g", "RULE.SET g r DO 3 INCRBY k x FAILED f", "XADD f * n 1")
	c.runRules()
	c.want("XLEN a", "5")
	c.want("XLEN b", "4")
	c.want("XLEN {a}:failed", "1")
	c.wantRuleError("a r", "a chain of rules stops after 8")
	c.wantRule("g r", "lag 0 failed 5")
}

func TestARuleHasTheRightsOfItsUser(t *testing.T) {
	admin := newClient(t)
	admin.run("ACL SETUSER ann on nopass +@all -del ~ann:*", "SET secret 1")
	c := admin.connect()
	c.run("AUTH ann any")
	c.wantError("RULE.SET ann:s r DO 2 INCR ann:n", "'{ann:s}:failed' key, which is the FAILED stream")
	c.wantError("RULE.SET ann:s r DO 2 INCR secret FAILED ann:f", "NOPERM")
	c.wantError("RULE.SET ann:s r DO 2 DEL ${event.key} FAILED ann:f", "NOPERM")
	c.wantError(`RULE.TEST ann:s DO 3 SET k '${get("secret")}' EVENT 1 a 1`, "NOPERM")
	c.run("RULE.SET ann:s r DO 2 INCR ann:n DO 3 SET ${event.to} ${get(event.from)} FAILED ann:f",
		"XADD ann:s * from ann:n to secret", "XADD ann:s * from secret to ann:copy")
	c.runRules()
	admin.want("MGET secret ann:n ann:copy", `["1" nil nil]`)
	admin.wantRule("ann:s r", "failed 2")
	admin.wantRuleError("ann:s r", "NOPERM")

	admin.run("ACL DELUSER ann", "XADD ann:s * from ann:n to ann:copy")
	admin.runRules()
	admin.wantRuleError("ann:s r", "paused: the rule's user 'ann' does not exist")
	admin.run("ACL SETUSER ann +@all ~ann:*")
	admin.runRules()
	admin.want("GET ann:n", `"1"`)
}

func TestRulesFollowRenamesButNotCopies(t *testing.T) {
	c := newClient(t)
	c.run("RULE.SET s r DO 2 INCR n", "XADD s * a 1", "COPY s copy", "RENAME s t", "MOVE t 1", "SWAPDB 1 2")
	c.want("RULE.LIST copy", "[]")
	c.run("SELECT 2")
	c.do("RESTORE", "restored", "0", c.run("DUMP t").Text)
	c.want("XLEN restored", "1")
	c.want("RULE.LIST restored", "[]")
	c.advance(time.Second)
	c.want("GET n", `"1"`)
}

func TestRemovedEventsAreCountedAndReusedIDsAreSeen(t *testing.T) {
	c := newClient(t)
	c.run("RULE.SET s r DO 2 INCR n", "XADD s 1-0 a 1")
	c.runRules()
	c.run("XADD s 2-0 a 1", "XADD s 3-0 a 1", "XADD s 4-0 a 1", "XDEL s 1-0 2-0")
	c.wantRule("s r", "lag 2 trimmed 1")
	c.runRules()
	c.run("XTRIM s MAXLEN 0", "XSETID s 2-0", "XADD s 3-0 a 1")
	c.runRules()
	c.wantRule("s r", "lag 0 trimmed 1 matched 4")
}

func TestTrimmingCostsARuleNoEvent(t *testing.T) {
	c := newClient(t)
	c.run("RULE.SET s r DO 3 RPUSH seen ${event.n}", "XGROUP CREATE s g $")
	c.run("XADD s 1-0 n 1", "XADD s MAXLEN 1 2-0 n 2", "XADD s MINID 3 3-0 n 3", "XADD s 4-0 n 4")
	c.want("XTRIM s MAXLEN 1", "1")
	c.run("COPY s copy")
	for _, key := range []string{"s", "copy"} {
		c.want("XLEN "+key, "1")
		c.want("XREVRANGE "+key+" + -", `[["4-0" ["n" "4"]]]`)
		c.want("XREADGROUP GROUP g me STREAMS "+key+" >", `[["`+key+`" [["4-0" ["n" "4"]]]]]`)
		c.want("XDEL "+key+" 2-0", "0")
	}
	c.want("XTRIM s MAXLEN 0", "1")
	c.wantError("XSETID s 1-0", "4 trimmed entries that rules have yet to run")
	c.wantRule("s r", "lag 4 trimmed 0")
	c.checkReplay()
	c.runRules()
	c.want("LRANGE seen 0 -1", `["1" "2" "3" "4"]`)
	c.want("XSETID s 1-0", "OK")
}

func TestAFencesMaxLenCostsARuleNoEventAndThenNoMemory(t *testing.T) {
	const entries = 5000
	c := newClient(t)
	c.run("FENCE.SET k f FROMLONLAT 1 1 BYRADIUS 1 km STREAM s MAXLEN 100", "RULE.SET s r DO 2 INCR n")
	for i := range entries {
		c.run(fmt.Sprint("GEOUPDATE k 1 1 member", i))
	}
	c.want("XLEN s", "100")
	waiting := c.run("MEMORY USAGE s").Int
	c.runRules()
	c.want("GET n", fmt.Sprintf(`"%d"`, entries))
	if done := c.run("MEMORY USAGE s").Int; done > waiting/10 {
		t.Errorf("the stream takes %d bytes before the rule has run, and %d after", waiting, done)
	}
}

func TestOnlyTheDefaultFailedStreamIsBounded(t *testing.T) {
	c := newClient(t)
	c.run("RULE.SET s r DO 3 INCRBY n x", "RULE.SET s named DO 3 INCRBY n x FAILED all",
		"RULE.SET {s}:failed count DO 2 INCR failures")
	for i := range keptFailures + 5 {
		c.run(fmt.Sprintf("XADD s MAXLEN 1 %d-1 a 1", i))
	}
	c.runRules()
	c.want("XLEN {s}:failed", fmt.Sprint(keptFailures))
	c.want("XLEN all", fmt.Sprint(keptFailures+5))
	c.want("GET failures", fmt.Sprintf(`"%d"`, keptFailures+5))
	if oldest := c.run("XRANGE {s}:failed - + COUNT 1").Elems[0].Elems[1].Elems[3].Text; oldest != "5-1" {
		t.Errorf("the oldest failure that is kept is of %s", oldest)
	}
}

func TestARuleMayEmptyOrDeleteItsOwnStream(t *testing.T) {
	c := newClient(t)
	c.run("RULE.SET s r DO 2 INCR n DO 3 XDEL s ${id}", "XADD s * a 1", "XADD s * a 2")
	c.run("RULE.SET t r DO 2 DEL t DO 3 INCRBY n x", "XADD t * a 1")
	c.runRules()
	c.wantRule("s r", "lag 0 trimmed 0 matched 2")
	c.want("EXISTS t {t}:failed", "1")
}

func TestRulesWaitWhileWritesAreRefused(t *testing.T) {
	c := newClient(t)
	c.run("RULE.SET s r DO 2 INCR n", "XADD s * a 1")
	c.inst.RefuseWrites(RefusedByRole, "READONLY")
	c.advance(time.Minute)
	c.inst.RefuseWrites(RefusedByRole, "")
	c.run("CLIENT PAUSE 100000 WRITE")
	c.advance(time.Minute)
	c.want("GET n", "nil")
	c.advance(time.Minute)
	c.want("GET n", `"1"`)
}

func TestEachEventMeetsOneVersionUnderLoad(t *testing.T) {
	const events = 5000
	c := newClient(t)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { c.inst.RunRules(ctx, func() error { return nil }) })
	defer running.Wait()
	defer stop()
	versions := []string{"${event.n}", `'${event.n + get("nothing")}'`}
	reader := c.connect()
	for n := range events {
		if n%100 == 0 {
			c.run("RULE.SET s r DO 3 RPUSH seen " + versions[n/100%2])
		}
		c.run(fmt.Sprint("XADD s * n ", n))
		if n%1000 == 500 {
			_ = c.inst.keyspace.Snapshot(func() {}, func([]byte) error { return nil })
		}
	}
	for n := range events {
		reader.want("BLPOP seen 0", fmt.Sprintf(`["seen" "%d"]`, n))
	}
	c.wantRule("s r", fmt.Sprint("lag 0 matched ", events))
}

func TestARuleWaitsForMemoryRatherThanFail(t *testing.T) {
	c := newClient(t)
	c.run("RULE.SET s r DO 2 INCR n", "XADD s * a 1", "CONFIG SET maxmemory 1")
	c.runRules()
	c.wantRuleError("s r", "paused: OOM")
	c.run("CONFIG SET maxmemory 0")
	c.runRules()
	c.want("GET n", `"1"`)
	c.wantRule("s r", "failed 0")
}

// BenchmarkRule runs one HINCRBY for each event. Adding the events is not timed.
func BenchmarkRule(b *testing.B) {
	const batch = 10_000
	c := newClient(b)
	c.inst.keyspace.SetLog(&c.log)
	c.run("RULE.SET s r DO 4 HINCRBY counts ${event.user} 1")
	for done := 0; done < b.N; done += batch {
		b.StopTimer()
		c.log.records = c.log.records[:0]
		c.run("XTRIM s MAXLEN 0")
		for i := range batch {
			c.sendArgs("XADD", "s", "*", "item", "tea", "amount", "12", "user", fmt.Sprint((done+i)*7919%100_000))
			c.session.Out.Buf = c.session.Out.Buf[:0]
		}
		b.StartTimer()
		c.runRules()
	}
}

func TestARuleThatMovesMembersFiresFences(t *testing.T) {
	c := newClient(t)
	c.run("FENCE.SET drivers airport FROMLONLAT 1 1 BYRADIUS 1 km STREAM zones",
		"RULE.SET reports r DO 5 GEOUPDATE ${event.fleet} 1 1 ${event.who}",
		"RULE.SET zones r DO 3 RPUSH arrived ${event.member}",
		"XADD reports * fleet drivers who ann", "XADD reports * fleet others who bo",
		"XADD reports * fleet drivers who cy")
	c.runRules()
	c.want("LRANGE arrived 0 -1", `["ann" "cy"]`)
	c.wantRule("reports r", "matched 3 failed 0")
}

// A batch is locked before it runs, so these commands gain a linked key in the middle of a transaction.
func TestARuleMaySetAFenceAndThenFireIt(t *testing.T) {
	c := newClient(t)
	c.run("RULE.SET s r DO 11 FENCE.SET k ${event.n} FROMLONLAT 1 1 BYRADIUS 1 km STREAM out:${event.n} "+
		"DO 5 GEOUPDATE k 1 1 ${event.n}", "XADD s * n 1", "XADD s * n 2")
	c.run("FENCE.SET fenced f FROMLONLAT 1 1 BYRADIUS 1 km STREAM far", "XGROUP CREATE t g $ MKSTREAM",
		"RULE.SET t r DO 3 RENAME fenced moved DO 5 GEOUPDATE moved 1 1 a", "XADD t * n 1")
	c.runRules()
	c.want("XLEN out:2", "2")
	c.want("XLEN far", "1")
}
