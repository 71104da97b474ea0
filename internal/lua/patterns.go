package lua

import "strings"

const (
	maxCaptures = 32
	// maxPatternDepth bounds the recursion of a matcher, which goes one deeper for each repetition and capture.
	maxPatternDepth = 5000

	noMatch = -1
	// A capture has one of these in place of its end.
	stillOpen, atPosition = -1, -2
)

// A matcher finds Lua's patterns by backtracking. That can take very long, so it counts its steps as instructions, which
// gopher-lua's matcher does not.
type matcher struct {
	L                *thread
	vm               *VM
	subject, pattern string
	anchored         bool

	start, end   int // of the match
	captures     [maxCaptures]struct{ start, end int }
	count, depth int
}

func newMatcher(L *thread, subject, pattern string) matcher {
	pattern, anchored := strings.CutPrefix(pattern, "^")
	return matcher{L: L, vm: vmOf(L), subject: subject, pattern: pattern, anchored: anchored}
}

// find looks for the first match that starts at from or later.
func (m *matcher) find(from int) bool {
	for m.start = from; m.start <= len(m.subject); m.start++ {
		m.count = 0
		m.end = m.match(m.start, 0)
		if m.end != noMatch || m.anchored {
			return m.end != noMatch
		}
	}
	return false
}

// capture returns one of the match's captures. The first is the whole match if the pattern has none.
func (m *matcher) capture(i int) value {
	if i == 0 && m.count == 0 {
		return m.vm.copyOf(m.subject[m.start:m.end])
	} else if i >= m.count {
		fail(m.L, "invalid capture index")
	}
	c := m.captures[i]
	switch c.end {
	case stillOpen:
		fail(m.L, "unfinished capture")
	case atPosition:
		return number(c.start + 1)
	}
	return m.vm.copyOf(m.subject[c.start:c.end])
}

func (m *matcher) pushCaptures() int {
	for i := range max(m.count, 1) {
		m.L.Push(m.capture(i))
	}
	return max(m.count, 1)
}

// match returns where the pattern from p on ends, if it matches the subject at s.
func (m *matcher) match(s, p int) int {
	m.depth++
	if m.depth > maxPatternDepth {
		fail(m.L, "pattern too complex")
	}
	for done := false; !done && s != noMatch && p < len(m.pattern); {
		m.vm.step()
		s, p, done = m.matchItem(s, p)
	}
	m.depth--
	return s
}

// matchItem passes one item of the pattern. If that takes trying the rest of the pattern too, it reports done.
func (m *matcher) matchItem(s, p int) (nextS, nextP int, done bool) {
	switch rest := m.pattern[p:]; {
	case strings.HasPrefix(rest, "()"):
		return m.openCapture(s, p+2, atPosition), 0, true
	case rest[0] == '(':
		return m.openCapture(s, p+1, stillOpen), 0, true
	case rest[0] == ')':
		return m.closeCapture(s, p+1), 0, true
	case rest == "$":
		return onlyIf(s == len(m.subject), s), 0, true
	case strings.HasPrefix(rest, "%b"):
		return m.balanced(s, rest[2:]), p + 4, false
	case strings.HasPrefix(rest, "%f"):
		if !strings.HasPrefix(rest, "%f[") {
			fail(m.L, "missing '[' after '%%f' in pattern")
		}
		set := m.classAt(p + 2)
		return onlyIf(!inClass(m.byteAt(s-1), set) && inClass(m.byteAt(s), set), s), p + 2 + len(set), false
	case len(rest) > 1 && rest[0] == '%' && isDigit(rest[1]):
		return m.repeated(s, int(rest[1])-'1'), p + 2, false
	}
	return m.matchClass(s, p)
}

func onlyIf(matches bool, s int) int {
	if matches {
		return s
	}
	return noMatch
}

// byteAt gives 0 outside the subject.
func (m *matcher) byteAt(s int) byte {
	if s < 0 || s >= len(m.subject) {
		return 0
	}
	return m.subject[s]
}

// matchClass is matchItem for a class of characters, with its quantifier if it has one.
func (m *matcher) matchClass(s, p int) (nextS, nextP int, done bool) {
	class := m.classAt(p)
	p += len(class)
	accepts := func(s int) bool {
		m.vm.step()
		return s < len(m.subject) && inClass(m.subject[s], class)
	}
	if p == len(m.pattern) || !strings.Contains("?*+-", m.pattern[p:p+1]) {
		return onlyIf(accepts(s), s+1), p, false
	}
	quantifier, longest := m.pattern[p], s
	if quantifier == '-' {
		end := m.match(s, p+1)
		for ; end == noMatch && accepts(s); s++ {
			end = m.match(s+1, p+1)
		}
		return end, 0, true
	}
	for accepts(longest) && (quantifier != '?' || longest == s) {
		longest++
	}
	if quantifier == '+' {
		s++
	}
	for ; longest >= s; longest-- {
		if end := m.match(longest, p+1); end != noMatch {
			return end, 0, true
		}
	}
	return noMatch, 0, true
}

