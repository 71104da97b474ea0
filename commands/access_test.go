package commands

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/syntax"
)

// padded adds arguments until the command's arity is met.
func padded(sp *spec, words []string) []string {
	for len(words) < max(sp.arity, -sp.arity) {
		words = append(words, "1")
	}
	return words
}

func TestOnlyTheHandshakeRunsBeforeAuth(t *testing.T) {
	admin := newClient(t)
	admin.run("CONFIG SET requirepass secret")
	for _, sp := range admin.inst.table.all {
		if sp.run == nil {
			continue
		}
		reply := admin.connect().do(padded(sp, strings.Split(sp.fullName, "|"))...)
		refused := reply.Err() != nil && strings.HasSuffix(reply.Text, string(errNoAuth))
		if handshake := slices.Contains([]string{"auth", "hello", "quit", "reset"}, sp.fullName); refused == handshake {
			t.Errorf("%s before AUTH: %s", sp.fullName, reply)
		}
	}
	c := admin.connect()
	c.wantError("HELLO 3", "NOAUTH")
	c.wantError("AUTH wrong", "WRONGPASS")
	c.wantError("HELLO 3 AUTH default wrong", "WRONGPASS")
	c.wantError("GET k", "NOAUTH")
	c.want("AUTH secret", "OK")
	c.want("GET k", "nil")
	c.want("RESET", "RESET")
	c.wantError("GET k", "NOAUTH")
}

// A callBuilder spells a command from its documented syntax, so the keys that it finds do not depend on the key
// ranges that the access rules use.
type callBuilder struct {
	words []string
	keys  []int
}

func (b *callBuilder) add(args []syntax.Arg) {
	for _, arg := range args {
		if arg.Optional {
			continue
		}
		if arg.Token != "" {
			b.words = append(b.words, arg.Token)
		}
		switch arg.Type {
		case syntax.PureToken:
		case syntax.OneOf:
			b.add(arg.Args[:1])
		case syntax.Block:
			b.add(arg.Args)
		case syntax.Key:
			b.keys = append(b.keys, len(b.words))
			b.words = append(b.words, "mine:"+strconv.Itoa(len(b.keys)))
		default:
			b.words = append(b.words, "1")
		}
	}
}

func TestEveryKeyOfEveryCommandObeysTheUsersRules(t *testing.T) {
	admin := newClient(t)
	admin.run("ACL SETUSER tenant on nopass +@all ~mine:*", "ACL SETUSER reader on nopass +@all %R~*")
	as := func(user string, words []string) string {
		c := admin.connect()
		defer c.session.Close()
		c.run("AUTH " + user + " x")
		c.sendArgs(words...)
		if c.pending() == 0 {
			return "(blocked)"
		}
		return c.receive().String()
	}
	for _, sp := range admin.inst.table.all {
		args, err := syntax.Parse(sp.syntax)
		if err != nil {
			t.Fatal(err)
		}
		b := callBuilder{words: strings.Split(sp.fullName, "|")}
		b.add(args)
		b.words = padded(sp, b.words)
		if declares := sp.keys != nil || sp.moreKeys != nil; len(b.keys) == 0 {
			if declares {
				t.Errorf("%s has keys, but its syntax requires none", sp.fullName)
			}
			continue
		}
		if sp.fullName == "cluster|keyslot" { // it hashes a name and opens nothing
			continue
		}
		if reply := as("tenant", b.words); strings.Contains(reply, "NOPERM") {
			t.Errorf("%q: %s", b.words, reply)
		}
		if reply := as("reader", b.words); sp.is(flagWrite) && !strings.Contains(reply, "NOPERM") &&
			!slices.Contains([]string{"sort", "georadius", "georadiusbymember"}, sp.name) { // they write only with STORE
			t.Errorf("%q by a reader: %s", b.words, reply)
		}
		for _, at := range b.keys {
			words := slices.Clone(b.words)
			words[at] = "theirs"
			if reply := as("tenant", words); reply != "(error) NOPERM No permissions to access a key" {
				t.Errorf("%q: %s", words, reply)
			}
		}
	}
}

func TestKeysThatOptionsAndDataNameObeyTheUsersRules(t *testing.T) {
	admin := newClient(t)
	admin.run("ACL SETUSER tenant on nopass +@all ~mine:* %W~drop:*",
		"GEOUPDATE mine:geo 1 1 a", "RPUSH mine:list a", "SET mine:a a", "SADD mine:set a",
		"SADD theirs:set a", "SET theirs:a secret", "HSET theirs:h:a f secret", "SET drop:a secret")
	c := admin.connect()
	c.run("AUTH tenant x")
	for _, line := range []string{
		"NEARBY mine:geo 1 1 IN theirs:set", "NEARBY mine:geo 1 1 NOTIN theirs:set",
		"GEOCELLS mine:geo 3 IN theirs:set", "GEOCLAIM mine:geo 1 1 IN theirs:set SET 1 f v",
		"SORT mine:list ALPHA GET theirs:*", "SORT mine:list ALPHA BY theirs:*", "SORT mine:list ALPHA GET drop:*",
		"SORT mine:list ALPHA GET theirs:h:*->f", "SORT mine:list ALPHA STORE theirs:copy",
		"GEORADIUS mine:geo 1 1 1 km STORE theirs:copy", "SMEMBERS mine:set theirs:set",
		"SET drop:a new GET", "GETSET drop:a new", "GETDEL drop:a", "COPY drop:a mine:copy", "RENAME drop:a mine:copy",
	} {
		c.wantError(line, "NOPERM")
		c.run("MULTI")
		c.send(line)
		c.receive()
		if reply := c.do("EXEC").String(); !strings.Contains(reply, "NOPERM") && !strings.Contains(reply, "EXECABORT") {
			t.Errorf("%s inside MULTI: %s", line, reply)
		}
	}
	c.want("SORT mine:list ALPHA GET mine:*", `["a"]`)
	c.want("SET drop:b v", "OK")
	admin.want("EXISTS theirs:copy mine:copy", "0")
}

