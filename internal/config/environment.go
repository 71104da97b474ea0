package config

import (
	"regexp"
	"strings"
)

// Kubernetes tells every pod of each Service, and Docker of each link, in variables that start with its name. For one
// called ninegrid, or ninegrid-tls, some have the names of settings.
var (
	linkAddress  = regexp.MustCompile(`^NINEGRID_(.*_)?PORT=(tcp|udp|sctp)://`)
	linkVariable = regexp.MustCompile(`^NINEGRID_(.*_)?(SERVICE_HOST|SERVICE_PORT(_.+)?|PORT_\d+_(TCP|UDP|SCTP)(_.+)?)$`)
)

// FromEnvironment picks the settings out of NAME=value pairs. It also returns an error for each variable that has
// the prefix and is no setting; those may belong to other programs, so they need not stop the server.
func FromEnvironment(environ []string) (values map[string]string, unknown []error) {
	values = map[string]string{}
	for _, pair := range environ {
		variable, text, _ := strings.Cut(pair, "=")
		name, ours := strings.CutPrefix(variable, envPrefix)
		if !ours || linkAddress.MatchString(pair) || linkVariable.MatchString(variable) {
			continue
		}
		name = strings.ReplaceAll(name, "_", "-")
		if row, err := Find(name); err == nil {
			values[row.Name] = text
		} else {
			unknown = append(unknown, &unknownError{Name: variable, Nearest: Setting{Name: nearest(name)}.variable()})
		}
	}
	return values, unknown
}
