package glob

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestEdgesOfTheSyntax(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{"", "", true}, {"*", "", true}, {"**", "", false}, {"", "a", false}, {"a**", "a", true},
		{"?", "é", false}, {"??", "é", true}, {"\xff*", "\xff\x00", true},
		{"[c-a]", "b", true}, {"[ab", "b", true}, {"[", "[", false}, {"[^", "x", true}, {"[]", "]", false},
		{`[\]]`, "]", true}, {"[a-]", "^", true}, {"[*]", "a", false}, {`a\`, `a\`, true}, {`\*`, "a", false},
		{"a*a", "a", false},
	} {
		if got := Match(c.pattern, c.text); got != c.want {
			t.Errorf("Match(%q, %q) = %v", c.pattern, c.text, got)
		}
	}
	if !MatchFold("MAX[L-N]*", "maxMemory") || MatchFold("É", "é") {
		t.Error("MatchFold must fold ASCII, and only ASCII")
	}
}

func TestAgreesWithRegexp(t *testing.T) {
	elements := [][2]string{
		{"a", "a"}, {"b", "b"}, {"*", ".*"}, {"*", ".*"}, {"?", "."}, {"[a-b]", "[ab]"}, {"[^a]", "[^a]"}, {`\*`, `\*`},
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var pattern, expr string
		for range rng.IntN(7) {
			e := elements[rng.IntN(len(elements))]
			pattern, expr = pattern+e[0], expr+e[1]
		}
		re := regexp.MustCompile("^" + expr + "$")
		for text := "a"; len(text) < 9; text += string("ab*"[rng.IntN(3)]) {
			if got := Match(pattern, text); got != re.MatchString(text) {
				t.Fatalf("Match(%q, %q) = %v", pattern, text, got)
			}
		}
	}
}

func TestManyStarsDoNotBacktrack(t *testing.T) {
	text := strings.Repeat("a", 1<<20)
	for _, pattern := range []string{strings.Repeat("a*", 1<<18) + "b", strings.Repeat("*?", 1<<18) + "b*", "*" + text[:1<<19] + "b*"} {
		if Match(pattern, text) {
			t.Errorf("%.20q... matched", pattern)
		}
	}
}

func FuzzMatch(f *testing.F) {
	f.Add(`a*[^b-\`, "abc")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if Match(pattern, text) && text != "" && !Match("*"+pattern, "x"+text) {
			t.Errorf("%q matches %q, but not behind a star", pattern, text)
		}
	})
}
