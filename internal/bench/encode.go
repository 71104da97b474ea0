package bench

import (
	"slices"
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

// appendNumber appends n, divided by ten to the power of decimals, as an argument. It writes the digits in place:
// a copy of them would have to wait for every earlier write to reach the cache.
func appendNumber(out []byte, n, decimals int) []byte {
	rest, size := uint64(max(n, -n)), 1
	for limit := uint64(10); rest >= limit; limit *= 10 {
		size++
	}
	if decimals > 0 {
		size = max(size, decimals+1) + len(".")
	}
	sign := 0
	if n < 0 {
		sign = len("-")
	}
	if out = append(out, '$'); sign+size >= 10 {
		out = append(out, '0'+byte(sign+size)/10)
	}
	out = append(out, '0'+byte(sign+size)%10, '\r', '\n', '-')
	start := len(out) - 1 + sign
	out = slices.Grow(out, size)[:start+size]
	for at, point := size-1, size-1-decimals; at >= 0; at-- {
		if at == point && decimals > 0 {
			out[start+at] = '.'
		} else {
			out[start+at], rest = '0'+byte(rest%10), rest/10
		}
	}
	return append(out, '\r', '\n')
}
