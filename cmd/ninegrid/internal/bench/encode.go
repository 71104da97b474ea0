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

// appendNumber appends n, divided by ten to the power of decimals, as an argument.
func appendNumber(out []byte, n, decimals int) []byte {
	w := resp.Writer{Buf: out}
	w.Fixed(int64(n), decimals)
	return w.Buf
}
