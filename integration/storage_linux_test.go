package integration

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// limitFiles stands in for a full disk: the server's writes stop, half done, at that size of file.
func limitFiles(t *testing.T, server *peer.Server, size uint64) {
	t.Helper()
	limit := unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}
	if err := unix.Prlimit(server.PID(), unix.RLIMIT_FSIZE, &limit, nil); err != nil {
		t.Fatal(err)
	}
}

func awaitLogStatus(t *testing.T, c *resp.Client, status string) {
	t.Helper()
	eventually(t, "the log is "+status, func() bool { return infoField(t, c, "aof_last_write_status") == status })
}

func TestFullDiskRefusesWritesAndLosesNothing(t *testing.T) {
	t.Parallel()
	server := startNinegrid(t)
	c, held := dial(t, server.Addr), dial(t, server.Addr)
	mustDo(t, c, "SET", "before", "v")
	limitFiles(t, server, 4096)
	held.Send("SET", "straddling", strings.Repeat("x", 10_000))
	if err := held.Flush(); err != nil {
		t.Fatal(err)
	}
	awaitLogStatus(t, c, "err")
	mustContain(t, errorOf(t, c, "SET", "refused", "v"), "MISCONF", "file too large")
	mustContain(t, mustDo(t, c, "GET", "before").Text, "v")
	errorOf(t, c, "SAVE")

	limitFiles(t, server, unix.RLIM_INFINITY)
	if reply, err := held.Receive(); err != nil || reply.Text != "OK" {
		t.Fatalf("the held write got %v, %v", reply, err)
	}
	eventually(t, "writes resume", func() bool {
		reply, _ := c.Do("SET", "after", "v")
		return reply.Text == "OK"
	})
	c = mustRestart(t, server)
	if mustDo(t, c, "EXISTS", "before", "straddling", "after").Int != 3 || mustDo(t, c, "DBSIZE").Int != 3 {
		t.Errorf("the keys are %q", mustDo(t, c, "KEYS", "*").Strings())
	}
}

func TestAWriterThatWaitsForAFailedLogIsDroppedWhenTheServerIsDemoted(t *testing.T) {
	t.Parallel()
	server, heir := startNinegrid(t), startNinegrid(t)
	c, held := dial(t, server.Addr), dial(t, server.Addr)
	limitFiles(t, server, 4096)
	mustSend(t, held, "SET straddling "+strings.Repeat("x", 10_000))
	awaitLogStatus(t, c, "err")
	host, port, _ := strings.Cut(heir.Addr, ":")
	mustDo(t, c, "REPLICAOF", host, port)
	_ = held.Conn.SetDeadline(time.Now().Add(waitTimeout))
	if reply, err := held.Receive(); !errors.Is(err, io.EOF) {
		t.Fatalf("the held write got %v, %v", reply, err)
	}

	// As a primary again, it makes writers wait again.
	limitFiles(t, server, unix.RLIM_INFINITY)
	mustDo(t, c, "REPLICAOF", "NO", "ONE")
	awaitLogStatus(t, c, "ok")
	held = dial(t, server.Addr)
	limitFiles(t, server, 1)
	mustSend(t, held, "SET later v")
	awaitLogStatus(t, c, "err")
	limitFiles(t, server, unix.RLIM_INFINITY)
	if reply, err := held.Receive(); err != nil || reply.Text != "OK" {
		t.Fatalf("the later write got %v, %v", reply, err)
	}
}

// The snapshot comes through a pipe, so loading lasts as long as the test likes.
func TestClientsAreToldOfLoading(t *testing.T) {
	t.Parallel()
	source := startNinegrid(t)
	c := dial(t, source.Addr)
	mustDo(t, c, "SET", "k", "v")
	mustDo(t, c, "SAVE")
	dir := t.TempDir()
	pipe := filepath.Join(dir, "snapshot")
	if err := unix.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	port, err := peer.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	server := exec.CommandContext(t.Context(), source.Binary, "--port", strconv.Itoa(port), "--dir", dir)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() }) // the context has killed it
	eventually(t, "the server listens", func() bool {
		c, err = resp.Dial("127.0.0.1:" + strconv.Itoa(port))
		return err == nil
	})
	defer c.Close()
	mustContain(t, errorOf(t, c, "GET", "k"), "LOADING")
	mustContain(t, errorOf(t, c, "SET", "k", "early"), "LOADING")
	mustContain(t, mustDo(t, c, "INFO", "persistence").Text, "loading:1", "loading_loaded_perc:")
	if err := os.WriteFile(pipe, mustRead(t, filepath.Join(source.Dir, "snapshot")), 0o600); err != nil {
		t.Fatal(err)
	}
	eventually(t, "loading ends", func() bool { return infoField(t, c, "loading") == "0" })
	mustContain(t, mustDo(t, c, "GET", "k").Text, "v")
}
