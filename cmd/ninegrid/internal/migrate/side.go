package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ninegrid/ninegrid/internal/endpoint"
	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// A side is the source or the target of a copy: one server, or the primaries of a cluster.
type side struct {
	nodes []*node
	// owners gives each slot's index into nodes. It is nil outside a cluster.
	owners []int
	// maxBytes is the longest argument. A server hangs up on a longer one.
	maxBytes int
}

type node struct {
	endpoint.Endpoint
	client *resp.Client
	info   map[string]string // as it was on connecting
}

func connect(ctx context.Context, to endpoint.Endpoint) (*node, error) {
	client, err := to.Dial(ctx)
	if err != nil {
		return nil, err
	}
	info, err := endpoint.Do(ctx, client, "INFO")
	if err != nil {
		client.Close()
		return nil, err
	}
	return &node{Endpoint: to, client: client, info: peer.ParseInfo(info.Text)}, nil
}

// openSide connects to a server, or to every primary of the cluster that it belongs to.
func openSide(ctx context.Context, at endpoint.Endpoint) (*side, error) {
	first, err := connect(ctx, at)
	if err != nil {
		return nil, err
	}
	limit, _ := endpoint.Do(ctx, first.client, "CONFIG", "GET", "proto-max-bulk-len") // a restricted user is refused
	s := new(side)
	s.maxBytes, _ = strconv.Atoi(cmp.Or(column(limit, 1).Text, "536870912"))
	if first.info["cluster_enabled"] != "1" {
		s.nodes = []*node{first}
		return s, nil
	}
	defer first.client.Close()
	var primaries []endpoint.Endpoint
	primaries, s.owners, err = readSlots(ctx, first)
	if err != nil {
		return nil, err
	}
	for _, primary := range primaries {
		n, err := connect(ctx, primary)
		if err != nil {
			s.close()
			return nil, err
		}
		s.nodes = append(s.nodes, n)
	}
	return s, nil
}

// readSlots returns a cluster's primaries in the order of their first slots, and each slot's index among them.
func readSlots(ctx context.Context, from *node) (primaries []endpoint.Endpoint, owners []int, err error) {
	reply, err := endpoint.Do(ctx, from.client, "CLUSTER", "SLOTS")
	if err != nil {
		return nil, nil, err
	}
	slices.SortFunc(reply.Elems, func(a, b resp.Value) int { return cmp.Compare(column(a, 0).Int, column(b, 0).Int) })
	for _, row := range reply.Elems {
		first, last, primary := column(row, 0).Int, column(row, 1).Int, from.Endpoint
		if first != int64(len(owners)) || last < first || last >= topology.SlotCount {
			break
		}
		primary.Host = cmp.Or(column(column(row, 2), 0).Text, from.Host)
		primary.Port = int(column(column(row, 2), 1).Int)
		if !slices.Contains(primaries, primary) {
			primaries = append(primaries, primary)
		}
		owners = append(owners, slices.Repeat([]int{slices.Index(primaries, primary)}, int(last-first+1))...)
	}
	if len(owners) < topology.SlotCount {
		return nil, nil, fmt.Errorf("no node of the cluster serves slot %d", len(owners))
	}
	return primaries, owners, nil
}

func column(row resp.Value, i int) (cell resp.Value) {
	if i < len(row.Elems) {
		cell = row.Elems[i]
	}
	return cell
}

func (s *side) close() {
	for _, n := range s.nodes {
		n.client.Close()
	}
}

func (s *side) clustered() bool { return s.owners != nil }

func (s *side) ownerOf(key string) int {
	if !s.clustered() {
		return 0
	}
	return s.owners[topology.Slot(key)]
}

func (s *side) overlaps(other *side) bool {
	return slices.ContainsFunc(s.nodes, func(a *node) bool {
		id := a.info["run_id"]
		return id != "" && slices.ContainsFunc(other.nodes, func(b *node) bool { return b.info["run_id"] == id })
	})
}

// keyCounts returns the number of keys that each database had on connecting, leaving out those with none.
func (s *side) keyCounts() map[int]int {
	counts := map[int]int{}
	for _, n := range s.nodes {
		for name, line := range n.info {
			var db, keys int
			if found, _ := fmt.Sscanf(name+" "+line, "db%d keys=%d", &db, &keys); found == 2 && keys > 0 {
				counts[db] += keys
			}
		}
	}
	return counts
}

// A request is some commands for the node that holds a key.
type request struct {
	key      string
	commands [][]string
	replies  []resp.Value
	// err is the first error among the replies, or why the commands were not sent.
	err error
}

// send gives each node its requests in one batch, in order. Its own error means that the copy cannot go on.
func (s *side) send(ctx context.Context, requests []*request) error {
	shares := make([][]*request, len(s.nodes))
	for _, r := range requests {
		r.err = s.checkSizes(r.commands)
		if r.err == nil && len(r.commands) > 0 {
			owner := s.ownerOf(r.key)
			shares[owner] = append(shares[owner], r)
		}
	}
	failures := make([]error, len(s.nodes))
	var sending sync.WaitGroup
	for i, share := range shares {
		if len(share) > 0 {
			sending.Go(func() { failures[i] = s.nodes[i].send(ctx, share) })
		}
	}
	sending.Wait()
	return cmp.Or(failures...)
}

func (s *side) checkSizes(commands [][]string) error {
	for _, command := range commands {
		if i := slices.IndexFunc(command, func(word string) bool { return len(word) > s.maxBytes }); i >= 0 {
			return fmt.Errorf("it holds %d bytes in one piece, more than proto-max-bulk-len", len(command[i]))
		}
	}
	return nil
}

func (n *node) send(ctx context.Context, requests []*request) error {
	var commands [][]string
	for _, r := range requests {
		commands = append(commands, r.commands...)
	}
	replies, err := endpoint.Batch(ctx, n.client, commands)
	if err != nil {
		return err
	}
	for _, r := range requests {
		r.replies, replies = replies[:len(r.commands)], replies[len(r.commands):]
		r.err = firstError(r.replies)
		if r.err != nil && (strings.HasPrefix(r.err.Error(), "MOVED ") || strings.HasPrefix(r.err.Error(), "ASK ")) {
			return fmt.Errorf("%s: %w", n.Addr(), errSlotsMoved)
		}
	}
	return nil
}

var errSlotsMoved = errors.New("the cluster's slots have changed hands; start again once it has settled")

func firstError(replies []resp.Value) error {
	for _, reply := range replies {
		if err := cmp.Or(reply.Err(), firstError(reply.Elems)); err != nil {
			return err
		}
	}
	return nil
}

// broadcast runs a command on every node. refusal is an error reply, and err a lost connection.
func (s *side) broadcast(ctx context.Context, command ...string) (refusal, err error) {
	for _, n := range s.nodes {
		replies, err := endpoint.Batch(ctx, n.client, [][]string{command})
		if err != nil {
			return nil, err
		}
		refusal = cmp.Or(refusal, replies[0].Err())
	}
	return refusal, nil
}

// scan hands visit the names of each node's keys, a page at a time.
func (s *side) scan(ctx context.Context, visit func(names []string) error) error {
	for _, n := range s.nodes {
		for cursor, more := "0", true; more; more = cursor != "0" {
			page, err := endpoint.Do(ctx, n.client, "SCAN", cursor, "COUNT", strconv.Itoa(pageKeys))
			if err != nil || len(page.Elems) != 2 {
				return cmp.Or(err, errors.New("SCAN: malformed reply"))
			}
			if err := visit(page.Elems[1].Strings()); err != nil {
				return err
			}
			cursor = page.Elems[0].Text
		}
	}
	return nil
}
