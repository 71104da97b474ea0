package lua

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	glua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"
)

// MaxSource bounds a script's text, since compiling cannot be interrupted.
const MaxSource = 1 << 20

// chunkName is what errors call a script.
const chunkName = "user_script"

// A Program is a compiled script. It never changes, and any VM can run it.
type Program struct {
	main *glua.FunctionProto
	// Outline is nil unless the script is plain.
	Outline *Outline
}

// Compile translates a script.
func Compile(source string) (*Program, error) { return compile(source, chunkName) }

// Size is about the bytes that the program holds.
func (p *Program) Size() int { return sizeOfProto(p.main) }

func sizeOfProto(p *glua.FunctionProto) int {
	const fixed, perInstruction, perConstant = 5 << 10, 24, 64
	size := fixed + perInstruction*len(p.Code) + perConstant*(len(p.Constants)+len(p.DbgLocals))
	for _, inner := range p.FunctionPrototypes {
		size += sizeOfProto(inner)
	}
	return size
}

func compile(source, name string) (*Program, error) {
	if len(source) > MaxSource {
		return nil, fmt.Errorf("%s: the script is longer than %d bytes", name, MaxSource)
	}
	chunk, err := parse.Parse(strings.NewReader(source), name)
	if syntax, ok := errors.AsType[*parse.Error](err); ok {
		line, near := syntax.Pos.Line, syntax.Token
		if line == parse.EOF {
			line, near = strings.Count(source, "\n")+1, "<eof>"
		}
		return nil, fmt.Errorf("%s:%d: %s near '%.80s'", name, line,
			strings.Replace(syntax.Message, "syntax error", "unexpected symbol", 1), near)
	} else if err != nil {
		return nil, err
	}
	outline := outlineOf(chunk)
	r := rewriter{marker: rand.Text(), literals: map[string]struct{}{}}
	r.block(chunk)
	if r.problem != "" {
		return nil, fmt.Errorf("%s:%d: %s", name, r.problemLine, r.problem)
	}
	main, err := glua.Compile(chunk, name)
	if refused, ok := errors.AsType[*glua.CompileError](err); ok {
		return nil, fmt.Errorf("%s:%d: %s", name, refused.Line, refused.Message)
	} else if err != nil {
		return nil, err
	}
	r.link(main)
	return &Program{main, outline}, nil
}

// link puts the operators in place of the constants that stand for them, where no script can name or replace them.
func (r *rewriter) link(p *glua.FunctionProto) {
	if !r.mentionsArg {
		p.IsVarArg &^= glua.VarArgNeedsArg // or each call would build the table
	}
	for i, constant := range p.Constants {
		text, _ := constant.(str)
		if name, marked := strings.CutPrefix(string(text), r.marker); marked {
			p.Constants[i] = &function{IsG: true, GFunction: operators[name]}
		}
	}
	for _, inner := range p.FunctionPrototypes {
		r.link(inner)
	}
}
