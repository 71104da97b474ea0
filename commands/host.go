package commands

import "github.com/ninegrid/ninegrid/commands/host"

// SetHost is called before the first session opens.
func (inst *Instance) SetHost(host host.Host) { inst.host = host }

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

// SetStorage is called before the first session opens.
func (inst *Instance) SetStorage(storage host.Storage) { inst.storage = storage }

// SetReplication is called before the first session opens.
func (inst *Instance) SetReplication(replication host.Replication) { inst.replication = replication }

// SetCluster is called before the first session opens.
func (inst *Instance) SetCluster(cluster host.Cluster) { inst.cluster = cluster }
