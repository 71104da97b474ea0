package commands

import (
	"slices"
	"strings"
)

func trackingRows() []spec {
	return []spec{
		{name: "tracking", arity: -3, flags: anytime, run: runClientTracking,
			syntax:  "<ON|OFF> [REDIRECT id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
			summary: "Asks to be told when a key that the client may have cached changes."},
		{name: "caching", arity: 3, flags: anytime, run: runClientCaching, syntax: "<YES|NO>",
			summary: "Says whether the next command's keys are tracked, under OPTIN or OPTOUT."},
		{name: "getredir", arity: 2, flags: anytime, run: runClientGetRedir,
			summary: "Returns the id of the connection that gets this one's invalidations."},
		{name: "trackinginfo", arity: 2, flags: anytime, run: runClientTrackingInfo,
			summary: "Returns this connection's tracking options."},
	}
}

func runClientTracking(c *call) error {
	s, on := c.session, c.either("ON", "OFF")
	t := c.trackingOptions()
	if c.err != nil {
		return c.err
	}
	if on {
		if err := t.follow(s.tracker.Load()); err != nil {
			return err
		}
		s.tracker.Store(t)
		s.modes |= modeTracking
		c.inst.tracking.add(t)
		c.inst.reviewObserver(c.tx)
	} else {
		s.stopTracking()
	}
	c.out.OK()
	return nil
}

func (c *call) trackingOptions() *tracker {
	t := &tracker{session: c.session}
	for c.more() {
		switch c.keyword() {
		case "REDIRECT":
			if t.redirect != nil {
				c.fail(errorf("A client can only redirect to a single other client"))
			}
			t.redirect = c.inst.sessionByID(uint64(c.integer()))
			if t.redirect == nil {
				c.fail(errorf("The client ID you want redirect to does not exist"))
			}
		case "PREFIX":
			t.prefixes = append(t.prefixes, string(c.bytes()))
		case "BCAST":
			t.broadcast = true
		case "OPTIN":
			t.optIn = true
		case "OPTOUT":
			t.optOut = true
		case "NOLOOP":
			t.noLoop = true
		default:
			c.fail(errSyntax)
		}
	}
	return t
}

// follow checks t, also against the tracker that it replaces, and takes over that one's prefixes.
func (t *tracker) follow(old *tracker) error {
	if old == nil {
		old = &tracker{broadcast: t.broadcast}
	}
	const thenAgain = " mode before disabling tracking for this client, and then re-enabling it with a different mode."
	switch {
	case !t.broadcast && t.prefixes != nil:
		return errorf("PREFIX option requires BCAST mode to be enabled")
	case old.broadcast != t.broadcast:
		return errorf("You can't switch BCAST mode on/off before disabling tracking for this client, and then " +
			"re-enabling it with a different mode.")
	case t.broadcast && (t.optIn || t.optOut):
		return errorf("OPTIN and OPTOUT are not compatible with BCAST")
	case t.optIn && t.optOut:
		return errorf("You can't specify both OPTIN mode and OPTOUT mode")
	case t.optIn && old.optOut || t.optOut && old.optIn:
		return errorf("You can't switch OPTIN/OPTOUT" + thenAgain)
	case t.broadcast && t.prefixes == nil:
		t.prefixes = []string{""}
	}
	// In sorted order, a prefix comes just before one of those that it overlaps.
	t.prefixes = slices.Compact(slices.Sorted(slices.Values(append(t.prefixes, old.prefixes...))))
	for i := 1; i < len(t.prefixes); i++ {
		if short, long := t.prefixes[i-1], t.prefixes[i]; strings.HasPrefix(long, short) {
			return errorf("Prefix '%s' overlaps with another provided prefix '%s'. Prefixes for a single client "+
				"must not overlap.", short, long)
		}
	}
	return nil
}

func (s *Session) stopTracking() {
	s.modes &^= modeTracking | modeCachingThis | modeCachingNext
	if s.tracker.Swap(nil) != nil && s.inst.tracking.remove(s.id) {
		s.inst.reviewObserver(s.tx)
	}
}

// tracksReads reports whether the keys that a command opens are to be remembered.
func (s *Session) tracksReads(sp *spec) bool {
	if s.modes&modeTracking == 0 || !sp.is(flagReadOnly) {
		return false
	}
	t, excepted := s.tracker.Load(), s.modes&(modeCachingThis|modeCachingNext) != 0
	return !t.broadcast && (!t.optIn || excepted) && (!t.optOut || !excepted)
}

func runClientCaching(c *call) error {
	t := c.session.tracker.Load()
	if t == nil {
		return errorf("CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT " +
			"mode enabled")
	}
	switch yes := c.either("YES", "NO"); {
	case c.err != nil:
		return c.err
	case yes && !t.optIn:
		return errorf("CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case !yes && !t.optOut:
		return errorf("CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	}
	if c.mode == callQueued {
		c.session.modes |= modeCachingThis
	} else {
		c.session.modes |= modeCachingNext
	}
	c.out.OK()
	return nil
}

func runClientGetRedir(c *call) error {
	if t := c.session.tracker.Load(); t != nil {
		c.out.Int(t.redirectID())
	} else {
		c.out.Int(-1)
	}
	return nil
}

func runClientTrackingInfo(c *call) error {
	flags, redirect, prefixes := []string{"off"}, int64(-1), []string(nil)
	if t := c.session.tracker.Load(); t != nil {
		flags, redirect, prefixes = t.flags(c.session.modes&modeCachingThis != 0), t.redirectID(), t.prefixes
	}
	c.out.Map(3)
	c.out.BulkString("flags")
	c.out.Set(len(flags))
	writeFields(c.out, flags...)
	c.out.BulkString("redirect")
	c.out.Int(redirect)
	c.out.BulkString("prefixes")
	writeTexts(c.out, prefixes)
	return nil
}

func (t *tracker) flags(excepted bool) []string {
	flags := []string{"on"}
	add := func(name string, holds bool) {
		if holds {
			flags = append(flags, name)
		}
	}
	add("bcast", t.broadcast)
	add("optin", t.optIn)
	add("caching-yes", t.optIn && excepted)
	add("optout", t.optOut)
	add("caching-no", t.optOut && excepted)
	add("noloop", t.noLoop)
	add("broken_redirect", t.broken())
	return flags
}
