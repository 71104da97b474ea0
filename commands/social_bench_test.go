package commands_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

const benchmarkUsers = 100_000

func newHomePage(b *testing.B) *commandtest.Client {
	c := commandtest.NewClient(b)
	for id := range benchmarkUsers {
		c.Run(fmt.Sprintf("HSET user:%d name User%[1]d avatar avatars/%[1]d.png last_post %[1]d", id),
			fmt.Sprintf("HSET post:%d author %[1]d title 'A day in Chengdu, part %[1]d'", id),
			fmt.Sprintf("RANK.SET board %d TIER %d SCORE %d TAGS 1 %d", id, id%6, id*7919%benchmarkUsers, id%10))
	}
	return c
}

func BenchmarkJoinedTop50(b *testing.B) {
	c := newHomePage(b)
	args := c.Arguments("RANK.TOP board GET user:*->name GET user:*->avatar GET user:*->last_post THEN post:*->title")
	for b.Loop() {
		c.Execute(args)
	}
}

func BenchmarkRankSet(b *testing.B) {
	c, random := newHomePage(b), rand.New(rand.NewPCG(1, 1))
	args := c.Arguments("RANK.SET board member TIER 0 SCORE score TAGS 1 0")
	for b.Loop() {
		id := random.Int64N(benchmarkUsers)
		args[2], args[6] = strconv.AppendInt(args[2][:0], id, 10), strconv.AppendInt(args[6][:0], random.Int64N(1e9), 10)
		args[4][0], args[9][0] = '0'+byte(random.IntN(6)), '0'+byte(id%10)
		c.Execute(args)
	}
}
