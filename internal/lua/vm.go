package lua

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"

	glua "github.com/yuin/gopher-lua"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// A Host runs a script's commands.
type Host interface {
	// Call runs a command and returns its reply in RESP, which is valid until the next call.
	Call(args [][]byte, resp3 bool) (reply []byte)
	// Allows reports whether the script's user may run a command, and whether there is such a command.
	Allows(args [][]byte) (allowed, known bool)
	// Log writes to the server's log, at a level from 0 for debugging to 3 for warnings.
	Log(level int, message string)
	// Pulse is called every few thousand steps. It returns the bytes that the script makes the host hold.
	Pulse() (held int64)
}

// A Run is one execution of a script.
type Run struct {
	Program *Program
	// Name identifies the script in errors.
	Name       string
	Keys, Args [][]byte
	Host       Host
	// MemoryLimit is in bytes.
	MemoryLimit int64
}

// Limits on recursion.
const (
	mainFrames      = 16384
	protectedFrames = 1024 // within a pcall or a coroutine
	maxNesting      = 200  // of calls from Go back into Lua
	maxResults      = 8000 // of one call of a library's function
	maxStackValues  = 1 << 20
)

// pulseSteps is the work between two looks at the limits. A step is one instruction, or bytesPerStep of allocation.
const pulseSteps, bytesPerStep = 4096, 64

// A VM runs one script at a time, and keeps nothing of it. Only Stop may be called from another goroutine.
type VM struct {
	context.Context // the interpreter calls Done before each instruction

	// threads are the main one and then one for each level of pcall. An error makes gopher-lua detach every variable of its
	// thread from the closures that share it, so what is to survive the error must be on another thread.
	threads             []*thread
	globals, keys, args *table
	// frozen is the metatable of the libraries, and guard that of the globals. No table with either can be changed.
	frozen, guard *table
	trampoline    *function
	script        function // the running program's main function, which no script can keep
	jsonNull      value
	restingSize   int64

	stop atomic.Pointer[string] // the error that ends the script, whatever it catches
	runState
	command commandLine
}

// runState is what starts anew with each script.
type runState struct {
	run                Run
	out                *resp.Writer
	steps              int
	meter              meter
	buffered           int64 // bytes in unfinished buffers
	nesting, protected int
	changedOperands    bool // the script has written to KEYS or ARGV
	errorLine          int
	resp3              bool // the protocol of the replies to the script's commands
	json               jsonOptions
	random             *rand.Rand
}

// NewVM returns a VM with all the libraries.
func NewVM() *VM { return newVM(mainFrames) }

// NewPlainVM returns a smaller and faster VM, for scripts that have an Outline. They can neither recurse nor loop, so only
// the libraries need to count steps.
func NewPlainVM() *VM {
	vm := newVM(2 * maxNesting)
	vm.threads[0].RemoveContext()
	return vm
}

func newVM(frames int) *VM {
	vm := &VM{Context: context.Background()}
	L := glua.NewState(glua.Options{SkipOpenLibs: true, CallStackSize: frames, RegistrySize: 256,
		RegistryMaxSize: maxStackValues, RegistryGrowStep: maxResults})
	L.Options.CallStackSize = protectedFrames
	L.SetContext(vm)
	L.G.Registry.Metatable = &glua.LUserData{Value: vm} // where no script can reach it
	vm.threads, vm.trampoline = []*thread{L}, L.NewFunction(trampoline)
	vm.openLibraries(L)
	vm.renewOperands()
	vm.restingSize = sizeOf(vm.threads)
	return vm
}

func vmOf(L *thread) *VM { return L.G.Registry.Metatable.(*glua.LUserData).Value.(*VM) }

// mayChange is asked before a script changes any table.
func (vm *VM) mayChange(t *table) bool {
	vm.changedOperands = vm.changedOperands || t == vm.keys || t == vm.args
	meta, _ := t.Metatable.(*table)
	return meta != vm.frozen && meta != vm.guard
}

// Stop ends the running script, or else the next, with an error whose text starts with its code.
func (vm *VM) Stop(text string) { vm.stop.CompareAndSwap(nil, &text) }

// Resume undoes Stop, before a script starts.
func (vm *VM) Resume() {
	if vm.stop.Load() != nil {
		vm.stop.Store(nil)
	}
}

// Done counts a step. It never returns a channel, since a script that must end is ended by a panic.
func (vm *VM) Done() <-chan struct{} {
	vm.step()
	return nil
}

func (vm *VM) step() {
	vm.steps--
	if vm.steps < 0 || vm.stop.Load() != nil {
		vm.pulse(0)
	}
}

// need is called before an allocation whose size the script chooses.
func (vm *VM) need(bytes int) {
	vm.steps -= bytes / bytesPerStep
	if vm.steps < 0 {
		vm.pulse(int64(bytes))
	}
}

func (vm *VM) pulse(more int64) {
	vm.steps = pulseSteps
	if limit := vm.run.MemoryLimit; vm.stop.Load() == nil && !vm.meter.fits(vm, more, limit-vm.run.Host.Pulse()) {
		vm.Stop(fmt.Sprintf("OOM the script needs more than script-memory-limit (%d bytes)", limit))
	}
	if vm.stop.Load() != nil {
		vm.raise(vm.threads[0], null)
	}
}

