// Package commands holds the command table, and parses, runs and answers every command. It is not a supported API.
package commands

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/ninegrid/ninegrid/engine"
)

// families lists every command and data type. The blank lines keep unrelated additions apart.
func families() []family {
	return []family{
		transactionFamily(),

		// connections
		connectionFamily(),
		pubSubFamily(),
		aclFamily(),
		monitoringFamily(),
		clusterFamily(),

		// server
		serverFamily(),

		// persistence
		storageFamily(), replicationFamily(),

		// keys, strings, hashes and sets
		keyFamily(), expiryFamily(), memoryFamily(),
		stringFamily(), bitmapFamily(), hyperLogLogFamily(), hashFamily(), setFamily(),
		boardFamily(), cacheFamily(), relationFamily(),

		// lists and streams
		listFamily(),
		streamFamily(),
		ruleFamily(), statisticFamily(),

		// sorted sets
		sortedSetFamily(),
		redisGeoFamily(),
		sortFamily(),

		// grids
		gridFamily(),

		// geo
		geoFamily(), fenceFamily(),
	}
}

// Types returns the data types that commands make, for engine.Options.
func Types() []*engine.Type {
	var types []*engine.Type
	for _, f := range families() {
		types = append(types, f.types...)
	}
	return types
}

// maxNameLength bounds the names of commands and keywords.
const maxNameLength = 32

// A table finds commands by name. It never changes.
type table struct {
	byName map[string]*spec
	// all is indexed by spec.id and includes subcommands.
	all []*spec
}

func newTable() *table {
	t := &table{byName: make(map[string]*spec, 512)}
	for _, f := range families() {
		for i := range f.specs {
			sp := &f.specs[i]
			if t.byName[sp.name] != nil {
				panic("commands: two rows for " + sp.name)
			}
			t.byName[sp.name] = sp
			t.add(sp, f.group, nil)
		}
	}
	return t
}

func (t *table) add(sp *spec, group string, parent *spec) {
	sp.id, sp.fullName, sp.group, sp.parent = len(t.all), sp.name, group, parent
	if parent != nil {
		sp.fullName = parent.name + "|" + sp.name
	}
	sp.aclCategories = sp.categories()
	t.all = append(t.all, sp)
	for i := range sp.sub {
		t.add(&sp.sub[i], group, sp)
	}
}

// named returns the top-level command of that name in any case, or nil.
func (t *table) named(name []byte) *spec {
	var lower [maxNameLength]byte
	if len(name) > len(lower) {
		return nil
	}
	for i, b := range name {
		if 'A' <= b && b <= 'Z' {
			b += 'a' - 'A'
		}
		lower[i] = b
	}
	return t.byName[string(lower[:len(name)])]
}

// resolve returns the row that args ask for. With an error, it returns the row too if only the arity is wrong.
func (t *table) resolve(args [][]byte) (*spec, error) {
	sp := t.named(args[0])
	if sp == nil {
		return nil, cmp.Or(absentFeature(args[0]), unknownCommand(args))
	}
	if sp.sub != nil && len(args) > 1 {
		parent := sp
		sp = parent.subcommand(args[1])
		if sp == nil {
			return nil, errorf("unknown subcommand '%s'. Try %s HELP.", excerpt(args[1]), strings.ToUpper(parent.name))
		}
	}
	if !sp.takes(len(args)) || sp.run == nil {
		return sp, wrongArity(sp)
	}
	return sp, nil
}

func (sp *spec) subcommand(name []byte) *spec {
	for i := range sp.sub {
		if isWord(name, sp.sub[i].name) {
			return &sp.sub[i]
		}
	}
	return nil
}

const maxExcerpt = 128

// excerpt is as much of an argument as an error repeats.
func excerpt(arg []byte) []byte {
	arg, _, _ = bytes.Cut(arg[:min(len(arg), maxExcerpt)], []byte{0})
	return arg
}

// unknownCommand keeps Redis's wording, on which clients' fallbacks depend.
func unknownCommand(args [][]byte) error {
	var shown []byte
	for i := 1; i < len(args) && len(shown) < maxExcerpt; i++ {
		arg := excerpt(args[i])
		shown = fmt.Appendf(shown, "'%s' ", arg[:min(len(arg), maxExcerpt-len(shown))])
	}
	return errorf("unknown command '%s', with args beginning with: %s", excerpt(args[0]), shown)
}
