package integration

import (
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// The two servers' clocks differ, so an ID is left to the clock only on a stream whose last ID lies in the future,
// and an idle time is either none or much longer than the test.
func streamGenerators() diffFamily {
	timeless := sameAfter(withoutStreamTimes)
	return diffFamily{
		name: "stream",
		seed: []string{
			"XADD stream:0 1-1 a 1", "XADD stream:0 1-2 a 2", "XADD stream:0 2-0 b 3", "XADD stream:0 2-1 a 4",
			"XGROUP CREATE stream:0 g 0", "XGROUP CREATE stream:1 g 0 MKSTREAM", "XADD future 9000000000000-0 a 1",
		},
		grammar: grammar{
			"key":      "12: stream:0 | 6: stream:1 | stream:2 | <anykey>",
			"group":    "8: g | h",
			"consumer": `4: x | 3: y | ""`,
			"id":       "40: <ms>-<small> | 6: <ms> | <oddid>",
			"ms":       "0 | 3: 1 | 4: 2 | 2: 3 | 4",
			"oddid": `- | + | $ | > | 1- | -1 | 1-2-3 | x | "" | +1 | 01-01 | " 1" | 1--0 | -0 | 2-* | <greatest> |
				18446744073709551616 | 3-18446744073709551615`,
			"greatest": "18446744073709551615-18446744073709551615 | 18446744073709551615-18446744073709551614",
			"newid":    "8: <ms>-* | 6: 2-* | <id>",
			"start":    `4: - | 4: <id> | 2: "(<id>"`,
			"stop":     `4: + | 4: <id> | 2: "(<id>"`,
			"trim":     `(MAXLEN [~|=] (<count> | 8) | MINID [~|=] <id>) (4: | LIMIT <count>)`,
			"idle":     "12: 0 | 3: 100000000 | -1 | x | 9223372036854775807",
			"read":     "5: COUNT <count> | BLOCK (9: 1 | -1 | x | 9223372036854775807) | NOACK",
			"position": "(4: <id> | 2: 0 | $) (3: | ENTRIESREAD (<small> | -1 | -2 | x))",
		},
		generators: []generator{
			{pattern: "XADD <key> (9: | NOMKSTREAM) (9: | <trim>) <newid> (<word> <word>)...", weight: 12},
			{pattern: "XADD future NOMKSTREAM [<trim>] * a <word>", intact: true},
			{pattern: "XLEN <key>"},
			{pattern: "XRANGE <key> <start> <stop> [COUNT <count>]", weight: 2},
			{pattern: "XREVRANGE <key> <stop> <start> [COUNT <count>]", weight: 2},
			{pattern: "XDEL <key> <id>...", weight: 2},
			{pattern: "XTRIM <key> (20: <trim> | <trim> <trim> | LIMIT <small>)"},
			{pattern: "XSETID <key> <id> [ENTRIESADDED (<small> | 20 | -1 | x)] [MAXDELETEDID <id>]", unwatched: true},
			{pattern: "XREAD [<read> | GROUP g x] STREAMS (<key> (4: <id> | $) | <key> <key> <id> <id>)",
				blocks: true, weight: 2, skip: readsLastEntry},
			{pattern: "XREADGROUP GROUP <group> <consumer> [<read>]... STREAMS (4: <key> (3: > | 0 | <id>) | " +
				"<key> <key> (> | <id>) >)", blocks: true, weight: 8, skip: readsLastEntry},
			{pattern: "XACK <key> <group> <id>...", unwatched: true, weight: 2},
			{pattern: "XPENDING <key> <group> [[IDLE <idle>] <start> <stop> <count> [<consumer>]]", weight: 3,
				same: sameAfter(withoutIdleTimes), skip: hasShortIdleTime},
			{pattern: "XCLAIM <key> <group> <consumer> <idle> <id>... [FORCE | JUSTID | IDLE (0 | 200000000 | x) | " +
				"TIME (5 | -1 | 9000000000000 | x) | RETRYCOUNT (<small> | -1 | x) | LASTID <id>]...",
				unwatched: true, weight: 4, skip: hasShortIdleTime},
			{pattern: "XAUTOCLAIM <key> <group> <consumer> <idle> <start> [COUNT (<small> | -1 | x | 100)] [JUSTID]",
				unwatched: true, weight: 3, skip: hasShortIdleTime},
			{pattern: "XGROUP CREATE <key> (g | h) <position> [MKSTREAM]", unwatched: true, weight: 2},
			{pattern: "XGROUP SETID <key> <group> <position>", unwatched: true},
			{pattern: "XGROUP DESTROY <key> (g | 4: h)", unwatched: true},
			{pattern: "XGROUP CREATECONSUMER <key> <group> <consumer>", unwatched: true},
			{pattern: "XGROUP DELCONSUMER <key> <group> <consumer>", unwatched: true},
			{pattern: "XINFO STREAM <key> [FULL [COUNT <count>]]", same: timeless, weight: 3},
			{pattern: "XINFO GROUPS <key>", weight: 3},
			{pattern: "XINFO CONSUMERS <key> <group>", same: timeless},
		},
	}
}

// readsLastEntry finds the ID +, which Redis 7.2 refuses.
func readsLastEntry(args []string) bool { return slices.Contains(args, "+") }

// hasShortIdleTime finds an idle time of a few milliseconds, which damage can make of an ID or a count.
func hasShortIdleTime(args []string) bool {
	isShort := func(i int) bool { return i < len(args) && len(args[i]) == 1 && args[i] > "0" && args[i] <= "9" }
	return isShort(4) && !strings.EqualFold(args[0], "XPENDING") ||
		len(args) > 3 && strings.EqualFold(args[3], "IDLE") && isShort(4)
}

// withoutIdleTimes blanks the third column of XPENDING's rows.
func withoutIdleTimes(v resp.Value) resp.Value {
	for _, row := range v.Elems {
		if len(row.Elems) == 4 && row.Elems[2].Kind == resp.KindInt {
			row.Elems[2].Text = ""
		}
	}
	return v
}

// withoutStreamTimes blanks, in a reply of XINFO, the times and the figures that describe a stream's layout.
func withoutStreamTimes(v resp.Value) resp.Value {
	blanked := []string{"radix-tree-keys", "radix-tree-nodes", "seen-time", "active-time", "idle", "inactive"}
	for i := range v.Elems {
		element := &v.Elems[i]
		withoutStreamTimes(*element)
		if i == 0 {
			continue
		}
		if label := v.Elems[i-1].Text; slices.Contains(blanked, label) && element.Int != -1 {
			element.Text = ""
		} else if label == "pending" {
			for _, row := range element.Elems {
				row.Elems[len(row.Elems)-2].Text = ""
			}
		}
	}
	return v
}
