package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// envPrefix starts the name of every environment variable that holds a setting.
const envPrefix = "NINEGRID_"

// A Setting is one row of the table.
type Setting struct {
	Name    string
	Default string
	Help    string
	// Fixed settings cannot change once the server runs.
	Fixed bool
	// Secret values stay out of logs and messages.
	Secret bool
	// Repeated settings take one line of text for each entry.
	Repeated bool
	value
}

// All returns the table.
func All() []Setting { return slices.Clone(table) }

// Find returns the setting of that name, in any letter case. The error names the nearest one.
func Find(name string) (Setting, error) {
	for _, row := range table {
		if strings.EqualFold(row.Name, name) {
			return row, nil
		}
	}
	return Setting{}, &unknownError{Name: name, Nearest: nearest(name)}
}

// unknownError reports a name that is not a setting.
type unknownError struct {
	Name, Nearest string
}

func (e *unknownError) Error() string {
	return fmt.Sprintf("unknown setting %.64q (the nearest is %q)", e.Name, e.Nearest)
}

func nearest(name string) string {
	const longest = 64 // bounds the work, which is quadratic
	name = strings.ToLower(name[:min(len(name), longest)])
	return slices.MinFunc(table, func(a, b Setting) int {
		return levenshtein.ComputeDistance(name, a.Name) - levenshtein.ComputeDistance(name, b.Name)
	}).Name
}

// Get returns the setting's value as CONFIG GET spells it. Set reads it back.
func (row Setting) Get(s *Settings) string { return row.get(s) }

// Set parses text into s. After an error, which is worded as Redis's and does not quote text, s is unchanged.
func (row Setting) Set(s *Settings, text string) error { return row.set(s, text) }

// Syntax says in a word or two what the setting takes.
func (row Setting) Syntax() string { return row.syntax }

// variable is the name of the setting's environment variable.
func (row Setting) variable() string {
	return envPrefix + strings.ToUpper(strings.ReplaceAll(row.Name, "-", "_"))
}

// Apply sets values by name. After an error s may hold some of them.
func (s *Settings) Apply(values map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		row, err := Find(name)
		if err != nil {
			return err
		}
		if err := row.Set(s, values[name]); err != nil {
			return fmt.Errorf("setting %s: %w", row.Name, err)
		}
	}
	return nil
}
