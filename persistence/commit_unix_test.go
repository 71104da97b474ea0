//go:build unix

package persistence

import (
	"fmt"
	"sync"
	"syscall"
	"testing"

	"github.com/ninegrid/ninegrid/internal/config"
)

func cpuNanoseconds(b *testing.B) int64 {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}

// BenchmarkCommit appends records and waits for the log as pipelined clients do. 26 bytes are a geo update.
func BenchmarkCommit(b *testing.B) {
	loads := []struct{ clients, pipeline, size int }{{1, 1, 26}, {50, 1, 26}, {8, 128, 26}, {1, 1, 3 << 20}}
	for _, load := range loads {
		b.Run(fmt.Sprintf("%dx%dx%dB", load.clients, load.pipeline, load.size), func(b *testing.B) {
			n := start(b, b.TempDir(), func(s *config.Settings, _ *disk) { s.AutoAOFRewritePercentage = 0 })
			record := make([]byte, load.size)
			b.ReportAllocs()
			b.ResetTimer()
			cpu := cpuNanoseconds(b)
			var clients sync.WaitGroup
			for range load.clients {
				clients.Go(func() {
					for range b.N / load.clients / load.pipeline {
						for range load.pipeline {
							n.journal.Append(record)
						}
						_ = n.Await(true, nil)
					}
				})
			}
			clients.Wait()
			b.ReportMetric(float64(cpuNanoseconds(b)-cpu)/float64(b.N), "cpu-ns/op")
		})
	}
}
