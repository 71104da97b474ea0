package acl

import (
	"errors"
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/internal/glob"
)

// Access is what a command does with a key. Zero stands for a look at its metadata, which either right allows.
type Access uint8

// The rights to a key.
const (
	Reads Access = 1 << iota
	Writes
)

// The causes of a RuleError, in Redis's words.
//
//nolint:staticcheck // clients match on these texts
var (
	errSyntax      = errors.New("Syntax error")
	errUnknownName = errors.New("Unknown command or category name in ACL")
	errFirstArg    = errors.New("Allowing first-arg of a subcommand is not supported")
	errAfterAllKey = errors.New("Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does " +
		"not have any effect. Try 'resetkeys' to start with an empty list of patterns")
	errAfterAllChannels = errors.New("Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid " +
		"and does not have any effect. Try 'resetchannels' to start with an empty list of channels")
	errNoSuchPassword = errors.New("The password you are trying to remove from the user does not exist")
	errBadHash        = errors.New("The password hash must be exactly 64 characters and contain only lowercase " +
		"hexadecimal characters")
)

// A Selector is one set of commands with the keys and channels that they may use. A command is allowed if a single
// selector allows all of it.
type Selector struct {
	allCommands bool          // what holds before the first of commands
	commands    []commandRule // the last that matches decides
	allKeys     bool
	keys        []keyPattern
	allChannels bool
	channels    []string
}

// A commandRule names a category, a command with its subcommands, one subcommand, or a command with a first argument.
type commandRule struct {
	allow    bool
	text     string // as written, in lower case, without the sign
	category Categories
	name     string
	firstArg string
}

type keyPattern struct {
	pattern string
	access  Access
}

func (r *commandRule) matches(c Command, firstArg []byte) bool {
	if r.category != 0 {
		return c.Categories&r.category != 0
	}
	rest, ok := strings.CutPrefix(c.Name, r.name)
	return ok && (rest == "" || rest[0] == '|') && (r.firstArg == "" || strings.EqualFold(r.firstArg, string(firstArg)))
}

// AllowsCommand reports whether the command may run; firstArg is nil if it has no arguments.
func (s *Selector) AllowsCommand(c Command, firstArg []byte) bool {
	for i := len(s.commands) - 1; i >= 0; i-- {
		if s.commands[i].matches(c, firstArg) {
			return s.commands[i].allow
		}
	}
	return s.allCommands
}

// AllowsKey reports whether one pattern both matches the key and gives that access.
func (s *Selector) AllowsKey(key string, access Access) bool {
	for _, p := range s.keys {
		if p.access&access == access && glob.Match(p.pattern, key) {
			return true
		}
	}
	return s.allKeys
}

// AllowsChannel reports whether a channel may be used. A subscription's pattern must equal one of the rules'.
func (s *Selector) AllowsChannel(channel string, isPattern bool) bool {
	for _, allowed := range s.channels {
		if isPattern && allowed == channel || !isPattern && glob.Match(allowed, channel) {
			return true
		}
	}
	return s.allChannels
}

func (s *Selector) unrestricted() bool {
	return s.allCommands && len(s.commands) == 0 && s.allKeys && s.allChannels
}

func (s Selector) clone() Selector {
	s.commands, s.keys, s.channels = slices.Clone(s.commands), slices.Clone(s.keys), slices.Clone(s.channels)
	return s
}

func (s *Selector) apply(rule string, catalog Catalog) error {
	switch strings.ToLower(rule) {
	case "allkeys", "~*":
		s.allKeys, s.keys = true, nil
	case "resetkeys":
		s.allKeys, s.keys = false, nil
	case "allchannels", "&*":
		s.allChannels, s.channels = true, nil
	case "resetchannels":
		s.allChannels, s.channels = false, nil
	case "allcommands", "+@all":
		s.allCommands, s.commands = true, nil
	case "nocommands", "-@all":
		s.allCommands, s.commands = false, nil
	default:
		switch rule[0] {
		case '~', '%':
			return s.addKeys(rule)
		case '&':
			return s.addChannels(rule[1:])
		case '+', '-':
			return s.addCommands(rule[0] == '+', strings.ToLower(rule[1:]), catalog)
		}
		return errSyntax
	}
	return nil
}

