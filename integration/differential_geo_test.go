package integration

import (
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// geoAsSortedSetGenerators mixes GEOADD with the Z commands, so keys go back and forth between their two forms.
func geoAsSortedSetGenerators() diffFamily {
	family := sortedSetGenerators()
	family.name = "geozset"
	family.seed = []string{"GEOADD geozset:0 1 1 a 2 2 b 2 2 c 180 0 d 10 85.05112878 e", "GEOADD geozset:1 -70 -30 a"}
	family.grammar["score"] = "20: (3377822707026402 | 3378191666521995 | 10133099161583616 | <small>) | <float>"
	family.grammar["place"] = "30: (1 | 2 | -70.123456789 | 180 | -180 | 179.9999999) " +
		"(1 | 2 | -0 | 33.3333 | 85.05112878 | -85.05112878) | <float> <float> | 180.000001 0 | 0 85.051129"
	family.generators = slices.Concat(zsetWriteGenerators(), zsetReadGenerators(), []generator{
		{pattern: "GEOADD <key> (3: | (NX | XX | CH)...) (<place> <word>)...", weight: 30},
		{pattern: "GEOPOS <key> [<word>...]", weight: 3},
		{pattern: "GEOHASH <key> [<word>...]", weight: 3},
		{pattern: "GEODIST <key> <word> <word> [m | KM | mi | ft | yd]", weight: 3},
	})
	return family
}

// Redis misses members at the edges of the map, and leaves the order of ties open, so the searched keys lie inland and
// no two members share a place. Stored results are plain sorted sets, and are searched in turn.
func geoSearchGenerators() diffFamily {
	const (
		options = " [ASC | DESC | COUNT <count> | <with> | <with>]... (9: | COUNT <small> ANY | ANY)"
		ranks   = " [ASC | DESC | COUNT <count>] (20: | <with>)"
		area    = " (30: <from> <by> | 9: <by> <from> | <from> | <by> | <from> <from> <by> <by>)"
	)
	search := func(pattern string) generator {
		return generator{pattern: pattern + options, same: sameMembersFound, weight: 2}
	}
	store := func(pattern string) generator {
		return generator{pattern: pattern, intact: true, after: forgetDistances}
	}
	return diffFamily{
		name: "geo", private: true,
		seed: []string{"GEOADD geo:0 13.361389 38.115556 a 15.087269 37.502669 b 13.361402 38.115561 c", "SET geo:text x"},
		grammar: grammar{
			"key":    "12: geo:0 | 6: geo:1 | 4: geo:2 | geo:text",
			"stored": "geo:1 | geo:2",
			"member": "9: (a | b | c | d | e | f) | nobody",
			"report": `13.3<small>1389 38.1<small>5556 a | 15.0<small>7269 37.50<small>669 b | 13.3614<small>2 38.115561 c |
				1<small>.583333 3<small>.316667 d | 13.36<small>711 38.11<small>123 e | -3.70<small>79 40.41678 f`,
			"origin": "30: 13.3<small>27 38.1<small>19 | 9: 15 37 | <notfloat> 37 | 15 (86 | inf) | -181 0",
			"length": "40: (0 | 1 | 30 | 200 | 1000.5 | 3e3) | -1 | <notfloat>",
			"unit":   "30: (m | 3: km | MI | ft) | yd",
			"from":   "FROMMEMBER <member> | FROMLONLAT <origin>",
			"by":     "BYRADIUS <length> <unit> | BYBOX <length> <length> <unit>",
			"with":   "WITHDIST | WITHHASH | WITHCOORD",
			"store":  " (STORE <stored> | STOREDIST geo:far)",
		},
		generators: []generator{
			{pattern: "GEOADD <key> <report>...", weight: 5, intact: true},
			search("GEOSEARCH <key>" + area),
			search("GEOSEARCH <key>" + area),
			search("GEORADIUS <key> <origin> <length> <unit>"),
			search("GEORADIUS_RO <key> <origin> <length> <unit> (20: | <store>)"),
			search("GEORADIUSBYMEMBER <key> <member> <length> <unit>"),
			search("GEORADIUSBYMEMBER_RO <key> <member> <length> <unit> (20: | <store>)"),
			store("GEOSEARCHSTORE <stored> <key>" + area + ranks),
			store("GEOSEARCHSTORE geo:far <key>" + area + ranks + " STOREDIST"),
			store("GEORADIUS <key> <origin> <length> <unit> <store>" + ranks),
			store("GEORADIUSBYMEMBER <key> <member> <length> <unit> <store>" + ranks),
		},
	}
}

func sameMembersFound(args []string, ours, theirs resp.Value) bool {
	has := func(word string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return strings.EqualFold(arg, word) })
	}
	switch {
	case has("ANY"):
		return sameSampleSize(args, ours, theirs)
	case has("ASC") || has("DESC") || has("COUNT"):
		return spell(ours) == spell(theirs)
	}
	return sameInRunsOf(1)(args, ours, theirs)
}

// forgetDistances deletes stored distances, whose last bits depend on the library's sine.
func forgetDistances(args []string) []string {
	if slices.Contains(args, "geo:far") {
		return []string{"DEL", "geo:far"}
	}
	return nil
}
