package commands_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/str"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// pipeline runs lines as one run, until one closes the connection, and returns their replies.
func pipeline(c *commandtest.Client, lines []string) (replies string, last commands.Outcome) {
	run := make([]resp.Command, len(lines))
	for i, line := range lines {
		run[i].Args = c.Arguments(line)
	}
	for i := 0; i < len(run) && last == commands.Continue; i++ {
		last = c.Session.ExecuteInRun(run, i)
	}
	c.Session.EndBatch()
	replies, c.Session.Out.Buf = string(c.Session.Out.Buf), nil
	return replies, last
}

func TestRowsPrefetchTheArgumentsThatTheirSyntaxNames(t *testing.T) {
	options, declared := regexp.MustCompile(`\[[A-Z|]+\] |\[|\(`), 0
	for _, sp := range commandtest.NewServer(t).Instance.Table().All {
		if sp.Prefetch == (call.Prefetch{}) {
			continue
		}
		declared++
		words := strings.Fields(sp.Name + " " + options.ReplaceAllString(sp.Syntax, ""))
		element, position := words[sp.Prefetch.Element], words[sp.Prefetch.Position]
		if words[1] != "key" || !slices.Contains([]string{sp.Name, "field", "member", "member1"}, element) ||
			position != sp.Name && position != "longitude" {
			t.Errorf("%s prefetches the element %q and the position %q in %q", sp.Name, element, position, words[1])
		}
	}
	if declared == 0 {
		t.Error("no row declares a prefetch")
	}
}

// A probe is a large value that lets a test see what is prefetched in it.
type probe struct {
	engine.Value
	prefetch func([]engine.Lookup)
}

func (p *probe) Size() int64 { return 1 << 30 }

func (p *probe) Prefetch(lookups []engine.Lookup, _ engine.PrefetchSteps) engine.PrefetchSteps {
	p.prefetch(lookups)
	return nil
}

func plantProbe(c *commandtest.Client, prefetch func([]engine.Lookup)) {
	tx := c.Keyspace.NewTx()
	tx.Want([]byte("k"), engine.Exclusive)
	tx.Lock()
	defer tx.Release()
	_, fx, err := tx.Write([]byte("k"))
	if err != nil {
		c.T.Fatal(err)
	}
	fx.Replace(&probe{new(str.String), prefetch})
	tx.Commit()
}

func TestAPipelinePrefetchesWhatItsRowsDeclare(t *testing.T) {
	c := commandtest.NewClient(t)
	var got []string
	plantProbe(c, func(lookups []engine.Lookup) {
		for _, l := range lookups {
			got = append(got, fmt.Sprintf("%s:%t", l.Element, l.HasPosition))
		}
	})
	pipeline(c, []string{
		"TYPE k", "hget k a", "ZADD k 1 b", "HGET other c", "GEOUPDATE k 1 2 d", "NEARBY k 1 2", "NEARBY k 1 200", "ZADD k 1",
		"NOSUCH k e",
	})
	if want := []string{"a:false", "b:false", "d:true", ":true", ":false", ":false"}; !slices.Equal(got, want) {
		t.Errorf("prefetched %q, want %q", got, want)
	}
}

func TestAPanicInAPrefetchClosesOnlyItsConnection(t *testing.T) {
	c := commandtest.NewClient(t)
	plantProbe(c, func([]engine.Lookup) { panic("on purpose") })
	replies, last := pipeline(c, []string{"TYPE k", "HGET k a", "HGET k b"})
	if last != commands.Close || !strings.HasSuffix(replies, call.ReplyText(call.ErrInternal)+"\r\n") {
		t.Errorf("the replies are %q and the outcome %d", replies, last)
	}
	c.Connect().Want("DEL k", "1")
}

func TestPrefetchingChangesNoReply(t *testing.T) {
	piped, single := commandtest.NewClient(t), commandtest.NewClient(t)
	random := rand.New(rand.NewPCG(1, 1))
	padding := strings.Repeat("x", 1<<20) // makes both keys large enough to be prefetched
	for _, c := range []*commandtest.Client{piped, single} {
		c.Run("GEOUPDATE g 50 50 far", "GEOFSET g far padding "+padding, "HSET h padding "+padding)
	}
	forms := []string{
		"GEOUPDATE g %[1]f %[2]f m%[3]d", "GEOUPDATE g %[1]f %[2]f m%[3]d", "NEARBY g %[1]f %[2]f COUNT 3", "ZREM g m%[3]d",
		"HSET h m%[3]d %[1]f", "HGET h m%[3]d", "GEOUPDATE g nan %[2]f m%[3]d", "GEOUPDATE g %[1]f",
	}
	for range 40 {
		lines, want := make([]string, 1+random.IntN(128)), ""
		for i := range lines {
			lines[i] = fmt.Sprintf(forms[random.IntN(len(forms))], random.Float64(), random.Float64(), random.IntN(1000))
			reply, _ := pipeline(single, lines[i:i+1])
			want += reply
		}
		if got, _ := pipeline(piped, lines); got != want {
			t.Fatalf("%q gives %q, want %q", lines, got, want)
		}
	}
}