// hasSpace finds the bytes that would split a name or pattern when the rules are written out and read again.
func hasSpace(text string) bool { return strings.ContainsAny(text, " \t\n\v\f\r\x00") }

func (s *Selector) addKeys(rule string) error {
	if s.allKeys {
		return errAfterAllKey
	}
	rights, pattern, found := strings.Cut(rule, "~")
	access := Reads | Writes
	if rights != "" {
		access = 0
		for _, right := range strings.ToUpper(rights[1:]) {
			switch right {
			case 'R':
				access |= Reads
			case 'W':
				access |= Writes
			default:
				return errSyntax
			}
		}
	}
	if !found || access == 0 || hasSpace(pattern) {
		return errSyntax
	}
	i := slices.IndexFunc(s.keys, func(p keyPattern) bool { return p.pattern == pattern })
	if i < 0 {
		i, s.keys = len(s.keys), append(s.keys, keyPattern{pattern: pattern})
	}
	s.keys[i].access |= access
	if s.keys[i] == (keyPattern{"*", Reads | Writes}) {
		s.allKeys, s.keys = true, nil
	}
	return nil
}

func (s *Selector) addChannels(pattern string) error {
	switch {
	case s.allChannels:
		return errAfterAllChannels
	case hasSpace(pattern):
		return errSyntax
	case !slices.Contains(s.channels, pattern):
		s.channels = append(s.channels, pattern)
	}
	return nil
}

func (s *Selector) addCommands(allow bool, text string, catalog Catalog) error {
	rule := commandRule{allow: allow, text: text, name: text}
	if category, ok := strings.CutPrefix(text, "@"); ok {
		rule.category = CategoryNamed(category)
		if rule.category == 0 {
			return errUnknownName
		}
	} else if exists, _ := catalog(text); !exists {
		bar := strings.LastIndexByte(text, '|')
		if bar < 0 || !allow {
			return errUnknownName
		}
		rule.name, rule.firstArg = text[:bar], text[bar+1:]
		switch exists, container := catalog(rule.name); {
		case exists && strings.Contains(rule.name, "|"):
			return errFirstArg
		case exists && (rule.firstArg == "" || hasSpace(rule.firstArg)):
			return errSyntax
		case !exists || container:
			return errUnknownName
		}
	}
	// The new rule overrides every earlier one for the same name or its subcommands.
	s.commands = append(slices.DeleteFunc(s.commands, func(old commandRule) bool {
		return old.text == text || strings.HasPrefix(old.text, text+"|")
	}), rule)
	return nil
}

// CommandRules spells the selector's command rules.
func (s *Selector) CommandRules() []string {
	sign := map[bool]string{true: "+", false: "-"}
	rules := []string{sign[s.allCommands] + "@all"}
	for _, r := range s.commands {
		rules = append(rules, sign[r.allow]+r.text)
	}
	return rules
}

// KeyRules spells the selector's key patterns.
func (s *Selector) KeyRules() []string {
	if s.allKeys {
		return []string{"~*"}
	}
	prefix := [...]string{Reads: "%R~", Writes: "%W~", Reads | Writes: "~"}
	var rules []string
	for _, p := range s.keys {
		rules = append(rules, prefix[p.access]+p.pattern)
	}
	return rules
}

// ChannelRules spells the selector's channel patterns.
func (s *Selector) ChannelRules() []string {
	if s.allChannels {
		return []string{"&*"}
	}
	var rules []string
	for _, pattern := range s.channels {
		rules = append(rules, "&"+pattern)
	}
	return rules
}

func (s *Selector) rules() []string {
	rules := s.KeyRules()
	if !s.allChannels {
		rules = append(rules, "resetchannels")
	}
	return slices.Concat(rules, s.ChannelRules(), s.CommandRules())
}
