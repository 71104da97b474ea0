package commands

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/acl"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

// A family is a group of commands, with the data types that they bring.
type family struct {
	// group is the family's name in COMMAND DOCS, and gives its commands their ACL category.
	group string
	types []*engine.Type
	specs []spec
}

// A spec is a command's row in the table. It drives arity checks, locking, MULTI, access rules and COMMAND.
type spec struct {
	name string // in lower case
	// arity counts the arguments with the name. A negative one is a minimum.
	arity int
	flags flag
	keys  []keyRange
	// moreKeys appends the keys that only a scan of the arguments finds. The arguments may be malformed.
	moreKeys func(args [][]byte, found []keyRef) []keyRef
	// syntax shows the arguments after the name: key [NX|XX] member [member ...].
	syntax  string
	summary string
	// run is nil for a command that needs one of its subcommands.
	run func(*call) error
	sub []spec

	// The table fills in the rest.
	id            int
	fullName      string // client|list
	group         string
	parent        *spec
	aclCategories acl.Categories
}

type flag uint32

const (
	flagWrite     flag = 1 << iota // may change data
	flagReadOnly                   // reads data and changes none
	flagDenyOOM                    // may add data
	flagAdmin                      // for operators
	flagDangerous                  // in that ACL category although not for operators only
	flagPubSub                     // subscribes or publishes
	flagFast                       // takes constant or logarithmic time
	flagBlocking                   // may call block
	flagNoAuth                     // allowed before AUTH
	flagLoading                    // allowed while data is being loaded
	flagStale                      // allowed on a replica that has lost its primary
	flagNoMulti                    // refused inside MULTI
	flagImmediate                  // run, not queued, inside MULTI
	flagLive                       // starts with its written keys held shared: see engine.Tx.WriteLive
	flagAnyKey                     // may open keys that its arguments do not name, so its EXEC locks every key
	flagJoins                      // takes joins or phases, and with one is as flagAnyKey
)

func (sp *spec) is(f flag) bool { return sp.flags&f != 0 }

// An access says what a command does with a key.
type access uint8

const (
	inspects access = 0      // learns only that it exists, or its type or size
	reads    access = 1 << 0 // returns or copies what it holds
	writes   access = 1 << 1
	updates         = reads | writes
)

// A keyRange is a run of arguments that are keys. The command's name is argument 0.
type keyRange struct {
	// A negative last counts from the end.
	first, last, step int
	// counted says that the argument at first is the number of keys that follow it.
	counted bool
	access  access
}

// A keyRef is one key among a command's arguments.
type keyRef struct {
	index  int
	access access
}

func keyAt(index int, a access) keyRange {
	return keyRange{first: index, last: index, step: 1, access: a}
}

func keysFrom(first, last, step int, a access) keyRange {
	return keyRange{first: first, last: last, step: step, access: a}
}

func keysCountedAt(index int, a access) keyRange {
	return keyRange{first: index, step: 1, counted: true, access: a}
}

func keyed(ranges ...keyRange) []keyRange { return ranges }

// firstKey declares the usual command, whose only key is its first argument.
func firstKey(a access) []keyRange { return keyed(keyAt(1, a)) }

// findKeys appends the keys of a command whose arity is right. A bad count gives none, and the handler refuses it.
func (sp *spec) findKeys(args [][]byte, found []keyRef) []keyRef {
	for _, r := range sp.keys {
		first, last := r.first, r.last
		if r.counted && first < len(args) {
			n, ok := decimal.ParseInt(args[first])
			if !ok || n < 0 || n >= int64(len(args)-first) {
				continue
			}
			first, last = first+1, first+int(n)
		} else if last < 0 {
			last += len(args)
		}
		for i := first; i <= last && i < len(args); i += r.step {
			found = append(found, keyRef{i, r.access})
		}
	}
	if sp.moreKeys != nil {
		found = sp.moreKeys(args, found)
	}
	return found
}

func (sp *spec) lockMode(a access) engine.Mode {
	if a&writes != 0 && !sp.is(flagLive) {
		return engine.Exclusive
	}
	return engine.Shared
}

// opensUndeclaredKeys reports whether the command may open keys that it does not declare. One that declares none is taken to,
// unless it is quick and has nothing to do with data.
func (sp *spec) opensUndeclaredKeys() bool {
	keyless := sp.keys == nil && sp.moreKeys == nil
	return sp.is(flagAnyKey) || keyless && (sp.is(flagWrite|flagReadOnly) || !sp.is(flagFast|flagPubSub))
}

func (sp *spec) takes(count int) bool { return count == sp.arity || sp.arity < 0 && count >= -sp.arity }
