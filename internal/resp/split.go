package resp

import (
	"encoding/hex"
	"errors"
	"slices"
	"strings"
)

// errUnbalancedQuotes reports a quote that is not closed, or is closed in the middle of a word.
var errUnbalancedQuotes = errors.New("unbalanced quotes")

// Split cuts a line into words as Redis does for inline commands and configuration files. Double quotes take the
// escapes \n, \r, \t, \b, \a and \xHH; single quotes take only \'.
func Split(line string) ([]string, error) {
	words, _, err := appendWords(nil, nil, []byte(line))
	if err != nil {
		return nil, err
	}
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return texts, nil
}

// appendWords appends the words of line to words. They all lie in store, which is overwritten and returned.
func appendWords(words [][]byte, store, line []byte) ([][]byte, []byte, error) {
	store = slices.Grow(store[:0], len(line)) // unquoting never lengthens, so store does not move below
	for {
		for len(line) > 0 && isSpace(line[0]) {
			line = line[1:]
		}
		if len(line) == 0 {
			return words, store, nil
		}
		start := len(store)
		for len(line) > 0 && !isSpace(line[0]) && line[0] != '"' && line[0] != '\'' {
			store, line = append(store, line[0]), line[1:]
		}
		if len(line) > 0 && !isSpace(line[0]) {
			var closed bool
			store, line, closed = appendUnquoted(store, line[0], line[1:])
			if !closed {
				return words, store, errUnbalancedQuotes
			}
		}
		words = append(words, store[start:len(store):len(store)])
	}
}

// appendUnquoted copies text up to the closing quote, which must end the word, and returns what follows it.
func appendUnquoted(store []byte, quote byte, text []byte) (_, rest []byte, closed bool) {
	for len(text) > 0 {
		c, width := text[0], 1
		switch {
		case c == quote:
			return store, text[1:], len(text) == 1 || isSpace(text[1])
		case c != '\\' || len(text) == 1:
		case quote == '"':
			c, width = unescape(text)
		case text[1] == '\'':
			c, width = '\'', 2
		}
		store, text = append(store, c), text[width:]
	}
	return store, nil, false
}

// The letters that may follow a backslash, and the bytes that they stand for.
const (
	escapeLetters = "nrtba"
	escapedBytes  = "\n\r\t\b\a"
)

func unescape(text []byte) (c byte, width int) {
	if text[1] == 'x' && len(text) >= 4 {
		var decoded [1]byte
		if _, err := hex.Decode(decoded[:], text[2:4]); err == nil {
			return decoded[0], 4
		}
	}
	if i := strings.IndexByte(escapeLetters, text[1]); i >= 0 {
		return escapedBytes[i], 2
	}
	return text[1], 2
}

func isSpace(c byte) bool { return c == ' ' || (c >= '\t' && c <= '\r') }

// Quote returns text in double quotes and printable ASCII, as redis-cli and MONITOR show it. Split reads it back.
func Quote(text string) string { return string(AppendQuoted(nil, text)) }

// AppendQuoted appends what Quote returns.
func AppendQuoted[T string | []byte](b []byte, text T) []byte {
	b = append(b, '"')
	for i := range len(text) {
		c := text[i]
		switch escape := strings.IndexByte(escapedBytes, c); {
		case c == '"' || c == '\\':
			b = append(b, '\\', c)
		case escape >= 0:
			b = append(b, '\\', escapeLetters[escape])
		case c < ' ' || c > '~':
			b = hex.AppendEncode(append(b, '\\', 'x'), []byte{c})
		default:
			b = append(b, c)
		}
	}
	return append(b, '"')
}
