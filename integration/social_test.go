package integration

import "testing"

func TestSocialStateSurvivesRestartAndFailover(t *testing.T) {
	t.Parallel()
	primary := startReplNode(t)
	replica := primary.startReplica()
	primary.do("REL.ADD friend ann bob MUTUAL")
	primary.do("RANK.SET home ann TIER 5 TAGS 1 music FALLBACK 0 3600")
	token := primary.do("CACHE.GET page LEASE 3600000").Elems[2].Text
	primary.do("RANK.SET home bob TIER 6 TAGS 1 music FALLBACK 1 1")
	primary.awaitCopies(replica)
	primary.Kill()
	replica.do("REPLICAOF NO ONE")
	primary.restart()
	for _, survivor := range []*replNode{replica, primary} {
		eventually(t, "bob has fallen back", func() bool { return survivor.do("RANK.COUNT home TIER 1").Int == 1 })
		survivor.want("RANK.TOP home TAG music WITHTIER", `[["ann" 5] ["bob" 1]]`)
		survivor.want("REL.LIST friend ann IN", `["bob"]`)
		survivor.want("CACHE.GET page", `["miss" nil nil]`)
		survivor.want("CACHE.SET page html FRESH 60 TOKEN "+token, `"OK"`)
	}
}
