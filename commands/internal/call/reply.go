package call

import "github.com/ninegrid/ninegrid/internal/resp"

// WriteStrings writes strings inside an aggregate that has been started.
func WriteStrings(out *resp.Writer, fields ...string) {
	for _, field := range fields {
		out.BulkString(field)
	}
}

// WriteStringArray writes an array of strings.
func WriteStringArray(out *resp.Writer, texts []string) {
	out.Array(len(texts))
	WriteStrings(out, texts...)
}

func (c *Call) LabelledInt(label string, n int64) {
	c.Out.BulkString(label)
	c.Out.Int(n)
}

func StringsOf(args [][]byte) []string {
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = string(arg)
	}
	return texts
}

func BytesOf(words []string) [][]byte {
	args := make([][]byte, len(words))
	for i, word := range words {
		args[i] = []byte(word)
	}
	return args
}

// ReplyEncoded adds a part of a reply that has been spelled already.
func (c *Call) ReplyEncoded(part []byte) {
	if c.Out.Reserve(len(part)) {
		c.Out.Buf = append(c.Out.Buf, part...)
	}
}

// OKOrErr spells a status as INFO does.
func OKOrErr(failed bool) string {
	if failed {
		return "err"
	}
	return "ok"
}
