package social

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	boardUsers = 100_000
	boardTiers = 6
	boardTags  = 20
	pageRows   = 50
	// tierStep is what a tier adds to a score in Redis, which has one number to order by.
	tierStep = 1_000_000_000

	boardKey   = harness.KeyPrefix + "board"
	userPrefix = harness.KeyPrefix + "user:"
	postPrefix = harness.KeyPrefix + "post:"
)

// homePage is a board of users with profiles and posts.
type homePage struct {
	users int
	top   []int // as loaded
}

func boardSuite() harness.Suite {
	return harness.Dataset[*homePage]{Name: "board", Load: loadBoard, Workloads: []harness.Workload[*homePage]{
		{Name: "top50", About: "the top 50 of 100,000, each with two profile fields and a post's title",
			Run: (*homePage).top50},
		{Name: "rank-set", About: "a new tier and score, on the board and under a tag", Run: (*homePage).rankSet},
	}}
}

func tagOf(id int) string { return "tag" + strconv.Itoa(id%boardTags) }

// pageRow is a user's id, name and avatar, and the id and title of their last post.
func pageRow(id int) (user, name, avatar, post, title string) {
	user, post = strconv.Itoa(id), strconv.Itoa(7*id+1)
	return user, "User " + user, "avatars/" + user + ".png", post, "A day in Chengdu, part " + post
}

// rankWriter returns what appends the requests that rank a user, and how many those are.
func rankWriter(t *harness.Trial) (_ func(out []byte, id, tier, score int) []byte, requests int) {
	var tagged [boardTags][]byte
	if t.IsNinegrid {
		start := harness.CommandPrefix(8, "RANK.SET", boardKey)
		tierWord, scoreWord := harness.AppendStrings(nil, "TIER"), harness.AppendStrings(nil, "SCORE")
		for i := range tagged {
			tagged[i] = harness.AppendStrings(nil, "TAGS", "1", tagOf(i))
		}
		return func(out []byte, id, tier, score int) []byte {
			out = harness.AppendNumber(append(harness.AppendNumber(append(out, start...), id, 0), tierWord...), tier, 0)
			return append(harness.AppendNumber(append(out, scoreWord...), score, 0), tagged[id%boardTags]...)
		}, 1
	}
	overall := harness.CommandPrefix(2, "ZADD", boardKey)
	for i := range tagged {
		tagged[i] = harness.CommandPrefix(2, "ZADD", boardKey+":"+tagOf(i))
	}
	return func(out []byte, id, tier, score int) []byte {
		for _, start := range [...][]byte{overall, tagged[id%boardTags]} {
			out = harness.AppendNumber(harness.AppendNumber(append(out, start...), tier*tierStep+score, 0), id, 0)
		}
		return out
	}, 2
}

func loadBoard(t *harness.Trial) (*homePage, error) {
	h := &homePage{users: max(t.Scaled(boardUsers), 2*pageRows)}
	scores := t.Random().Perm(h.users) // distinct, because the two recipes break ties differently
	h.top = t.Random().Perm(h.users)
	slices.SortFunc(h.top, func(a, b int) int { return cmp.Or(b%boardTiers-a%boardTiers, scores[b]-scores[a]) })
	h.top = h.top[:pageRows]
	rank, requests := rankWriter(t)
	return h, t.Fill(h.users, func(out []byte, from, to int) ([]byte, int) {
		for id := from; id < to; id++ {
			user, name, avatar, post, title := pageRow(id)
			out = resp.AppendCommand(out, "HSET", userPrefix+user, "name", name, "avatar", avatar, "last_post", post)
			out = resp.AppendCommand(out, "HSET", postPrefix+post, "author", user, "title", title)
			out = rank(out, id, id%boardTiers, scores[id])
		}
		return out, (to - from) * (2 + requests)
	})
}

