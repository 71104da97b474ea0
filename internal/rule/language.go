package rule

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"github.com/ninegrid/ninegrid/engine/decimal"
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
	if ast.Walk(&tree.Node, &check); check.err != nil {
		return nil, check.err
	}
	if len(check.loose) > 0 { // expr would take a function that is not called for a value
		return nil, fmt.Errorf("unknown name %.64s; an event's field is written event.NAME", check.loose[0].Value)
	}
	p.readsData = p.readsData || check.readsData
	program, err := expr.Compile(source, append(append(options, p.functions()...), expr.Patch(eventAsCalls{}))...)
	return program, oneLine(err)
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
	loose     []*ast.IdentifierNode // names that are neither values, nor called, nor followed by a field
}

func (r *restriction) bind(node ast.Node) {
	r.loose = slices.DeleteFunc(r.loose, func(name *ast.IdentifierNode) bool { return name == node })
}

func (r *restriction) Visit(node *ast.Node) {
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
		if r.bind(n.Node); !isName(n.Node, "event") {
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

// plainField recognises event.NAME, which needs no machine.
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

// eventAsCalls turns event.NAME, id and time into calls, so that only the fields in use are ever copied.
type eventAsCalls struct{}

// Reset and ShouldRepeat make expr apply the patch in its last round, just before the check that counts.
func (eventAsCalls) Reset()             {}
func (eventAsCalls) ShouldRepeat() bool { return false }

func (eventAsCalls) Visit(node *ast.Node) {
	call := func(name string, arguments ...ast.Node) {
		ast.Patch(node, &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: arguments})
	}
	if member, ok := (*node).(*ast.MemberNode); ok {
		call("$event", member.Property)
	} else if isName(*node, "id") {
		call("$id")
	} else if isName(*node, "time") {
		call("$time")
	} else if _, ok := (*node).(*ast.CallNode); ok {
		// expr ignores the faults found before a patch, and does not look again into a call whose type it knows.
		(*node).SetType(reflect.TypeFor[any]())
	}
}

func (p *Program) functions() []expr.Option {
	return []expr.Option{
		p.function("$event", new(func(string) string), func(args []string) (any, error) {
			value := p.field(args[0])
			if err := p.spend(len(value)); err != nil {
				return nil, err
			}
			return string(value), nil
		}),
		p.function("$id", new(func() string), func([]string) (any, error) { return p.event.ID.String(), nil }),
		p.function("$time", new(func() int), func([]string) (any, error) {
			return int(min(p.event.ID.Ms, math.MaxInt)), nil
		}),
		p.function("num", new(func(string) float64), func(args []string) (any, error) {
			if f, ok := decimal.ParseDouble([]byte(args[0])); ok || args[0] == "" {
				return f, nil
			}
			return nil, fmt.Errorf("num: '%.64s' is not a number", args[0])
		}),
		p.function("get", new(func(string) string), func(args []string) (any, error) { return p.read("GET", args[0]) }),
		p.function("hget", new(func(string, string) string), func(args []string) (any, error) {
			return p.read("HGET", args[0], args[1])
		}),
		p.function("related", new(func(string, string, string) bool), func(args []string) (any, error) {
			answer, err := p.read("REL.HAS", args[0], args[1], args[2])
			return answer == "1", err
		}),
	}
}

// function declares one whose arguments are all text.
func (p *Program) function(name string, signature any, run func(args []string) (any, error)) expr.Option {
	var texts []string
	return expr.Function(name, func(args ...any) (result any, err error) {
		texts = texts[:0]
		for _, arg := range args {
			text, ok := arg.(string)
			if !ok {
				return nil, fmt.Errorf("%s takes text", name)
			}
			texts = append(texts, text)
		}
		result, p.fault = run(texts)
		return result, p.fault
	}, signature)
}

func (p *Program) read(command ...string) (string, error) {
	text, err := p.data.Read(command...)
	if err == nil {
		err = p.spend(len(text))
	}
	return text, err
}

func (p *Program) spend(bytes int) error {
	if p.spent += bytes; p.spent > maxWork {
		return fmt.Errorf("the expressions read more than %d bytes of text", maxWork)
	}
	return nil
}