func (m *matcher) openCapture(s, p, end int) int {
	if m.count == maxCaptures {
		fail(m.L, "too many captures")
	}
	m.captures[m.count].start, m.captures[m.count].end = s, end
	m.count++
	s = m.match(s, p)
	if s == noMatch {
		m.count--
	}
	return s
}

func (m *matcher) closeCapture(s, p int) int {
	for i := m.count - 1; i >= 0; i-- {
		if c := &m.captures[i]; c.end == stillOpen {
			c.end = s
			s = m.match(s, p)
			if s == noMatch {
				c.end = stillOpen
			}
			return s
		}
	}
	return fail(m.L, "invalid pattern capture")
}

// repeated matches the text of an earlier capture.
func (m *matcher) repeated(s, i int) int {
	if i < 0 || i >= m.count || m.captures[i].end == stillOpen {
		fail(m.L, "invalid capture index")
	}
	c := m.captures[i]
	return onlyIf(c.end != atPosition && strings.HasPrefix(m.subject[s:], m.subject[c.start:c.end]), s+c.end-c.start)
}

// balanced matches from the first byte of pair to the second that closes it.
func (m *matcher) balanced(s int, pair string) int {
	if len(pair) < 2 {
		fail(m.L, "unbalanced pattern")
	}
	if !strings.HasPrefix(m.subject[s:], pair[:1]) {
		return noMatch
	}
	for open, i := 1, s+1; i < len(m.subject); i++ {
		m.vm.step()
		switch m.subject[i] {
		case pair[1]:
			open--
		case pair[0]:
			open++
		}
		if open == 0 {
			return i + 1
		}
	}
	return noMatch
}

// classAt returns the part of the pattern that stands for one character: a byte, an escape or a set.
func (m *matcher) classAt(p int) string {
	rest := m.pattern[p:]
	switch rest[0] {
	case '%':
		if len(rest) == 1 {
			fail(m.L, "malformed pattern (ends with '%%')")
		}
		return rest[:2]
	case '[':
		first := len(rest) - len(strings.TrimPrefix(rest[1:], "^"))
		for i := first; i < len(rest); i++ {
			if rest[i] == '%' {
				i++
			} else if rest[i] == ']' && i > first {
				return rest[:i+1]
			}
		}
		fail(m.L, "malformed pattern (missing ']')")
	}
	return rest[:1]
}

func inClass(c byte, class string) bool {
	switch class[0] {
	case '.':
		return true
	case '%':
		return inEscape(c, class[1])
	case '[':
		set, negated := strings.CutPrefix(class[1:len(class)-1], "^")
		return inSet(c, set) != negated
	}
	return c == class[0]
}

func inSet(c byte, set string) (found bool) {
	for set != "" && !found {
		switch {
		case set[0] == '%' && len(set) > 1:
			found, set = inEscape(c, set[1]), set[2:]
		case len(set) > 2 && set[1] == '-':
			found, set = set[0] <= c && c <= set[2], set[3:]
		default:
			found, set = set[0] == c, set[1:]
		}
	}
	return found
}

func isDigit(c byte) bool  { return c-'0' < 10 }
func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

// inEscape tests a byte against %letter. A capital stands for the complement.
func inEscape(c, letter byte) bool {
	if !isLetter(letter) {
		return c == letter
	}
	var in bool
	switch letter | 0x20 {
	case 'a':
		in = isLetter(c)
	case 'c':
		in = c < ' ' || c == 0x7f
	case 'd':
		in = isDigit(c)
	case 'l':
		in = c-'a' < 26
	case 'p':
		in = ' ' < c && c < 0x7f && !isLetter(c) && !isDigit(c)
	case 's':
		in = strings.IndexByte(spaces, c) >= 0
	case 'u':
		in = c-'A' < 26
	case 'w':
		in = isLetter(c) || isDigit(c)
	case 'x':
		in = isDigit(c) || (c|0x20)-'a' < 6
	case 'z':
		in = c == 0
	default:
		return c == letter
	}
	return in == (letter >= 'a')
}
