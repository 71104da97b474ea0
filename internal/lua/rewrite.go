package lua

import (
	"slices"
	"strconv"

	"github.com/yuin/gopher-lua/ast"
)

// The compiler recurses, and searches its constants one by one. These bounds keep it quick and its stack small.
const (
	maxSyntaxDepth  = 1000
	maxConstantWork = 200_000_000
	maxFunctions    = 5000
)

// A rewriter changes a syntax tree so that these steps call operators: every assignment to a table or a global, every
// read of a table by a key that may be a number, and every concatenation. It also avoids the forms that gopher-lua
// compiles wrongly: see detours.go.
type rewriter struct {
	// marker begins the string constants that stand for operators. It is random, so that no script has it.
	marker string
	// locals are the variables in scope.
	locals      []string
	mentionsArg bool

	depth, functions int
	literals         map[string]struct{}
	work             int

	problem     string
	problemLine int
}

func (r *rewriter) refuse(at ast.PositionHolder, problem string) {
	if r.problem == "" {
		r.problem, r.problemLine = problem, at.Line()
	}
}

// enter reports whether to go down into a node. If so, leave follows.
func (r *rewriter) enter(node ast.PositionHolder) bool {
	const maxLocals = 2000 // of all enclosing functions, since each name is looked for among them
	switch {
	case r.depth >= maxSyntaxDepth:
		r.refuse(node, "chunk has too many syntax levels")
	case len(r.locals) > maxLocals:
		r.refuse(node, "too many local variables")
	case r.work > maxConstantWork || r.functions > maxFunctions:
		r.refuse(node, "too many constants or functions; pass data in ARGV")
	}
	if r.problem != "" {
		return false
	}
	r.depth++
	return true
}

func (r *rewriter) leave() { r.depth-- }

func (r *rewriter) countLiteral(text string) {
	r.literals[text] = struct{}{}
	r.work += len(r.literals)
}

// placed gives a new node the line of the one that it replaces.
func placed[N ast.PositionHolder](node N, at ast.PositionHolder) N {
	node.SetLine(at.Line())
	node.SetLastLine(at.LastLine())
	return node
}

// operator returns a call of one. Each argument gives one value.
func (r *rewriter) operator(name string, at ast.PositionHolder, args ...ast.Expr) *ast.FuncCallExpr {
	if len(args) > 0 {
		oneValue(args[len(args)-1])
	}
	callee := placed(&ast.StringExpr{Value: r.marker + name}, at)
	return placed(&ast.FuncCallExpr{Func: callee, Args: args, AdjustRet: true}, at)
}

// block rewrites statements in a scope that starts with the given variables.
func (r *rewriter) block(stmts []ast.Stmt, declared ...string) {
	outer := len(r.locals)
	r.locals = append(r.locals, declared...)
	r.statements(stmts)
	r.locals = r.locals[:outer]
}

func (r *rewriter) statements(stmts []ast.Stmt) {
	for i, stmt := range stmts {
		if r.enter(stmt) {
			stmts[i] = r.statement(stmt)
			r.leave()
		}
	}
}

func (r *rewriter) statement(stmt ast.Stmt) ast.Stmt {
	functions := r.functions
	switch s := stmt.(type) {
	case *ast.AssignStmt:
		return r.assignment(s)
	case *ast.LocalAssignStmt:
		r.declaration(s)
	case *ast.FuncDefStmt:
		target := s.Name.Func
		if target == nil {
			target = placed(&ast.AttrGetExpr{Object: s.Name.Receiver, Key: placed(&ast.StringExpr{Value: s.Name.Method}, s)}, s)
			s.Func.ParList.Names = slices.Insert(s.Func.ParList.Names, 0, "self")
		}
		return r.assignment(placed(&ast.AssignStmt{Lhs: []ast.Expr{target}, Rhs: []ast.Expr{s.Func}}, s))
	case *ast.FuncCallStmt:
		r.rewrite(&s.Expr)
	case *ast.ReturnStmt:
		r.rewriteAll(s.Exprs)
	case *ast.DoBlockStmt:
		r.block(s.Stmts)
	case *ast.WhileStmt:
		r.rewrite(&s.Condition)
		r.block(s.Stmts)
		testInside(s)
		s.Stmts = loopBody(s, s.Stmts, r.functions > functions)
	case *ast.RepeatStmt:
		outer := len(r.locals)
		r.statements(s.Stmts)
		r.rewrite(&s.Condition) // it sees the body's variables
		r.locals, s.Stmts = r.locals[:outer], loopBody(s, s.Stmts, r.functions > functions)
	case *ast.IfStmt:
		r.rewrite(&s.Condition)
		r.block(s.Then)
		r.block(s.Else)
	case *ast.NumberForStmt:
		r.loopBound(&s.Init, "initial value")
		r.loopBound(&s.Limit, "limit")
		r.loopBound(&s.Step, "step")
		r.block(s.Stmts, s.Name)
		if r.functions > functions { // this kind of loop has no jump back
			s.Stmts = loopBody(s, s.Stmts, true)
		}
	case *ast.GenericForStmt:
		r.rewriteAll(s.Exprs)
		for len(s.Exprs) < 3 && !givesMany(s.Exprs[len(s.Exprs)-1]) { // the compiler may leave them unset
			s.Exprs = append(s.Exprs, placed(&ast.NilExpr{}, s))
		}
		r.block(s.Stmts, s.Names...)
		s.Stmts = loopBody(s, s.Stmts, r.functions > functions)
	case *ast.GotoStmt, *ast.LabelStmt:
		r.refuse(s, "Lua 5.1 has no goto")
	}
	return stmt
}

