package rule

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"
)

const maxNodes = 500

// compile takes one expression. expr cannot stop a program, so only what ends quickly is let in: no loops, ranges or
// variables, and functions on single values.
func (p *Program) compile(source string, options ...expr.Option) (*vm.Program, error) {
	options = append(options, expr.Env(struct{}{}), expr.MaxNodes(maxNodes), expr.DisableAllBuiltins())
	for _, name := range []string{
		"abs", "ceil", "floor", "round", "int", "min", "max", "len", "lower", "upper", "trim", "hasPrefix", "hasSuffix",
	} {
		options = append(options, expr.EnableBuiltin(name))
	}
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, oneLine(err)
	}
	var check restriction
	ast.Walk(&tree.Node, &check)
	if check.err != nil {
		return nil, check.err
	}
	if len(check.loose) > 0 { // expr would take a function that is not called for a value
		return nil, fmt.Errorf("unknown name %.64s; an event's field is written event.NAME", check.loose[0].Value)
	}
	p.readsData = p.readsData || check.readsData
	// expr's own program serves only to check names and types.
	options = append(append(options, p.signatures()...), expr.Patch(eventAsCalls{}), expr.Optimize(false))
	if _, err := expr.Compile(source, options...); err != nil {
		return nil, oneLine(err)
	}
	return p.translate(source, tree)
}

// oneLine drops the picture of the source from an error of expr.
func oneLine(err error) error {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return fmt.Errorf("%.200s", located.Message)
	}
	return err
}

type restriction struct {
	err       error
	readsData bool
	visited   int
	loose     []*ast.IdentifierNode // names that are neither values, nor called, nor followed by a field
}

func (r *restriction) bind(node ast.Node) {
	r.loose = slices.DeleteFunc(r.loose, func(name *ast.IdentifierNode) bool { return name == node })
}

func (r *restriction) Visit(node *ast.Node) {
	// The middle of a < b < c is visited twice, so nesting doubles the walk. Cutting the tree ends it.
	r.visited++
	if r.visited > 4*maxNodes {
		r.err, *node = errors.New("the expression is too large"), &ast.BoolNode{}
	}
	switch n := (*node).(type) {
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.StringNode, *ast.ArrayNode, *ast.SliceNode,
		*ast.UnaryNode, *ast.ConditionalNode:
	case *ast.CallNode:
		r.bind(n.Callee)
	case *ast.BuiltinNode:
		r.readsData = r.readsData || n.Name == "get" // the bare parser takes it for expr's own
	case *ast.IdentifierNode:
		r.readsData = r.readsData || n.Value == "get" || n.Value == "hget" || n.Value == "related"
		if n.Value[0] == '$' {
			r.err = fmt.Errorf("unknown name %s", n.Value)
		} else if n.Value != "id" && n.Value != "time" {
			r.loose = append(r.loose, n)
		}
	case *ast.MemberNode:
		r.bind(n.Node)
		if !isName(n.Node, "event") {
			r.err = errors.New("only event has fields")
		}
	case *ast.BinaryNode:
		if _, literal := n.Right.(*ast.StringNode); n.Operator == "matches" && !literal {
			r.err = errors.New("the pattern after matches must be written in the rule")
		} else if n.Operator == ".." {
			r.err = errors.New("a rule has no ranges")
		}
	default:
		r.err = errors.New("a rule has no loops, variables, maps or nil")
	}
}

func isName(node ast.Node, name string) bool {
	identifier, ok := node.(*ast.IdentifierNode)
	return ok && identifier.Value == name
}

// plainField recognises event.NAME, which can be evaluated without expr's virtual machine.
func plainField(source string) (name string, plain bool) {
	if tree, err := parser.Parse(source); err == nil {
		if member, ok := tree.Node.(*ast.MemberNode); ok && isName(member.Node, "event") {
			if property, ok := member.Property.(*ast.StringNode); ok {
				return property.Value, true
			}
		}
	}
	return "", false
}

// eventAsCalls turns event.NAME, id and time into calls, whose types the check knows.
type eventAsCalls struct{}

// Reset and ShouldRepeat make expr apply the patch in its last round, just before the check that counts.
func (eventAsCalls) Reset()             {}
func (eventAsCalls) ShouldRepeat() bool { return false }

func (eventAsCalls) Visit(node *ast.Node) {
	if member, ok := (*node).(*ast.MemberNode); ok {
		ast.Patch(node, call("$event", member.Property))
	} else if isName(*node, "id") {
		ast.Patch(node, call("$id"))
	} else if isName(*node, "time") {
		ast.Patch(node, call("$time"))
	} else if _, ok := (*node).(*ast.CallNode); ok {
		// expr ignores the faults found before a patch, and does not look again into a call whose type it knows.
		(*node).SetType(reflect.TypeFor[any]())
	}
}

// signatures declares the functions that expr does not know.
func (p *Program) signatures() []expr.Option {
	return []expr.Option{
		p.declare("$event", new(func(string) string)),
		p.declare("$id", new(func() string)),
		p.declare("$time", new(func() int)),
		p.declare("num", new(func(string) float64)),
		p.declare("get", new(func(string) string)),
		p.declare("hget", new(func(string, string) string)),
		p.declare("related", new(func(string, string, string) bool)),
	}
}
