package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// Each line is a connection's letter and a command. Where Redis's order is unspecified, there is only one choice.
var conversations = map[string]string{
	"connection": `a PING x; a PING x y; a SELECT 16; a SELECT x; a HELLO 4; a HELLO x; a HELLO 2 NO; a AUTH x; a AUTH a b
		a AUTH a b c; a CLIENT GETNAME; a CLIENT SETNAME "a b"; a CLIENT SETNAME me; a CLIENT GETNAME; a CLIENT NO
		a CLIENT SETINFO lib-name x; a CLIENT SETINFO no x; a CLIENT KILL ID 0; a CLIENT KILL 127.0.0.1:1; a CLIENT
		a CLIENT KILL TYPE no; a CLIENT KILL USER no; a CLIENT UNBLOCK 99999; a CLIENT PAUSE -1; a CLIENT PAUSE 1 no
		a CLIENT LIST TYPE master; a CLIENT NO-TOUCH on; a CLIENT NO-EVICT no; a CLIENT REPLY no; a NOSUCH a b; a READONLY
		a CLUSTER INFO; a SELECT 1; a SET k v; a RESET; a GET k; a CLIENT GETNAME; a SLOWLOG GET -2; a SLOWLOG RESET
		a COMMAND GETKEYS MSET a 1 b 2; a COMMAND GETKEYS PING x; a COMMAND GETKEYS NO x; a COMMAND INFO nosuch
		a COMMAND GETKEYS ZUNIONSTORE d 2 a b; a COMMAND GETKEYS SORT a STORE b; a COMMAND LIST FILTERBY PATTERN hincrbyf*`,
	"config": `a CONFIG GET databases; a CONFIG GET nosuch; a CONFIG SET nosuch 1; a CONFIG SET timeout x
		a CONFIG SET timeout 1000 timeout 2000; a CONFIG SET databases 1; a CONFIG SET appendfsync no; a CONFIG SET hz
		a CONFIG SET proto-max-bulk-len 2mb; a CONFIG GET PROTO-MAX-BULK*; a CONFIG SET notify-keyspace-events KEA
		a CONFIG GET notify-keyspace-events; a CONFIG SET notify-keyspace-events Q; a CONFIG RESETSTAT; a CONFIG REWRITE`,
	"pubsub": `a UNSUBSCRIBE; a SUBSCRIBE x y; a GET k; a PING hi; b PSUBSCRIBE [xz]*; c PUBLISH x 1; c PUBLISH z 2
		c PUBSUB NUMSUB x no; c PUBSUB NUMPAT; c PUBSUB CHANNELS y*; a SSUBSCRIBE x; c SPUBLISH x 3; c PUBSUB SHARDCHANNELS
		c PUBSUB SHARDNUMSUB x; a UNSUBSCRIBE y no; a UNSUBSCRIBE; a SUNSUBSCRIBE; a GET k; c PUBLISH x 4
		b RESET; c PUBLISH x 6; c PUBSUB NO`,
	"acl": `a ACL SETUSER u on >p ~k* %R~r* &news +@read +set +publish +subscribe -strlen +config|get; a ACL LIST
		a ACL GETUSER u; a ACL GETUSER no; a ACL USERS; a ACL SETUSER u +nosuch; a ACL SETUSER u +@no; a ACL SETUSER u (+get
		a ACL CAT no; a ACL DELUSER default; a ACL DRYRUN u GET z
		a ACL DRYRUN u DEL k; a ACL DRYRUN u GET k; b AUTH u no; b AUTH u p; b SET k 1; b SET r 1; b GET r; b GET z
		b STRLEN k; b MGET k z; b PUBLISH news 1; b PUBLISH other 1; b CONFIG GET hz; b CONFIG SET hz 1; b ACL WHOAMI
		a ACL SETUSER u "(~z +set)"; b SET z 1; b GET z; a ACL GETUSER u; a ACL SETUSER u off; c AUTH u p; b GET k
		a ACL DELUSER no; a ACL LOG RESET; a ACL LOG; a ACL GENPASS 0`,
	"tracking": `a CLIENT GETREDIR; a CLIENT CACHING yes; a CLIENT TRACKING on PREFIX x; a CLIENT TRACKING on OPTIN OPTOUT
		a CLIENT TRACKING on REDIRECT 99999; a CLIENT TRACKING on; a CLIENT TRACKINGINFO; a GET k; b SET k 1; b SET k 2
		a GET k; b FLUSHALL; a CLIENT TRACKING on BCAST; a CLIENT TRACKING off; a CLIENT TRACKING on OPTIN; a GET k
		b SET k 3; a CLIENT CACHING no; a CLIENT TRACKING off; a CLIENT TRACKING on BCAST PREFIX u: NOLOOP; b SET u:1 1
		b SET v 1; a SET u:2 1; a CLIENT TRACKINGINFO; a CLIENT TRACKING off; b SET u:1 2`,
	"notifications": `b CONFIG SET notify-keyspace-events EAn; a PSUBSCRIBE __key*; b SET s 1; b SET s 2 EX 100; b INCR s
		b INCRBYFLOAT s 1; b APPEND s x; b SETRANGE s 0 y; b SETBIT s 0 1; b PERSIST s; b EXPIRE s 100; b GETEX s PERSIST
		b RENAME s t; b COPY t s; b MOVE t 1; b GETDEL s; b MSET s 1 t 2; b EXPIRE s -1; b DEL t no; b RPUSH l a b c d e f
		b LPUSH l z; b LPOP l; b RPOP l; b LSET l 0 x; b LINSERT l BEFORE x w; b LREM l 1 w; b LTRIM l 0 1
		b LMOVE l m LEFT RIGHT; b SORT l ALPHA STORE n; b LPOP l; b HSET h a 1 b 2; b HINCRBY h a 1; b HINCRBYFLOAT h a 1
		b HDEL h a b; b SADD s a b; b SADD s a; b SUNIONSTORE u s; b SMOVE s u a; b SPOP s; b SINTERSTORE u no
		b ZADD z 1 a 2 b 3 c 4 d 5 e; b ZINCRBY z 1 e; b ZREM z a; b ZPOPMIN z; b ZUNIONSTORE y 1 z; b ZRANGESTORE y z 0 0
		b ZREMRANGEBYRANK z 0 0; b ZREMRANGEBYSCORE z 0 9; b GEOADD g 1 1 a; b PFADD p a; b XADD x 1 f v
		b XGROUP CREATE x g 0; b XADD x MAXLEN 1 2 f v; b XDEL x 2; b XSETID x 9; b XGROUP DESTROY x g
		b CONFIG SET notify-keyspace-events Klm; b GET no; b SET s 1; b RPUSH m a`,
}

