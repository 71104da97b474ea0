package commands

// ID is the session's, for a test whose client is blocked and cannot ask.
func (s *Session) ID() uint64 { return s.client.ID }

// ClientMemoryStats reads the pool without a command, whose reply would be charged to it.
func (inst *Instance) ClientMemoryStats() (used, evictions int64) { return inst.clientMemory.Stats() }
