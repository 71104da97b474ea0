package integration

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// A plainStore is the sequential specification: each key, and each member of the geo key, holds a list of words.
// The lists are never changed in place.
type plainStore map[string][]string

// run carries out a command and returns the words of its reply, as observed shows them.
func (s plainStore) run(args []string) []string {
	switch args[0] {
	case "MSET":
		for pair := range slices.Chunk(args[1:], 2) {
			s[pair[0]] = pair[1:]
		}
		return []string{"OK"}
	case "MGET":
		return s.concat(args[1:])
	case "SMEMBERS":
		return slices.Sorted(slices.Values(s.concat(args[1:])))
	case "SMOVE":
		at := slices.Index(s[args[1]], args[3])
		if at < 0 {
			return []string{"0"}
		}
		s[args[1]] = slices.Delete(slices.Clone(s[args[1]]), at, at+1)
		s[args[2]] = slices.Sorted(slices.Values(append(slices.Clone(s[args[2]]), args[3])))
		return []string{"1"}
	case "RPUSH":
		s[args[1]] = slices.Concat(s[args[1]], args[2:])
		return []string{strconv.Itoa(len(s[args[1]]))}
	case "BLPOP":
		return s.pop(args[1 : len(args)-1])
	case "BLMOVE":
		popped := s.pop(args[1:2])
		if popped == nil {
			return nil
		}
		s[args[2]] = slices.Concat(s[args[2]], popped[1:])
		return popped[1:]
	}
	return s.runGeo(args)
}

func (s plainStore) concat(keys []string) (words []string) {
	for _, key := range keys {
		words = append(words, s[key]...)
	}
	return words
}

func (s plainStore) pop(keys []string) []string {
	for _, key := range keys {
		if list := s[key]; len(list) > 0 {
			s[key] = list[1:]
			return []string{key, list[0]}
		}
	}
	return nil
}

// runGeo keeps a member's longitude. The one query reaches from longitude 10 to beyond 12.
func (s plainStore) runGeo(args []string) (words []string) {
	switch args[0] {
	case "NEARBY":
		for _, member := range []string{"p", "q", "r"} {
			if lon := s[member]; lon != nil && lon[0] <= "12" {
				words = append(words, member+"@"+lon[0])
			}
		}
		return words
	case "ZREM":
		removed := len(s[args[2]])
		s[args[2]] = nil
		return []string{strconv.Itoa(removed)}
	}
	added := 0
	for point := range slices.Chunk(args[2:], 3) { // GEOADD and GEOUPDATE
		added += 1 - len(s[point[2]])
		s[point[2]] = point[:1]
	}
	return []string{strconv.Itoa(added)}
}

// observed flattens a reply. Members come sorted, and NEARBY's with their longitude to the nearest degree.
func observed(command string, v resp.Value) (words []string) {
	if v.Kind != resp.KindNull && v.Kind != resp.KindArray && v.Kind != resp.KindSet {
		return []string{v.Text}
	}
	for _, element := range v.Elems {
		if command == "NEARBY" {
			lon, _ := strconv.ParseFloat(element.Elems[1].Elems[0].Text, 64)
			element = resp.Value{Text: fmt.Sprintf("%s@%.0f", element.Elems[0].Text, lon)}
		}
		words = append(words, observed(command, element)...)
	}
	if command == "NEARBY" || command == "SMEMBERS" {
		slices.Sort(words)
	}
	return words
}

// An operation is one command, or several that are sent as a transaction or a script.
type operation [][]string

func storeModel() porcupine.Model {
	return porcupine.Model{
		Init: func() any {
			return plainStore{"a": {"0"}, "b": {"0"}, "c": {"0"}, "s1": {"x", "y"}, "s2": {"z"}}
		},
		Step: func(state, input, output any) (bool, any) {
			next := maps.Clone(state.(plainStore))
			var words []string
			for _, args := range input.(operation) {
				words = append(words, next.run(args)...)
			}
			maps.DeleteFunc(next, func(_ string, list []string) bool { return len(list) == 0 })
			return slices.Equal(words, output.([]string)), next
		},
		Equal: func(a, b any) bool { return maps.EqualFunc(a.(plainStore), b.(plainStore), slices.Equal) },
	}
}

