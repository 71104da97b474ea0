package bench

import (
	"strconv"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// opening encodes the first arguments of a command that has more to come, so that a source only adds what varies.
func opening(more int, args ...string) []byte {
	return appendStrings([]byte("*"+strconv.Itoa(len(args)+more)+"\r\n"), args...)
}

func appendStrings(out []byte, args ...string) []byte {
	whole := resp.AppendCommand(nil, args...)
	return append(out, whole[len("*\r\n")+len(strconv.Itoa(len(args))):]...)
}

// appendNumber appends n, divided by ten to the power of decimals, as an argument. It fills a buffer from the right.
func appendNumber(out []byte, n, decimals int) []byte {
	var text [32]byte
	end := len(text) - copy(text[len(text)-2:], "\r\n")
	at := end
	for digits, rest := 0, uint64(max(n, -n)); rest > 0 || digits <= decimals; digits, rest = digits+1, rest/10 {
		if digits == decimals && decimals > 0 {
			at--
			text[at] = '.'
		}
		at--
		text[at] = '0' + byte(rest%10)
	}
	if n < 0 {
		at--
		text[at] = '-'
	}
	size := byte(end - at)
	if out = append(out, '$'); size >= 10 {
		out = append(out, '0'+size/10)
	}
	return append(append(out, '0'+size%10, '\r', '\n'), text[at:]...)
}