// converse runs one line, and returns all that each connection has received by then.
func converse(t *testing.T, clients map[string]*resp.Client, line string) (heard string) {
	words, err := resp.Split(line)
	if err != nil {
		t.Fatal(err)
	}
	clients[words[0]].Send(words[1:]...)
	for _, name := range []string{words[0], "a", "b", "c"} {
		c := clients[name]
		c.Send("END-OF-STEP") // an unknown command is answered in any state
		if err := c.Flush(); err != nil {
			t.Fatal(err)
		}
		for {
			reply, err := c.Receive()
			if err != nil {
				t.Fatalf("%s: %v", line, err)
			}
			if strings.Contains(reply.Text, "END-OF-STEP") {
				break
			}
			heard += "\n  " + name + ": " + spell(reply)
		}
	}
	return heard
}

func TestConversationsMatchRedis(t *testing.T) {
	for name, script := range conversations {
		for _, protocol := range []string{"2", "3"} {
			t.Run(name+"/RESP"+protocol, func(t *testing.T) {
				connect := func(server *peer.Server) map[string]*resp.Client {
					clients := map[string]*resp.Client{}
					for _, name := range []string{"a", "b", "c"} {
						clients[name] = dial(t, server.Addr)
						mustDo(t, clients[name], "HELLO", protocol)
					}
					return clients
				}
				theirs, ours := connect(startPeer(t, peer.Redis72)), connect(startNinegrid(t))
				for _, line := range strings.FieldsFunc(script, func(r rune) bool { return r == ';' || r == '\n' }) {
					if got, want := converse(t, ours, line), converse(t, theirs, line); got != want {
						t.Errorf("%s\ngot%s\nRedis%s", strings.TrimSpace(line), got, want)
					}
				}
			})
		}
	}
}

// Rules written for Redis must give the same rights here, and cluster clients must find the same keys.
func TestCommandTableMatchesRedis(t *testing.T) {
	ours, theirs := dial(t, startNinegrid(t).Addr), dial(t, startPeer(t, peer.Redis72).Addr)
	describe := func(entry resp.Value) []string {
		reads := strings.Contains(entry.Elems[8].String(), "access")
		return append(slices.Sorted(slices.Values(entry.Elems[6].Strings())),
			"arity", entry.Elems[1].Text, "keys", entry.Elems[3].Text, entry.Elems[4].Text, entry.Elems[5].Text,
			map[bool]string{true: "reads"}[reads],
			map[bool]string{true: "denyoom"}[slices.Contains(entry.Elems[2].Strings(), "denyoom")])
	}
	// SMEMBERS takes several keys, and SET reads only with GET. Claims return entries, so here they need to read.
	// CLUSTER FAILOVER has other options.
	different := []string{"smembers", "set", "xclaim", "xautoclaim", "cluster", "cluster|failover"}
	for _, name := range mustDo(t, ours, "COMMAND", "LIST").Strings() {
		reference := mustDo(t, theirs, "COMMAND", "INFO", name).Elems[0]
		if reference.Kind == resp.KindNull || slices.Contains(different, name) {
			continue
		}
		got, want := describe(mustDo(t, ours, "COMMAND", "INFO", name).Elems[0]), describe(reference)
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, Redis %v", name, got, want)
		}
	}
}
