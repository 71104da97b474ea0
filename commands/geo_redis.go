package commands

import (
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/zset"
	"github.com/ninegrid/ninegrid/internal/geometry/geoscore"
)

// redisGeoFamily is Redis's own GEO commands. They see every position at the centre of its 52-bit cell.
func redisGeoFamily() family {
	const (
		radius = " radius M|KM|FT|MI"
		ranks  = " [ASC|DESC] [COUNT count [ANY]]"
		with   = " [WITHCOORD] [WITHDIST] [WITHHASH]"
		store  = " [STORE key|STOREDIST key]"
		area   = " [FROMMEMBER member|FROMLONLAT longitude latitude] [BYRADIUS" + radius +
			"|BYBOX width height M|KM|FT|MI|BYPOLYGON count longitude latitude [longitude latitude ...]]" + ranks
		write = flagWrite | flagDenyOOM
	)
	read := firstKey(reads)
	return family{group: "geo", types: []*engine.Type{geo.Type}, specs: []spec{
		{name: "geoadd", arity: -5, flags: write | flagLive, keys: firstKey(writes), run: runGeoAdd,
			syntax:  "key [NX|XX] [CH] longitude latitude member [longitude latitude member ...]",
			summary: "Places members on the globe, at Redis's precision."},
		{name: "geopos", arity: -2, flags: flagReadOnly, keys: read, run: geoDescribe(replyCentre),
			syntax: "key [member [member ...]]", summary: "Reads members' positions, at Redis's precision."},
		{name: "geohash", arity: -2, flags: flagReadOnly, keys: read, run: geoDescribe(replyGeohash),
			syntax: "key [member [member ...]]", summary: "Spells members' positions as geohashes."},
		{name: "geodist", arity: -4, flags: flagReadOnly, keys: read, run: runGeoDist,
			syntax: "key member1 member2 [M|KM|FT|MI]", summary: "Measures how far apart two members are."},
		{name: "geosearch", arity: -7, flags: flagReadOnly, keys: read, run: geosearchAs(searchForm),
			syntax: "key" + area + with, summary: "Lists the members in a circle, a box or a polygon."},
		{name: "geosearchstore", arity: -8, flags: write, keys: keyed(keyAt(1, writes), keyAt(2, reads)),
			run: geosearchAs(searchForm), syntax: "destination source" + area + " [STOREDIST]",
			summary: "Replaces a key with what GEOSEARCH finds in another."},
		{name: "georadius", arity: -6, flags: write, keys: read, moreKeys: radiusDestination(6),
			run: geosearchAs(radiusForm), syntax: "key longitude latitude" + radius + with + ranks + store,
			summary: "Lists or stores the members around a position."},
		{name: "georadius_ro", arity: -6, flags: flagReadOnly, keys: read, run: geosearchAs(radiusForm),
			syntax: "key longitude latitude" + radius + with + ranks, summary: "Lists the members around a position."},
		{name: "georadiusbymember", arity: -5, flags: write, keys: read, moreKeys: radiusDestination(5),
			run: geosearchAs(memberForm), syntax: "key member" + radius + with + ranks + store,
			summary: "Lists or stores the members around one of them."},
		{name: "georadiusbymember_ro", arity: -5, flags: flagReadOnly, keys: read, run: geosearchAs(memberForm),
			syntax: "key member" + radius + with + ranks, summary: "Lists the members around one of them."},
	}}
}

// radiusDestination finds the key of the last STORE or STOREDIST among the options from first on.
func radiusDestination(first int) func([][]byte, []keyRef) []keyRef {
	return func(args [][]byte, found []keyRef) []keyRef {
		keys := found
		for i := first; i < len(args)-1; i++ {
			if isWord(args[i], "STORE") || isWord(args[i], "STOREDIST") {
				i++
				keys = append(found, keyRef{i, writes})
			}
		}
		return keys
	}
}

// scorablePoint reads a longitude and a latitude within Redis's limits.
func (c *call) scorablePoint() geoscore.Point {
	p := geoscore.Point{Lon: c.double(), Lat: c.double()}
	if !p.InRange() {
		c.failPair(p)
	}
	return p
}

func (c *call) failPair(p geoscore.Point) {
	spell := func(f float64) string {
		return strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(f, 'f', 6, 64), "+"))
	}
	c.fail(errorf("invalid longitude,latitude pair %s,%s", spell(p.Lon), spell(p.Lat)))
}

