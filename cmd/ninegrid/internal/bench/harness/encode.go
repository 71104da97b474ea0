package harness

import (
	"strconv"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// CommandPrefix encodes the first arguments of a command that has more to come, so that a source only adds what varies.
func CommandPrefix(more int, args ...string) []byte {
	return AppendStrings([]byte("*"+strconv.Itoa(len(args)+more)+"\r\n"), args...)
}

// AppendStrings appends arguments to a command that CommandPrefix began.
func AppendStrings(out []byte, args ...string) []byte {
	whole := resp.AppendCommand(nil, args...)
	return append(out, whole[len("*\r\n")+len(strconv.Itoa(len(args))):]...)
}

// AppendNumber appends n, divided by ten to the power of decimals, as an argument.
func AppendNumber(out []byte, n, decimals int) []byte {
	w := resp.Writer{Buf: out}
	w.Fixed(int64(n), decimals)
	return w.Buf
}
