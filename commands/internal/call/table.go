package call

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
)

// maxNameLength bounds the names of commands and keywords.
const maxNameLength = 32

// A Table finds commands by name. It never changes.
type Table struct {
	byName map[string]*Spec
	// All is indexed by Spec.ID and includes subcommands.
	All []*Spec
}

// NewTable takes over the families' rows.
func NewTable(families []Family) *Table {
	t := &Table{byName: make(map[string]*Spec, 512)}
	for _, f := range families {
		for i := range f.Specs {
			sp := &f.Specs[i]
			if t.byName[sp.Name] != nil {
				panic("commands: two rows for " + sp.Name)
			}
			t.byName[sp.Name] = sp
			t.add(sp, f.Group, nil)
		}
	}
	return t
}

func (t *Table) add(sp *Spec, group string, parent *Spec) {
	sp.ID, sp.FullName, sp.Group, sp.Parent = len(t.All), sp.Name, group, parent
	if parent != nil {
		sp.FullName = parent.Name + "|" + sp.Name
	}
	sp.ACLCategories = sp.categories()
	t.All = append(t.All, sp)
	for i := range sp.Sub {
		t.add(&sp.Sub[i], group, sp)
	}
}

// Named returns the top-level command of that name in any case, or nil.
func (t *Table) Named(name []byte) *Spec {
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

// Resolve returns the row that args ask for. With an error, it returns the row too if only the arity is wrong.
func (t *Table) Resolve(args [][]byte) (*Spec, error) {
	sp := t.Named(args[0])
	if sp == nil {
		return nil, cmp.Or(absentFeature(args[0]), unknownCommand(args))
	}
	if sp.Sub != nil && len(args) > 1 {
		parent := sp
		sp = parent.subcommand(args[1])
		if sp == nil {
			return nil, Errorf("unknown subcommand '%s'. Try %s HELP.", Excerpt(args[1]), strings.ToUpper(parent.Name))
		}
	}
	if !sp.Takes(len(args)) || sp.Run == nil {
		return sp, WrongArity(sp)
	}
	return sp, nil
}

func (sp *Spec) subcommand(name []byte) *Spec {
	for i := range sp.Sub {
		if IsWord(name, sp.Sub[i].Name) {
			return &sp.Sub[i]
		}
	}
	return nil
}

const maxExcerpt = 128

// Excerpt is as much of an argument as an error repeats.
func Excerpt(arg []byte) []byte {
	arg, _, _ = bytes.Cut(arg[:min(len(arg), maxExcerpt)], []byte{0})
	return arg
}

// unknownCommand keeps Redis's wording, on which clients' fallbacks depend.
func unknownCommand(args [][]byte) error {
	var shown []byte
	for i := 1; i < len(args) && len(shown) < maxExcerpt; i++ {
		arg := Excerpt(args[i])
		shown = fmt.Appendf(shown, "'%s' ", arg[:min(len(arg), maxExcerpt-len(shown))])
	}
	return Errorf("unknown command '%s', with args beginning with: %s", Excerpt(args[0]), shown)
}

// ByFullName finds "get" or "config|get", or returns nil.
func (t *Table) ByFullName(name string) *Spec {
	name, sub, isSub := strings.Cut(name, "|")
	sp := t.Named([]byte(name))
	if sp != nil && isSub {
		return sp.subcommand([]byte(sub))
	}
	return sp
}

// Catalog implements acl.Catalog.
func (t *Table) Catalog(name string) (exists, container bool) {
	sp := t.ByFullName(name)
	// Rules written for Redis often take functions away, and must load here too.
	base, _, _ := strings.Cut(name, "|")
	return sp != nil || absentFeature([]byte(base)) != nil, sp != nil && sp.Sub != nil
}

// Count is the number of top-level commands.
func (t *Table) Count() int { return len(t.byName) }

// Names returns the full names of the commands and subcommands that are wanted.
func (t *Table) Names(wanted func(*Spec) bool) (names []string) {
	for _, sp := range t.All {
		if wanted(sp) {
			names = append(names, sp.FullName)
		}
	}
	return names
}
