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