func givesMany(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.FuncCallExpr:
		return !e.AdjustRet
	case *ast.Comma3Expr:
		return !e.AdjustRet
	}
	return false
}

// loopBound lets a string be a bound of a numeric for, as ARGV[1] often is.
func (r *rewriter) loopBound(bound *ast.Expr, role string) {
	r.rewrite(bound)
	switch (*bound).(type) {
	case nil, *ast.NumberExpr, *ast.UnaryLenOpExpr, *ast.ArithmeticOpExpr, *ast.UnaryMinusOpExpr:
	default:
		*bound = r.operator("bound", *bound, *bound, placed(&ast.StringExpr{Value: role}, *bound))
	}
}

func (r *rewriter) declaration(s *ast.LocalAssignStmt) {
	if s.LastLine() != 0 { // only "local function f" has one, and there f sees itself
		r.locals = append(r.locals, s.Names...)
		r.rewriteAll(s.Exprs)
		return
	}
	r.rewriteAll(s.Exprs)
	r.locals = append(r.locals, s.Names...)
	if len(s.Exprs) != 1 {
		return
	}
	if _, isFunction := s.Exprs[0].(*ast.FunctionExpr); isFunction { // or it is compiled as "local function f"
		s.Exprs = append(s.Exprs, placed(&ast.NilExpr{}, s))
	}
}

func (r *rewriter) assignment(s *ast.AssignStmt) ast.Stmt {
	r.rewriteAll(s.Rhs)
	for _, target := range s.Lhs {
		if field, ok := target.(*ast.AttrGetExpr); ok {
			r.rewrite(&field.Object)
			r.rewrite(&field.Key)
		}
	}
	_, toVariable := s.Lhs[0].(*ast.IdentExpr)
	if len(s.Lhs) == 1 && len(s.Rhs) == 1 && (!toVariable || storesSafely(s.Rhs[0])) {
		return r.store(s, s.Lhs[0], s.Rhs[0])
	}
	// Everything is evaluated into variables before anything is stored, which gopher-lua does not do for a, b = b, a.
	held := placed(&ast.LocalAssignStmt{}, s)
	hold := func() ast.Expr {
		held.Names = append(held.Names, "("+strconv.Itoa(len(held.Names))+")")
		return placed(&ast.IdentExpr{Value: held.Names[len(held.Names)-1]}, s)
	}
	for _, target := range s.Lhs {
		if field, ok := target.(*ast.AttrGetExpr); ok {
			held.Exprs = append(held.Exprs, field.Object, field.Key)
			field.Object, field.Key = hold(), hold()
		}
	}
	held.Exprs = append(held.Exprs, s.Rhs...)
	var steps []ast.Stmt
	for _, target := range s.Lhs {
		steps = append(steps, r.store(s, target, hold()))
	}
	steps = append(steps, held)
	slices.Reverse(steps) // Lua stores from right to left
	return placed(&ast.DoBlockStmt{Stmts: steps}, s)
}

