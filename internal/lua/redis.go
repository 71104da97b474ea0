package lua

import (
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"strings"

	glua "github.com/yuin/gopher-lua"

	"github.com/ninegrid/ninegrid/internal/base/raw"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/version"
)

// Digest returns the SHA-1 of a text in hexadecimal, by which scripts are named.
func Digest(text []byte) string {
	sum := sha1.Sum(text)
	return hex.EncodeToString(sum[:])
}

const replicateAll, logWarning = 3, 3

func addRedisConstants(t *table) {
	var major, minor, patch int
	_, _ = fmt.Sscanf(version.Redis, "%d.%d.%d", &major, &minor, &patch) // the constant has this form
	t.RawSetString("REDIS_VERSION", str(version.Redis))
	for name, n := range map[string]int{
		"LOG_DEBUG": 0, "LOG_VERBOSE": 1, "LOG_NOTICE": 2, "LOG_WARNING": logWarning,
		"REPL_NONE": 0, "REPL_AOF": 1, "REPL_SLAVE": 2, "REPL_REPLICA": 2, "REPL_ALL": replicateAll,
		"REDIS_VERSION_NUM": major<<16 | minor<<8 | patch,
	} {
		t.RawSetString(name, number(n))
	}
}

func redisLibrary() library {
	return library{
		"call": func(L *thread) int {
			reply, failed := callCommand(L)
			if failed {
				throw(L, reply)
			}
			return give(L, reply)
		},
		"pcall": func(L *thread) int {
			reply, _ := callCommand(L)
			return give(L, reply)
		},
		"error_reply":  func(L *thread) int { return replyTable(L, "err", withCode) },
		"status_reply": func(L *thread) int { return replyTable(L, "ok", func(text string) string { return text }) },
		"sha1hex": func(L *thread) int {
			if L.GetTop() != 1 {
				refuse(L, "wrong number of arguments")
			}
			text, _ := toText(L.Get(1))
			return give(L, str(Digest(raw.Bytes(text))))
		},
		"log": redisLog, "setresp": redisSetResp, "set_repl": redisSetRepl, "acl_check_cmd": redisACLCheck,
		"replicate_commands": func(L *thread) int { return give(L, glua.LTrue) },
		// These two act only under Redis's debugger.
		"breakpoint": func(L *thread) int { return give(L, glua.LFalse) },
		"debug":      func(*thread) int { return 0 },
	}
}

// tagged returns a table of one field, which is how Lua holds the kinds of reply that it has no type for.
func tagged(L *thread, tag string, v value) *table {
	t := newTable(L, 0, 1)
	t.RawSetString(tag, v)
	return t
}

// errorText returns the text of a table that stands for an error reply.
func errorText(v value) (string, bool) {
	if t, ok := v.(*table); ok {
		text, ok := t.RawGetString("err").(str)
		return string(text), ok
	}
	return "", false
}

func refuse(L *thread, text string) { throw(L, tagged(L, "err", str("ERR "+text))) }

// withCode gives the code ERR to an error of one word.
func withCode(text string) string {
	text = strings.TrimPrefix(text, "-")
	code, message, hasCode := strings.Cut(text, " ")
	if !hasCode {
		code, message = "ERR", text
	}
	return code + " " + strings.Trim(message, "\r\n")
}

func replyTable(L *thread, tag string, prepare func(string) string) int {
	text, ok := L.Get(1).(str)
	if !ok || L.GetTop() != 1 {
		return give(L, tagged(L, "err", str("ERR wrong number or type of arguments")))
	}
	vmOf(L).need(len(text))
	return give(L, tagged(L, tag, str(prepare(string(text)))))
}

// A commandLine holds the arguments of the script's next command.
type commandLine struct {
	args  [][]byte
	bytes []byte
}

func (c *commandLine) shrink() {
	if cap(c.bytes) > 64<<10 || cap(c.args) > 1<<10 {
		*c = commandLine{}
	}
}

// read copies the arguments of the running function, or says what is wrong with them.
func (c *commandLine) read(L *thread) (problem string) {
	const maxNumberLength = 32
	count, size := L.GetTop(), 0
	if count == 0 {
		return "Please specify at least one argument for this redis lib call"
	}
	for i := 1; i <= count; i++ {
		switch arg := L.Get(i).(type) {
		case str:
			size += len(arg)
		case number:
			size += maxNumberLength
		default:
			return "Lua redis lib command arguments must be strings or integers"
		}
	}
	if size > cap(c.bytes) {
		vmOf(L).need(size)
		c.bytes = make([]byte, 0, max(size, 1<<10))
		clear(c.args[:cap(c.args)])
	}
	c.args, c.bytes = c.args[:0], c.bytes[:0]
	for i := 1; i <= count; i++ {
		start := len(c.bytes)
		switch arg := L.Get(i).(type) {
		case str:
			c.bytes = append(c.bytes, arg...)
		case number:
			if arg == 0 {
				arg = 0 // without its sign
			}
			c.bytes = resp.AppendDouble(c.bytes, float64(arg))
		}
		c.args = append(c.args, c.bytes[start:len(c.bytes):len(c.bytes)])
	}
	return ""
}

func callCommand(L *thread) (reply value, failed bool) {
	const commandSteps = 128
	vm := vmOf(L)
	if problem := vm.command.read(L); problem != "" {
		return tagged(L, "err", str("ERR "+problem)), true
	}
	vm.steps -= commandSteps
	r := replyReader{L: L, vm: vm, rest: vm.run.Host.Call(vm.command.args, vm.resp3)}
	vm.step() // the host may have stopped the script
	failed = resp.Kind(r.rest[0]) == resp.KindError
	return r.read(), failed
}

func redisACLCheck(L *thread) int {
	vm := vmOf(L)
	if problem := vm.command.read(L); problem != "" {
		refuse(L, problem)
	}
	allowed, known := vm.run.Host.Allows(vm.command.args)
	if !known {
		refuse(L, "Invalid command passed to redis.acl_check_cmd()")
	}
	return give(L, boolean(allowed))
}

func redisLog(L *thread) int {
	level, isNumber := toNumber(L.Get(1))
	switch {
	case L.GetTop() < 2:
		refuse(L, "redis.log() requires two arguments or more.")
	case !isNumber:
		refuse(L, "First argument must be a number (log level).")
	case !(level >= 0 && level <= logWarning):
		refuse(L, "Invalid debug level.")
	}
	message := newBuffer(L)
	for i := 2; i <= L.GetTop(); i++ {
		if text, ok := toText(L.Get(i)); ok {
			message.add(text)
			message.addByte(' ')
		}
	}
	vmOf(L).run.Host.Log(int(level), strings.TrimSuffix(string(message.finish()), " "))
	return 0
}

func redisSetResp(L *thread) int {
	protocol, _ := toNumber(L.Get(1))
	if L.GetTop() != 1 {
		refuse(L, "redis.setresp() requires one argument.")
	} else if protocol != 2 && protocol != 3 {
		refuse(L, "RESP version must be 2 or 3.")
	}
	vmOf(L).resp3 = protocol == 3
	return 0
}

// redisSetRepl only checks its argument. Every write is logged and replicated, since later effects build on it.
func redisSetRepl(L *thread) int {
	targets, _ := toNumber(L.Get(1))
	if L.GetTop() != 1 {
		refuse(L, "redis.set_repl() requires one argument.")
	} else if targets < 0 || targets > replicateAll {
		refuse(L, "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
	}
	return 0
}
