package rule

import (
	"math"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"
)

// translate compiles an expression that has been checked. expr's own integers wrap, its floats round and its slices
// count bytes, so whatever touches a number or cuts a text becomes a call of one of our functions.
func (p *Program) translate(source string, tree *parser.Tree) (*vm.Program, error) {
	t := &translator{source: []rune(source), functions: p.table}
	ast.Walk(&tree.Node, t)
	if t.err != nil {
		return nil, t.err
	}
	config := conf.CreateNew()
	for name := range p.table {
		p.declare(name)(config)
	}
	return compiler.Compile(tree, config)
}

// declare makes one of our functions known to expr, with pointers to its signatures if it is to be checked.
func (p *Program) declare(name string, signatures ...any) expr.Option {
	run := p.table[name]
	return expr.Function(name, func(args ...value) (result value, _ error) {
		result, p.fault = run(args)
		return result, p.fault
	}, signatures...)
}

type translator struct {
	source    []rune
	functions map[string]function
	err       error
}

func call(name string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: arguments}
}

func constant(n number) ast.Node { return &ast.ConstantNode{Value: n} }

func (t *translator) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IntegerNode:
		*node = constant(whole(int64(n.Value)))
	case *ast.FloatNode: // its value has been rounded, so it is read again
		at := n.Location()
		literal, err := parseNumber(strings.ReplaceAll(string(t.source[at.From:at.To]), "_", ""))
		if err != nil {
			t.err = err
		}
		*node = constant(literal)
	case *ast.IdentifierNode:
		if n.Value == "id" || n.Value == "time" {
			*node = call("$" + n.Value)
		}
	case *ast.MemberNode:
		*node = call("$event", n.Property)
	case *ast.BuiltinNode:
		*node = call(n.Name, n.Arguments...)
	case *ast.SliceNode:
		bounds := []ast.Node{n.From, n.To}
		for i, missing := range []int64{0, math.MaxInt64} {
			if bounds[i] == nil {
				bounds[i] = constant(whole(missing))
			}
		}
		*node = call("$slice", n.Node, bounds[0], bounds[1])
	case *ast.UnaryNode:
		if n.Operator == "-" {
			*node = call("$negate", n.Node)
		}
	case *ast.BinaryNode:
		_, withText := n.Right.(*ast.StringNode) // the machine is right about text, and quicker
		if n.Operator == "??" {
			n.Left = call("$present", call("$absences"), n.Left)
		} else if t.functions[n.Operator] != nil && !withText {
			*node = call(n.Operator, n.Left, n.Right)
		}
	}
}