func (r *rewriter) store(at ast.Stmt, target, from ast.Expr) ast.Stmt {
	switch target := target.(type) {
	case *ast.AttrGetExpr:
		return placed(&ast.FuncCallStmt{Expr: r.operator("set", at, target.Object, target.Key, from)}, at)
	case *ast.IdentExpr:
		if slices.Contains(r.locals, target.Value) {
			return placed(&ast.AssignStmt{Lhs: []ast.Expr{target}, Rhs: []ast.Expr{from}}, at)
		}
	default:
		r.refuse(at, "syntax error")
	}
	return placed(&ast.FuncCallStmt{Expr: r.operator("setglobal", at, from)}, at)
}

func (r *rewriter) rewriteAll(exprs []ast.Expr) {
	for i := range exprs {
		r.rewrite(&exprs[i])
	}
}

func (r *rewriter) rewrite(e *ast.Expr) {
	if *e != nil && r.enter(*e) {
		*e = r.expression(*e)
		r.leave()
	}
}

func (r *rewriter) expression(expr ast.Expr) ast.Expr {
	switch e := expr.(type) {
	case *ast.StringExpr:
		r.countLiteral(e.Value)
	case *ast.NumberExpr:
		n, ok := parseNumber(e.Value)
		if !ok {
			r.refuse(e, "malformed number near '"+e.Value+"'")
		}
		e.Value = strconv.FormatFloat(n, 'g', -1, 64) // the compiler reads 010 as octal
		r.countLiteral(e.Value)
	case *ast.IdentExpr:
		r.mentionsArg = r.mentionsArg || e.Value == "arg"
		r.countLiteral(e.Value)
	case *ast.AttrGetExpr:
		r.rewrite(&e.Object)
		r.rewrite(&e.Key)
		if maybeSparse(e.Key) {
			return r.operator("get", e, e.Object, e.Key)
		}
	case *ast.TableExpr:
		return r.constructor(e)
	case *ast.FuncCallExpr:
		r.countLiteral(e.Method)
		r.rewrite(&e.Func)
		r.rewrite(&e.Receiver)
		r.rewriteAll(e.Args)
	case *ast.StringConcatOpExpr:
		return r.concatenation(e)
	case *ast.LogicalOpExpr:
		r.rewrite(&e.Lhs)
		r.rewrite(&e.Rhs)
	case *ast.RelationalOpExpr:
		r.rewrite(&e.Lhs)
		r.rewrite(&e.Rhs)
	case *ast.ArithmeticOpExpr:
		r.work += r.depth * 16 // constants are folded anew at each level
		r.rewrite(&e.Lhs)
		r.rewrite(&e.Rhs)
	case *ast.UnaryMinusOpExpr:
		r.rewrite(&e.Expr)
	case *ast.UnaryNotOpExpr:
		r.rewrite(&e.Expr)
	case *ast.UnaryLenOpExpr:
		r.rewrite(&e.Expr)
	case *ast.FunctionExpr:
		r.functions++
		names := e.ParList.Names
		if e.ParList.HasVargs {
			names = append(slices.Clip(names), "arg")
		}
		r.block(e.Stmts, names...)
	}
	return expr
}

// maybeSparse reports whether a key could be one that a table holds as a sparseKey.
func maybeSparse(key ast.Expr) bool {
	switch key := key.(type) {
	case *ast.StringExpr:
		return false
	case *ast.NumberExpr:
		return key.Value != "1"
	}
	return true
}

func (r *rewriter) constructor(e *ast.TableExpr) ast.Expr {
	firstKey, spread := numberItems(e)
	sparse := false
	for _, field := range e.Fields {
		r.rewrite(&field.Key)
		r.rewrite(&field.Value)
		if field.Key != nil {
			oneValue(field.Value) // or as the last field it would add items
		}
		if field.Key != nil && maybeSparse(field.Key) {
			field.Key, sparse = r.operator("key", field.Key, field.Key), true
		}
	}
	made := ast.Expr(e)
	if sparse {
		made = r.operator("settle", e, e)
	}
	if spread == nil {
		return made
	}
	r.rewrite(&spread)
	call := r.operator("spread", e, made, firstKey)
	call.Args = append(call.Args, spread)
	return call
}

// concatenation makes one call of a .. b .. c, which the parser nests to the right.
func (r *rewriter) concatenation(e *ast.StringConcatOpExpr) ast.Expr {
	var parts []ast.Expr
	for link, more := e, true; more; {
		parts = append(parts, link.Lhs)
		last := link.Rhs
		link, more = last.(*ast.StringConcatOpExpr)
		if !more {
			parts = append(parts, last)
		}
	}
	r.rewriteAll(parts)
	return r.operator("concat", e, parts...)
}
