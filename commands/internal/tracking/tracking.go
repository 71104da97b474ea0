// Package tracking has CLIENT TRACKING, which tells a client when a key that it may have cached changes.
package tracking

import (
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/client"
)

// Session is what these commands need of the caller's connection.
type Session interface {
	Client() *client.Client
	// ClientByID returns nil for a connection that is not open.
	ClientByID(id uint64) *client.Client
	// Tracker returns nil while tracking is off.
	Tracker() *Tracker
	StartTracking(*Tracker)
	StopTracking()
	// StartCaching makes the next command, or the present transaction, an exception to OPTIN or OPTOUT.
	StartCaching()
	// Caching reports that this command is such an exception.
	Caching() bool
}

// ClientRows returns the subcommands of CLIENT that concern tracking.
func ClientRows() []call.Spec {
	return []call.Spec{
		{Name: "tracking", Arity: -3, Flags: call.Anytime, Run: call.With(runClientTracking),
			Syntax:  "<ON|OFF> [REDIRECT id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
			Summary: "Asks to be told when a key that the client may have cached changes."},
		{Name: "caching", Arity: 3, Flags: call.Anytime, Run: call.With(runClientCaching), Syntax: "<YES|NO>",
			Summary: "Says whether the next command's keys are tracked, under OPTIN or OPTOUT."},
		{Name: "getredir", Arity: 2, Flags: call.Anytime, Run: call.With(runClientGetRedir),
			Summary: "Returns the id of the connection that gets this one's invalidations."},
		{Name: "trackinginfo", Arity: 2, Flags: call.Anytime, Run: call.With(runClientTrackingInfo),
			Summary: "Returns this connection's tracking options."},
	}
}

func runClientTracking(c *call.Call, s Session) error {
	on := c.Either("ON", "OFF")
	t := parseTracker(c, s)
	if c.Err != nil {
		return c.Err
	}
	if on {
		if err := t.follow(s.Tracker()); err != nil {
			return err
		}
		s.StartTracking(t)
	} else {
		s.StopTracking()
	}
	c.Out.OK()
	return nil
}

func parseTracker(c *call.Call, s Session) *Tracker {
	t := &Tracker{client: s.Client()}
	for c.More() {
		switch c.Keyword() {
		case "REDIRECT":
			if t.redirect != nil {
				c.Fail(call.Errorf("A client can only redirect to a single other client"))
			}
			t.redirect = s.ClientByID(uint64(c.Integer()))
			if t.redirect == nil {
				c.Fail(call.Errorf("The client ID you want redirect to does not exist"))
			}
		case "PREFIX":
			t.prefixes = append(t.prefixes, string(c.Bytes()))
		case "BCAST":
			t.Broadcast = true
		case "OPTIN":
			t.OptIn = true
		case "OPTOUT":
			t.OptOut = true
		case "NOLOOP":
			t.noLoop = true
		default:
			c.Fail(call.ErrSyntax)
		}
	}
	return t
}

// follow checks t, also against the tracker that it replaces, and takes over that one's prefixes.
func (t *Tracker) follow(old *Tracker) error {
	if old == nil {
		old = &Tracker{Broadcast: t.Broadcast}
	}
	const thenAgain = " mode before disabling tracking for this client, and then re-enabling it with a different mode."
	switch {
	case !t.Broadcast && t.prefixes != nil:
		return call.Errorf("PREFIX option requires BCAST mode to be enabled")
	case old.Broadcast != t.Broadcast:
		return call.Errorf("You can't switch BCAST mode on/off before disabling tracking for this client, and then " +
			"re-enabling it with a different mode.")
	case t.Broadcast && (t.OptIn || t.OptOut):
		return call.Errorf("OPTIN and OPTOUT are not compatible with BCAST")
	case t.OptIn && t.OptOut:
		return call.Errorf("You can't specify both OPTIN mode and OPTOUT mode")
	case t.OptIn && old.OptOut || t.OptOut && old.OptIn:
		return call.Errorf("You can't switch OPTIN/OPTOUT" + thenAgain)
	case t.Broadcast && t.prefixes == nil:
		t.prefixes = []string{""}
	}
	// In sorted order, a prefix comes just before one of those that it overlaps.
	t.prefixes = slices.Compact(slices.Sorted(slices.Values(append(t.prefixes, old.prefixes...))))
	for i := 1; i < len(t.prefixes); i++ {
		if short, long := t.prefixes[i-1], t.prefixes[i]; strings.HasPrefix(long, short) {
			return call.Errorf("Prefix '%s' overlaps with another provided prefix '%s'. Prefixes for a single client "+
				"must not overlap.", short, long)
		}
	}
	return nil
}

func runClientCaching(c *call.Call, s Session) error {
	t := s.Tracker()
	if t == nil {
		return call.Errorf("CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT " +
			"mode enabled")
	}
	switch yes := c.Either("YES", "NO"); {
	case c.Err != nil:
		return c.Err
	case yes && !t.OptIn:
		return call.Errorf("CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case !yes && !t.OptOut:
		return call.Errorf("CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	}
	s.StartCaching()
	c.Out.OK()
	return nil
}

func runClientGetRedir(c *call.Call, s Session) error {
	if t := s.Tracker(); t != nil {
		c.Out.Int(t.RedirectID())
	} else {
		c.Out.Int(-1)
	}
	return nil
}

func runClientTrackingInfo(c *call.Call, s Session) error {
	flags, redirect, prefixes := []string{"off"}, int64(-1), []string(nil)
	if t := s.Tracker(); t != nil {
		flags, redirect, prefixes = t.flags(s.Caching()), t.RedirectID(), t.prefixes
	}
	c.Out.Map(3)
	c.Out.BulkString("flags")
	c.Out.Set(len(flags))
	call.WriteStrings(c.Out, flags...)
	c.Out.BulkString("redirect")
	c.Out.Int(redirect)
	c.Out.BulkString("prefixes")
	call.WriteStringArray(c.Out, prefixes)
	return nil
}

func (t *Tracker) flags(excepted bool) []string {
	flags := []string{"on"}
	add := func(name string, holds bool) {
		if holds {
			flags = append(flags, name)
		}
	}
	add("bcast", t.Broadcast)
	add("optin", t.OptIn)
	add("caching-yes", t.OptIn && excepted)
	add("optout", t.OptOut)
	add("caching-no", t.OptOut && excepted)
	add("noloop", t.noLoop)
	add("broken_redirect", t.Broken())
	return flags
}
