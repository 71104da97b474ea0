package commands

import "strings"

// absentFeature returns the error for a Redis command whose whole feature ninegrid lacks, or nil. These commands have
// no row, so COMMAND does not offer them.
func absentFeature(name []byte) error {
	upper := strings.ToUpper(string(excerpt(name)))
	switch upper {
	case "EVAL", "EVALSHA", "EVAL_RO", "EVALSHA_RO", "SCRIPT":
		return errorf("%s is not supported: ninegrid does not run Lua scripts; use MULTI and WATCH", upper)
	case "FUNCTION", "FCALL", "FCALL_RO":
		return errorf("%s is not supported: ninegrid does not run Redis functions; use MULTI and WATCH", upper)
	case "SYNC", "PSYNC":
		return errorf("%s is not supported: only another ninegrid can be a replica of this server", upper)
	case "MODULE":
		return errorf("MODULE is not supported: ninegrid does not load Redis modules")
	}
	return nil
}

// standaloneFamily answers the probes by which clients learn that a server is not part of a cluster.
func standaloneFamily() family {
	refuse := func(*call) error { return errorf("This instance has cluster support disabled") }
	const summary = "Answers that this server is not part of a cluster."
	return family{group: "cluster", specs: []spec{
		{name: "cluster", arity: -2, flags: anytime, run: refuse, syntax: "subcommand [arg ...]", summary: summary},
		{name: "readonly", arity: 1, flags: anytime | flagFast, run: refuse, summary: summary},
		{name: "readwrite", arity: 1, flags: anytime | flagFast, run: refuse, summary: summary},
		{name: "asking", arity: 1, flags: anytime | flagFast, run: refuse, summary: summary},
	}}
}
