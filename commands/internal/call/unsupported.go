package call

import "strings"

// absentFeature returns the error for a Redis command whose whole feature ninegrid lacks, or nil. These commands have
// no row, so COMMAND does not offer them.
func absentFeature(name []byte) error {
	upper := strings.ToUpper(string(Excerpt(name)))
	switch upper {
	case "FUNCTION", "FCALL", "FCALL_RO":
		return Errorf("%s is not supported: ninegrid does not run Redis functions; use EVAL", upper)
	case "SYNC", "PSYNC":
		return Errorf("%s is not supported: only another ninegrid can be a replica of this server", upper)
	case "MODULE":
		return Errorf("MODULE is not supported: ninegrid does not load Redis modules")
	}
	return nil
}
