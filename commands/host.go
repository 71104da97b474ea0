package commands

import "github.com/ninegrid/ninegrid/internal/config"

// A Host is the server around an Instance: its sockets and its process.
type Host interface {
	// Reconfigure follows a CONFIG SET. Every key is locked meanwhile.
	Reconfigure(*config.Settings)
	// Port is the TCP port that clients reach, or 0.
	Port() int
	Traffic() Traffic
	ResetTraffic()
	// AwaitMemory waits for the collector if that has fallen behind. The caller holds no keys.
	AwaitMemory()
	// Shutdown starts to stop the server, unless it returns an error. The caller holds no keys.
	Shutdown(Shutdown) error
}

// Traffic counts what the network has seen.
type Traffic struct {
	Accepted, Rejected      int64 // connections
	InputDrops, OutputDrops int64 // connections closed for passing a buffer's limit
	BytesIn, BytesOut       int64
}

// Shutdown holds the options of SHUTDOWN.
type Shutdown struct{ Save, NoSave, Now, Force bool }

// noHost is the Host of an Instance that no server surrounds.
type noHost struct{}

func (noHost) Reconfigure(*config.Settings) {}
func (noHost) Port() int                    { return 0 }
func (noHost) Traffic() Traffic             { return Traffic{} }
func (noHost) AwaitMemory()                 {}
func (noHost) ResetTraffic()                {}
func (noHost) Shutdown(Shutdown) error      { return errorf("there is no server to stop") }

// SetHost is called before the first session opens.
func (inst *Instance) SetHost(host Host) { inst.host = host }

// NotReady returns why the instance cannot serve as its role promises, or nothing.
func (inst *Instance) NotReady() string {
	linkError := inst.replication.Status().LinkError
	inst.mu.Lock()
	defer inst.mu.Unlock()
	switch {
	case inst.loading.Load():
		return "loading the data"
	case inst.linkDown.Load() && linkError != "":
		return "the link to the primary is down: " + linkError
	case inst.linkDown.Load():
		return "the link to the primary is down"
	case inst.refusals[RefusedByStorage] != "":
		return "the log cannot be written"
	}
	return ""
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
	s.call.scratches, s.call.keys = nil, nil
}
