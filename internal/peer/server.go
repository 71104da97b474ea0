package peer

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = 5 * time.Minute // a large data set takes minutes to load
	stopTimeout  = time.Minute
	pollInterval = 2 * time.Millisecond
	portAttempts = 5
)

// Options says how to run a server. ninegrid, Redis and Valkey all take --bind, --port and --dir, which are added
// after Args, so Args may begin with a configuration file.
type Options struct {
	Binary string
	Args   []string
	Env    []string // added to this process's environment
	Dir    string   // the data folder; the caller makes and removes it
	Port   int      // 0 picks a free one
}

// Server is a child process that listens on loopback. Its methods are for one goroutine at a time.
type Server struct {
	Options
	Addr string

	process *os.Process
	output  *transcript
	exited  chan struct{}
	exitErr error // set before exited closes
}

// Start runs a server and waits until it has loaded its data and answers. If it exits instead, the error holds
// what it printed.
func Start(options Options) (*Server, error) {
	for attempt := 1; ; attempt++ {
		s := &Server{Options: options}
		if options.Port == 0 {
			var err error
			s.Port, err = FreePort()
			if err != nil {
				return nil, err
			}
		}
		err := s.Restart()
		if err == nil {
			return s, nil
		}
		portTaken := strings.Contains(strings.ToLower(err.Error()), "address already in use")
		if !portTaken || options.Port != 0 || attempt == portAttempts {
			return nil, err
		}
	}
}

// FreePort returns a loopback port that was free a moment ago.
func FreePort() (int, error) {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

// Restart kills the process if it still runs, and starts it again with the current Options.
func (s *Server) Restart() error {
	s.Kill()
	port := strconv.Itoa(s.Port)
	s.Addr = net.JoinHostPort(loopback, port)
	cmd := exec.Command(s.Binary, slices.Concat(s.Args, []string{"--bind", loopback, "--port", port, "--dir", s.Dir})...)
	s.output = new(transcript)
	// The caller's own NINEGRID_ variables would be taken for the server's settings.
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "NINEGRID_") })
	cmd.Env, cmd.Stdout, cmd.Stderr = append(inherited, s.Env...), s.output, s.output
	cmd.SysProcAttr = dieWithParent()
	cmd.WaitDelay = time.Second // a forked child may keep the output open
	if err := cmd.Start(); err != nil {
		return err
	}
	s.process, s.exited = cmd.Process, make(chan struct{})
	go func() {
		s.exitErr = cmd.Wait()
		close(s.exited)
	}()
	if err := s.awaitReady(); err != nil {
		s.Kill()
		return fmt.Errorf("%s: %w\n%s", s.Binary, err, s.Output())
	}
	return nil
}

func (s *Server) awaitReady() error {
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); {
		if s.answers() {
			return nil
		}
		select {
		case <-s.exited:
			return fmt.Errorf("exited before it was ready (%s)", exitText(s.exitErr))
		case <-time.After(pollInterval):
		}
	}
	return fmt.Errorf("not ready after %v", startTimeout)
}

func exitText(err error) string {
	if err == nil {
		return "exit status 0"
	}
	return err.Error()
}

// answers reports whether the server is ready. A refusal for want of a password counts as ready. A reply from another
// process that took the port first does not.
func (s *Server) answers() bool {
	c, err := resp.Dial(s.Addr)
	if err != nil {
		return false
	}
	defer c.Close()
	_ = c.Conn.SetDeadline(time.Now().Add(5 * time.Second))
	if i := slices.Index(s.Args, "--requirepass"); i >= 0 && i+1 < len(s.Args) { // or NOAUTH would hide LOADING
		_, _ = c.Do("AUTH", s.Args[i+1])
	}
	if pong, err := c.Do("PING"); err != nil || strings.HasPrefix(pong.Text, "LOADING") {
		return false
	}
	info, err := c.Do("INFO", "server")
	pid, named := ParseInfo(info.Text)["process_id"]
	return err == nil && (!named || pid == strconv.Itoa(s.PID()))
}

// ParseInfo returns the fields of an INFO reply.
func ParseInfo(text string) map[string]string {
	fields := make(map[string]string)
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = value
		}
	}
	return fields
}

// PID returns the id of the latest process.
func (s *Server) PID() int { return s.process.Pid }

// Output returns what the latest process has printed.
func (s *Server) Output() string { return s.output.String() }

// Signal sends a signal to the process.
func (s *Server) Signal(signal os.Signal) error { return s.process.Signal(signal) }

// Kill ends the process at once, as kill -9 does, and waits for it. It does nothing if the process has ended.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Kill() // fails only if it has ended
		<-s.exited
	}
}

// Stop sends SIGTERM and returns the result of Wait.
func (s *Server) Stop() error {
	if err := s.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return s.Wait()
}

// Wait waits for the process to end, and returns nil if its exit status is 0. It kills one that takes a minute.
func (s *Server) Wait() error {
	select {
	case <-s.exited:
		return s.exitErr
	case <-time.After(stopTimeout):
		s.Kill()
		return fmt.Errorf("%s was still running after %v", s.Binary, stopTimeout)
	}
}

// transcript collects a process's output while others read it.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
