package query_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

// newSocialClient has ann, bob and cy, in that order, in a key of each type that can be joined.
func newSocialClient(t *testing.T) *commandtest.Client {
	c := commandtest.NewClient(t)
	for i, name := range []string{"ann", "bob", "cy"} {
		c.Run(fmt.Sprintf("GEOUPDATE geo 0.00%d 0 %s", i, name), "RANK.SET board "+name, "RPUSH list "+name,
			"REL.ADD rel me "+name, "REL.ADD rel you "+name)
	}
	c.Run("HSET user:ann post 1", "HSET user:bob post 2", "HSET post:1 title Hello", `SET mood:ann ""`)
	return c
}

func TestEveryQueryJoinsAlike(t *testing.T) {
	c := newSocialClient(t)
	const joins = " GET user:*->post THEN post:*->title get mood:* GET user:*->* GET user:*->none GET #"
	const want = `[["ann" "Hello" "" ["post" "1"] nil "ann"] ["bob" nil nil ["post" "2"] nil "bob"] ` +
		`["cy" nil nil nil nil "cy"]]`
	for _, query := range []string{
		"NEARBY geo 0 0", "GEOCLAIM geo 0 0 COUNT 3 SET 1 f v", "RANK.TOP board", "REL.LIST rel me OUT",
		"REL.COMMON rel me you OUT", "REL.WALK rel ann IN HOP rel OUT",
	} {
		c.Want(query+joins, want)
		c.Run("MULTI", "PING", query+joins, query+" GET *:x", "PING")
		c.Want("EXEC", "[PONG "+want+` [["ann" nil] ["bob" nil] ["cy" nil]] PONG]`)
	}
	c.Want("SORT_RO list ALPHA GET user:*->post THEN post:*->title GET user:*->* GET user:*",
		`["Hello" nil nil nil nil nil nil nil nil]`)
	c.Want("SORT list BY nosort GET user:*->post THEN post:*->title STORE titles", "3")
	c.Want("LRANGE titles 0 -1", `["Hello" "" ""]`)
	c.Run("HELLO 3")
	c.Want("RANK.TOP board GET user:*->* WITHSCORE LIMIT 0 1", `[["ann" 0 {"post": "1"}]]`)
}

func TestRelationsFilterNearby(t *testing.T) {
	c := newSocialClient(t)
	c.Run("REL.ADD blocked me bob", "RANK.DEL board ann", "REL.DEL rel me cy")
	c.Want("NEARBY geo 0 0 INREL rel me NOTINREL blocked me", `["ann"]`)
	c.Want("NEARBY geo 0 0 IN board NOTINREL none me COUNT 1", `["bob"]`)
	c.Want("NEARBY geo 0 0 INREL rel stranger", "[]")
}

func TestJoinRefusals(t *testing.T) {
	c := newSocialClient(t)
	for joins, part := range map[string]string{
		"GET":                       "pattern is missing",
		"GET user":                  "has no *",
		"GET user->*":               "has no *",
		"GET user:*->":              "no field after ->",
		"THEN user:*":               "syntax error at 'THEN'",
		"GET user:*->* THEN post:*": "THEN cannot follow ->*",
		"GET user:*":                "WRONGTYPE the joined key 'user:ann' does not hold a string",
		"GET mood:*->f":             "WRONGTYPE the joined key 'mood:ann' does not hold a hash",
	} {
		c.WantError("RANK.TOP board "+joins, part)
		c.Want("RANK.TOP board LIMIT 0 1", `["ann"]`)
	}
	c.Do("SET", "mood:ann", strings.Repeat("x", 600_000))
	c.Run("CONFIG SET proto-max-bulk-len 1mb")
	c.WantError("RANK.TOP board GET mood:* GET mood:*", "proto-max-bulk-len")
	c.WantError("RANK.TOP board GET *"+strings.Repeat("x", 600_000), "proto-max-bulk-len")
	c.WantError("RANK.TOP board GET *"+strings.Repeat(" THEN *", 16), "at most 15 THENs")
	c.WantError("RANK.TOP board"+strings.Repeat(" IN board", 65), "at most 64 of IN")
}

func TestClaimReportsItsRowsWhenAJoinFails(t *testing.T) {
	c := newSocialClient(t)
	c.WantError("GEOCLAIM geo 0 0 SET 1 taken no GET user", "has no *")
	c.Want("GEOCLAIM geo 0 0 SET 1 taken yes GET user:*",
		`[["ann" (error) WRONGTYPE the joined key 'user:ann' does not hold a string]]`)
	c.Want("NEARBY geo 0 0 WHERE taken != maybe WITHFIELDS", `[["ann" ["taken" "yes"]]]`)
}

func TestJoinsAndFiltersObeyAccessRules(t *testing.T) {
	c := newSocialClient(t)
	c.Run("ACL SETUSER app on nopass +@all ~board ~rel ~user:* %W~post:*", "AUTH app x")
	c.Want("RANK.TOP board LIMIT 0 1 GET user:*->post", `[["ann" "1"]]`)
	for _, line := range []string{
		"RANK.TOP board GET user:*->post THEN post:*->title", "RANK.TOP board GET absent:*",
		"RANK.TOP board INREL blocked me", "REL.WALK rel me OUT HOP posted OUT",
	} {
		c.WantError(line, "NOPERM")
	}
}

// Writers keep two joined keys equal. Inside MULTI a join sees them so; outside, it must at least not deadlock.
func TestJoinsInsideMultiAreAtomic(t *testing.T) {
	c := newSocialClient(t)
	var clients sync.WaitGroup
	for range 2 {
		writer, reader := c.Connect(), c.Connect()
		clients.Go(func() {
			for i := range 2000 {
				writer.Run(fmt.Sprintf("MSET n:ann %d n:cy %[1]d", i), "RANK.SET board bob TAGS 1 "+fmt.Sprint(i))
			}
		})
		clients.Go(func() {
			for range 300 {
				rows := reader.Run("RANK.TOP board GET n:*", "MULTI", "RANK.TOP board GET n:*", "EXEC").Elems[0].Elems
				if rows[0].Elems[1].Text != rows[2].Elems[1].Text {
					t.Errorf("a join saw half of an MSET: %v", rows)
					return
				}
			}
		})
	}
	clients.Wait()
}

func TestJoinsAndSocialCommandsDoNotAllocate(t *testing.T) {
	c := newSocialClient(t)
	c.Run("CACHE.SET page v FRESH 9")
	c.WantNoAllocations("NEARBY geo 0 0 GET user:*->post THEN post:*->title", "RANK.SET board ann INCRBY 1 TAGS 1 t",
		"REL.HAS rel me ann", "CACHE.GET page")
}
