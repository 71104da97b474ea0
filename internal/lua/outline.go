package lua

import (
	"slices"

	"github.com/yuin/gopher-lua/ast"
)

// An Outline lists every command that a script can call. Only a plain script has one: it has no loop and defines no
// function, names each command by a literal in a direct redis.call or redis.pcall, and only reads KEYS.
type Outline struct{ Commands []Command }

// A Command is what a script's text shows of one call.
type Command struct {
	Name string
	// Declared says of each argument, with the name as the first, whether it is surely an element of KEYS.
	Declared []bool
	// Open says that the last argument may stand for any number of them.
	Open bool
}

// harmless lists the globals that lead neither to redis nor to KEYS, and run no Lua.
var harmless = []string{"ARGV", "assert", "bit", "cjson", "cmsgpack", "error", "math", "next", "select", "string", "struct",
	"table", "tonumber", "tostring", "type", "unpack"}

// An outliner reads a syntax tree once, in order. Without loops and functions, that is also the order in which it runs.
type outliner struct {
	Outline
	locals []variable
	depth  int
	failed bool
}

type variable struct {
	name     string
	declared bool // it holds an element of KEYS
}

// outlineOf returns nil for a script that is not plain.
func outlineOf(chunk []ast.Stmt) *Outline {
	var o outliner
	o.block(chunk)
	if o.failed {
		return nil
	}
	return &o.Outline
}

// enter reports whether to go down into a node. If so, leave follows. The bounds keep a hostile text cheap.
func (o *outliner) enter() bool {
	const maxDepth, maxLocals, maxCommands = 64, 200, 64
	o.failed = o.failed || o.depth == maxDepth || len(o.locals) > maxLocals || len(o.Commands) > maxCommands
	if !o.failed {
		o.depth++
	}
	return !o.failed
}

func (o *outliner) leave() { o.depth-- }

// local returns the variable that an expression names, or nil.
func (o *outliner) local(e ast.Expr) *variable {
	if ident, ok := e.(*ast.IdentExpr); ok {
		for i := range slices.Backward(o.locals) {
			if o.locals[i].name == ident.Value {
				return &o.locals[i]
			}
		}
	}
	return nil
}

func (o *outliner) isGlobal(e ast.Expr, names ...string) bool {
	ident, ok := e.(*ast.IdentExpr)
	return ok && slices.Contains(names, ident.Value) && o.local(e) == nil
}

func (o *outliner) block(stmts []ast.Stmt) {
	outer := len(o.locals)
	for _, stmt := range stmts {
		if o.enter() {
			o.statement(stmt)
			o.leave()
		}
	}
	o.locals = o.locals[:outer]
}

func (o *outliner) statement(stmt ast.Stmt) {
	switch s := stmt.(type) {
	case *ast.LocalAssignStmt:
		declared := o.values(s.Exprs...)
		for i, name := range s.Names {
			o.locals = append(o.locals, variable{name, i < len(declared) && declared[i]})
		}
	case *ast.AssignStmt:
		o.values(s.Rhs...)
		for _, target := range s.Lhs {
			if field, ok := target.(*ast.AttrGetExpr); ok {
				o.values(field.Object, field.Key)
			} else if v := o.local(target); v != nil {
				v.declared = false
			}
		}
	case *ast.FuncCallStmt:
		o.values(s.Expr)
	case *ast.ReturnStmt:
		o.values(s.Exprs...)
	case *ast.DoBlockStmt:
		o.block(s.Stmts)
	case *ast.IfStmt:
		o.values(s.Condition)
		o.block(s.Then)
		o.block(s.Else)
	default:
		o.failed = true
	}
}

// values reads expressions, and says of each whether it is surely an element of KEYS.
func (o *outliner) values(exprs ...ast.Expr) (declared []bool) {
	declared = make([]bool, len(exprs))
	for i, e := range exprs {
		if e != nil && o.enter() {
			declared[i] = o.value(e)
			o.leave()
		}
	}
	return declared
}

func (o *outliner) value(expr ast.Expr) (declared bool) {
	switch e := expr.(type) {
	case *ast.NilExpr, *ast.TrueExpr, *ast.FalseExpr, *ast.NumberExpr, *ast.StringExpr:
	case *ast.IdentExpr:
		if v := o.local(e); v != nil {
			return v.declared
		}
		o.failed = o.failed || !o.isGlobal(e, harmless...)
	case *ast.AttrGetExpr:
		o.values(e.Key)
		if o.isGlobal(e.Object, "KEYS") {
			return true
		}
		o.values(e.Object)
	case *ast.FuncCallExpr:
		o.call(e)
	case *ast.TableExpr:
		for _, field := range e.Fields {
			o.values(field.Key, field.Value)
		}
	case *ast.StringConcatOpExpr:
		o.values(e.Lhs, e.Rhs)
	case *ast.LogicalOpExpr:
		o.values(e.Lhs, e.Rhs)
	case *ast.RelationalOpExpr:
		o.values(e.Lhs, e.Rhs)
	case *ast.ArithmeticOpExpr:
		o.values(e.Lhs, e.Rhs)
	case *ast.UnaryMinusOpExpr:
		o.values(e.Expr)
	case *ast.UnaryNotOpExpr:
		o.values(e.Expr)
	case *ast.UnaryLenOpExpr:
		if !o.isGlobal(e.Expr, "KEYS") {
			o.values(e.Expr)
		}
	default:
		o.failed = true
	}
	return false
}

func (o *outliner) call(e *ast.FuncCallExpr) {
	declared := o.values(e.Args...)
	callee, ok := e.Func.(*ast.AttrGetExpr)
	if !ok || !o.isGlobal(callee.Object, "redis") {
		o.values(e.Func, e.Receiver)
		return
	}
	switch literal(callee.Key) {
	case "error_reply", "status_reply", "sha1hex", "log", "setresp", "replicate_commands":
	case "call", "pcall":
		if len(e.Args) == 0 || literal(e.Args[0]) == "" {
			o.failed = true
			return
		}
		o.Commands = append(o.Commands, Command{literal(e.Args[0]), declared, givesMany(e.Args[len(e.Args)-1])})
	default:
		o.failed = true
	}
}

// literal returns the text of a string constant, or "".
func literal(e ast.Expr) string {
	if text, ok := e.(*ast.StringExpr); ok {
		return text.Value
	}
	return ""
}
