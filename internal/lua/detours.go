package lua

import (
	"slices"
	"strconv"

	glua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// gopher-lua compiles some valid forms wrongly. This file leads the rewriter around them, and the differential test of
// random programs shows that it does.

// storesSafely reports that a value can be compiled straight into an existing variable. Others would overwrite it while
// they still need it: v = (a or b) and f(v), or v = (f(v)) for a function's last parameter.
func storesSafely(e ast.Expr) bool {
	switch e.(type) {
	case *ast.NilExpr, *ast.TrueExpr, *ast.FalseExpr, *ast.NumberExpr, *ast.StringExpr, *ast.IdentExpr, *ast.ArithmeticOpExpr:
		return true
	}
	return givesMany(e)
}

// loopBody puts a declaration before a body that has been rewritten. A jump back to a loop that starts with another jump
// would go astray. And break would leave open the variables that the loop's functions share, unless one of those comes
// first and belongs to the body itself.
func loopBody(at ast.Stmt, body []ast.Stmt, hasFunctions bool) []ast.Stmt {
	const name = "(loop)"
	start := placed(&ast.LocalAssignStmt{Names: []string{name}}, at)
	if hasFunctions {
		itself := placed(&ast.ReturnStmt{Exprs: []ast.Expr{placed(&ast.IdentExpr{Value: name}, at)}}, at)
		start.Exprs = []ast.Expr{placed(&ast.FunctionExpr{ParList: &ast.ParList{}, Stmts: []ast.Stmt{itself}}, at)}
	}
	return slices.Insert(body, 0, ast.Stmt(start))
}

// testInside moves a loop's condition, which may start with a jump too, into its body.
func testInside(s *ast.WhileStmt) {
	failed := placed(&ast.UnaryNotOpExpr{Expr: s.Condition}, s.Condition)
	leave := placed(&ast.IfStmt{Condition: failed, Then: []ast.Stmt{placed(&ast.BreakStmt{}, s)}}, s)
	s.Condition, s.Stmts = placed(&ast.TrueExpr{}, s), slices.Insert(s.Stmts, 0, ast.Stmt(leave))
}

// oneValue makes an expression give exactly one value.
func oneValue(e ast.Expr) {
	switch e := e.(type) {
	case *ast.FuncCallExpr:
		e.AdjustRet = true
	case *ast.Comma3Expr:
		e.AdjustRet = true
	}
}

// numberItems serves a constructor in which a named field, or a last item of many values, follows a full batch of items:
// that batch would be stored again. It gives each item its key, and takes out such a last one, with the first of its keys.
func numberItems(e *ast.TableExpr) (firstKey, spread ast.Expr) {
	items, faulty := 0, false
	for i, field := range e.Fields {
		isItem := field.Key == nil && (i < len(e.Fields)-1 || !givesMany(field.Value))
		faulty = faulty || !isItem && items > 0 && items%glua.FieldsPerFlush == 0
		if isItem {
			items++
		}
	}
	if !faulty {
		return nil, nil
	}
	key := func(n int) ast.Expr { return placed(&ast.NumberExpr{Value: strconv.Itoa(n)}, e) }
	if last := e.Fields[len(e.Fields)-1]; last.Key == nil && givesMany(last.Value) {
		firstKey, spread, e.Fields = key(items+1), last.Value, e.Fields[:len(e.Fields)-1]
	}
	items = 0
	for _, field := range e.Fields {
		if field.Key == nil {
			items++
			field.Key = key(items)
		}
	}
	return firstKey, spread
}
