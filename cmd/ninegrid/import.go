package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/ninegrid/ninegrid/internal/endpoint"
)

type importFlags struct {
	server endpoint.Endpoint
	file   fileImportFlags
	redis  redisImportFlags
}

func newImportCommand() *cobra.Command {
	var f importFlags
	cmd := &cobra.Command{
		Use:   "import (KEY FILE | --from URL | --from dump.rdb)",
		Short: "Load places from a file, or the keys of a Redis, into a running server",
		Long: `Reads CSV, TSV, JSON Lines, GeoJSON, WKT or GPX (FILE - is standard input) into the geo key KEY.
Points become members, lines and polygons fences, and the other columns their fields. The whole file
is checked first: if a row is bad, nothing is imported. --dry-run shows how it is understood.

With --from, copies the keys of a running Redis or Valkey, or of an RDB file, with their deadlines,
and names all that it could not copy. The source is only read.`,
		Example: `  ninegrid import places places.csv
  ninegrid import shops shops.csv --id ref --lon x --lat y --encoding windows-1252
  gunzip -c zones.geojson.gz | ninegrid import drivers - --stream zone-events
  ninegrid import --from redis://localhost:6380 --geo 'drivers:*' --follow
  ninegrid import --from dump.rdb`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.redis.from != "" && len(args) == 0 {
				return f.redis.run(cmd, f.server)
			}
			if len(args) != 2 || f.redis.given() {
				return errors.New("import takes either a key and a file, or --from and its flags; see ninegrid import --help")
			}
			return f.file.run(cmd, f.server, args[0], args[1])
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	f.file.addFlags(cmd)
	f.redis.addFlags(flags)
	f.server.AddFlags(flags)
	return cmd
}
