package acl

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

type digest = [sha256.Size]byte

// Rights are all that a user's rules say. They never change: new rules make new Rights.
type Rights struct {
	// Selectors holds the root selector first.
	Selectors []Selector
	// Unrestricted says that every command, key and channel is allowed.
	Unrestricted bool

	enabled      bool
	noPassword   bool
	skipSanitize bool // only reported: RESTORE always checks its payload
	passwords    []digest
}

func noRights() *Rights { return &Rights{Selectors: make([]Selector, 1)} }

// Open reports that the user is on and needs no password.
func (r *Rights) Open() bool { return r.enabled && r.noPassword }

// NoPassword reports that any password is right.
func (r *Rights) NoPassword() bool { return r.noPassword }

func (r *Rights) accepts(password []byte) bool {
	sum, matches := sha256.Sum256(password), 0
	for _, known := range r.passwords {
		matches |= subtle.ConstantTimeCompare(sum[:], known[:])
	}
	return r.enabled && (r.noPassword || matches == 1)
}

// with returns the rights that the rules make of r.
func (r *Rights) with(rules []string, catalog Catalog) (*Rights, error) {
	next := *r
	next.passwords, next.Selectors = slices.Clone(r.passwords), nil
	for _, s := range r.Selectors {
		next.Selectors = append(next.Selectors, s.clone())
	}
	rules, err := joinSelectors(rules)
	if err != nil {
		return nil, err
	}
	for _, rule := range rules {
		if err := next.apply(rule, catalog); err != nil {
			return nil, fmt.Errorf("Error in ACL SETUSER modifier '%s': %w", withoutSecret(rule), err) //nolint:staticcheck
		}
	}
	next.Unrestricted = next.Selectors[0].unrestricted()
	return &next, nil
}

// withoutSecret keeps a password out of an error, which may reach a log.
func withoutSecret(rule string) string {
	if i := strings.IndexAny(rule, "><#!"); i == 0 || i > 0 && rule[0] == '(' {
		return rule[:i+1] + "(redacted)"
	}
	return rule
}

// joinSelectors makes one rule of a selector that was split at its spaces.
func joinSelectors(rules []string) ([]string, error) {
	var joined []string
	for len(rules) > 0 {
		n := 1
		if strings.HasPrefix(rules[0], "(") {
			n += slices.IndexFunc(rules, func(rule string) bool { return strings.HasSuffix(rule, ")") })
		}
		if n == 0 {
			//nolint:staticcheck // Redis's text
			return nil, fmt.Errorf("Unmatched parenthesis in acl selector starting at '%s'.", withoutSecret(rules[0]))
		}
		joined, rules = append(joined, strings.Join(rules[:n], " ")), rules[n:]
	}
	return joined, nil
}

func (r *Rights) apply(rule string, catalog Catalog) error {
	switch word := strings.ToLower(rule); word {
	case "":
	case "on", "off":
		r.enabled = word == "on"
	case "nopass", "resetpass":
		r.noPassword, r.passwords = word == "nopass", nil
	case "sanitize-payload", "skip-sanitize-payload":
		r.skipSanitize = word != "sanitize-payload"
	case "clearselectors":
		r.Selectors = r.Selectors[:1]
	case "reset":
		*r = *noRights()
	default:
		switch rule[0] {
		case '>', '<':
			return r.setPassword(sha256.Sum256([]byte(rule[1:])), rule[0] == '>')
		case '#', '!':
			sum, err := hex.DecodeString(rule[1:])
			if err != nil || len(sum) != sha256.Size || word != rule {
				return errBadHash
			}
			return r.setPassword(digest(sum), rule[0] == '#')
		case '(':
			return r.addSelector(rule[1:len(rule)-1], catalog)
		}
		return r.Selectors[0].apply(rule, catalog)
	}
	return nil
}

func (r *Rights) setPassword(sum digest, add bool) error {
	switch i := slices.Index(r.passwords, sum); {
	case add && i < 0:
		r.noPassword, r.passwords = false, append(r.passwords, sum)
	case !add && i < 0:
		return errNoSuchPassword
	case !add:
		r.passwords = slices.Delete(r.passwords, i, i+1)
	}
	return nil
}

func (r *Rights) addSelector(rules string, catalog Catalog) error {
	var s Selector
	for rule := range strings.FieldsFuncSeq(rules, func(c rune) bool { return c == ' ' }) {
		if err := s.apply(rule, catalog); err != nil {
			return err
		}
	}
	r.Selectors = append(r.Selectors, s)
	return nil
}

// Flags lists the rules that are single words.
func (r *Rights) Flags() []string {
	flags := []string{"off"}
	if r.enabled {
		flags[0] = "on"
	}
	if r.noPassword {
		flags = append(flags, "nopass")
	}
	if r.skipSanitize {
		return append(flags, "skip-sanitize-payload")
	}
	return append(flags, "sanitize-payload")
}

// PasswordHashes lists the SHA-256 of each password, in hexadecimal.
func (r *Rights) PasswordHashes() []string {
	var hashes []string
	for _, sum := range r.passwords {
		hashes = append(hashes, hex.EncodeToString(sum[:]))
	}
	return hashes
}

// Rules returns rules that give a new user these rights. Passwords appear as hashes.
func (r *Rights) Rules() []string {
	rules := r.Flags()
	for _, hash := range r.PasswordHashes() {
		rules = append(rules, "#"+hash)
	}
	rules = append(rules, r.Selectors[0].rules()...)
	for _, s := range r.Selectors[1:] {
		rules = append(rules, "("+strings.Join(s.rules(), " ")+")")
	}
	return rules
}

// AllowsChannel reports whether any selector allows the channel or pattern.
func (r *Rights) AllowsChannel(channel string, isPattern bool) bool {
	return slices.ContainsFunc(r.Selectors, func(s Selector) bool { return s.AllowsChannel(channel, isPattern) })
}
