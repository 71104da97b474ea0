package integration

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/internal/resp"
)

const stepsInARound = 250

// A scripted is one command of a round, with the way to compare its replies.
type scripted struct {
	args []string
	same func(args []string, ours, theirs resp.Value) bool
}

func (cmd scripted) String() string {
	words := slices.Clone(cmd.args)
	for i, word := range words {
		if quoted := resp.Quote(word); word == "" || strings.Contains(word, " ") || len(quoted) > len(word)+2 {
			words[i] = quoted
		}
	}
	return strings.Join(words, " ")
}

// A step is a command or a whole transaction.
type step []scripted

func fixedCommand(args ...string) scripted { return scripted{args: args} }

type compiledGenerator struct {
	generator
	produce, key production
}

// A scriptAuthor writes the rounds of some families.
type scriptAuthor struct {
	opening    step
	generators []*compiledGenerator
	junk       production
	r          *rand.Rand
}

func newScriptAuthor(all, chosen []diffFamily) *scriptAuthor {
	a := &scriptAuthor{
		opening: step{fixedCommand("FLUSHALL"), fixedCommand("SELECT", "0")},
		junk:    commonGrammar().compile(`<notint> | nan | junk`),
	}
	var public []string
	for _, family := range all {
		if !family.private {
			public = append(public, family.name+":<keynumber>")
		}
		for _, line := range family.seed {
			a.opening = append(a.opening, fixedCommand(strings.Fields(line)...))
		}
	}
	for _, family := range chosen {
		g := commonGrammar()
		g["keynumber"], g["anykey"] = "2: 0 | 2: 1 | 2 | 3", strings.Join(public, " | ")
		g["key"] = fmt.Sprintf("20: %s:<keynumber> | <anykey>", family.name)
		maps.Copy(g, family.grammar)
		key := g.compile("<key>")
		for _, gen := range family.generators {
			compiled := &compiledGenerator{gen, g.compile(gen.pattern), key}
			a.generators = append(a.generators, slices.Repeat([]*compiledGenerator{compiled}, max(gen.weight, 1))...)
		}
	}
	return a
}

func (a *scriptAuthor) write(seed uint64, protocol string) []step {
	a.r = rand.New(rand.NewPCG(seed, uint64(protocol[0])))
	script := []step{a.opening}
	for range stepsInARound {
		if g := pickOne(a.r, a.generators); g.blocks || a.r.IntN(20) == 0 {
			script = append(script, a.transaction(g))
		} else {
			script = append(script, a.command(g))
		}
	}
	return script
}

func (a *scriptAuthor) transaction(first *compiledGenerator) (s step) {
	if g := pickOne(a.r, a.generators); a.r.IntN(2) == 0 && !g.blocks && !g.unwatched {
		s = append(step{fixedCommand(g.key(a.r, g.key(a.r, []string{"WATCH"}))...)}, a.command(g)...)
	}
	s = append(append(s, fixedCommand("MULTI")), a.command(first)...)
	for range a.r.IntN(3) {
		s = append(s, a.command(pickOne(a.r, a.generators))...)
	}
	if a.r.IntN(20) == 0 {
		return append(s, fixedCommand("DISCARD"))
	}
	return append(s, fixedCommand("EXEC"))
}

func (a *scriptAuthor) command(g *compiledGenerator) step {
	for {
		args := g.produce(a.r, nil)
		if !g.intact && a.r.IntN(10) == 0 {
			args = a.damage(args)
		}
		if g.skip != nil && g.skip(args) {
			continue
		}
		s := step{{args, g.same}}
		if g.same == nil && a.r.IntN(8) == 0 {
			s[0].args = throughLua(a.r, args)
		}
		if g.before != nil {
			s = step{fixedCommand(g.before...), s[0]}
		}
		if g.after != nil {
			if repair := g.after(args); repair != nil {
				s = append(s, scripted{repair, sameKind})
			}
		}
		return s
	}
}

func (a *scriptAuthor) damage(args []string) []string {
	if len(args) == 1 {
		return a.junk(a.r, args)
	}
	i, j := 1+a.r.IntN(len(args)-1), 1+a.r.IntN(len(args)-1)
	switch a.r.IntN(7) {
	case 0:
		return slices.Delete(args, i, i+1)
	case 1:
		return args[:i]
	case 2:
		return slices.Insert(args, i, args[i])
	case 3:
		return a.junk(a.r, args)
	case 4:
		args[i], args[j] = args[j], args[i]
	case 5:
		args[i] = a.junk(a.r, nil)[0]
	default:
		for i, arg := range args {
			if !strings.ContainsFunc(arg, func(c rune) bool { return c < 'A' || c > 'Z' }) {
				args[i] = strings.ToLower(arg)
			}
		}
	}
	return args
}
