package bench

import (
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	evenNodes, evenDegree = 50_000, 20
	starFollowers         = 500_000

	fewFollowers, manyFollowers = 100_000, 10_000_000
	// A modest node has modestDegree followers, of whom every other one also follows the star.
	modestNodes, modestDegree = 200, 200
	batchRows                 = 100

	star = "star"
	// Edges are made from firstEdgeTime on, edgeInterval milliseconds apart.
	firstEdgeTime, edgeInterval = 1_700_000_000_000, 2_500
)

// A graph is one relation. In Redis it is two sorted sets for each node, scored by time.
type graph struct {
	key    string
	native bool
}

func (g graph) outKey(node string) string { return g.key + ":o:" + node }
func (g graph) inKey(node string) string  { return g.key + ":i:" + node }

// load adds edges 0 to count-1, each later than the one before.
func (g graph) load(t *turn, count int, edge func(i int) (from, to string)) error {
	return t.fill(count, func(out []byte, first, end int) (_ []byte, requests int) {
		for i := first; i < end; i++ {
			from, to := edge(i)
			at := strconv.FormatInt(firstEdgeTime+edgeInterval*int64(i), 10)
			if g.native {
				out, requests = resp.AppendCommand(out, "REL.ADD", g.key, from, to, "AT", at), requests+1
			} else {
				out = resp.AppendCommand(out, "ZADD", g.outKey(from), at, to)
				out, requests = resp.AppendCommand(out, "ZADD", g.inKey(to), at, from), requests+2
			}
		}
		return out, requests
	})
}

func (g graph) expectDegrees(t *turn, node string, out, in int) error {
	tr := trip{count: 2, want: []string{strconv.Itoa(out), strconv.Itoa(in)}}
	if g.native {
		tr.requests = resp.AppendCommand(resp.AppendCommand(nil, "REL.COUNT", g.key, node, "OUT"),
			"REL.COUNT", g.key, node, "IN")
	} else {
		tr.requests = resp.AppendCommand(resp.AppendCommand(nil, "ZCARD", g.outKey(node)), "ZCARD", g.inKey(node))
	}
	return t.verify(tr)
}

// footprint is how many edges were loaded into a server that had that many resident bytes when it was empty.
type footprint struct {
	edges int
	empty float64
}

func graphMemorySuite(name, about string, load func(*turn, graph) (edges int, err error)) suite {
	return dataset[footprint]{
		name: name,
		load: func(t *turn) (f footprint, err error) {
			f.empty, err = t.resident()
			if err == nil {
				f.edges, err = load(t, graph{keyPrefix + "g", t.native})
			}
			return f, err
		},
		workloads: []workload[footprint]{{name: name, about: "resident bytes that an edge adds, " + about, once: true,
			run: func(f footprint, t *turn) (figures, error) {
				resident, err := t.resident()
				return figures{{"an edge", byteCount, (resident - f.empty) / float64(f.edges)}}, err
			}}},
	}
}

func evenGraphSuite() suite {
	return graphMemorySuite("graph", "among 50,000 nodes of degree 20", func(t *turn, g graph) (int, error) {
		nodes := t.scaled(evenNodes)
		strides, names := t.random().Perm(nodes)[:evenDegree], t.random().Perm(nodes)
		err := g.load(t, nodes*evenDegree, func(i int) (from, to string) {
			return strconv.Itoa(names[i%nodes]), strconv.Itoa(names[(i+strides[i/nodes])%nodes])
		})
		if err != nil {
			return 0, err
		}
		return nodes * evenDegree, g.expectDegrees(t, strconv.Itoa(names[0]), evenDegree, evenDegree)
	})
}

func followsStar(i int) (from, to string) { return strconv.Itoa(i), star }

func starGraphSuite() suite {
	return graphMemorySuite("graph-star", "for one node with 500,000 followers", func(t *turn, g graph) (int, error) {
		followers := t.scaled(starFollowers)
		if err := g.load(t, followers, followsStar); err != nil {
			return 0, err
		}
		return followers, g.expectDegrees(t, star, 0, followers)
	})
}

// An audience is a star that users 0 to size-1 follow, and some modest nodes.
type audience struct {
	graph
	size int
}

// audiences are a small one and a large one.
type audiences [2]audience

func followersSuite() suite {
	d := dataset[audiences]{name: "followers", load: loadAudiences}
	for _, w := range []struct {
		name, about string
		ask         func(audience, *rand.Rand) trip
	}{
		{"rel-has", "whether each of 100 users follows", audience.has},
		{"rel-page", "a page of 100 at any offset among the followers of", audience.page},
		{"rel-common", "the followers that a node with 200 shares with", audience.common},
	} {
		d.workloads = append(d.workloads, workload[audiences]{
			name: w.name, about: "p99 of " + w.about + " a star with ten million followers, and with 100,000",
			run: func(a audiences, t *turn) (figures, error) { return a.compare(t, w.ask) }, slowOnPeers: true,
		})
	}
	return d
}

