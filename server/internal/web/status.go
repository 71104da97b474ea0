package web

import "strconv"

// A serverStatus is what the page asks for each second, which also tells it that the server lives.
type serverStatus struct {
	// Info is nil for a user who may not run INFO, and if the page has learnt that and says "brief".
	Info    info   `json:"info"`
	Basemap string `json:"basemap"`
	Credit  string `json:"credit"`
}

func status(r *request) serverStatus {
	settings := r.node.Instance.Settings()
	s := serverStatus{Basemap: settings.HTTPBasemap.URL, Credit: settings.HTTPBasemapCredit}
	if r.query.Has("brief") {
		return s
	}
	if reply, ok := r.try("INFO", "server", "clients", "memory", "stats", "replication"); ok {
		s.Info = parseInfo(reply.Text)
	}
	return s
}

// listDatabases returns the number of keys in each database, or -1 if the user may not ask. It stops at the first that
// cannot be selected, as in a cluster.
func listDatabases(r *request) (sizes []int64) {
	for db := range r.node.Instance.Settings().Databases {
		if db > 0 {
			if _, ok := r.try("SELECT", strconv.Itoa(db)); !ok {
				break
			}
		}
		size, ok := r.try("DBSIZE")
		if !ok {
			size.Int = -1
		}
		sizes = append(sizes, size.Int)
	}
	return sizes
}
