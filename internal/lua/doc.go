// Package lua runs the scripts of EVAL: Lua 5.1 with the libraries that Redis offers, in a sandbox with a limit on
// memory. It knows commands only as a Host that answers in RESP.
//
// The parser, the compiler and the interpreter are gopher-lua's. That interpreter cannot bound memory or freeze a table,
// and it departs from Lua in places. So a script's syntax tree is rewritten to call the functions of operators.go for
// those steps, and the libraries are this package's own.
package lua

import glua "github.com/yuin/gopher-lua"

// Short names for gopher-lua's types.
type (
	thread   = glua.LState
	value    = glua.LValue
	table    = glua.LTable
	function = glua.LFunction
	str      = glua.LString
	number   = glua.LNumber
	boolean  = glua.LBool

	// A library holds Go functions by name. Each takes its arguments from the thread, pushes its results and counts them.
	library = map[string]glua.LGFunction
)

var null = glua.LNil
