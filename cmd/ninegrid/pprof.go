package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"runtime"
	"strconv"
	"time"

	"github.com/spf13/cobra"
)

// mutexSampling records one wait for a lock in this many.
const mutexSampling = 10

// addPprofFlag lets the server's process be profiled. It is not a setting, because a profile covers a whole process.
func addPprofFlag(root *cobra.Command) {
	port := root.Flags().Uint16("pprof-port", 0, "Serve Go's profiles on this `port` of 127.0.0.1, without a password")
	root.PreRunE = func(*cobra.Command, []string) error {
		if *port == 0 {
			return nil
		}
		listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(int(*port)))
		if err != nil {
			return fmt.Errorf("--pprof-port: %w", err)
		}
		runtime.SetMutexProfileFraction(mutexSampling)
		routes := http.NewServeMux() // without cmdline, which may hold a password
		routes.HandleFunc("/debug/pprof/", pprof.Index)
		routes.HandleFunc("/debug/pprof/profile", pprof.Profile)
		routes.HandleFunc("/debug/pprof/trace", pprof.Trace)
		server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
		go func() { root.PrintErrln("ninegrid: --pprof-port:", server.Serve(listener)) }()
		return nil
	}
}
