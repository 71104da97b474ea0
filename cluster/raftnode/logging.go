package raftnode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	// repeatPeriod is how often the same error is logged at its full level. Failed work is retried many times a second,
	// which would otherwise flood the log.
	repeatPeriod = time.Minute
	maxTroubles  = 1024
)

// A dedupLog logs each error once in a repeatPeriod, and its repeats at the debug level.
type dedupLog struct {
	logger *slog.Logger

	mu     sync.Mutex
	logged map[string]time.Time
}

// log counts an error as a repeat if its message and cause are the same.
func (t *dedupLog) log(level slog.Level, message, cause string, args ...any) {
	if t.isRepeat(message + cause) {
		level = slog.LevelDebug
	}
	t.logger.Log(context.Background(), level, message, args...)
}

func (t *dedupLog) isRepeat(key string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if at, found := t.logged[key]; found && time.Since(at) < repeatPeriod {
		return true
	}
	if t.logged == nil || len(t.logged) >= maxTroubles {
		t.logged = map[string]time.Time{}
	}
	t.logged[key] = time.Now()
	return false
}

// rootCause leaves out what differs between repeats, such as the port of a connection.
func rootCause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}

// warn logs an error of work that is tried again. It logs nothing while the node is stopping, which causes such errors.
func (n *Node) warn(message string, err error, args ...any) {
	if n.stopping.Err() == nil {
		n.errorLog.log(slog.LevelWarn, message, fmt.Sprint(rootCause(err), args), append(args, "error", err)...)
	}
}

func newRaftLogger(n *Node) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(raftSink{n})
	return logger
}

// raftSink passes Raft's lines on to the server's log.
type raftSink struct{ *Node }

func (s raftSink) Accept(_ string, level hclog.Level, message string, pairs ...any) {
	message, cause := "raft: "+message, ""
	args := make([]any, len(pairs))
	for i, arg := range pairs {
		switch arg := arg.(type) {
		case hclog.Format:
			args[i] = fmt.Sprintf(fmt.Sprint(arg[0]), arg[1:]...)
		case error:
			args[i], cause = arg, cause+rootCause(arg)
		default:
			args[i] = fmt.Sprint(arg)
		}
		if i%2 == 1 && (args[i-1] == "peer" || args[i-1] == "target") {
			cause += fmt.Sprint(arg)
		}
	}
	switch {
	case level < hclog.Warn || s.stopping.Err() != nil:
		s.Logger.Debug(message, args...)
	case level == hclog.Warn:
		s.errorLog.log(slog.LevelWarn, message, cause, args...)
	default:
		s.errorLog.log(slog.LevelError, message, cause, args...)
	}
}