// redisUnit reads a unit of length, and returns the metres in it.
func (c *call) redisUnit() float64 {
	switch c.keyword() {
	case "M":
		return 1
	case "KM":
		return 1000
	case "FT":
		return 0.3048
	case "MI":
		return 1609.34
	}
	c.fail(replyError("ERR unsupported unit provided. please use M, KM, FT, MI"))
	return 1
}

func parseGeoAddOptions(c *call) (o zaddOptions) {
	for {
		switch {
		case c.accept("NX"):
			o.onlyNew = true
		case c.accept("XX"):
			o.onlyExisting = true
		case c.accept("CH"):
			o.countChanged = true
		default:
			if n := c.remaining(); n == 0 || n%3 != 0 || o.onlyNew && o.onlyExisting {
				c.fail(errSyntax)
			}
			return o
		}
	}
}

func runGeoAdd(c *call) error {
	key, o, entries := c.bytes(), parseGeoAddOptions(c), c.spareEntries()
	for c.more() {
		entries = append(entries, zset.Entry{Score: float64(c.scorablePoint().Score()), Member: c.bytes()})
	}
	defer c.keepEntries(entries)
	if err := c.done(); err != nil {
		return err
	}
	v, fx, err := c.openForPositions(key, len(entries) == 1)
	if err != nil {
		return err
	}
	var count int64
	switch v := v.(type) {
	case *zset.Set:
		count = o.putAll(plainScores{v}, fx, entries)
	case *geo.Index:
		if len(entries) > 1 {
			if err := (geoScores{v, c.tx}).rehearsePlaces(fx, o, entries); err != nil {
				return err
			}
		}
		for _, e := range entries {
			added, changed, err := geoScores{v, c.tx}.place(fx, e.Member, geoscore.Score(e.Score), &o)
			if err != nil {
				return err
			}
			if o.counts(added, changed) {
				count++
			}
		}
	default:
		return engine.ErrWrongType
	}
	c.out.Int(count)
	return nil
}

// openForPositions creates a geo key, or indexes a sorted set. One that holds other scores stays plain, and takes
// positions as it does in Redis.
func (c *call) openForPositions(key []byte, live bool) (engine.Value, *engine.Effects, error) {
	v, fx, err := c.writeValue(key, live)
	if err == nil && v == nil {
		v = geo.New()
		fx.Create(v)
	} else if set, plain := v.(*zset.Set); plain && set.Geographic() {
		v, err = c.indexInPlace(fx, set)
	}
	return v, fx, err
}

// geoDescribe makes a command that replies with something of each member's position.
func geoDescribe(reply func(c *call, score geoscore.Score, found bool)) func(*call) error {
	return func(c *call) error {
		key, read := c.bytes(), c.tx.Read
		if c.remaining() == 1 {
			read = c.tx.ReadLive
		}
		set, err := c.asSortedSet(read(key))
		if err != nil {
			return err
		}
		for c.out.Array(c.remaining()); c.more(); {
			score, found := set.Score(c.bytes())
			reply(c, geoscore.Truncate(score), found)
		}
		return nil
	}
}

func replyGeohash(c *call, score geoscore.Score, found bool) {
	if !found {
		c.out.Null()
		return
	}
	var text [11]byte
	c.out.Bulk(score.AppendGeohash(text[:0]))
}

func replyCentre(c *call, score geoscore.Score, found bool) {
	if found {
		c.replyScorablePoint(score.Centre())
	} else {
		c.out.NullArray()
	}
}

func (c *call) replyScorablePoint(p geoscore.Point) {
	c.out.Array(2)
	c.out.Degrees(p.Lon)
	c.out.Degrees(p.Lat)
}

func runGeoDist(c *call) error {
	key, first, second, unit := c.bytes(), c.bytes(), c.bytes(), 1.0
	if c.remaining() == 1 {
		unit = c.redisUnit()
	}
	if err := c.done(); err != nil {
		return err
	}
	set, err := c.readSortedSet(key)
	if err != nil {
		return err
	}
	from, hasFirst := set.Score(first)
	to, hasSecond := set.Score(second)
	if !hasFirst || !hasSecond {
		c.out.Null()
		return nil
	}
	metres := geoscore.Distance(geoscore.Truncate(from).Centre(), geoscore.Truncate(to).Centre())
	c.out.Fixed(geoscore.TenThousandths(metres/unit), 4)
	return nil
}
