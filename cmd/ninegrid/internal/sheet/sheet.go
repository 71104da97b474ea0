// Package sheet holds what export and import must agree on: escapes, and names with a meaning.
package sheet

import (
	"regexp"
	"slices"
	"strings"
)

const (
	// Altitude is the field that holds a point's third coordinate.
	Altitude = "alt"
	// NamedByID, set to true in a GeoJSON feature, says that its id names the fence although it has a property "name".
	NamedByID = "ninegrid:namedById"
)

// formula matches text that a spreadsheet may evaluate, after any apostrophes that Guard has added.
var formula = regexp.MustCompile(`^'*(?:[\t\r\n]|[\s\p{Z}]*[-+=@－＋＝＠])`)

// negative matches the one kind of such text that is plainly data.
var negative = regexp.MustCompile(`^-[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?$`)

// Guard puts an apostrophe before text that a spreadsheet could take for a formula.
func Guard(text string) string {
	if formula.MatchString(text) && !negative.MatchString(text) {
		return "'" + text
	}
	return text
}

// Unguard undoes Guard.
func Unguard(text string) string {
	if rest, quoted := strings.CutPrefix(text, "'"); quoted && formula.MatchString(rest) {
		return rest
	}
	return text
}

const fieldPrefix = "field:"

// Column returns the title for a user's field, which must not be taken for one of the reserved columns.
func Column(field string, reserved ...string) string {
	if field == "" || field != strings.TrimSpace(field) || strings.HasPrefix(field, fieldPrefix) ||
		slices.ContainsFunc(reserved, func(name string) bool { return strings.EqualFold(name, field) }) {
		return fieldPrefix + field
	}
	return field
}

// Field undoes Column.
func Field(column string) string { return strings.TrimPrefix(column, fieldPrefix) }
