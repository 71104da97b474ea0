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

// PoseAsCluster has a server on its own answer CLUSTER, so that cluster clients can use it. Nothing else changes: keys of
// any slots go together, and every database exists. It is called before the first session opens.
func (inst *Instance) PoseAsCluster(cluster host.Cluster) { inst.posedAs = cluster }

// Cluster implements cluster.Server.
func (c *execution) Cluster() host.Cluster {
	if c.inst.posedAs == nil {
		return c.inst.cluster
	}
	// These libraries serve both kinds of server, and send CLUSTER to find out which this is. They are told the truth,
	// since in their cluster mode they would refuse a command whose keys are in several slots.
	if library := c.Client().Profile.Read().LibName; library == "rueidis" || library == "valkey" {
		return nil
	}
	return c.inst.posedAs
}
