package call

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ninegrid/ninegrid/engine"
)

// An Error is the whole text of an error reply, its code included. Any other error is sent after "ERR".
type Error string

func (e Error) Error() string { return string(e) }

// The errors that several families share. Clients match on Redis's texts.
const (
	ErrSyntax        Error = "ERR syntax error"
	ErrNotInteger    Error = "ERR value is not an integer or out of range"
	ErrNotFloat      Error = "ERR value is not a valid float"
	ErrNotPositive   Error = "ERR value is out of range, must be positive"
	ErrNoSuchKey     Error = "ERR no such key"
	ErrStringTooLong Error = "ERR string exceeds maximum allowed size (proto-max-bulk-len)"
	ErrIncrOverflow  Error = "ERR increment or decrement would overflow"
	ErrIncrNotFinite Error = "ERR increment would produce NaN or Infinity"
	ErrWrongType     Error = "WRONGTYPE Operation against a key holding the wrong kind of value"
	ErrLoading       Error = "LOADING Redis is loading the dataset in memory"
	ErrInternal      Error = "ERR internal error; the server's log has the details"
)

// Errorf makes an error with the code ERR.
func Errorf(format string, args ...any) error {
	return Error("ERR " + fmt.Sprintf(format, args...))
}

func WrongArity(sp *Spec) error {
	return Errorf("wrong number of arguments for '%s' command", sp.FullName)
}

func ReplyText(err error) string {
	if errors.Is(err, engine.ErrWrongType) {
		return string(ErrWrongType)
	}
	if text, ok := errors.AsType[Error](err); ok {
		return string(text)
	}
	return "ERR " + err.Error()
}

// SubcommandSyntax is Redis's error for a subcommand whose arity passed the table's check but is still wrong.
func SubcommandSyntax(c *Call) error {
	return Errorf("unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.",
		Excerpt(c.Args[1]), strings.ToUpper(c.Spec.Parent.Name))
}

// ErrNotInTransaction refuses a command inside MULTI.
const ErrNotInTransaction Error = "ERR Command not allowed inside a transaction"
