package commands

import (
	"net"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/client"
	"github.com/ninegrid/ninegrid/commands/internal/metrics"
	"github.com/ninegrid/ninegrid/commands/internal/scripts"
	"github.com/ninegrid/ninegrid/commands/internal/tracking"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/role"
)

// A Conn is the connection behind a Session.
type Conn = client.Conn

// A Session is one client's state. Its exported methods are for the connection's goroutine, which runs
//
//	Execute... -> EndBatch -> Poll -> wait for the log -> send Out and empty it -> read
type Session struct {
	// Out collects the replies.
	Out resp.Writer

	client      client.Client
	inst        *Instance
	tx          *engine.Tx
	command     execution
	prefetching *prefetchState // nil until the client pipelines
	// closing makes the connection close after this command's reply.
	closing  bool
	hijacker func(net.Conn) // see Hijack
	deferred []func()       // see afterwards
	promised []replySpan    // see ReplyOnceDone

	transaction *transaction // nil outside MULTI
	watch       engine.Watch
	withheld    []role.Message // see Withhold
	inScript    bool
	seat        *scripts.Seat // of the running script, or else of the last
	foundNoRoom bool          // eviction failed before the last script
	discarded   bool          // see scriptCall.Discard
	blocked     atomic.Pointer[blockedCommand]
	// held is a command that waits for a pause to end.
	held [][]byte

	loggedIn, trusted bool
	readsReplicas     bool // READONLY
	guard             guard

	modes modes
	// replyStart is where the reply of the running command begins in Out.
	replyStart int
	tracker    atomic.Pointer[tracking.Tracker]
	memory     sessionMemory

	// clock is the uptime at which the last command of this batch ended, or 0. One reading serves two commands.
	clock    time.Duration
	counters *metrics.Counters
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
	s := &Session{inst: inst, tx: inst.keyspace.NewTx()}
	s.client.Conn = conn
	s.command.bind(s, s.tx, &s.Out, call.Direct)
	s.logOut()
	s.openAccount()
	inst.mu.Lock()
	defer inst.mu.Unlock()
	inst.lastID++
	s.client.ID, s.tx.Owner = inst.lastID, inst.lastID
	s.counters = inst.metrics.Shard(s.client.ID)
	inst.sessions[s.client.ID] = s
	return s
}

// EndBatch releases the locks that the last command left.
func (s *Session) EndBatch() {
	s.tx.Release()
	s.prefetching.drop()
	s.flushCounts()
	s.showActivity()
	s.clock, s.command.Args = 0, nil
}

// Poll appends to Out what has arrived from elsewhere: messages, and the reply of a blocked or paused command.
func (s *Session) Poll() Outcome {
	s.Out.Buf = append(s.Out.Buf, s.client.Mailbox.Take()...)
	if args := s.held; args != nil {
		if s.command.paused() {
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
	s.client.Ended.Store(true)
	s.EndBatch()
	if b := s.blocked.Load(); b != nil {
		b.timeOut()
		b.collect()
	}
	s.endTransaction()
	s.stopListening()
	s.tx.Release()
	s.tx.HoldTime(0)
	s.closeAccount()
	s.inst.mu.Lock()
	defer s.inst.mu.Unlock()
	delete(s.inst.sessions, s.client.ID)
}

// TakeWrote reports whether the batches since it was last called changed any data.
func (s *Session) TakeWrote() bool {
	wrote := s.wrote
	s.wrote = false
	return wrote
}

// Shrink gives up the buffers of a session that has gone idle.
func (s *Session) Shrink() {
	if len(s.Out.Buf) == 0 {
		s.Out.Buf = nil
	}
	s.command.Shrink()
}

// deliverFirst puts the waiting messages before the reply of the running command, which must not fail afterwards.
func (s *Session) deliverFirst() {
	messages := s.client.Mailbox.Take()
	if messages == nil {
		return
	}
	s.replaceOut(replySpan{s.replyStart, s.replyStart}, messages)
	s.replyStart += len(messages)
}

func (s *Session) setProtocol(resp3 bool) {
	s.deliverFirst()
	s.client.Mailbox.SetProtocol(resp3)
	s.Out.RESP3 = resp3
}

// onlyListens reports that the session could not tell most replies from messages.
func (s *Session) onlyListens() bool { return s.modes&modeSubscribed != 0 && !s.Out.RESP3 }

func (s *Session) selectDB(db int) {
	s.tx.DB = db
	s.client.Profile.Change(func(p *client.Traits) { p.DB = db })
}

// stopListening ends all that sends messages to the session.
func (s *Session) stopListening() {
	s.stopTracking()
	s.inst.monitors.Remove(&s.client)
	if s.modes&modeSubscribed != 0 {
		s.inst.hub.UnsubscribeAll(&s.client)
	}
	s.modes &^= modeSubscribed | modeMonitor
}
