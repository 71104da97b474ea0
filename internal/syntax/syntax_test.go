package syntax

import (
	"strings"
	"testing"
)

// shape spells arguments without ambiguity: TOKEN:value, {block}, <choices>, ? for optional, + for multiple, and
// ++ where the token repeats too.
func shape(args []Arg) string {
	var words []string
	for _, a := range args {
		word := a.Name
		switch a.Type {
		case Block:
			word = "{" + shape(a.Args) + "}"
		case OneOf:
			word = "<" + shape(a.Args) + ">"
		}
		if a.Type == PureToken {
			word = a.Token
		} else if a.Token != "" {
			word = a.Token + ":" + word
		}
		for i, set := range []bool{a.Optional, a.Multiple, a.MultipleToken} {
			if set {
				word += "?++"[i : i+1]
			}
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestParse(t *testing.T) {
	for line, want := range map[string]string{
		"":                                     "",
		"key [key ...] timeout":                "key+ timeout",
		"key [NX|XX] [EX seconds|KEEPTTL]":     "key <NX XX>? <EX:seconds KEEPTTL>?",
		"key field value [field value ...]":    "key {field value}+",
		"[FIELDS n f v [f v ...]]":             "{FIELDS:n {f v}+}?",
		"key <LEFT | RIGHT> (a|B c d)":         "key <LEFT RIGHT> <a {B:c d}>",
		"[GET pattern [GET pattern ...]]":      "GET:pattern?++",
		"[WEIGHTS weight [weight ...]]":        "WEIGHTS:weight?+",
		"[channel [channel ...]]":              "channel?+",
		"[section ...]":                        "section?+",
		"[WHERE field op value]...":            "{WHERE:field op value}?+",
		"[AGGREGATE <SUM|MIN>] [count [WITH]]": "AGGREGATE:<SUM MIN>? {count WITH?}?",
		"<MAXLEN|MINID> [=|~] n <*|id>":        "<MAXLEN MINID> <= ~>? n <* id>",
		"STREAMS key [key ...] id [id ...]":    "STREAMS:key+ id+",
		"ON|OFF":                               "<ON OFF>",
	} {
		if args, err := Parse(line); err != nil || shape(args) != want {
			t.Errorf("%q: got %q, %v; want %q", line, shape(args), err, want)
		}
	}
}

func TestMalformedLinesAreRefused(t *testing.T) {
	for _, line := range []string{"[a", "a]", "<a)", "[]", "[a|]", "... a", "|a"} {
		if _, err := Parse(line); err == nil {
			t.Errorf("%q was accepted", line)
		}
	}
}