// pageTrips returns the round trips of one page. A peer's second is encoded beforehand, which spares its client the
// work of reading the first.
func (h *homePage) pageTrips(t *harness.Trial) []harness.RoundTrip {
	joins := []string{"GET", userPrefix + "*->name", "GET", userPrefix + "*->avatar", "GET", userPrefix + "*->last_post"}
	rows, titles := harness.RoundTrip{Count: 1}, harness.RoundTrip{Count: pageRows}
	for _, id := range h.top {
		user, name, avatar, post, title := pageRow(id)
		if t.IsNinegrid {
			rows.Want = append(rows.Want, user, name, avatar, title)
			continue
		}
		rows.Want, titles.Want = append(rows.Want, user, name, avatar, post), append(titles.Want, title)
		titles.Requests = resp.AppendCommand(titles.Requests, "HGET", postPrefix+post, "title")
	}
	if t.IsNinegrid {
		rows.Requests = resp.AppendCommand(nil,
			slices.Concat([]string{"RANK.TOP", boardKey}, joins, []string{"THEN", postPrefix + "*->title"})...)
		return []harness.RoundTrip{rows}
	}
	sort := []string{"SORT_RO", boardKey, "BY", "nosort", "DESC", "LIMIT", "0", strconv.Itoa(pageRows), "GET", "#"}
	rows.Requests = resp.AppendCommand(nil, append(sort, joins...)...)
	return []harness.RoundTrip{rows, titles}
}

func (h *homePage) top50(t *harness.Trial) (report.Figures, error) {
	const connections = 16
	trips := h.pageTrips(t)
	for _, tr := range trips {
		if err := t.Verify(tr); err != nil {
			return nil, err
		}
	}
	total, err := t.ClosedLoop(slices.Repeat([]harness.Round{func(l *harness.Conn) (int, error) {
		for _, tr := range trips {
			l.Out = append(l.Out, tr.Requests...)
			if err := l.Flush(); err != nil {
				return 0, err
			}
			if err := l.Skim(tr.Count); err != nil {
				return 0, err
			}
		}
		return 1, nil
	}}, connections))
	if err != nil {
		return nil, err
	}
	return total.Figures(), nil
}

func (h *homePage) rankSet(t *harness.Trial) (report.Figures, error) {
	const connections, depth = 8, 64
	rank, requests := rankWriter(t)
	rounds := make([]harness.Round, connections)
	for i := range rounds {
		rng := t.Random()
		rounds[i] = func(l *harness.Conn) (int, error) {
			if err := harness.Send(l, depth, func(out []byte) []byte {
				return rank(out, rng.IntN(h.users), rng.IntN(boardTiers), rng.IntN(tierStep))
			}); err != nil {
				return 0, err
			}
			return depth, l.Skim(depth * requests)
		}
	}
	total, err := t.ClosedLoop(rounds)
	if err != nil {
		return nil, err
	}
	return total.Figures(), h.checkRanks(t)
}

// checkRanks raises one user above all others, who must then lead the board and the tag, and puts them back.
func (h *homePage) checkRanks(t *harness.Trial) error {
	rank, requests := rankWriter(t)
	id := t.Random().IntN(h.users)
	reads := [][]string{{"ZCARD", boardKey}, {"ZREVRANGE", boardKey, "0", "0"},
		{"ZREVRANGE", boardKey + ":" + tagOf(id), "0", "0"}}
	if t.IsNinegrid {
		reads = [][]string{{"RANK.COUNT", boardKey}, {"RANK.TOP", boardKey, "LIMIT", "0", "1"},
			{"RANK.TOP", boardKey, "TAG", tagOf(id), "LIMIT", "0", "1"}}
	}
	tr := harness.RoundTrip{Requests: rank(nil, id, boardTiers, 0), Count: 2*requests + len(reads)}
	known := slices.Repeat([]string{"0"}, requests)
	for _, read := range reads {
		tr.Requests = resp.AppendCommand(tr.Requests, read...)
	}
	tr.Requests = rank(tr.Requests, id, 0, 0)
	tr.Want = slices.Concat(known, []string{strconv.Itoa(h.users), strconv.Itoa(id), strconv.Itoa(id)}, known)
	return t.Verify(tr)
}
