package integration

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// diffFamilies lists the generators, one file for each family. The blank lines keep unrelated additions apart.
func diffFamilies() []diffFamily {
	return []diffFamily{
		listGenerators(),
		streamGenerators(),

		// keys, strings, hashes and sets
		keyGenerators(), stringGenerators(), bitmapGenerators(), hyperLogLogGenerators(),
		hashGenerators(), setGenerators(),

		// sorted sets and geo
		sortedSetGenerators(),
		geoAsSortedSetGenerators(),
		geoSearchGenerators(),
		sortGenerators(),

		luaGenerators(),
	}
}

// A diffFamily makes random commands of one kind.
type diffFamily struct {
	// name is the subtest's, and starts the family's keys: list:0 to list:3. <key> is nearly always one of these, and
	// <anykey> belongs to any family.
	name string
	// private keeps other families from these keys, for values whose bytes differ from Redis's by intent.
	private bool
	// seed holds command lines that start every round, of every family, so that there are keys of the wrong type.
	seed []string
	// grammar adds to commonGrammar and overrides it.
	grammar    grammar
	generators []generator
}

// A generator makes one command. Some of what it makes is then damaged: an argument is dropped, repeated, moved or
// replaced by one that is no number, or the whole is put in lower case.
type generator struct {
	// pattern is written in the family's grammar and starts with the command's name, and its subcommand's.
	pattern string
	// weight is how often it is chosen; 0 counts as 1.
	weight int
	// same compares two replies, of which neither is an error. By default they must be identical.
	same func(args []string, ours, theirs resp.Value) bool
	// skip rejects what must not be sent, damaged or not: an intended difference, a deadline that falls within the
	// test, work that would stall Redis.
	skip func(args []string) bool
	// before is a command that is sent just ahead of it.
	before []string
	// after returns a command that makes the data equal again when the choice was random, or nil.
	after func(args []string) []string
	// intact spares the command from damage.
	intact bool
	// blocks sends it only inside MULTI, where nothing waits.
	blocks bool
	// unwatched keeps it from between WATCH and MULTI, where its effect differs by intent.
	unwatched bool
}

// TestDifferential sends the same random commands to ninegrid and Redis, and compares replies, keyspace events and
// the final data. -run TestDifferential/list picks a family. NINEGRID_DIFF_ROUNDS makes the search longer, and
// NINEGRID_DIFF_SEED sets the first round's seed.
func TestDifferential(t *testing.T) {
	t.Parallel()
	compareFamilies(t, peer.Redis72, diffFamilies(), "mixed")
	compareFamilies(t, peer.Redis88, newerFamilies(), "newer")
}

// compareFamilies has a subtest for each family, and one of the last name for all of them together.
func compareFamilies(t *testing.T, release peer.Release, families []diffFamily, together string) {
	redis, ninegrid := startPeer(t, release), startNinegrid(t)
	newer := release != peer.Redis72
	first, rounds := numberFromEnv(t, "NINEGRID_DIFF_SEED", 1), numberFromEnv(t, "NINEGRID_DIFF_ROUNDS", 4)
	run := func(name string, chosen []diffFamily) {
		t.Run(name, func(t *testing.T) {
			author := newScriptAuthor(families, chosen)
			for _, protocol := range []string{"2", "3"} {
				ours, theirs := newDiffServer(t, ninegrid.Addr, protocol, newer), newDiffServer(t, redis.Addr, protocol, newer)
				reported := map[string]bool{}
				for seed := first; seed < first+rounds; seed++ {
					culprit, report := playRound(ours, theirs, author.write(seed, protocol))
					if report != "" && !reported[culprit] {
						reported[culprit] = true
						t.Errorf("seed %d, RESP%s: %s", seed, protocol, report)
					}
				}
			}
		})
	}
	for i, family := range families {
		run(family.name, families[i:i+1])
	}
	run(together, families)
}

func numberFromEnv(t *testing.T, name string, fallback uint64) uint64 {
	text := os.Getenv(name)
	if text == "" {
		return fallback
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return n
}

// playRound returns the first difference, if there is one, and the command to blame.
func playRound(ours, theirs *diffServer, script []step) (culprit, report string) {
	ourResults, theirResults := ours.play(script), theirs.play(script)
	for i, s := range script {
		if cmd, difference := s.compare(ourResults[i], theirResults[i]); difference != "" {
			return strings.ToUpper(cmd.args[0]), difference + historyOf(script[:i+1], cmd.args)
		}
	}
	ourData, theirData := ours.data(), theirs.data()
	for _, data := range []map[string]string{ourData, theirData} {
		for key := range data {
			if ourData[key] != theirData[key] {
				return "", fmt.Sprintf("the final data of %q\nninegrid: %s\n   Redis: %s%s",
					key, ourData[key], theirData[key], historyOf(script, []string{"", key[strings.Index(key, " ")+1:]}))
			}
		}
	}
	return "", ""
}

// historyOf lists the latest commands that share a key with args.
func historyOf(script []step, args []string) string {
	const shown = 12
	var lines []string
	for _, s := range script {
		for _, cmd := range s {
			if slices.ContainsFunc(cmd.args, func(arg string) bool {
				return strings.Contains(arg, ":") && slices.Contains(args, arg)
			}) {
				lines = append(lines, "\n  "+cmd.String())
			}
		}
	}
	return "\nthe latest commands on its keys:" + strings.Join(lines[max(len(lines)-shown, 0):], "")
}

func TestEveryRedisDataCommandHasAGenerator(t *testing.T) {
	redis, ninegrid := dial(t, startPeer(t, peer.Redis88).Addr), dial(t, startNinegrid(t).Addr)
	covered := map[string]bool{}
	for _, family := range append(diffFamilies(), newerFamilies()...) {
		for _, g := range family.generators {
			words := append(strings.Fields(strings.ToLower(g.pattern)), "")
			covered[words[0]], covered[words[0]+"|"+words[1]] = true, true
		}
	}
	lacking, checked := commandsListedAsLacking(t), 0
	for _, name := range mustDo(t, ninegrid, "COMMAND", "LIST").Strings() {
		info := mustDo(t, redis, "COMMAND", "INFO", name).Elems[0]
		if info.Kind == resp.KindNull || lacking.has(name) {
			continue
		}
		if flags := info.Elems[2].Strings(); slices.Contains(flags, "write") || slices.Contains(flags, "readonly") {
			checked++
			if !covered[name] {
				t.Errorf("%s has no generator", name)
			}
		}
	}
	if checked == 0 {
		t.Error("no data command was found")
	}
}
