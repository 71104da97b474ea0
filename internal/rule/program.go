// Package rule compiles a rule's condition and commands, and evaluates them on events.
package rule

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm"

	"github.com/ninegrid/ninegrid/engine/stream"
)

// A Reader answers the functions that read data.
type Reader interface {
	// Read runs a command that returns a string or an integer, alone or in an array. Null is not found.
	Read(command ...string) (text string, found bool, err error)
}

// A Program is a compiled rule. It belongs to one goroutine.
type Program struct {
	condition *vm.Program
	commands  [][]template
	readsData bool
	maxBytes  int
	table     map[string]function

	machine vm.VM
	event   stream.Entry
	data    Reader
	// fault is a function's error, as it was before the machine wrapped it.
	fault error
	// spent counts the bytes of text that the event's expressions have read.
	spent int
	// absences counts the missing fields and null replies that they have met.
	absences int64
}

// A template is an argument: text and expressions, which are joined.
type template []part

// A part is a program, or the event's field that text names, or else text.
type part struct {
	text    string
	isField bool
	program *vm.Program
}

// maxWork bounds the text that one event's expressions may read, which with no loops bounds their time and memory.
const maxWork = 1 << 20

// Compile checks and compiles a rule. An event may expand to commands of maxBytes in all.
func Compile(condition string, commands [][]string, maxBytes int) (*Program, error) {
	p := &Program{maxBytes: maxBytes}
	p.table = p.functions()
	if condition != "" {
		var err error
		p.condition, err = p.compile(condition, expr.AsBool())
		if err != nil {
			return nil, fmt.Errorf("IF does not compile: %w", err)
		}
	}
	for _, words := range commands {
		command := make([]template, len(words))
		for i, word := range words {
			var err error
			command[i], err = p.compileTemplate(word)
			if err != nil {
				return nil, fmt.Errorf("'%.64s' does not compile: %w", word, err)
			}
		}
		p.commands = append(p.commands, command)
	}
	return p, nil
}

// IsLiteral reports that an argument is the same for every event.
func IsLiteral(word string) bool { return !strings.Contains(word, "${") }

func (p *Program) compileTemplate(word string) (t template, err error) {
	for word != "" {
		text, rest, found := strings.Cut(word, "${")
		t = append(t, part{text: text})
		if !found {
			break
		}
		end := closingBrace(rest)
		if end < 0 {
			return nil, errors.New("${ has no closing brace")
		}
		program, err := p.compile(rest[:end])
		if err != nil {
			return nil, err
		}
		if name, plain := plainField(rest[:end]); plain {
			t = append(t, part{text: name, isField: true})
		} else {
			t = append(t, part{program: program})
		}
		word = rest[end+1:]
	}
	return t, nil
}

// closingBrace finds the first brace outside a string.
func closingBrace(source string) int {
	var quote byte
	for i := 0; i < len(source); i++ {
		switch b := source[i]; {
		case quote == 0 && b == '}':
			return i
		case quote == 0 && (b == '"' || b == '\'' || b == '`'):
			quote = b
		case b == quote:
			quote = 0
		case b == '\\' && quote != '`':
			i++
		}
	}
	return -1
}

// ReadsData reports that the result depends on more than the event.
func (p *Program) ReadsData() bool { return p.readsData }

// An Output collects commands. They stay valid until Reset.
type Output struct {
	Commands [][][]byte
	words    [][]byte
	text     []byte
}

// Reset empties the output, and keeps a moderate amount of memory.
func (o *Output) Reset() {
	if cap(o.text) > maxWork {
		*o = Output{}
	}
	o.Commands, o.words, o.text = o.Commands[:0], o.words[:0], o.text[:0]
}

// Size is the bytes of the commands.
func (o *Output) Size() int { return len(o.text) }

// Evaluate appends the commands for an event that matches. After an error it has appended none. An error of data is
// returned as it came.
func (p *Program) Evaluate(event stream.Entry, data Reader, out *Output) (matched bool, err error) {
	p.event, p.data, p.spent = event, data, 0
	if p.condition != nil {
		result, err := p.run(p.condition)
		if err == nil {
			matched, err = as[bool](result, "a truth value")
		}
		if err != nil || !matched {
			return false, err
		}
	}
	before, limit := len(out.Commands), len(out.text)+p.maxBytes
	for _, command := range p.commands {
		first := len(out.words)
		for _, t := range command {
			start := len(out.text)
			out.text, err = p.expand(out.text, t, limit)
			if err != nil {
				out.Commands = out.Commands[:before]
				return true, err
			}
			out.words = append(out.words, out.text[start:len(out.text):len(out.text)])
		}
		out.Commands = append(out.Commands, out.words[first:len(out.words):len(out.words)])
	}
	return true, nil
}

func (p *Program) expand(text []byte, t template, limit int) (_ []byte, err error) {
	for _, part := range t {
		switch {
		case part.isField:
			field, _ := p.field(part.text)
			text = append(text, field...)
		case part.program == nil:
			text = append(text, part.text...)
		default:
			var result value
			result, err = p.run(part.program)
			if err == nil {
				text, err = appendResult(text, result)
			}
		}
		if err == nil && len(text) > limit {
			err = fmt.Errorf("the commands are longer than proto-max-bulk-len (%d)", p.maxBytes)
		}
		if err != nil {
			break
		}
	}
	return text, err
}

func (p *Program) run(program *vm.Program) (value, error) {
	p.fault = nil
	result, err := p.machine.Run(program, nil)
	if p.fault != nil {
		return nil, p.fault
	}
	return result, oneLine(err)
}

// field returns the last value of that name.
func (p *Program) field(wanted string) (last []byte, found bool) {
	for name, text := range p.event.Fields() {
		if string(name) == wanted {
			last, found = text, true
		}
	}
	return last, found
}

func appendResult(text []byte, result value) ([]byte, error) {
	switch v := result.(type) {
	case string:
		return append(text, v...), nil
	case number:
		return v.appendTo(text), nil
	case bool:
		return strconv.AppendBool(text, v), nil
	}
	return text, fmt.Errorf("an expression gave %.64s, which is not text, a number or a truth value", fmt.Sprint(result))
}