func (op operation) perform(c *resp.Client, inScript bool) (words []string, err error) {
	if len(op) == 1 && !inScript {
		reply, err := c.Do(op[0]...)
		return observed(op[0][0], reply), err
	}
	commands := slices.Concat(operation{{"MULTI"}}, op, operation{{"EXEC"}})
	if inScript {
		commands = operation{asScript(op)}
	}
	for _, args := range commands {
		c.Send(args...)
	}
	var reply resp.Value
	for err = c.Flush(); err == nil && len(commands) > 0; commands = commands[1:] {
		reply, err = c.Receive()
	}
	for i, element := range reply.Elems {
		words = append(words, observed(op[i][0], element)...)
	}
	return words, err
}

// recordHistory has each client perform random operations, in whose arguments # becomes a number used once.
func recordHistory(t *testing.T, clients []*resp.Client, seed uint64, produce production) []porcupine.Operation {
	const operationsEach = 60
	var clock atomic.Int64
	var group sync.WaitGroup
	histories := make([][]porcupine.Operation, len(clients))
	for id, c := range clients {
		group.Go(func() {
			r := rand.New(rand.NewPCG(seed, uint64(id)))
			for range operationsEach {
				line := strings.ReplaceAll(strings.Join(produce(r, nil), " "), "#", fmt.Sprint(clock.Add(1)))
				var op operation
				for command := range strings.SplitSeq(line, ";") {
					op = append(op, strings.Fields(command))
				}
				called := clock.Add(1)
				words, err := op.perform(c, r.IntN(3) == 0)
				if err != nil {
					t.Errorf("%s: %v", line, err)
					return
				}
				histories[id] = append(histories[id],
					porcupine.Operation{ClientId: id, Input: op, Call: called, Output: words, Return: clock.Add(1)})
			}
		})
	}
	group.Wait()
	return slices.Concat(histories...)
}

func TestConcurrentHistoriesAreLinearizable(t *testing.T) {
	t.Parallel()
	workloads := grammar{
		"strings": "MSET (a # b # | b # c # | c # a #) | MGET a b c | MSET a # ; MGET b c ; MSET c #",
		"sets":    "3: SMOVE (s1|s2|s3) (s1|s2|s3) (x|y|z) | SMEMBERS s1 s2 s3 | SMEMBERS s1 ; SMEMBERS s2",
		"lists": "3: RPUSH (l1|l2) # | 4: BLPOP (l1 l2 | l2 l1) 0.002 | 2: BLMOVE (l1 l2 | l2 l1) LEFT RIGHT 0.002 | " +
			"RPUSH l1 # ; BLPOP l2 l1 0",
		"geo": "4: GEOUPDATE geo <point> | 2: GEOADD geo <point> [<point>] | ZREM geo (p|q|r) | " +
			"4: NEARBY geo 10 10 300 km WITHCOORD",
		"point": "(10|11|12|14) 10 (p|q|r)",
		"one":   "<sets> | <geo> | MSET a # b # | MGET a b",
		"mixed": "<one> [; <one>]",
	}
	server := startNinegrid(t)
	var clients []*resp.Client
	for range 5 {
		clients = append(clients, dial(t, server.Addr))
	}
	// Far from the query, these make the geo key large enough to take writes in parallel.
	crowd := []string{"GEOADD", "geo"}
	for i := range 20_000 {
		crowd = append(crowd, fmt.Sprint(30+float64(i%200)/2), fmt.Sprint(float64(i/200)/2), fmt.Sprint(i))
	}
	mustDo(t, clients[0], crowd...)
	for _, name := range []string{"strings", "sets", "lists", "geo", "mixed"} {
		t.Run(name, func(t *testing.T) {
			produce := workloads.compile("<" + name + ">")
			for seed := range uint64(8) {
				for _, line := range []string{
					"DEL s1 s2 s3 l1 l2", "ZREM geo p q r", "MSET a 0 b 0 c 0", "SADD s1 x y", "SADD s2 z",
				} {
					mustDo(t, clients[0], strings.Fields(line)...)
				}
				history := recordHistory(t, clients, seed, produce)
				if result := porcupine.CheckOperationsTimeout(storeModel(), history, waitTimeout); result != porcupine.Ok {
					t.Fatalf("seed %d: the history is %s:\n%v", seed, result, history)
				}
			}
		})
	}
}

func TestTheModelRefusesATornWrite(t *testing.T) {
	history := []porcupine.Operation{
		{Input: operation{{"MSET", "a", "1", "b", "1"}}, Call: 1, Output: []string{"OK"}, Return: 4},
		{ClientId: 1, Input: operation{{"MGET", "a", "b"}}, Call: 2, Output: []string{"1", "0"}, Return: 3},
	}
	if porcupine.CheckOperations(storeModel(), history) {
		t.Error("half of an MSET was seen, and the history passed")
	}
}
