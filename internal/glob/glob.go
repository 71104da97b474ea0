// Package glob matches bytes against the patterns of KEYS, SCAN and PSUBSCRIBE.
//
// In a pattern * stands for any bytes, ? for one, [a-c] and [^x] for one of a class, and \ quotes the next byte.
// No pattern is malformed: an unclosed class runs to the end, and a final \ stands for itself.
package glob

import "strings"

// Match reports whether pattern matches all of text. It does not allocate. The stars cut a pattern into pieces of
// fixed width, each of which is placed once, as far left as it fits, so the cost is at worst the product of the
// two lengths. As in Redis, the empty text matches only "" and "*".
func Match(pattern, text string) bool {
	if pattern == "*" {
		return true
	}
	if text == "" {
		return pattern == ""
	}
	head, rest := cut(pattern)
	if !head.starts(text) {
		return false
	}
	text = text[head.width:]
	for rest != "" {
		var next piece
		next, rest = cut(rest[1:])
		if rest == "" {
			return next.width <= len(text) && next.starts(text[len(text)-next.width:])
		}
		at := next.index(text)
		if at < 0 {
			return false
		}
		text = text[at+next.width:]
	}
	return text == ""
}

// MatchFold is Match without regard to the case of ASCII letters.
func MatchFold(pattern, text string) bool { return Match(lower(pattern), lower(text)) }

// lower leaves bytes outside ASCII alone, which strings.ToLower would not.
func lower(s string) string {
	b := []byte(s)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] = c + 'a' - 'A'
		}
	}
	return string(b)
}

// A piece is a run of a pattern without a star. It matches exactly width bytes.
type piece struct {
	pattern string
	width   int
	literal bool
}

// cut splits pattern before its first star.
func cut(pattern string) (p piece, rest string) {
	p.literal = true
	i := 0
	for ; i < len(pattern) && pattern[i] != '*'; p.width++ {
		if c := pattern[i]; c != '?' && c != '[' && c != '\\' {
			i++
			continue
		}
		size, _ := step(pattern[i:], 0)
		p.literal = false
		i += size
	}
	p.pattern = pattern[:i]
	return p, pattern[i:]
}

func (p piece) starts(text string) bool {
	if p.literal {
		return strings.HasPrefix(text, p.pattern)
	}
	if len(text) < p.width {
		return false
	}
	for i, pattern := 0, p.pattern; pattern != ""; i++ {
		size, ok := step(pattern, text[i])
		if !ok {
			return false
		}
		pattern = pattern[size:]
	}
	return true
}

func (p piece) index(text string) int {
	if p.literal {
		return strings.Index(text, p.pattern)
	}
	for at := 0; at+p.width <= len(text); at++ {
		if p.starts(text[at:]) {
			return at
		}
	}
	return -1
}

// step matches c against the first element of pattern and returns that element's length.
func step(pattern string, c byte) (size int, ok bool) {
	switch {
	case pattern[0] == '?':
		return 1, true
	case pattern[0] == '[':
		return class(pattern, c)
	case pattern[0] == '\\' && len(pattern) > 1:
		return 2, pattern[1] == c
	}
	return 1, pattern[0] == c
}

func class(pattern string, c byte) (size int, ok bool) {
	i, negated := 1, strings.HasPrefix(pattern, "[^")
	if negated {
		i++
	}
	for i < len(pattern) {
		switch s := pattern[i:]; {
		case s[0] == ']':
			return i + 1, ok != negated
		case s[0] == '\\' && len(s) > 1:
			ok = ok || s[1] == c
			i += 2
		case len(s) > 2 && s[1] == '-':
			ok = ok || min(s[0], s[2]) <= c && c <= max(s[0], s[2])
			i += 3
		default:
			ok = ok || s[0] == c
			i++
		}
	}
	return i, ok != negated
}
