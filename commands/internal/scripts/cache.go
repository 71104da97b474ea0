package scripts

import (
	"container/list"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/container"
	"github.com/ninegrid/ninegrid/internal/lua"
)

const digestLength = 40

// A script is one that has been compiled.
type script struct {
	digest  string
	program *lua.Program
	flags   flags
	// confined: see isConfined.
	confined bool

	// These belong to the cache.
	size   int64
	origin origin
	place  *list.Element
}

// flags are what a script's first line declares: #!lua flags=no-writes,allow-stale
type flags uint8

const (
	declared flags = 1 << iota // it has such a line, and so is refused before it starts rather than part of the way
	noWrites
	allowOOM
	allowStale
	noCluster
	allowCrossSlot
)

var flagsByName = map[string]flags{
	"no-writes": noWrites, "allow-oom": allowOOM, "allow-stale": allowStale, "no-cluster": noCluster,
	"allow-cross-slot-keys": allowCrossSlot,
}

// cutShebang returns a script's flags and its code, whose lines keep their numbers.
func cutShebang(source string) (found flags, code string, err error) {
	if !strings.HasPrefix(source, "#!") {
		return allowCrossSlot, source, nil
	}
	end := strings.IndexByte(source, '\n')
	if end < 0 {
		return 0, "", call.Errorf("Invalid script shebang")
	}
	words := strings.Fields(source[:end])
	if words[0] != "#!lua" {
		return 0, "", call.Errorf("Unexpected engine in script shebang: %.128s", words[0])
	}
	for _, option := range words[1:] {
		names, ok := strings.CutPrefix(option, "flags=")
		if !ok {
			return 0, "", call.Errorf("Unknown lua shebang option: %.128s", option)
		}
		for name := range strings.SplitSeq(names, ",") {
			if flagsByName[name] == 0 && names != "" {
				return 0, "", call.Errorf("Unexpected flag in script shebang: %.128s", name)
			}
			found |= flagsByName[name]
		}
	}
	return found | declared, source[end:], nil
}

func compile(source, digest string, table *call.Table) (*script, error) {
	flags, code, err := cutShebang(source)
	if err != nil {
		return nil, err
	}
	program, err := lua.Compile(code)
	if err != nil {
		return nil, call.Errorf("Error compiling script (new function): %v", err)
	}
	return &script{digest: digest, program: program, flags: flags, confined: isConfined(program.Outline, table),
		size: int64(len(source) + program.Size())}, nil
}

// An origin says how a script came into the cache. Those of EVAL go first, since their sender has the text at hand, and
// since a program that builds a new script for each call must not push out those of the others.
type origin int

const (
	sentByEval origin = iota
	loaded
	origins
)

// A cache holds compiled scripts up to a size. The zero value is empty.
type cache struct {
	mu       sync.Mutex
	byDigest map[string]*script
	recency  [origins]list.List // of *script, the last used first
	size     int64
	// latest is the script that was found last, unless the cache has changed since. Finding it again takes no lock.
	latest atomic.Pointer[script]
}

// find takes a digest in either case, and returns nil if it has no such script.
func (c *cache) find(digest []byte) *script {
	if len(digest) != digestLength {
		return nil
	}
	if s := c.latest.Load(); s != nil && s.digest == string(digest) {
		return s
	}
	var lower [digestLength]byte
	for i, b := range digest {
		if 'A' <= b && b <= 'F' {
			b += 'a' - 'A'
		}
		lower[i] = b
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.byDigest[string(lower[:])]
	if s != nil {
		c.recency[s.origin].MoveToFront(s.place)
		c.latest.Store(s)
	}
	return s
}

// add compiles a script unless the cache has it. Others make room for it.
func (c *cache) add(source []byte, from origin, limit int64, table *call.Table) (s *script, err error) {
	digest := lua.Digest(source)
	s = c.find([]byte(digest))
	if s == nil {
		s, err = compile(string(source), digest, table)
		if err != nil {
			return nil, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest.Store(nil)
	if present := c.byDigest[digest]; present != nil && present.origin >= from {
		return present, nil
	} else if present != nil {
		c.remove(present)
	}
	for i := range c.recency {
		for order := &c.recency[i]; order.Len() > 0 && c.size+s.size > limit; {
			c.remove(order.Back().Value.(*script))
		}
	}
	s.origin, s.place = from, c.recency[from].PushFront(s)
	c.byDigest = container.Put(c.byDigest, digest, s)
	c.size += s.size
	return s, nil
}

func (c *cache) remove(s *script) {
	c.recency[s.origin].Remove(s.place)
	delete(c.byDigest, s.digest)
	c.size -= s.size
}

func (c *cache) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest.Store(nil)
	c.byDigest, c.recency, c.size = nil, [origins]list.List{}, 0
}

// Cached returns the number of scripts in the cache, and about the bytes that they take.
func (r *Runner) Cached() (count int, size int64) {
	r.cache.mu.Lock()
	defer r.cache.mu.Unlock()
	return len(r.cache.byDigest), r.cache.size
}
