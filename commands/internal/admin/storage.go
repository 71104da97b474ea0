package admin

import (
	"errors"

	"github.com/ninegrid/ninegrid/commands/host"
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/internal/acl"
)

// Process is what the commands that save and stop the server need of it.
type Process interface {
	Host() host.Host
	Storage() host.Storage
	// Quit closes the caller's connection after this command.
	Quit()
	// ScriptBusy returns the error BUSY while a script keeps the server busy.
	ScriptBusy() error
}

// StorageFamily returns some rows of this package for the command table.
func StorageFamily() call.Family {
	const admin = call.FlagAdmin | call.FlagStale
	return call.Family{Group: "server", Specs: []call.Spec{
		{Name: "save", Arity: 1, Flags: admin | call.FlagNoMulti, Run: call.With(runSave),
			Summary: "Writes a snapshot and replies once it is on the disk. Other clients go on."},
		{Name: "bgsave", Arity: -1, Flags: admin, Run: call.With(runBGSave), Syntax: "[SCHEDULE]",
			Summary: "Starts a snapshot."},
		{Name: "bgrewriteaof", Arity: 1, Flags: admin, Run: call.With(runBGRewriteAOF),
			Summary: "Starts to replace the log with a snapshot."},
		{Name: "lastsave", Arity: 1, Flags: call.Anytime | call.FlagFast | call.FlagDangerous, Run: call.With(runLastSave),
			ACLCategories: acl.Admin | acl.Fast | acl.Dangerous,
			Summary:       "Returns the Unix time of the last snapshot, or of the start."},
		{Name: "shutdown", Arity: -1, Flags: admin | call.FlagLoading | call.FlagNoMulti | call.FlagAllowBusy,
			Run: call.With(runShutdown), Syntax: "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]", Summary: "Stops the server."},
	}}
}

func runSave(c *call.Call, srv Process) error {
	c.Tx.Release()
	if err := srv.Storage().Save(); err != nil {
		return err
	}
	c.Out.OK()
	return nil
}

func runBGSave(c *call.Call, srv Process) error {
	c.Accept("SCHEDULE") // a request always waits its turn
	if err := c.Done(); err != nil {
		return err
	}
	return replyStarted(c, srv.Storage().SaveInBackground(), "Background saving", "Background save")
}

func runBGRewriteAOF(c *call.Call, srv Process) error {
	const job = "Background append only file rewriting"
	return replyStarted(c, srv.Storage().Compact(), job, job)
}

func replyStarted(c *call.Call, err error, started, running string) error {
	if errors.Is(err, host.ErrSnapshotRunning) {
		return call.Errorf("%s already in progress", running)
	}
	c.Out.Status(started + " started")
	return err
}

func runLastSave(c *call.Call, srv Process) error {
	c.Out.Int(srv.Storage().Status().LastSave / 1000)
	return nil
}

func runShutdown(c *call.Call, srv Process) error {
	var request host.Shutdown
	abort := false
	for c.More() {
		switch c.Keyword() {
		case "SAVE":
			request.Save = true
		case "NOSAVE":
			request.NoSave = true
		case "FORCE":
			request.Force = true
		case "NOW":
			request.Now = true
		case "ABORT":
			abort = true
		default:
			return call.ErrSyntax
		}
	}
	switch {
	case request.Save && request.NoSave || abort && request != host.Shutdown{}:
		return call.ErrSyntax
	case abort:
		return call.Errorf("No shutdown in progress.")
	}
	if err := srv.ScriptBusy(); err != nil && !request.NoSave {
		return err
	}
	c.Tx.Release()
	if err := srv.Host().Shutdown(request); err != nil {
		return call.Errorf("Errors trying to SHUTDOWN. Check logs.")
	}
	srv.Quit() // success has no reply
	return nil
}
