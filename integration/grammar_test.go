package integration

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A grammar turns patterns into random arguments. Its values are the patterns that its names stand for.
//
//	WORD "(1" "\x00"   one argument; quoted as in Go if it is empty or holds a space, a bracket or a bar
//	<name>             what that name stands for, also inside an argument: "(<float>", <small>-<small>
//	a b | c            one of the alternatives; a prefix gives one more weight: 9: a | b
//	( a )  [ a ]       a group; a group half of the time
//	a...               one to three of a word or a group
//	#( a )             the number of arguments in a, and then they
type grammar map[string]string

// commonGrammar is what every family may use. <key> and <anykey> are added for each family.
func commonGrammar() grammar {
	return grammar{
		"word":  `30: (a|b|c|d|e) | 6: <small> | -1 | "" | "a b" | "\x00\xff\r\n" | ` + strings.Repeat("long", 40),
		"small": `0|1|2|3|4|5`,
		"index": `12: <small> | 8: (-1|-2|-3|-4|-5) | 2: (100|-100) | <extreme> | <notint>`,
		"count": `20: <small> | 2: 100 | 2: (-1|-2) | <extreme> | <notint>`,
		"extreme": `9223372036854775807 | 9223372036854775806 | -9223372036854775808 | -9223372036854775807 |
			4611686018427387904 | 2147483647 | 2147483648 | -2147483649 | 4294967296`,
		"notint": `"" | x | 1.5 | 01 | +1 | -0 | " 1" | "1 " | 1e2 | 9223372036854775808 | -9223372036854775809`,
		"float": `12: <small> | 8: (-1|0.5|-2.25|1.5|3e2|.5|+2) | 2: (inf|-inf|+inf) |
			2: (1e308|-1e308|5e-324|-0|9007199254740993|0.1) | <notfloat>`,
		"notfloat": `"" | x | nan | " 1" | "1 " | 1e | --1`,
		"timeout":  `20: (0|1|0.5) | -1 | -0.0001 | 1e300 | 9223372036854775807 | inf | <notfloat>`,
	}
}

// A production appends random arguments.
type production func(r *rand.Rand, args []string) []string

type patternParser struct {
	grammar
	tokens          []string
	token, embedded *regexp.Regexp
}

// compile panics on a malformed pattern. A name must not stand for itself.
func (g grammar) compile(pattern string) production {
	return patternParser{
		grammar:  g,
		token:    regexp.MustCompile(`"(?:\\.|[^"\\])*"|\.\.\.|#\(|[][()|]|(?:\.?[^][()|\s."])+`),
		embedded: regexp.MustCompile(`<[a-z]+>`),
	}.parse(pattern)
}

func (p patternParser) parse(pattern string) production {
	p.tokens = append(p.token.FindAllString(pattern, -1), "")
	return p.alternatives("")
}

func (p *patternParser) next() string {
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	return token
}

func (p *patternParser) alternatives(closer string) production {
	var choices []production
	for {
		weight := 1
		if digits, marked := strings.CutSuffix(p.tokens[0], ":"); marked {
			if n, err := strconv.Atoi(digits); err == nil {
				weight, p.tokens = n, p.tokens[1:]
			}
		}
		var parts []production
		for p.tokens[0] != "|" && p.tokens[0] != closer {
			parts = append(parts, p.repeated())
		}
		choices = append(choices, slices.Repeat([]production{sequenceOf(parts)}, weight)...)
		if p.next() == closer {
			return func(r *rand.Rand, args []string) []string { return pickOne(r, choices)(r, args) }
		}
	}
}

func pickOne[T any](r *rand.Rand, choices []T) T { return choices[r.IntN(len(choices))] }

func sequenceOf(parts []production) production {
	return func(r *rand.Rand, args []string) []string {
		for _, part := range parts {
			args = part(r, args)
		}
		return args
	}
}

func (p *patternParser) repeated() production {
	item := p.item()
	if p.tokens[0] != "..." {
		return item
	}
	p.next()
	return func(r *rand.Rand, args []string) []string {
		for range 1 + r.IntN(3) {
			args = item(r, args)
		}
		return args
	}
}

func (p *patternParser) item() production {
	switch token := p.next(); token {
	case "", ")", "]", "...":
		panic("a pattern is malformed before " + strings.Join(p.tokens, " "))
	case "(":
		return p.alternatives(")")
	case "[":
		choices := []production{p.alternatives("]"), sequenceOf(nil)}
		return func(r *rand.Rand, args []string) []string { return pickOne(r, choices)(r, args) }
	case "#(":
		inner := p.alternatives(")")
		return func(r *rand.Rand, args []string) []string {
			counted := inner(r, nil)
			return append(append(args, strconv.Itoa(len(counted))), counted...)
		}
	default:
		return p.word(token)
	}
}

func (p *patternParser) word(token string) production {
	if text, err := strconv.Unquote(token); err == nil {
		token = text
	}
	named := map[string]production{}
	for _, name := range p.embedded.FindAllString(token, -1) {
		pattern, known := p.grammar[strings.Trim(name, "<>")]
		if !known {
			panic("the grammar has no " + name)
		}
		named[name] = p.parse(pattern)
	}
	if whole := named[token]; whole != nil {
		return whole
	}
	return func(r *rand.Rand, args []string) []string {
		return append(args, p.embedded.ReplaceAllStringFunc(token, func(name string) string {
			return strings.Join(named[name](r, nil), "")
		}))
	}
}

func TestGrammarGivesAllThatAPatternAllows(t *testing.T) {
	produce := grammar{"n": "3: 1 | 2.5"}.compile(`A [ "(<n>" ] | B #( x... ) | <n> ""`)
	r, seen := rand.New(rand.NewPCG(1, 1)), []string{}
	for range 500 {
		seen = append(seen, strings.Join(produce(r, nil), ","))
	}
	slices.Sort(seen)
	const want = "1, 2.5, A A,(1 A,(2.5 B,1,x B,2,x,x B,3,x,x,x"
	if got := strings.Join(slices.Compact(seen), " "); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
