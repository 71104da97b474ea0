package commands_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/internal/syntax"
)

// padded adds arguments until the command's arity is met.
func padded(sp *call.Spec, words []string) []string {
	for len(words) < max(sp.Arity, -sp.Arity) {
		words = append(words, "1")
	}
	return words
}

func TestOnlyTheHandshakeRunsBeforeAuth(t *testing.T) {
	admin := commandtest.NewClient(t)
	admin.Run("CONFIG SET requirepass secret")
	for _, sp := range admin.Instance.Table().All {
		if sp.Run == nil {
			continue
		}
		reply := admin.Connect().Do(padded(sp, strings.Split(sp.FullName, "|"))...)
		refused := reply.Err() != nil && strings.HasSuffix(reply.Text, "NOAUTH Authentication required.")
		if handshake := slices.Contains([]string{"auth", "hello", "quit", "reset"}, sp.FullName); refused == handshake {
			t.Errorf("%s before AUTH: %s", sp.FullName, reply)
		}
	}
	c := admin.Connect()
	c.WantError("HELLO 3", "NOAUTH")
	c.WantError("AUTH wrong", "WRONGPASS")
	c.WantError("HELLO 3 AUTH default wrong", "WRONGPASS")
	c.WantError("GET k", "NOAUTH")
	c.Want("AUTH secret", "OK")
	c.Want("GET k", "nil")
	c.Want("RESET", "RESET")
	c.WantError("GET k", "NOAUTH")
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
	admin := commandtest.NewClient(t)
	admin.Run("ACL SETUSER tenant on nopass +@all ~mine:*", "ACL SETUSER reader on nopass +@all %R~*")
	as := func(user string, words []string) string {
		c := admin.Connect()
		defer c.Session.Close()
		c.Run("AUTH " + user + " x")
		c.SendArgs(words...)
		if c.Pending() == 0 {
			return "(blocked)"
		}
		return c.Receive().String()
	}
	for _, sp := range admin.Instance.Table().All {
		args, err := syntax.Parse(sp.Syntax)
		if err != nil {
			t.Fatal(err)
		}
		b := callBuilder{words: strings.Split(sp.FullName, "|")}
		b.add(args)
		b.words = padded(sp, b.words)
		if declares := sp.Keys != nil || sp.MoreKeys != nil; len(b.keys) == 0 {
			if declares && !sp.Is(call.FlagScript) { // package scripts tests those
				t.Errorf("%s has keys, but its syntax requires none", sp.FullName)
			}
			continue
		}
		if sp.FullName == "cluster|keyslot" { // it hashes a name and opens nothing
			continue
		}
		if reply := as("tenant", b.words); strings.Contains(reply, "NOPERM") {
			t.Errorf("%q: %s", b.words, reply)
		}
		if reply := as("reader", b.words); sp.Is(call.FlagWrite) && !strings.Contains(reply, "NOPERM") &&
			!slices.Contains([]string{"sort", "georadius", "georadiusbymember"}, sp.Name) { // they write only with STORE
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
	admin := commandtest.NewClient(t)
	admin.Run("ACL SETUSER tenant on nopass +@all ~mine:* %W~drop:*",
		"GEOUPDATE mine:geo 1 1 a", "RPUSH mine:list a", "SET mine:a a", "SADD mine:set a",
		"SADD theirs:set a", "SET theirs:a secret", "HSET theirs:h:a f secret", "SET drop:a secret")
	c := admin.Connect()
	c.Run("AUTH tenant x")
	for _, line := range []string{
		"NEARBY mine:geo 1 1 IN theirs:set", "NEARBY mine:geo 1 1 NOTIN theirs:set",
		"GEOCELLS mine:geo 3 IN theirs:set", "GEOCLAIM mine:geo 1 1 IN theirs:set SET 1 f v",
		"SORT mine:list ALPHA GET theirs:*", "SORT mine:list ALPHA BY theirs:*", "SORT mine:list ALPHA GET drop:*",
		"SORT mine:list ALPHA GET theirs:h:*->f", "SORT mine:list ALPHA STORE theirs:copy",
		"GEORADIUS mine:geo 1 1 1 km STORE theirs:copy", "SMEMBERS mine:set theirs:set",
		"SET drop:a new GET", "GETSET drop:a new", "GETDEL drop:a", "COPY drop:a mine:copy", "RENAME drop:a mine:copy",
	} {
		c.WantError(line, "NOPERM")
		c.Run("MULTI")
		c.Send(line)
		c.Receive()
		if reply := c.Do("EXEC").String(); !strings.Contains(reply, "NOPERM") && !strings.Contains(reply, "EXECABORT") {
			t.Errorf("%s inside MULTI: %s", line, reply)
		}
	}
	c.Want("SORT mine:list ALPHA GET mine:*", `["a"]`)
	c.Want("SET drop:b v", "OK")
	admin.Want("EXISTS theirs:copy mine:copy", "0")
}

func TestRightsLostWhileWaitingAreLost(t *testing.T) {
	admin := commandtest.NewClient(t)
	admin.Run("ACL SETUSER u on nopass +@all ~* &*")
	queued, blocked, subscriber := admin.Connect(), admin.Connect(), admin.Connect()
	queued.Run("AUTH u x", "MULTI", "SET k v")
	blocked.Run("AUTH u x")
	blocked.Send("BLPOP list 0")
	subscriber.Run("AUTH u x", "SUBSCRIBE news")
	admin.Run("ACL SETUSER u resetkeys resetchannels", "RPUSH list a")
	queued.Want("EXEC", "[(error) NOPERM No permissions to access a key]")
	blocked.WantNext("(error) NOPERM No permissions to access a key")
	admin.Want("LLEN list", "1")
	if !subscriber.Disconnected.Load() || queued.Disconnected.Load() {
		t.Error("only the subscriber should have been dropped")
	}
	admin.Run("ACL DELUSER u")
	if !queued.Disconnected.Load() {
		t.Error("a deleted user is still connected")
	}
}

func TestSecretsStayOutOfMonitorAndTheLogs(t *testing.T) {
	admin := commandtest.NewClient(t)
	admin.Run("CONFIG SET slowlog-log-slower-than 0")
	monitor, c := admin.Connect(), admin.Connect()
	monitor.Run("MONITOR")
	for _, line := range []string{
		"AUTH hunter2", "AUTH bob hunter2", "HELLO 2 AUTH bob hunter2", "HELLO AUTH bob hunter2",
		"ACL SETUSER bob on >hunter2 +@all", "ACL SETUSER bob >hunter2 nonsense", "ACL DRYRUN bob AUTH hunter2",
		"CONFIG SET requirepass hunter2", "CONFIG SET hz 10 REQUIREPASS hunter2", "CONFIG SET requirepas hunter2",
		"CONFIG SET hz requirepass hunter2", "MULTI", "AUTH bob hunter2", "EXEC", "ECHO shown",
	} {
		c.Do(c.Words(line)...)
	}
	var monitored string
	for monitor.Pending() > 0 {
		monitored += monitor.Receive().Text + "\n"
	}
	for source, text := range map[string]string{"MONITOR": monitored, "SLOWLOG": admin.Run("SLOWLOG GET -1").String()} {
		if strings.Contains(text, "hunter2") || !strings.Contains(text, "shown") || !strings.Contains(text, "redacted") {
			t.Errorf("%s shows:\n%s", source, text)
		}
	}
	for _, line := range []string{"ACL LOG", "ACL LIST", "ACL GETUSER bob", "CLIENT LIST", "INFO everything"} {
		if text := admin.Run(line).String(); strings.Contains(text, "hunter2") {
			t.Errorf("%s shows %s", line, text)
		}
	}
}

func TestNoJoinFilterPhaseFenceOrRuleReachesAnotherUsersKey(t *testing.T) {
	admin := commandtest.NewClient(t)
	admin.Run("ACL SETUSER tenant on nopass +@all ~mine:*", "GEOUPDATE mine:geo 1 1 a", "SET mine:a a",
		"GRID.CREATE mine:grid 9", "GRID.MOVE mine:grid a 1 1", "RANK.SET mine:board a", "REL.ADD mine:rel me a",
		"GEOUPDATE theirs:geo 1 1 secret", "GRID.CREATE theirs:grid 9", "GRID.MOVE theirs:grid secret 1 1",
		"SET theirs:a secret", "SADD theirs:set a", "REL.ADD theirs:rel a secret",
		"GRID.WATCH mine:grid wide PHASES 1 theirs:grid ENTITIES 1 a")
	c := admin.Connect()
	c.Run("AUTH tenant x")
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
		reply := c.Do(strings.Fields(line)...).String()
		if !strings.Contains(reply, "NOPERM") || strings.Contains(reply, "secret") {
			t.Errorf("%s: %s", line, reply)
		}
	}
	admin.Want("EXISTS theirs:log", "0")
}