// raise is how every error leaves a thread. The stack trace is not empty, or gopher-lua would build one, with a line for
// each tail call that was ever made.
func (vm *VM) raise(L *thread, reason value) {
	if _, line := caller(L, 0, true); line > 0 {
		vm.errorLine = line
	}
	panic(&glua.ApiError{Type: glua.ApiErrorRun, Object: reason, StackTrace: "omitted"})
}

func raiseTop(L *thread) { vmOf(L).raise(L, reword(L.Get(-1))) }

// trampoline calls its first argument with the others. PCall sets a thread's Panic, which can be replaced only from inside.
func trampoline(L *thread) int {
	L.Panic = raiseTop
	L.Call(L.GetTop()-1, glua.MultRet)
	return L.GetTop()
}

// try calls the Go function that is on the stack below its arguments, and that sets Panic. It returns the error, if any.
func (vm *VM) try(L *thread, args, results int) (reason value, failed bool) {
	nesting, protected, buffered := vm.nesting, vm.protected, vm.buffered
	err := L.PCall(args, results, nil)
	if err == nil {
		return nil, false
	}
	vm.nesting, vm.protected, vm.buffered = nesting, protected, buffered
	failure, _ := errors.AsType[*glua.ApiError](err)
	return failure.Object, true
}

func (vm *VM) newThread() *thread {
	L, cancel := vm.threads[0].NewThread()
	cancel()
	L.SetContext(vm)
	return L
}

// Run executes a script and writes its reply. The text of an error starts with its code; part of a reply may precede it.
func (vm *VM) Run(run Run, out *resp.Writer) error {
	L := vm.threads[0]
	vm.runState = runState{run: run, out: out, steps: pulseSteps, json: defaultJSONOptions}
	defer vm.forget()
	L.Push(&mainFunction)
	reason, failed := vm.try(L, 0, 0)
	if !failed {
		return nil
	}
	return fmt.Errorf("%s script: %s, on @%s:%d.", vm.explain(reason), run.Name, chunkName, max(vm.errorLine, 1)) //nolint:staticcheck // Redis's text
}

// mainFunction does all of a run that can raise an error.
var mainFunction = function{IsG: true, GFunction: func(L *thread) int {
	vm := vmOf(L)
	L.Panic = raiseTop
	vm.fill(vm.keys, vm.run.Keys)
	vm.fill(vm.args, vm.run.Args)
	vm.script = function{Env: vm.globals, Proto: vm.run.Program.main}
	L.Push(&vm.script)
	L.Call(0, 1)
	vm.writeReply(L.Get(-1), 0)
	return 0
}}

// maxKeptOperands is the length up to which KEYS and ARGV serve the next script too.
const maxKeptOperands = 64

// renewOperands gives the globals new, empty tables for KEYS and ARGV.
func (vm *VM) renewOperands() {
	vm.keys, vm.args = newTable(vm.threads[0], maxKeptOperands, 0), newTable(vm.threads[0], maxKeptOperands, 0)
	vm.globals.RawSetString("KEYS", vm.keys)
	vm.globals.RawSetString("ARGV", vm.args)
}

func (vm *VM) fill(t *table, words [][]byte) {
	for i, word := range words {
		vm.need(len(word) + bytesPerStep)
		t.RawSetInt(i+1, str(word))
	}
}

func empty(t *table) {
	for i := t.Len(); i > 0; i-- {
		t.RawSetInt(i, null) // Remove would leave the string in the array's spare room
		t.Remove(i)
	}
}

func (vm *VM) explain(reason value) string {
	const maxLength = 64 << 10
	text, ok := errorText(reason)
	if stop := vm.stop.Load(); stop != nil {
		text = *stop
	} else if !ok {
		text = "ERR " + describe(reason)
	}
	return strings.TrimRight(text[:min(len(text), maxLength)], "\r\n")
}

// forget drops what the script has left.
func (vm *VM) forget() {
	const keptThreads = 3
	if vm.changedOperands || max(len(vm.run.Keys), len(vm.run.Args)) > maxKeptOperands {
		vm.renewOperands()
	} else {
		empty(vm.keys)
		empty(vm.args)
	}
	vm.threads[0].G.CurrentThread = vm.threads[0]
	if len(vm.threads) > keptThreads {
		clear(vm.threads[keptThreads:])
		vm.threads = vm.threads[:keptThreads]
	}
	vm.run, vm.out, vm.script.Proto = Run{}, nil, nil
	vm.command.shrink()
}

// callBack calls a Lua function from Go, and returns its first result.
func callBack(L *thread, fn value, args ...value) value {
	vm := vmOf(L)
	vm.nest(L)
	L.Push(fn)
	for _, arg := range args {
		L.Push(arg)
	}
	L.Call(len(args), 1)
	vm.nesting--
	result := L.Get(-1)
	L.Pop(1)
	return result
}

func (vm *VM) nest(L *thread) {
	vm.step()
	if vm.nesting >= maxNesting {
		fail(L, "C stack overflow")
	}
	vm.nesting++
}