func TestRightsLostWhileWaitingAreLost(t *testing.T) {
	admin := newClient(t)
	admin.run("ACL SETUSER u on nopass +@all ~* &*")
	queued, blocked, subscriber := admin.connect(), admin.connect(), admin.connect()
	queued.run("AUTH u x", "MULTI", "SET k v")
	blocked.run("AUTH u x")
	blocked.send("BLPOP list 0")
	subscriber.run("AUTH u x", "SUBSCRIBE news")
	admin.run("ACL SETUSER u resetkeys resetchannels", "RPUSH list a")
	queued.want("EXEC", "[(error) NOPERM No permissions to access a key]")
	blocked.wantNext("(error) NOPERM No permissions to access a key")
	admin.want("LLEN list", "1")
	if !subscriber.disconnected.Load() || queued.disconnected.Load() {
		t.Error("only the subscriber should have been dropped")
	}
	admin.run("ACL DELUSER u")
	if !queued.disconnected.Load() {
		t.Error("a deleted user is still connected")
	}
}

func TestSecretsStayOutOfMonitorAndTheLogs(t *testing.T) {
	admin := newClient(t)
	admin.run("CONFIG SET slowlog-log-slower-than 0")
	monitor, c := admin.connect(), admin.connect()
	monitor.run("MONITOR")
	for _, line := range []string{
		"AUTH hunter2", "AUTH bob hunter2", "HELLO 2 AUTH bob hunter2", "HELLO AUTH bob hunter2",
		"ACL SETUSER bob on >hunter2 +@all", "ACL SETUSER bob >hunter2 nonsense", "ACL DRYRUN bob AUTH hunter2",
		"CONFIG SET requirepass hunter2", "CONFIG SET hz 10 REQUIREPASS hunter2", "CONFIG SET requirepas hunter2",
		"CONFIG SET hz requirepass hunter2", "MULTI", "AUTH bob hunter2", "EXEC", "ECHO shown",
	} {
		c.do(c.words(line)...)
	}
	var monitored string
	for monitor.pending() > 0 {
		monitored += monitor.receive().Text + "\n"
	}
	for source, text := range map[string]string{"MONITOR": monitored, "SLOWLOG": admin.run("SLOWLOG GET -1").String()} {
		if strings.Contains(text, "hunter2") || !strings.Contains(text, "shown") || !strings.Contains(text, "redacted") {
			t.Errorf("%s shows:\n%s", source, text)
		}
	}
	for _, line := range []string{"ACL LOG", "ACL LIST", "ACL GETUSER bob", "CLIENT LIST", "INFO everything"} {
		if text := admin.run(line).String(); strings.Contains(text, "hunter2") {
			t.Errorf("%s shows %s", line, text)
		}
	}
}

func TestNoJoinFilterPhaseFenceOrRuleReachesAnotherUsersKey(t *testing.T) {
	admin := newClient(t)
	admin.run("ACL SETUSER tenant on nopass +@all ~mine:*", "GEOUPDATE mine:geo 1 1 a", "SET mine:a a",
		"GRID.CREATE mine:grid 9", "GRID.MOVE mine:grid a 1 1", "RANK.SET mine:board a", "REL.ADD mine:rel me a",
		"GEOUPDATE theirs:geo 1 1 secret", "GRID.CREATE theirs:grid 9", "GRID.MOVE theirs:grid secret 1 1",
		"SET theirs:a secret", "SADD theirs:set a", "REL.ADD theirs:rel a secret",
		"GRID.WATCH mine:grid wide PHASES 1 theirs:grid ENTITIES 1 a")
	c := admin.connect()
	c.run("AUTH tenant x")
	for _, line := range []string{
		"NEARBY mine:geo 1 1 GET theirs:*", "NEARBY mine:geo 1 1 GET mine:* THEN theirs:*",
		"NEARBY mine:geo 1 1 INREL theirs:rel a", "NEARBY mine:geo 1 1 PHASES 1 theirs:geo",
		"GEOCLAIM mine:geo 1 1 GET theirs:* SET 1 f v", "GRID.VIEW mine:grid FROMPOS 1 1 PHASES 1 theirs:grid",
		"GRID.VIEW mine:grid FROMPOS 1 1 GET theirs:*", "GRID.MOVE mine:grid b 1 1 VIEW IN theirs:set",
		"GRID.WATCH mine:grid g PHASES 1 theirs:grid ENTITIES 1 a", "GRID.POLL mine:grid wide 0",
		"RANK.TOP mine:board GET theirs:*", "RANK.TOP mine:board NOTIN theirs:set",
		"REL.LIST mine:rel me OUT GET theirs:*", "REL.WALK mine:rel me OUT HOP theirs:rel OUT",
		"FENCE.SET mine:geo f BYBOUNDS 0 0 2 2 STREAM theirs:log",
		`RULE.TEST mine:log DO 3 SET mine:copy ${get("theirs:a")} EVENT 1 f v`,
		"RULE.SET mine:log r DO 2 INCR mine:n FAILED theirs:log",
	} {
		reply := c.do(strings.Fields(line)...).String()
		if !strings.Contains(reply, "NOPERM") || strings.Contains(reply, "secret") {
			t.Errorf("%s: %s", line, reply)
		}
	}
	admin.want("EXISTS theirs:log", "0")
}
