package servertest

import (
	"sync"

	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/server/internal/node"
)

// A localClient runs commands with every right. Its session opens on first use, and again after one has ended.
type localClient struct {
	node *node.Node

	mu      sync.Mutex
	session *node.Local
}

func (l *localClient) do(words ...string) (resp.Value, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session == nil {
		l.session = l.node.Local("servertest:0")
		l.session.Trust()
	}
	reply, err := l.session.Do(words...)
	if l.session.Ended {
		l.session.Close()
		l.session = nil
	}
	return reply, err
}

func (l *localClient) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session != nil {
		l.session.Close()
		l.session = nil
	}
}

func plain(v resp.Value) any {
	switch v.Kind {
	case resp.KindNull:
		return nil
	case resp.KindInt, resp.KindBool:
		return v.Int
	case resp.KindError:
		return v.Err()
	case resp.KindArray, resp.KindMap, resp.KindSet, resp.KindPush:
		elems := make([]any, len(v.Elems))
		for i, elem := range v.Elems {
			elems[i] = plain(elem)
		}
		return elems
	}
	return v.Text
}
