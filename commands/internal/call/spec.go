package call

import (
	"slices"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/acl"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

// A Family is a group of commands, with the data types that they bring.
type Family struct {
	// Group is the family's name in COMMAND DOCS, and gives its commands their ACL category.
	Group string
	Types []*engine.Type
	Specs []Spec
}

// A Spec is a command's row in the table. It drives arity checks, locking, MULTI, access rules and COMMAND.
type Spec struct {
	Name string // in lower case
	// Arity counts the arguments with the name. A negative one is a minimum.
	Arity int
	Flags Flag
	Keys  []KeyRange
	// MoreKeys appends the keys that only a scan of the arguments finds. The arguments may be malformed.
	MoreKeys func(args [][]byte, found []KeyRef) []KeyRef
	Channels ChannelRange
	// Prefetch is worth declaring for a quick command on one element of a value that can be large.
	Prefetch Prefetch
	// Syntax shows the arguments after the name: key [NX|XX] member [member ...].
	Syntax  string
	Summary string
	// Run is nil for a command that needs one of its subcommands.
	Run func(*Call) error
	Sub []Spec
	// Secrets, if set, returns the index of the first argument that MONITOR and SLOWLOG must hide, with all that follow.
	Secrets func(args [][]byte) int
	// ACLCategories follow from the flags and the family, unless the row gives them.
	ACLCategories acl.Categories

	// The table fills in the rest.
	ID       int
	FullName string // client|list
	Group    string
	Parent   *Spec
}

type Flag uint32

const (
	FlagWrite      Flag = 1 << iota // may change data
	FlagReadOnly                    // reads data and changes none
	FlagDenyOOM                     // may add data
	FlagAdmin                       // for operators
	FlagDangerous                   // in that ACL category although not for operators only
	FlagPubSub                      // subscribes or publishes
	FlagFast                        // takes constant or logarithmic time
	FlagBlocking                    // may call Server.Block
	FlagNoAuth                      // allowed before AUTH
	FlagLoading                     // allowed while data is being loaded
	FlagStale                       // allowed on a replica that has lost its primary
	FlagNoMulti                     // refused inside MULTI
	FlagImmediate                   // run, not queued, inside MULTI
	FlagLive                        // starts with its written keys held shared: see engine.Tx.WriteLive
	FlagAnyKey                      // may open keys that its arguments do not name, so its EXEC locks every key
	FlagJoins                       // takes joins or phases, and with one is as FlagAnyKey
	FlagPublishes                   // sends a message, which a pause of writes holds back and a replica of a cluster redirects
	FlagSubscriber                  // allowed on a RESP2 connection that has subscribed
	FlagRunsQueue                   // runs the commands queued since MULTI, and stands for them in every check
	FlagNoRule                      // refused as a rule's command
	FlagAppends                     // adds an entry to the stream that is its first key
	FlagStateful                    // changes no data, but does change state that other clients rely on
	FlagScript                      // runs a script, which takes a seat and then holds its keys exclusively
	FlagMayWrite                    // runs commands that may write, each of which is judged by itself
	FlagNoScript                    // refused as a script's command, with its subcommands
	FlagAllowBusy                   // allowed while a script keeps the server busy
)

func (sp *Spec) Is(f Flag) bool { return sp.Flags&f != 0 }

// An Access says what a command does with a key.
type Access uint8

const (
	Inspects Access = 0      // learns only that it exists, or its type or size
	Reads    Access = 1 << 0 // returns or copies what it holds
	Writes   Access = 1 << 1
	Updates         = Reads | Writes
)

// A KeyRange is a run of arguments that are keys. The command's name is argument 0.
type KeyRange struct {
	// A negative Last counts from the end.
	First, Last, Step int
	// Counted says that the argument at First is the number of keys that follow it.
	Counted bool
	Access  Access
}

// A KeyRef is one key among a command's arguments.
type KeyRef struct {
	Index  int
	Access Access
}

func KeyAt(index int, a Access) KeyRange {
	return KeyRange{First: index, Last: index, Step: 1, Access: a}
}

func KeysFrom(first, last, step int, a Access) KeyRange {
	return KeyRange{First: first, Last: last, Step: step, Access: a}
}

func KeysCountedAt(index int, a Access) KeyRange {
	return KeyRange{First: index, Step: 1, Counted: true, Access: a}
}

func Keyed(ranges ...KeyRange) []KeyRange { return ranges }

// FirstKey declares the usual command, whose only key is its first argument.
func FirstKey(a Access) []KeyRange { return Keyed(KeyAt(1, a)) }

// A ChannelRange is the arguments that are channels, which access rules check.
type ChannelRange struct {
	// First is 0 for none. A negative Last is the last argument.
	First, Last int
	Patterns    bool
	// Sharded channels are routed as keys are.
	Sharded bool
	// Leaves says that the command only unsubscribes, which needs no right and works on any node.
	Leaves bool
}

// Among returns the channels of a command whose arity is right.
func (r ChannelRange) Among(args [][]byte) [][]byte {
	switch {
	case r.First == 0:
		return nil
	case r.Last < 0:
		return args[r.First:]
	}
	return args[r.First : r.Last+1]
}

// SecretFrom declares that the arguments from that index on are secrets.
func SecretFrom(index int) func([][]byte) int { return func([][]byte) int { return index } }

// FindKeys appends the keys of a command whose arity is right. A bad count gives none, and the handler refuses it.
func (sp *Spec) FindKeys(args [][]byte, found []KeyRef) []KeyRef {
	for _, r := range sp.Keys {
		first, last := r.First, r.Last
		if r.Counted && first < len(args) {
			n, ok := decimal.ParseInt(args[first])
			if !ok || n < 0 || n > int64((len(args)-first-1)/r.Step) {
				continue
			}
			first, last = first+1, first+int(n)*r.Step
		} else if last < 0 {
			last += len(args)
		}
		for i := first; i <= last && i < len(args); i += r.Step {
			found = append(found, KeyRef{i, r.Access})
		}
	}
	if sp.MoreKeys != nil {
		found = sp.MoreKeys(args, found)
	}
	return found
}

func (sp *Spec) LockMode(a Access) engine.Mode {
	if a&Writes != 0 && !sp.Is(FlagLive) || sp.Is(FlagScript) {
		return engine.Exclusive
	}
	return engine.Shared
}

// OpensUndeclaredKeys reports whether the command may open keys that its arguments do not declare, as a join does. A
// command without keys is assumed to, unless it has FlagFast or FlagPubSub and neither reads nor writes data.
func (sp *Spec) OpensUndeclaredKeys(args [][]byte) bool {
	if sp.Is(FlagJoins) && slices.ContainsFunc(args, beginsJoin) {
		return true
	}
	return sp.Is(FlagAnyKey) || sp.Keyless() && (sp.Is(FlagWrite|FlagReadOnly) || !sp.Is(FlagFast|FlagPubSub))
}

func beginsJoin(arg []byte) bool { return IsWord(arg, "GET") || IsWord(arg, "PHASES") }

// Keyless reports that the row declares no keys.
func (sp *Spec) Keyless() bool { return sp.Keys == nil && sp.MoreKeys == nil }

// WritesOrPublishes reports whether a command has an effect beyond its reply.
func (sp *Spec) WritesOrPublishes() bool { return sp.Is(FlagWrite | FlagMayWrite | FlagPublishes) }

// InScripts reports whether a script may call the command. It may not act on its connection or manage the server.
func (sp *Spec) InScripts() bool {
	const refused = FlagNoScript | FlagAdmin | FlagNoAuth | FlagNoMulti | FlagImmediate
	return !sp.Is(refused) && (sp.Parent == nil || !sp.Parent.Is(FlagNoScript))
}

func (sp *Spec) Takes(count int) bool { return count == sp.Arity || sp.Arity < 0 && count >= -sp.Arity }

// Anytime marks a command that needs no data, and so runs during loading and on a replica without a primary.
const Anytime = FlagLoading | FlagStale
