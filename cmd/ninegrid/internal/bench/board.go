package bench

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	boardUsers = 100_000
	boardTiers = 6
	boardTags  = 20
	pageRows   = 50
	// tierStep is what a tier adds to a score in Redis, which has one number to order by.
	tierStep = 1_000_000_000

	boardKey   = keyPrefix + "board"
	userPrefix = keyPrefix + "user:"
	postPrefix = keyPrefix + "post:"
)

// homePage is a board of users with profiles and posts.
type homePage struct {
	users int
	top   []int // as loaded
}

func boardSuite() suite {
	return dataset[*homePage]{name: "board", load: loadBoard, workloads: []workload[*homePage]{
		{name: "top50", about: "the top 50 of 100,000, each with two profile fields and a post's title",
			run: (*homePage).top50},
		{name: "rank-set", about: "a new tier and score, on the board and under a tag", run: (*homePage).rankSet},
	}}
}

func tagOf(id int) string { return "tag" + strconv.Itoa(id%boardTags) }

// pageRow is a user's id, name and avatar, and the id and title of their last post.
func pageRow(id int) (user, name, avatar, post, title string) {
	user, post = strconv.Itoa(id), strconv.Itoa(7*id+1)
	return user, "User " + user, "avatars/" + user + ".png", post, "A day in Chengdu, part " + post
}

// rankWriter returns what appends the requests that rank a user, and how many those are.
func rankWriter(t *turn) (_ func(out []byte, id, tier, score int) []byte, requests int) {
	var tagged [boardTags][]byte
	if t.native {
		start := opening(8, "RANK.SET", boardKey)
		tierWord, scoreWord := appendStrings(nil, "TIER"), appendStrings(nil, "SCORE")
		for i := range tagged {
			tagged[i] = appendStrings(nil, "TAGS", "1", tagOf(i))
		}
		return func(out []byte, id, tier, score int) []byte {
			out = appendNumber(append(appendNumber(append(out, start...), id, 0), tierWord...), tier, 0)
			return append(appendNumber(append(out, scoreWord...), score, 0), tagged[id%boardTags]...)
		}, 1
	}
	overall := opening(2, "ZADD", boardKey)
	for i := range tagged {
		tagged[i] = opening(2, "ZADD", boardKey+":"+tagOf(i))
	}
	return func(out []byte, id, tier, score int) []byte {
		for _, start := range [...][]byte{overall, tagged[id%boardTags]} {
			out = appendNumber(appendNumber(append(out, start...), tier*tierStep+score, 0), id, 0)
		}
		return out
	}, 2
}

func loadBoard(t *turn) (*homePage, error) {
	h := &homePage{users: max(t.scaled(boardUsers), 2*pageRows)}
	scores := t.random().Perm(h.users) // distinct, because the two recipes break ties differently
	h.top = t.random().Perm(h.users)
	slices.SortFunc(h.top, func(a, b int) int { return cmp.Or(b%boardTiers-a%boardTiers, scores[b]-scores[a]) })
	h.top = h.top[:pageRows]
	rank, requests := rankWriter(t)
	return h, t.fill(h.users, func(out []byte, from, to int) ([]byte, int) {
		for id := from; id < to; id++ {
			user, name, avatar, post, title := pageRow(id)
			out = resp.AppendCommand(out, "HSET", userPrefix+user, "name", name, "avatar", avatar, "last_post", post)
			out = resp.AppendCommand(out, "HSET", postPrefix+post, "author", user, "title", title)
			out = rank(out, id, id%boardTiers, scores[id])
		}
		return out, (to - from) * (2 + requests)
	})
}

// A trip is requests that are sent together, and their replies with every array flattened.
type trip struct {
	requests []byte
	count    int
	want     []string
}

func flatten(into []string, v resp.Value) []string {
	if v.Kind != resp.KindArray {
		return append(into, v.Text)
	}
	for _, element := range v.Elems {
		into = flatten(into, element)
	}
	return into
}

