package integration

import (
	"errors"
	"strconv"
)

func listGenerators() diffFamily {
	return diffFamily{
		name:    "list",
		seed:    []string{"RPUSH list:0 a b c a b c 1 2 3"},
		grammar: grammar{"end": "15: LEFT | 15: RIGHT | UP", "keys": "15: #( <key>... ) | <count> <key>..."},
		generators: []generator{
			{pattern: "LPUSH <key> <word>...", weight: 4},
			{pattern: "RPUSH <key> <word>... <word>...", weight: 4},
			{pattern: "LPUSHX <key> <word>..."},
			{pattern: "RPUSHX <key> <word>..."},
			{pattern: "LPOP <key> [<count>]"},
			{pattern: "RPOP <key> [<count>]"},
			{pattern: "LLEN <key>"},
			{pattern: "LINDEX <key> <index>"},
			{pattern: "LRANGE <key> <index> <index>", weight: 2},
			{pattern: "LSET <key> <index> <word>", skip: hasIndexBeyond32Bits},
			{pattern: "LINSERT <key> (9: BEFORE | 9: AFTER | AT) <word> <word>", weight: 2},
			{pattern: "LREM <key> <index> <word>", weight: 2},
			{pattern: "LTRIM <key> <index> <index>"},
			{pattern: "LPOS <key> <word> [RANK <index> | COUNT <count> | MAXLEN <count>]...", weight: 3},
			{pattern: "LMOVE <key> <key> <end> <end>"},
			{pattern: "RPOPLPUSH <key> <key>"},
			{pattern: "LMPOP <keys> <end> [COUNT <count>] (20: | COUNT 1)"},
			{pattern: "BLPOP <key>... <timeout>", blocks: true},
			{pattern: "BRPOP <key>... <timeout>", blocks: true},
			{pattern: "BLMOVE <key> <key> <end> <end> <timeout>", blocks: true},
			{pattern: "BRPOPLPUSH <key> <key> <timeout>", blocks: true},
			{pattern: "BLMPOP <timeout> <keys> <end> [COUNT <count>]", blocks: true},
		},
	}
}

// hasIndexBeyond32Bits finds the indexes that Redis's LSET cuts short, so that it overwrites another element.
func hasIndexBeyond32Bits(args []string) bool {
	if len(args) < 3 {
		return false
	}
	_, err := strconv.ParseInt(args[2], 10, 32)
	return errors.Is(err, strconv.ErrRange)
}
