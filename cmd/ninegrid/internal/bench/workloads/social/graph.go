package social

import (
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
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
func (g graph) load(t *harness.Trial, count int, edge func(i int) (from, to string)) error {
	return t.Fill(count, func(out []byte, first, end int) (_ []byte, requests int) {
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

func (g graph) expectDegrees(t *harness.Trial, node string, out, in int) error {
	tr := harness.RoundTrip{Count: 2, Want: []string{strconv.Itoa(out), strconv.Itoa(in)}}
	if g.native {
		tr.Requests = resp.AppendCommand(resp.AppendCommand(nil, "REL.COUNT", g.key, node, "OUT"),
			"REL.COUNT", g.key, node, "IN")
	} else {
		tr.Requests = resp.AppendCommand(resp.AppendCommand(nil, "ZCARD", g.outKey(node)), "ZCARD", g.inKey(node))
	}
	return t.Verify(tr)
}

// footprint is how many edges were loaded into a server that had that many resident bytes when it was empty.
type footprint struct {
	edges int
	empty float64
}

func graphMemorySuite(name, about string, load func(*harness.Trial, graph) (edges int, err error)) harness.Suite {
	return harness.Dataset[footprint]{
		Name: name,
		Load: func(t *harness.Trial) (f footprint, err error) {
			f.empty, err = t.Resident()
			if err == nil {
				f.edges, err = load(t, graph{harness.KeyPrefix + "g", t.IsNinegrid})
			}
			return f, err
		},
		Workloads: []harness.Workload[footprint]{{Name: name, About: "resident bytes that an edge adds, " + about, Once: true,
			Run: func(f footprint, t *harness.Trial) (report.Figures, error) {
				resident, err := t.Resident()
				return report.Figures{{Name: "an edge", Unit: report.ByteCount, Value: (resident - f.empty) / float64(f.edges)}}, err
			}}},
	}
}

func evenGraphSuite() harness.Suite {
	return graphMemorySuite("graph", "among 50,000 nodes of degree 20", func(t *harness.Trial, g graph) (int, error) {
		nodes := t.Scaled(evenNodes)
		strides, names := t.Random().Perm(nodes)[:evenDegree], t.Random().Perm(nodes)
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

func starGraphSuite() harness.Suite {
	return graphMemorySuite("graph-star", "for one node with 500,000 followers", func(t *harness.Trial, g graph) (int, error) {
		followers := t.Scaled(starFollowers)
		if err := g.load(t, followers, followsStar); err != nil {
			return 0, err
		}
		return followers, g.expectDegrees(t, star, 0, followers)
	})
}

// An audience is one famous node, the star, which users 0 to size-1 follow, and some modest nodes with few followers.
type audience struct {
	graph
	size int
}

// audiences are a small one and a large one.
type audiences [2]audience

func followersSuite() harness.Suite {
	d := harness.Dataset[audiences]{Name: "followers", Load: loadAudiences}
	for _, w := range []struct {
		name, about string
		ask         func(audience, *rand.Rand) harness.RoundTrip
	}{
		{"rel-has", "whether each of 100 users follows", audience.has},
		{"rel-page", "a page of 100 at any offset among the followers of", audience.page},
		{"rel-common", "the followers that a node with 200 shares with", audience.common},
	} {
		d.Workloads = append(d.Workloads, harness.Workload[audiences]{
			Name: w.name, About: "p99 of " + w.about + " a star with ten million followers, and with 100,000",
			Run: func(a audiences, t *harness.Trial) (report.Figures, error) { return a.compare(t, w.ask) }, SlowOnPeers: true,
		})
	}
	return d
}

func loadAudiences(t *harness.Trial) (both audiences, err error) {
	for i, size := range [...]int{fewFollowers, manyFollowers} {
		a := audience{graph{harness.KeyPrefix + "f" + strconv.Itoa(i), t.IsNinegrid}, max(t.Scaled(size), modestDegree)}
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
func (a audience) has(rng *rand.Rand) harness.RoundTrip {
	tr, args := harness.RoundTrip{Count: 1}, []string{"ZMSCORE", a.inKey(star)}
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
		tr.Want = append(tr.Want, no)
		if id < a.size {
			tr.Want[len(tr.Want)-1] = yes
		}
	}
	tr.Requests = resp.AppendCommand(nil, args...)
	return tr
}

func (a audience) page(rng *rand.Rand) harness.RoundTrip {
	tr, offset := harness.RoundTrip{Count: 1}, rng.IntN(a.size-batchRows)
	for i := range batchRows {
		tr.Want = append(tr.Want, strconv.Itoa(a.size-1-offset-i))
	}
	if from := strconv.Itoa(offset); a.native {
		tr.Requests = resp.AppendCommand(nil, "REL.LIST", a.key, star, "IN", "LIMIT", from, strconv.Itoa(batchRows))
	} else {
		tr.Requests = resp.AppendCommand(nil, "ZREVRANGE", a.inKey(star), from, strconv.Itoa(offset+batchRows-1))
	}
	return tr
}

func (a audience) common(rng *rand.Rand) harness.RoundTrip {
	tr, node := harness.RoundTrip{Count: 1}, rng.IntN(modestNodes)
	for k := 0; k < modestDegree; k += 2 {
		tr.Want = append(tr.Want, a.modestFollower(node, k))
	}
	if a.native {
		slices.Reverse(tr.Want)
		tr.Requests = resp.AppendCommand(nil, "REL.COMMON", a.key, star, modestName(node), "IN")
	} else {
		tr.Requests = resp.AppendCommand(nil, "ZINTER", "2", a.inKey(star), a.inKey(modestName(node)))
	}
	return tr
}

// compare times one client's round trips on each audience. The requests are made beforehand, and are so many that what
// they read does not stay in the processor's cache.
func (both audiences) compare(t *harness.Trial, ask func(audience, *rand.Rand) harness.RoundTrip) (report.Figures, error) {
	const distinct, checked = 20_000, 20
	var totals [len(both)]*harness.Tally
	for i, a := range both {
		rng, requests := t.Random(), make([][]byte, t.Scaled(distinct))
		for j := range requests {
			tr := ask(a, rng)
			requests[j] = tr.Requests
			if j < checked {
				if err := t.Verify(tr); err != nil {
					return nil, err
				}
			}
		}
		var sent int
		var err error
		totals[i], err = t.ClosedLoop([]harness.Round{harness.Pipelined(1, func(out []byte) []byte {
			sent++
			return append(out, requests[sent%len(requests)]...)
		})})
		if err != nil {
			return nil, err
		}
	}
	few, many := totals[0], totals[1]
	return append(report.Figures{
		{Name: "at p99", Unit: report.Seconds, Value: many.Percentile(99)},
		{Name: "p99 with 100,000", Unit: report.Seconds, Value: few.Percentile(99)},
		{Name: "growth of p99", Unit: report.Multiple, Value: many.Percentile(99) / few.Percentile(99)},
		{Name: "growth of p50", Unit: report.Multiple, Value: many.Percentile(50) / few.Percentile(50)},
	}, many.Figures()[1:]...), nil
}