func (t *turn) verify(tr trip) error {
	var got []string
	t.allow(0)
	t.out = append(t.out, tr.requests...)
	if err := t.flush(); err != nil {
		return err
	}
	for range tr.count {
		reply, err := t.receive()
		if err != nil {
			return err
		}
		got = flatten(got, reply)
	}
	if !slices.Equal(got, tr.want) {
		return fmt.Errorf("wrong answer: %.80q gives %.200s, not %.200s", tr.requests, fmt.Sprint(got), fmt.Sprint(tr.want))
	}
	return nil
}

// pageTrips returns the round trips of one page. A peer's second is encoded beforehand, which spares its client the
// work of reading the first.
func (h *homePage) pageTrips(t *turn) []trip {
	joins := []string{"GET", userPrefix + "*->name", "GET", userPrefix + "*->avatar", "GET", userPrefix + "*->last_post"}
	rows, titles := trip{count: 1}, trip{count: pageRows}
	for _, id := range h.top {
		user, name, avatar, post, title := pageRow(id)
		if t.native {
			rows.want = append(rows.want, user, name, avatar, title)
			continue
		}
		rows.want, titles.want = append(rows.want, user, name, avatar, post), append(titles.want, title)
		titles.requests = resp.AppendCommand(titles.requests, "HGET", postPrefix+post, "title")
	}
	if t.native {
		rows.requests = resp.AppendCommand(nil,
			slices.Concat([]string{"RANK.TOP", boardKey}, joins, []string{"THEN", postPrefix + "*->title"})...)
		return []trip{rows}
	}
	sort := []string{"SORT_RO", boardKey, "BY", "nosort", "DESC", "LIMIT", "0", strconv.Itoa(pageRows), "GET", "#"}
	rows.requests = resp.AppendCommand(nil, append(sort, joins...)...)
	return []trip{rows, titles}
}

func (h *homePage) top50(t *turn) (figures, error) {
	const connections = 16
	trips := h.pageTrips(t)
	for _, tr := range trips {
		if err := t.verify(tr); err != nil {
			return nil, err
		}
	}
	total, err := t.closedLoop(slices.Repeat([]round{func(l *link) (int, error) {
		for _, tr := range trips {
			l.out = append(l.out, tr.requests...)
			if err := l.flush(); err != nil {
				return 0, err
			}
			if err := l.skim(tr.count); err != nil {
				return 0, err
			}
		}
		return 1, nil
	}}, connections))
	if err != nil {
		return nil, err
	}
	return total.figures(), nil
}

func (h *homePage) rankSet(t *turn) (figures, error) {
	const connections, depth = 8, 64
	rank, requests := rankWriter(t)
	rounds := make([]round, connections)
	for i := range rounds {
		rng := t.random()
		rounds[i] = func(l *link) (int, error) {
			if err := send(l, depth, func(out []byte) []byte {
				return rank(out, rng.IntN(h.users), rng.IntN(boardTiers), rng.IntN(tierStep))
			}); err != nil {
				return 0, err
			}
			return depth, l.skim(depth * requests)
		}
	}
	total, err := t.closedLoop(rounds)
	if err != nil {
		return nil, err
	}
	return total.figures(), h.checkRanks(t)
}

// checkRanks raises one user above all others, who must then lead the board and the tag, and puts them back.
func (h *homePage) checkRanks(t *turn) error {
	rank, requests := rankWriter(t)
	id := t.random().IntN(h.users)
	reads := [][]string{{"ZCARD", boardKey}, {"ZREVRANGE", boardKey, "0", "0"},
		{"ZREVRANGE", boardKey + ":" + tagOf(id), "0", "0"}}
	if t.native {
		reads = [][]string{{"RANK.COUNT", boardKey}, {"RANK.TOP", boardKey, "LIMIT", "0", "1"},
			{"RANK.TOP", boardKey, "TAG", tagOf(id), "LIMIT", "0", "1"}}
	}
	tr := trip{requests: rank(nil, id, boardTiers, 0), count: 2*requests + len(reads)}
	known := slices.Repeat([]string{"0"}, requests)
	for _, read := range reads {
		tr.requests = resp.AppendCommand(tr.requests, read...)
	}
	tr.requests = rank(tr.requests, id, 0, 0)
	tr.want = slices.Concat(known, []string{strconv.Itoa(h.users), strconv.Itoa(id), strconv.Itoa(id)}, known)
	return t.verify(tr)
}
