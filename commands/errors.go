package commands

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ninegrid/ninegrid/engine"
)

// A replyError is the whole text of an error reply, its code included. Any other error is sent after "ERR".
type replyError string

func (e replyError) Error() string { return string(e) }

// The errors that several families share. Clients match on Redis's texts.
const (
	errSyntax      replyError = "ERR syntax error"
	errNotInteger  replyError = "ERR value is not an integer or out of range"
	errNotFloat    replyError = "ERR value is not a valid float"
	errNotPositive replyError = "ERR value is out of range, must be positive"
	errNoSuchKey   replyError = "ERR no such key"
	errWrongType   replyError = "WRONGTYPE Operation against a key holding the wrong kind of value"
	errLoading     replyError = "LOADING Redis is loading the dataset in memory"
	errInternal    replyError = "ERR internal error; the server's log has the details"
)

// errorf makes an error with the code ERR.
func errorf(format string, args ...any) error {
	return replyError("ERR " + fmt.Sprintf(format, args...))
}

func wrongArity(sp *spec) error {
	return errorf("wrong number of arguments for '%s' command", sp.fullName)
}

func replyText(err error) string {
	if errors.Is(err, engine.ErrWrongType) {
		return string(errWrongType)
	}
	if text, ok := errors.AsType[replyError](err); ok {
		return string(text)
	}
	return "ERR " + err.Error()
}

// subcommandSyntax is Redis's error for a subcommand whose arity passed the table's check but is still wrong.
func subcommandSyntax(c *call) error {
	return errorf("unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.",
		excerpt(c.args[1]), strings.ToUpper(c.spec.parent.name))
}
