package rules

import (
	"log/slog"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/client"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/acl"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// Server is what rules need of the server to run by themselves.
type Server interface {
	Settings() *config.Settings
	Table() *call.Table
	Logger() *slog.Logger
	// UserNamed returns nil for a user who does not exist.
	UserNamed(name string) *acl.User
	NewWorker(db int) Worker
}

// A Worker runs commands for one goroutine that serves no client.
type Worker interface {
	call.Nested
	Tx() *engine.Tx
	// MayWrite says why a client could not run that write now, if there is a reason. The command's keys are held. In a
	// cluster it confines the transaction to their slot.
	MayWrite(sp *call.Spec, args [][]byte) error
	// ActAs gives later commands the rights of a user.
	ActAs(*acl.User)
	// MakeRoom evicts keys before commands that may add data, or says that it cannot. No key is held.
	MakeRoom() error
	// EndBatch releases the keys.
	EndBatch()
}

// Session is what the RULE commands need of the caller's connection.
type Session interface {
	Client() *client.Client
	Rules() *Runners
	// Nest returns a way to run commands within this one, with the caller's rights.
	Nest() call.Nested
}

// A commandReader lets a rule's expressions read data, by running commands.
type commandReader struct {
	commands call.Nested
	table    *call.Table
}

// Read implements rule.Reader. It returns engine.ErrRelock for a key that is not held.
func (r *commandReader) Read(command ...string) (text string, found bool, err error) {
	args := call.BytesOf(command)
	sp, err := r.table.Resolve(args)
	if err == nil {
		err = r.commands.Admit(sp, args)
	}
	if err == nil {
		err = r.commands.Attempt()
	}
	if err != nil {
		return "", false, err
	}
	reply, err := r.commands.Reply()
	if len(reply.Elems) == 1 {
		reply = reply.Elems[0]
	}
	return reply.Text, reply.Kind != resp.KindNull && reply.Kind != resp.KindArray, err
}