func loadAudiences(t *turn) (both audiences, err error) {
	for i, size := range [...]int{fewFollowers, manyFollowers} {
		a := audience{graph{keyPrefix + "f" + strconv.Itoa(i), t.native}, max(t.scaled(size), modestDegree)}
		both[i], err = a, a.load(t, a.size+modestNodes*modestDegree, a.edge)
		if err != nil {
			return both, err
		}
	}
	return both, nil
}

func modestName(node int) string { return "modest" + strconv.Itoa(node) }

// modestFollower rises with k. Those of an odd k do not follow the star.
func (a audience) modestFollower(node, k int) string {
	stride := a.size / modestDegree
	return strconv.Itoa(k%2*a.size + k*stride + node*7919%stride)
}

func (a audience) edge(i int) (from, to string) {
	if i < a.size {
		return followsStar(i)
	}
	node, k := (i-a.size)/modestDegree, (i-a.size)%modestDegree
	return a.modestFollower(node, k), modestName(node)
}

// has asks about users of whom half follow the star.
func (a audience) has(rng *rand.Rand) trip {
	tr, args := trip{count: 1}, []string{"ZMSCORE", a.inKey(star)}
	if a.native {
		args = []string{"REL.HAS", a.key}
	}
	for range batchRows {
		id := rng.IntN(2 * a.size)
		no, yes := "", strconv.FormatInt(firstEdgeTime+edgeInterval*int64(id), 10)
		args = append(args, strconv.Itoa(id))
		if a.native {
			args, no, yes = append(args, star), "0", "1"
		}
		tr.want = append(tr.want, no)
		if id < a.size {
			tr.want[len(tr.want)-1] = yes
		}
	}
	tr.requests = resp.AppendCommand(nil, args...)
	return tr
}

func (a audience) page(rng *rand.Rand) trip {
	tr, offset := trip{count: 1}, rng.IntN(a.size-batchRows)
	for i := range batchRows {
		tr.want = append(tr.want, strconv.Itoa(a.size-1-offset-i))
	}
	if from := strconv.Itoa(offset); a.native {
		tr.requests = resp.AppendCommand(nil, "REL.LIST", a.key, star, "IN", "LIMIT", from, strconv.Itoa(batchRows))
	} else {
		tr.requests = resp.AppendCommand(nil, "ZREVRANGE", a.inKey(star), from, strconv.Itoa(offset+batchRows-1))
	}
	return tr
}

func (a audience) common(rng *rand.Rand) trip {
	tr, node := trip{count: 1}, rng.IntN(modestNodes)
	for k := 0; k < modestDegree; k += 2 {
		tr.want = append(tr.want, a.modestFollower(node, k))
	}
	if a.native {
		slices.Reverse(tr.want)
		tr.requests = resp.AppendCommand(nil, "REL.COMMON", a.key, star, modestName(node), "IN")
	} else {
		tr.requests = resp.AppendCommand(nil, "ZINTER", "2", a.inKey(star), a.inKey(modestName(node)))
	}
	return tr
}

// compare times one client's round trips on each audience. The requests are made beforehand, and are so many that what
// they read does not stay in the processor's cache.
func (both audiences) compare(t *turn, ask func(audience, *rand.Rand) trip) (figures, error) {
	const distinct, checked = 20_000, 20
	var totals [len(both)]*tally
	for i, a := range both {
		rng, requests := t.random(), make([][]byte, t.scaled(distinct))
		for j := range requests {
			tr := ask(a, rng)
			requests[j] = tr.requests
			if j < checked {
				if err := t.verify(tr); err != nil {
					return nil, err
				}
			}
		}
		var sent int
		var err error
		totals[i], err = t.closedLoop([]round{pipelined(1, func(out []byte) []byte {
			sent++
			return append(out, requests[sent%len(requests)]...)
		})})
		if err != nil {
			return nil, err
		}
	}
	few, many := totals[0], totals[1]
	return append(figures{
		{"at p99", seconds, many.percentile(99)},
		{"p99 with 100,000", seconds, few.percentile(99)},
		{"growth of p99", multiple, many.percentile(99) / few.percentile(99)},
		{"growth of p50", multiple, many.percentile(50) / few.percentile(50)},
	}, many.figures()[1:]...), nil
}
