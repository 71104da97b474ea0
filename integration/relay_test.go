package integration

import (
	"io"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
)

// A relay stands between a replica and its primary, where a test can cut, stall or damage the link.
type relay struct {
	port   string
	target string
	// refusing drops new connections, and stalled leaves what the primary sends unread.
	refusing atomic.Bool
	stalled  sync.RWMutex
	// damageAt, if positive, is the byte of each connection from the primary that is changed, counted from 1.
	damageAt atomic.Int64

	mu    sync.Mutex
	conns []net.Conn
}

func startRelay(t *testing.T, target string) *relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &relay{port: strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), target: target}
	t.Cleanup(func() {
		listener.Close()
		r.cut()
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go r.carry(conn)
		}
	}()
	return r
}

func (r *relay) carry(replica net.Conn) {
	defer replica.Close()
	primary, err := net.Dial("tcp", r.target)
	if err != nil {
		return
	}
	defer primary.Close()
	r.mu.Lock()
	r.conns = append(r.conns, replica, primary)
	r.mu.Unlock()
	if r.refusing.Load() {
		return
	}
	go func() {
		_, _ = io.Copy(primary, replica)
		primary.Close()
	}()
	buf := make([]byte, 32<<10)
	for passed := int64(0); err == nil; {
		var n int
		n, err = primary.Read(buf)
		if at := r.damageAt.Load() - 1 - passed; at >= 0 && at < int64(n) {
			buf[at] ^= 0x10
		}
		r.stalled.RLock()
		_, writeErr := replica.Write(buf[:n])
		r.stalled.RUnlock()
		passed += int64(n)
		if writeErr != nil {
			return
		}
	}
}

// cut closes the present connections.
func (r *relay) cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		conn.Close()
	}
	r.conns = nil
}

// partition keeps the link down until heal is called.
func (r *relay) partition() {
	r.refusing.Store(true)
	r.cut()
}

func (r *relay) heal() { r.refusing.Store(false) }
