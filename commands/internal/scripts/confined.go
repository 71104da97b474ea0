package scripts

import (
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/internal/lua"
)

// isConfined reports that a script's text proves that it uses only its declared keys, as those of locks and rate limiters
// usually do. Like a transaction, such a script can take all its locks before it starts.
func isConfined(outline *lua.Outline, table *call.Table) bool {
	return outline != nil && !slices.ContainsFunc(outline.Commands, func(command lua.Command) bool {
		return mayUseOtherKeys(command, table.Named([]byte(command.Name)))
	})
}

func mayUseOtherKeys(command lua.Command, sp *call.Spec) bool {
	if sp == nil || sp.Sub != nil || sp.MoreKeys != nil || sp.Is(call.FlagJoins) || sp.OpensUndeclaredKeys(nil) {
		return true
	}
	count := len(command.Declared)
	for _, keys := range sp.Keys {
		if keys.Counted || command.Open && (keys.Last < 0 || keys.Last >= count) {
			return true
		}
	}
	return slices.ContainsFunc(sp.FindKeys(make([][]byte, count), nil), func(key call.KeyRef) bool {
		return !command.Declared[key.Index]
	})
}
