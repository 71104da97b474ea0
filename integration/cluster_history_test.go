package integration

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

// A listCall pushes a value that is used once and learns the list's length or, without a value, reads the last one.
type listCall struct{ key, value string }

// A listEnd is the state of a list, and the part of it that a reply shows.
type listEnd struct {
	length int
	last   string
}

func listModel() porcupine.Model {
	return porcupine.Model{
		Init: func() any { return listEnd{} },
		Step: func(state, input, output any) (bool, any) {
			end, call, reply := state.(listEnd), input.(listCall), output.(listEnd)
			if call.value == "" {
				return reply.last == end.last, end
			}
			return reply.length == end.length+1, listEnd{end.length + 1, call.value}
		},
	}
}

// A clusterHistory is clients that push to lists, read them, and move members in and out of fences. None sends WAIT.
type clusterHistory struct {
	cluster *testCluster
	// tags are the hash tags of the keys.
	tags    []string
	clock   atomic.Int64
	stopped atomic.Bool
	clients sync.WaitGroup

	mu sync.Mutex
	// answered and doubtful are by key. A doubtful push may have happened, at any time after its call.
	answered, doubtful map[string][]porcupine.Operation
	// crossings counts, for each key and member, the acknowledged moves from one side of the fence to the other.
	crossings map[[2]string]int
}

func (c *testCluster) startHistory(seed uint64, tags []string) *clusterHistory {
	h := &clusterHistory{
		cluster: c, tags: tags, answered: map[string][]porcupine.Operation{},
		doubtful: map[string][]porcupine.Operation{}, crossings: map[[2]string]int{},
	}
	for _, tag := range tags {
		c.router().must(c.t, "FENCE.SET", tag+"geo", "zone", "BYBOUNDS", "0", "0", "1", "1", "STREAM", tag+"events")
	}
	for id := range 8 {
		r, random := c.router(), rand.New(rand.NewPCG(seed, uint64(id)))
		if id%4 != 0 { // these go on elsewhere, while the others wait for what a stalled node will say
			r.timeout = 300 * time.Millisecond
		}
		h.clients.Go(func() {
			inside := map[string]bool{}
			for ; !h.stopped.Load(); time.Sleep(2 * time.Millisecond) {
				switch tag := pickOne(random, tags); random.IntN(5) {
				case 0:
					h.cross(r, tag, fmt.Sprint("m", id), inside)
				case 1, 2:
					h.perform(r, listCall{tag + "list", fmt.Sprint(h.clock.Add(1))})
				default:
					h.perform(r, listCall{key: tag + "list"})
				}
			}
		})
	}
	c.t.Cleanup(h.stop)
	return h
}

func (h *clusterHistory) stop() {
	h.stopped.Store(true)
	h.clients.Wait()
}

func (h *clusterHistory) perform(r *router, call listCall) {
	command := []string{"LINDEX", call.key, "-1"}
	if call.value != "" {
		command = []string{"RPUSH", call.key, call.value}
	}
	op := porcupine.Operation{Input: call, Call: h.clock.Add(1)}
	reply, err := r.try(command...)
	op.Output, op.Return = listEnd{int(reply.Int), reply.Text}, h.clock.Add(1)
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil {
		h.answered[call.key] = append(h.answered[call.key], op)
	} else if call.value != "" && reply.Err() == nil { // an error reply promises that nothing was done
		h.doubtful[call.key] = append(h.doubtful[call.key], op)
	}
}

// cross moves a member to the side on which it was not last acknowledged. The events until the next acknowledged move
// then number at least one, whatever became of the moves without a reply.
func (h *clusterHistory) cross(r *router, tag, member string, inside map[string]bool) {
	lon := "0.5"
	if inside[tag] {
		lon = "2"
	}
	if _, err := r.try("GEOUPDATE", tag+"geo", lon, "0.5", member); err == nil {
		inside[tag] = !inside[tag]
		h.mu.Lock()
		defer h.mu.Unlock()
		h.crossings[[2]string{tag, member}]++
	}
}

// audit returns the number of operations that it has checked.
func (h *clusterHistory) audit() (operations int) {
	h.stop()
	r := h.cluster.router()
	for _, tag := range h.tags {
		operations += h.auditList(r, tag+"list") + h.auditFence(r, tag)
	}
	return operations
}

// auditList uses the final list to decide which of the pushes without a reply took effect. A read that saw a value from
// any other push fails the check.
func (h *clusterHistory) auditList(r *router, key string) (operations int) {
	t, history := h.cluster.t, h.answered[key]
	list, lengthAfter := r.must(t, "LRANGE", key, "0", "-1").Strings(), map[string]int{}
	for i, value := range list {
		lengthAfter[value] = i + 1
	}
	pushes, missing := 0, 0
	for _, op := range history {
		if value := op.Input.(listCall).value; value != "" {
			pushes++
			if lengthAfter[value] == 0 {
				missing++
			}
		}
	}
	if pushes == 0 || missing > 0 {
		t.Errorf("%s lacks %d of %d acknowledged writes", key, missing, pushes)
		return 0
	}
	for _, op := range h.doubtful[key] {
		if length := lengthAfter[op.Input.(listCall).value]; length > 0 {
			op.Output, op.Return = listEnd{length: length}, math.MaxInt64
			history, pushes = append(history, op), pushes+1
		}
	}
	if len(list) != pushes {
		t.Errorf("%s has %d values from %d pushes that can have happened", key, len(list), pushes)
	}
	if result := porcupine.CheckOperationsTimeout(listModel(), history, waitTimeout); result != porcupine.Ok {
		t.Errorf("the history of %s is %s", key, result)
	}
	return len(history)
}

func (h *clusterHistory) auditFence(r *router, tag string) (events int) {
	t, inside, counts := h.cluster.t, map[string]bool{}, map[string]int{}
	for _, entry := range r.must(t, "XRANGE", tag+"events", "-", "+").Elems {
		fields := entry.Elems[1].Strings()
		value := func(name string) string { return fields[slices.Index(fields, name)+1] }
		member, enters := value("member"), value("event") == "enter"
		if inside[member] == enters {
			t.Errorf("in %s, %v is out of turn", tag, fields)
		}
		inside[member], events = enters, events+1
		counts[member]++
	}
	maps.DeleteFunc(inside, func(_ string, is bool) bool { return !is })
	listed := r.must(t, "FENCE.MEMBERS", tag+"geo", "zone").Strings()
	if want := slices.Sorted(maps.Keys(inside)); events == 0 || !slices.Equal(slices.Sorted(slices.Values(listed)), want) {
		t.Errorf("in %s, %d events leave %s inside, but the fence holds %s", tag, events, want, strings.Join(listed, " "))
	}
	for of, crossings := range h.crossings {
		if of[0] == tag && counts[of[1]] < crossings {
			t.Errorf("%v has %d events for %d acknowledged crossings", of, counts[of[1]], crossings)
		}
	}
	return events
}

func TestTheListModelRefusesAReadThatIsTakenBack(t *testing.T) {
	history := []porcupine.Operation{
		{Input: listCall{value: "a"}, Call: 1, Output: listEnd{length: 1}, Return: math.MaxInt64},
		{Input: listCall{}, Call: 2, Output: listEnd{last: "a"}, Return: 3},
		{Input: listCall{}, Call: 4, Output: listEnd{}, Return: 5},
	}
	if porcupine.CheckOperations(listModel(), history) || !porcupine.CheckOperations(listModel(), history[:2]) {
		t.Error("the model does not tell a value that vanishes from one that stays")
	}
}
