package integration

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mmcloughlin/geohash"
	"github.com/redis/go-redis/v9"
)

// These are the recipes that applications build from Redis's plain types, written with an ordinary client and
// checked against the application's own records.
func TestHandRolledRecipes(t *testing.T) {
	client := redis.NewClient(&redis.Options{Addr: startNinegrid(t).Addr, ReadTimeout: waitTimeout})
	defer client.Close()
	for name, run := range map[string]func(recipe){
		"a hash for each user and a set for each geohash cell": recipe.geohashCells,
		"SMOVE between cells and SMEMBERS of nine":             recipe.gridCells,
		"a tier's base plus a time and the top 50":             recipe.tieredRanking,
		"common friends": recipe.commonFriends,
	} {
		t.Run(name, func(t *testing.T) { run(recipe{t, client, rand.New(rand.NewPCG(1, 2))}) })
	}
}

type recipe struct {
	*testing.T
	db *redis.Client
	r  *rand.Rand
}

func (rc recipe) check(err error) {
	rc.Helper()
	if err != nil {
		rc.Fatal(err)
	}
}

func (rc recipe) wantMembers(got, want []string) {
	rc.Helper()
	slices.Sort(got)
	slices.Sort(want)
	if len(want) == 0 || !slices.Equal(got, want) {
		rc.Errorf("got %v, want %v, and at least one", got, want)
	}
}

func (rc recipe) geohashCells() {
	ctx, cells := rc.Context(), map[string]string{}
	for range 600 {
		user := fmt.Sprint("user:", rc.r.IntN(200))
		lat, lon := 30.65+rc.r.Float64()/40, 104.05+rc.r.Float64()/20
		cells[user] = geohash.EncodeWithPrecision(lat, lon, 6)
		rc.check(rc.db.Watch(ctx, func(tx *redis.Tx) error {
			former := tx.HGet(ctx, user, "cell").Val()
			_, err := tx.TxPipelined(ctx, func(p redis.Pipeliner) error {
				p.SRem(ctx, "cell:"+former, user)
				p.SAdd(ctx, "cell:"+cells[user], user)
				p.HSet(ctx, user, "lat", lat, "lon", lon, "cell", cells[user])
				return nil
			})
			return err
		}, user))
	}
	centre := geohash.EncodeWithPrecision(30.66, 104.07, 6)
	var keys, want []string
	for _, cell := range append(geohash.Neighbors(centre), centre) {
		keys = append(keys, "cell:"+cell)
	}
	for user, cell := range cells {
		if slices.Contains(keys, "cell:"+cell) {
			want = append(want, user)
		}
	}
	near, err := rc.db.SUnion(ctx, keys...).Result()
	rc.check(err)
	rc.wantMembers(near, want)
	for _, user := range near {
		var at struct {
			Lat float64 `redis:"lat"`
			Lon float64 `redis:"lon"`
		}
		rc.check(rc.db.HGetAll(ctx, user).Scan(&at))
		if geohash.EncodeWithPrecision(at.Lat, at.Lon, 6) != cells[user] {
			rc.Errorf("%s is at %v, outside %s", user, at, cells[user])
		}
	}
}

func (rc recipe) gridCells() {
	const side = 6
	ctx, places := rc.Context(), make([][2]int, 150)
	key := func(at [2]int) string { return fmt.Sprintf("grid:%d:%d", at[0], at[1]) }
	_, err := rc.db.Pipelined(ctx, func(p redis.Pipeliner) error {
		for player := range places {
			p.SAdd(ctx, key(places[player]), player)
		}
		for range 2000 {
			player, to := rc.r.IntN(len(places)), [2]int{rc.r.IntN(side), rc.r.IntN(side)}
			p.SMove(ctx, key(places[player]), key(to), player)
			places[player] = to
		}
		return nil
	})
	rc.check(err)
	var oneByOne, want []string
	atOnce := []any{"SMEMBERS"}
	for i := range 9 {
		cell := [2]int{1 + i/3, 2 + i%3}
		oneByOne, atOnce = append(oneByOne, rc.db.SMembers(ctx, key(cell)).Val()...), append(atOnce, key(cell))
		for player, at := range places {
			if at == cell {
				want = append(want, fmt.Sprint(player))
			}
		}
	}
	rc.wantMembers(oneByOne, want)
	union, err := rc.db.Do(ctx, atOnce...).StringSlice()
	rc.check(err)
	rc.wantMembers(union, want)
}

func (rc recipe) tieredRanking() {
	const tierBase, epoch = 1e13, 1767225600000
	ctx, scores := rc.Context(), map[string]float64{}
	_, err := rc.db.Pipelined(ctx, func(p redis.Pipeliner) error {
		for now := range 3000 {
			host := fmt.Sprint("host:", rc.r.IntN(1000))
			scores[host] = tierBase*float64(rc.r.IntN(4)) + float64(epoch+now)
			p.ZAdd(ctx, "hosts", redis.Z{Score: scores[host], Member: host})
		}
		return nil
	})
	rc.check(err)
	want := slices.SortedFunc(maps.Keys(scores), func(a, b string) int { return cmp.Compare(scores[b], scores[a]) })[:50]
	top, err := rc.db.ZRevRangeWithScores(ctx, "hosts", 0, 49).Result()
	rc.check(err)
	if !slices.EqualFunc(top, want, func(z redis.Z, host string) bool { return z.Member == host && z.Score == scores[host] }) {
		rc.Errorf("got %v, want %v", top, want)
	}
}

func (rc recipe) commonFriends() {
	ctx := rc.Context()
	var want []string
	for friend := range 700 {
		ofAnn, ofBob := rc.r.IntN(2) == 0, rc.r.IntN(3) == 0
		if ofAnn {
			rc.check(rc.db.SAdd(ctx, "friends:ann", friend).Err())
		}
		if ofBob {
			rc.check(rc.db.SAdd(ctx, "friends:bob", friend).Err())
		}
		if ofAnn && ofBob {
			want = append(want, fmt.Sprint(friend))
		}
	}
	stored, err := rc.db.SInterStore(ctx, "common", "friends:ann", "friends:bob").Result()
	rc.check(err)
	if stored != int64(len(want)) {
		rc.Errorf("stored %d common friends, want %d", stored, len(want))
	}
	rc.wantMembers(rc.db.SMembers(ctx, "common").Val(), want)
}
