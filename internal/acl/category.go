// Package acl holds users, their passwords and the rules that say which commands, keys and channels they may use.
// The rule language is that of Redis 7.2.
package acl

import (
	"slices"
	"strings"
)

// Categories is a set of command categories.
type Categories uint32

// The categories, in the order in which Redis lists them.
const (
	Keyspace Categories = 1 << iota
	Read
	Write
	Set
	SortedSet
	List
	Hash
	String
	Bitmap
	HyperLogLog
	Geo
	Stream
	PubSub
	Admin
	Fast
	Slow
	Blocking
	Dangerous
	Connection
	Transaction
	Scripting
)

const categoryNames = "keyspace read write set sortedset list hash string bitmap hyperloglog geo stream pubsub " +
	"admin fast slow blocking dangerous connection transaction scripting"

// CategoryNames lists every category.
func CategoryNames() []string { return strings.Fields(categoryNames) }

// CategoryNamed returns the category with that name, in any case, or 0.
func CategoryNamed(name string) Categories {
	if i := slices.Index(CategoryNames(), strings.ToLower(name)); i >= 0 {
		return 1 << i
	}
	return 0
}

// Names lists the categories in the set.
func (c Categories) Names() []string {
	var names []string
	for i, name := range CategoryNames() {
		if c&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// A Command is what rules know of a command.
type Command struct {
	// Name is in lower case; a subcommand's is "config|get".
	Name       string
	Categories Categories
}

// A Catalog finds the command or subcommand with a lower-case name, and says whether it has subcommands.
type Catalog func(name string) (exists, container bool)
