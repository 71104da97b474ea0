package geo

import (
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/zsets"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/zset"
	"github.com/ninegrid/ninegrid/internal/geometry/geoscore"
)

// RedisFamily is Redis's own GEO commands. They see every position at the centre of its 52-bit cell.
func RedisFamily() call.Family {
	const (
		radius = " radius M|KM|FT|MI"
		ranks  = " [ASC|DESC] [COUNT count [ANY]]"
		with   = " [WITHCOORD] [WITHDIST] [WITHHASH]"
		store  = " [STORE key|STOREDIST key]"
		area   = " [FROMMEMBER member|FROMLONLAT longitude latitude] [BYRADIUS" + radius +
			"|BYBOX width height M|KM|FT|MI|BYPOLYGON count longitude latitude [longitude latitude ...]]" + ranks
		write = call.FlagWrite | call.FlagDenyOOM
	)
	read := call.FirstKey(call.Reads)
	return call.Family{Group: "geo", Types: []*engine.Type{geo.Type}, Specs: []call.Spec{
		{Name: "geoadd", Arity: -5, Flags: write | call.FlagLive, Keys: call.FirstKey(call.Writes), Run: runGeoAdd,
			Syntax:   "key [NX|XX] [CH] longitude latitude member [longitude latitude member ...]",
			Summary:  "Places members on the globe, at Redis's precision.",
			Prefetch: call.Prefetch{Element: 4, Position: 2}},
		{Name: "geopos", Arity: -2, Flags: call.FlagReadOnly, Keys: read, Run: geoDescribe(replyCentre),
			Syntax: "key [member [member ...]]", Summary: "Reads members' positions, at Redis's precision.",
			Prefetch: call.ElementAt(2)},
		{Name: "geohash", Arity: -2, Flags: call.FlagReadOnly, Keys: read, Run: geoDescribe(replyGeohash),
			Syntax: "key [member [member ...]]", Summary: "Spells members' positions as geohashes.",
			Prefetch: call.ElementAt(2)},
		{Name: "geodist", Arity: -4, Flags: call.FlagReadOnly, Keys: read, Run: runGeoDist,
			Syntax: "key member1 member2 [M|KM|FT|MI]", Summary: "Measures how far apart two members are.",
			Prefetch: call.ElementAt(2)},
		{Name: "geosearch", Arity: -7, Flags: call.FlagReadOnly, Keys: read, Run: geosearchAs(searchForm),
			Syntax: "key" + area + with, Summary: "Lists the members in a circle, a box or a polygon."},
		{Name: "geosearchstore", Arity: -8, Flags: write,
			Keys: call.Keyed(call.KeyAt(1, call.Writes), call.KeyAt(2, call.Reads)), Run: geosearchAs(searchForm),
			Syntax:  "destination source" + area + " [STOREDIST]",
			Summary: "Replaces a key with what GEOSEARCH finds in another."},
		{Name: "georadius", Arity: -6, Flags: write, Keys: read, MoreKeys: radiusDestination(6),
			Run: geosearchAs(radiusForm), Syntax: "key longitude latitude" + radius + with + ranks + store,
			Summary:  "Lists or stores the members around a position.",
			Prefetch: call.Prefetch{Position: 2}},
		{Name: "georadius_ro", Arity: -6, Flags: call.FlagReadOnly, Keys: read, Run: geosearchAs(radiusForm),
			Syntax: "key longitude latitude" + radius + with + ranks, Summary: "Lists the members around a position.",
			Prefetch: call.Prefetch{Position: 2}},
		{Name: "georadiusbymember", Arity: -5, Flags: write, Keys: read, MoreKeys: radiusDestination(5),
			Run: geosearchAs(memberForm), Syntax: "key member" + radius + with + ranks + store,
			Summary: "Lists or stores the members around one of them."},
		{Name: "georadiusbymember_ro", Arity: -5, Flags: call.FlagReadOnly, Keys: read, Run: geosearchAs(memberForm),
			Syntax: "key member" + radius + with + ranks, Summary: "Lists the members around one of them."},
	}}
}

// radiusDestination finds the key of the last STORE or STOREDIST among the options from first on.
func radiusDestination(first int) func([][]byte, []call.KeyRef) []call.KeyRef {
	return func(args [][]byte, found []call.KeyRef) []call.KeyRef {
		keys := found
		for i := first; i < len(args)-1; i++ {
			if call.IsWord(args[i], "STORE") || call.IsWord(args[i], "STOREDIST") {
				i++
				keys = append(found, call.KeyRef{Index: i, Access: call.Writes})
			}
		}
		return keys
	}
}

// parseScorablePoint reads a longitude and a latitude within Redis's limits.
func parseScorablePoint(c *call.Call) geoscore.Point {
	p := geoscore.Point{Lon: c.Double(), Lat: c.Double()}
	if !p.InRange() {
		failPair(c, p)
	}
	return p
}

