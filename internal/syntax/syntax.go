// Package syntax reads a command's syntax line into the arguments that COMMAND DOCS reports.
//
// A line is a run of words and groups. A word in capitals, or a sign such as * or =, is typed as it stands; any other
// names a value. [a|b] is optional, <a|b> and (a|b) are required, and "..." repeats what precedes it.
package syntax

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Type is the type of an Arg, as COMMAND DOCS spells it.
type Type string

// The types of argument.
const (
	String    Type = "string"
	Integer   Type = "integer"
	Double    Type = "double"
	Key       Type = "key"
	Pattern   Type = "pattern"
	PureToken Type = "pure-token"
	OneOf     Type = "oneof"
	Block     Type = "block"
)

// An Arg is a value, a keyword or a group.
type Arg struct {
	Name string
	Type Type
	// Token is the keyword that comes first, if any.
	Token    string
	Optional bool
	Multiple bool
	// MultipleToken says that Token is repeated with each value.
	MultipleToken bool
	// Args are the parts of a Block, or the choices of a OneOf.
	Args []Arg
}

// Flags returns the flags as COMMAND DOCS spells them.
func (a Arg) Flags() (flags []string) {
	if a.Optional {
		flags = append(flags, "optional")
	}
	if a.Multiple {
		flags = append(flags, "multiple")
	}
	if a.MultipleToken {
		flags = append(flags, "multiple_token")
	}
	return flags
}

const ellipsis = "..."

// Parse reads a syntax line that does not include the command's name.
func Parse(line string) ([]Arg, error) {
	var spaced []string
	for _, mark := range []string{"[", "]", "<", ">", "(", ")", "|", ellipsis} {
		spaced = append(spaced, mark, " "+mark+" ")
	}
	p := parser{words: strings.Fields(strings.NewReplacer(spaced...).Replace(line))}
	if len(p.words) == 0 {
		return nil, nil
	}
	choices, err := p.choices("")
	switch {
	case err != nil:
		return nil, fmt.Errorf("syntax %q: %w", line, err)
	case len(choices) == 1:
		return choices[0].args, nil
	}
	return []Arg{oneOf(choices)}, nil
}

type parser struct{ words []string }

// A sequence is one choice of a group.
type sequence struct {
	args    []Arg
	repeats bool // it ended in an ellipsis that stands for all of it
}

// next returns "" at the end.
func (p *parser) next() (word string) {
	if len(p.words) > 0 {
		word, p.words = p.words[0], p.words[1:]
	}
	return word
}

// choices reads sequences that bars divide, up to the closing mark.
func (p *parser) choices(closer string) ([]sequence, error) {
	choices := make([]sequence, 1)
	for {
		current := &choices[len(choices)-1]
		switch word := p.next(); {
		case (word == closer || word == "|" || word == ellipsis) && len(current.args) == 0:
			return nil, fmt.Errorf("nothing before %q", word)
		case word == closer:
			current.args = bindTokens(current.args)
			return choices, nil
		case word == "|":
			current.args = bindTokens(current.args)
			choices = append(choices, sequence{})
		case word == ellipsis && closer == "]" && len(p.words) > 0 && p.words[0] == closer:
			current.repeats = true
		case word == ellipsis:
			last := &current.args[len(current.args)-1]
			*last = repeated(*last)
		case word == "[" || word == "<" || word == "(":
			inner, err := p.choices(map[string]string{"[": "]", "<": ">", "(": ")"}[word])
			if err != nil {
				return nil, err
			}
			current.addGroup(inner, word == "[")
		case word == "" || word == "]" || word == ">" || word == ")":
			return nil, fmt.Errorf("expected %q, found %q", closer, word)
		default:
			current.args = append(current.args, wordArg(word))
		}
	}
}

// addGroup appends a group, unless it is the "[a b ...]" that repeats the "a b" before it.
func (s *sequence) addGroup(choices []sequence, optional bool) {
	if only := choices[0]; len(choices) == 1 && only.repeats {
		for from := len(s.args) - 1; from >= 0; from-- {
			if tail := bindTokens(s.args[from:]); slices.EqualFunc(tail, only.args, sameArg) {
				s.args = append(s.args[:from], repeated(block(tail)))
				return
			}
		}
	}
	group := oneOf(choices)
	group.Optional = group.Optional || optional
	if choices[len(choices)-1].repeats {
		group = repeated(group)
	}
	s.args = append(s.args, group)
}

func repeated(a Arg) Arg {
	a.Multiple, a.MultipleToken = true, a.Token != "" && a.Type != PureToken
	return a
}

func sameArg(a, b Arg) bool {
	return a.Name == b.Name && a.Token == b.Token && slices.EqualFunc(a.Args, b.Args, sameArg)
}

// bindTokens makes each required keyword the Token of the required value that follows it.
func bindTokens(args []Arg) []Arg {
	var bound []Arg
	for _, a := range args {
		if n := len(bound) - 1; n >= 0 && bound[n].Type == PureToken && !bound[n].Optional && !bound[n].Multiple &&
			a.Token == "" && !a.Optional {
			a.Token, bound = bound[n].Token, bound[:n]
		}
		bound = append(bound, a)
	}
	return bound
}

func block(args []Arg) Arg {
	if len(args) == 1 {
		return args[0]
	}
	return Arg{Name: args[0].Name + "-block", Type: Block, Args: slices.Clone(args)}
}

func oneOf(choices []sequence) Arg {
	if len(choices) == 1 {
		return block(choices[0].args)
	}
	group := Arg{Name: choices[0].args[0].Name + "-choice", Type: OneOf}
	for _, choice := range choices {
		group.Args = append(group.Args, block(choice.args))
	}
	return group
}

func wordArg(word string) Arg {
	if !strings.ContainsFunc(word, unicode.IsLower) {
		return Arg{Name: strings.ToLower(word), Type: PureToken, Token: word}
	}
	return Arg{Name: word, Type: valueType(word)}
}

// valueType tells a value's type from the names that syntax lines use. Clients use it only to place their hints.
func valueType(name string) Type {
	switch name {
	case "key", "key1", "key2", "newkey", "destkey", "sourcekey", "source", "destination", "src", "dst":
		return Key
	case "pattern":
		return Pattern
	case "n", "count", "numkeys", "seconds", "milliseconds", "index", "db", "cursor", "precision", "protover":
		return Integer
	case "lon", "lat", "longitude", "latitude", "radius", "width", "height", "score", "weight":
		return Double
	}
	return String
}
