package raftnode

import (
	"slices"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// idleLinks is how many connections to each node Raft keeps. After that node's restart, each fails once.
const idleLinks = 2

// A raftTransport keeps Raft from backing off. After a node has been unreachable, Raft would wait up to ten seconds
// before it sent it entries again. That is too long, since every lease needs a majority to store an entry.
type raftTransport struct {
	*raft.NetworkTransport
	node *Node
	// raft is nil while Raft is being made.
	raft atomic.Pointer[raft.Raft]
}

// AppendEntries tries again at a steady pace for as long as the entries are worth sending.
func (t *raftTransport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest,
	response *raft.AppendEntriesResponse,
) error {
	n := t.node
	isHeartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0 && request.LeaderCommitIndex == 0
	for {
		err := t.NetworkTransport.AppendEntries(id, target, request, response)
		if isHeartbeat { // Raft keeps these frequent, and logs their errors
			return err
		}
		if err == nil {
			if !response.Success && !response.NoRetryBackoff && response.Term == request.Term { // its disk fails
				response.NoRetryBackoff = sleep(n.stopping, n.tick()/2)
			}
			return nil
		}
		n.warn("cannot send Raft's log to a node", err, "node", nodeAt(target).Addr)
		if !sleep(n.stopping, n.tick()/5) || !t.leads(id, request.Term) {
			return err
		}
	}
}

func (t *raftTransport) leads(follower raft.ServerID, term uint64) bool {
	r := t.raft.Load()
	return r != nil && r.State() == raft.Leader && r.CurrentTerm() == term &&
		slices.ContainsFunc(r.GetConfiguration().Configuration().Servers, func(s raft.Server) bool { return s.ID == follower })
}

// retryStaleLinks repeats a call that Raft makes only once. Idle connections to a node that has restarted each fail
// once, and that must not lose an election.
func retryStaleLinks(call func() error) error {
	err := call()
	for range idleLinks {
		if err != nil {
			err = call()
		}
	}
	return err
}

func (t *raftTransport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestPreVoteRequest,
	response *raft.RequestPreVoteResponse,
) error {
	return retryStaleLinks(func() error { return t.NetworkTransport.RequestPreVote(id, target, request, response) })
}

func (t *raftTransport) RequestVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestVoteRequest,
	response *raft.RequestVoteResponse,
) error {
	return retryStaleLinks(func() error { return t.NetworkTransport.RequestVote(id, target, request, response) })
}
