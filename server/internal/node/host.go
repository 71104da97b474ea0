package node

import (
	"math"
	"net"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/commands/host"
	"github.com/ninegrid/ninegrid/internal/config"
)

// process is the Node as commands see it.
type process struct{ *Node }

func (h process) Reconfigure(settings *config.Settings) {
	h.logLevel.Set(settings.LogLevel.Level())
	h.replication.Review()
	h.limitMemory(settings)
}

// limitMemory leaves room above the data for garbage, the log's buffers and clients.
func (n *Node) limitMemory(settings *config.Settings) {
	const overhead = 32 << 20
	switch limit := settings.MaxMemory; {
	case !n.setsMemoryLimit:
	case limit == 0:
		debug.SetMemoryLimit(math.MaxInt64)
	default:
		debug.SetMemoryLimit(limit + limit/8 + overhead)
	}
}

// AwaitMemory makes writers that evict wait for the garbage collector. Go caps the collector at half of the CPU, and
// would otherwise let them exceed the memory limit.
func (h process) AwaitMemory() {
	samples := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/gc/gomemlimit:bytes"},
	}
	metrics.Read(samples)
	if h.setsMemoryLimit && samples[0].Value.Uint64()-samples[1].Value.Uint64() > samples[2].Value.Uint64() {
		runtime.GC()
	}
}

func (h process) Port() int {
	if addr, isTCP := h.Addr().(*net.TCPAddr); isTCP {
		return addr.Port
	}
	return 0
}

func (h process) Traffic() host.Traffic { return h.clients.traffic() }

func (h process) ResetTraffic() { h.clients.resetTraffic() }

// Shutdown takes the last snapshot before it stops anything, so that a server which cannot save keeps its data.
// Writes are refused meanwhile: without a log, they would be acknowledged and lost.
func (h process) Shutdown(request host.Shutdown) error {
	h.shutdownMu.Lock()
	defer h.shutdownMu.Unlock()
	if request.Save || !request.NoSave && h.storage.savesAtShutdown() {
		h.Instance.RefuseWrites(commands.RefusedByShutdown, "ERR the server is shutting down")
		if err := h.storage.Save(); err != nil {
			h.logger.Error("SHUTDOWN could not save", "error", err)
			if !request.Force {
				h.Instance.RefuseWrites(commands.RefusedByShutdown, "")
				return err
			}
		}
	}
	h.finalSaveDone.Store(true)
	h.shutdownNow.Store(request.Now)
	h.stop()
	return nil
}
