package commands

import (
	"context"
	"errors"
	"log/slog"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/client"
	"github.com/ninegrid/ninegrid/commands/internal/rules"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/acl"
)

// RunRules runs the streams' rules, whenever the server takes writes, until ctx ends. awaitLog returns once all that
// has been written is as safe as a reply would need it to be.
func (inst *Instance) RunRules(ctx context.Context, awaitLog func() error) {
	inst.rules.Run(ctx, awaitLog)
}

// Rules returns the runners of the streams' rules.
func (inst *Instance) Rules() *rules.Runners { return inst.rules }

// ruleServer implements rules.Server.
type ruleServer struct{ *Instance }

func (srv ruleServer) Logger() *slog.Logger            { return srv.logger }
func (srv ruleServer) UserNamed(name string) *acl.User { return srv.access.Users.Get(name) }

func (srv ruleServer) NewWorker(db int) rules.Worker {
	s := &Session{inst: srv.Instance, tx: srv.keyspace.NewTx(), counters: srv.metrics.Shard(0), loggedIn: true}
	s.client.Conn, s.tx.DB = NoConn{}, db
	s.client.Profile.Change(func(t *client.Traits) { t.Name, t.DB = "rule", db })
	return worker{s.nest(s.tx)}
}

// A worker implements rules.Worker with a session that is no client's.
type worker struct{ *nestedCall }

func (w worker) Tx() *engine.Tx       { return w.session.tx }
func (w worker) ActAs(user *acl.User) { w.session.client.User.Store(user) }
func (w worker) MakeRoom() error      { return w.inst.makeRoom() }
func (w worker) EndBatch()            { w.session.EndBatch() }

func (w worker) MayWrite(sp *call.Spec, args [][]byte) error {
	w.Prepare(sp, args)
	if w.InCluster() {
		if err := w.route(); err != nil {
			return err
		}
	}
	if err := w.inst.refusalOf(sp); err != nil {
		return err
	}
	if w.inst.pause.Load() != nil {
		return errors.New("CLIENT PAUSE is in force")
	}
	return nil
}