func failPair(c *call.Call, p geoscore.Point) {
	spell := func(f float64) string {
		return strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(f, 'f', 6, 64), "+"))
	}
	c.Fail(call.Errorf("invalid longitude,latitude pair %s,%s", spell(p.Lon), spell(p.Lat)))
}

// parseRedisUnit reads a unit of length, and returns the metres in it.
func parseRedisUnit(c *call.Call) float64 {
	switch c.Keyword() {
	case "M":
		return 1
	case "KM":
		return 1000
	case "FT":
		return 0.3048
	case "MI":
		return 1609.34
	}
	c.Fail(call.Error("ERR unsupported unit provided. please use M, KM, FT, MI"))
	return 1
}

func parseGeoAddOptions(c *call.Call) (o zsets.AddOptions) {
	for {
		switch {
		case c.Accept("NX"):
			o.OnlyNew = true
		case c.Accept("XX"):
			o.OnlyExisting = true
		case c.Accept("CH"):
			o.CountChanged = true
		default:
			if n := c.Remaining(); n == 0 || n%3 != 0 || o.OnlyNew && o.OnlyExisting {
				c.Fail(call.ErrSyntax)
			}
			return o
		}
	}
}

func runGeoAdd(c *call.Call) error {
	key, o, entries := c.Bytes(), parseGeoAddOptions(c), zsets.SpareEntries(c)
	for c.More() {
		entries = append(entries, zset.Entry{Score: float64(parseScorablePoint(c).Score()), Member: c.Bytes()})
	}
	defer zsets.KeepEntries(c, entries)
	if err := c.Done(); err != nil {
		return err
	}
	v, fx, err := openForPositions(c, key, len(entries) == 1)
	if err != nil {
		return err
	}
	var count int64
	switch v := v.(type) {
	case *zset.Set:
		count = o.PutAll(zsets.PlainScores{Set: v}, fx, entries)
	case *geo.Index:
		if len(entries) > 1 {
			if err := (zsets.ScoresOf(v, c.Tx)).DryRunPlaces(fx, o, entries); err != nil {
				return err
			}
		}
		for _, e := range entries {
			added, changed, err := zsets.ScoresOf(v, c.Tx).Place(fx, e.Member, geoscore.Score(e.Score), &o)
			if err != nil {
				return err
			}
			if o.Counts(added, changed) {
				count++
			}
		}
	default:
		return engine.ErrWrongType
	}
	c.Out.Int(count)
	return nil
}

// openForPositions creates a geo key, or indexes a sorted set. One that holds other scores stays plain, and takes
// positions as it does in Redis.
func openForPositions(c *call.Call, key []byte, live bool) (engine.Value, *engine.Effects, error) {
	v, fx, err := zsets.WriteValue(c, key, live)
	if err == nil && v == nil {
		v = geo.New()
		fx.Create(v)
	} else if set, plain := v.(*zset.Set); plain && set.Geographic() {
		v, err = zsets.IndexInPlace(c, fx, set)
	}
	return v, fx, err
}

// geoDescribe makes a command that replies with something of each member's position.
func geoDescribe(reply func(c *call.Call, score geoscore.Score, found bool)) func(*call.Call) error {
	return func(c *call.Call) error {
		key, read := c.Bytes(), c.Tx.Read
		if c.Remaining() == 1 {
			read = c.Tx.ReadLive
		}
		v, err := read(key)
		set, err := zsets.AsSortedSet(c, v, err)
		if err != nil {
			return err
		}
		for c.Out.Array(c.Remaining()); c.More(); {
			score, found := set.Score(c.Bytes())
			reply(c, geoscore.Truncate(score), found)
		}
		return nil
	}
}

func replyGeohash(c *call.Call, score geoscore.Score, found bool) {
	if !found {
		c.Out.Null()
		return
	}
	var text [11]byte
	c.Out.Bulk(score.AppendGeohash(text[:0]))
}

func replyCentre(c *call.Call, score geoscore.Score, found bool) {
	if found {
		replyScorablePoint(c, score.Centre())
	} else {
		c.Out.NullArray()
	}
}

func replyScorablePoint(c *call.Call, p geoscore.Point) {
	c.Out.Array(2)
	c.Out.Degrees(p.Lon)
	c.Out.Degrees(p.Lat)
}

func runGeoDist(c *call.Call) error {
	key, first, second, unit := c.Bytes(), c.Bytes(), c.Bytes(), 1.0
	if c.Remaining() == 1 {
		unit = parseRedisUnit(c)
	}
	if err := c.Done(); err != nil {
		return err
	}
	set, err := zsets.ReadSortedSet(c, key)
	if err != nil {
		return err
	}
	from, hasFirst := set.Score(first)
	to, hasSecond := set.Score(second)
	if !hasFirst || !hasSecond {
		c.Out.Null()
		return nil
	}
	metres := geoscore.Distance(geoscore.Truncate(from).Centre(), geoscore.Truncate(to).Centre())
	c.Out.Fixed(geoscore.TenThousandths(metres/unit), 4)
	return nil
}
