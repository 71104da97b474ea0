package commands

import (
	"net"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/acl"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// A Conn is the connection behind a Session. Any goroutine may call it, also under data locks, so it never waits.
type Conn interface {
	// Wake makes the connection's goroutine call Session.Poll soon.
	Wake()
	// Disconnect drops the connection, whose goroutine then calls Session.Close.
	Disconnect()
	// Addrs returns both ends as host:port.
	Addrs() (remote, local string)
}

// A Session is one client's state. Its exported methods are for the connection's goroutine, which runs
//
//	Execute... -> EndBatch -> Poll -> wait for the log -> send Out and empty it -> read
type Session struct {
	// Out collects the replies.
	Out resp.Writer

	id        uint64
	inst      *Instance
	conn      Conn
	tx        *engine.Tx
	call      call
	lookahead *lookahead // nil until the client pipelines
	// closing makes the connection close after this command's reply.
	closing   bool
	successor func(net.Conn) // see takeOver
	deferred  []func()       // see afterwards
	promised  []replySpan    // see replyOnceDone

	transaction *transaction // nil outside MULTI
	watch       engine.Watch
	blocked     atomic.Pointer[blockedCommand]
	// held is a command that waits for a pause to end.
	held [][]byte

	user              atomic.Pointer[acl.User]
	loggedIn, trusted bool
	readsReplicas     bool // READONLY
	guard             guard

	modes modes
	// replyStart is where the reply of the running command begins in Out.
	replyStart    int
	mailbox       mailbox
	subscriptions subscriptions
	tracker       atomic.Pointer[tracker]
	// ended says that the connection has been dropped or closed, and takes no more commands or messages.
	ended   atomic.Bool
	profile profile
	memory  sessionMemory

	// clock is the uptime at which the last command of this batch ended, or 0. One reading serves two commands.
	clock    time.Duration
	counters *counters
	streak   streak
	wrote    bool // see TakeWrote
}

// modes are the states that make commands take the longer way through dispatch. Most sessions are in none.
type modes uint8

const (
	modeSubscribed modes = 1 << iota
	modeMonitor
	modeTracking
	modeCachingNext // CLIENT CACHING has just run
	modeCachingThis // and holds for this command or transaction
	modeRepliesOff
	modeSkipNext // CLIENT REPLY SKIP has just run
	modeSkipThis // and holds for this command
)

// NewSession opens a session.
func (inst *Instance) NewSession(conn Conn) *Session {
	s := &Session{inst: inst, conn: conn, tx: inst.keyspace.NewTx()}
	s.call = call{tx: s.tx, out: &s.Out, inst: inst, session: s}
	s.profile.opened = inst.uptime()
	s.profile.active.Store(int64(s.profile.opened))
	s.logOut()
	s.openAccount()
	inst.mu.Lock()
	defer inst.mu.Unlock()
	inst.lastID++
	s.id, s.tx.Owner = inst.lastID, inst.lastID
	s.counters = inst.stats.shard(s.id)
	inst.sessions[s.id] = s
	return s
}

// EndBatch releases the locks that the last command left.
func (s *Session) EndBatch() {
	s.tx.Release()
	s.lookahead.drop()
	s.flushCounts()
	s.showActivity()
	s.clock, s.call.args = 0, nil
}

// Poll appends to Out what has arrived from elsewhere: messages, and the reply of a blocked or paused command.
func (s *Session) Poll() Outcome {
	s.Out.Buf = append(s.Out.Buf, s.mailbox.take()...)
	if args := s.held; args != nil {
		if s.call.paused() {
			return Blocked
		}
		s.held = nil
		defer s.EndBatch()
		return s.Execute(args)
	}
	if b := s.blocked.Load(); b != nil {
		s.replyStart = len(s.Out.Buf)
		if !b.collect() {
			return Blocked
		}
		s.advanceModes()
	}
	return Continue
}

// Close ends the session.
func (s *Session) Close() {
	s.ended.Store(true)
	s.EndBatch()
	if b := s.blocked.Load(); b != nil {
		b.timeOut()
		b.collect()
	}
	s.endTransaction()
	s.stopListening()
	s.tx.Release()
	s.closeAccount()
	s.inst.mu.Lock()
	defer s.inst.mu.Unlock()
	delete(s.inst.sessions, s.id)
}
