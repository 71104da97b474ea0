// Package rules has the RULE commands, and runs the rules: commands and webhooks that follow each new entry of a
// stream.
package rules

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/streams"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/stream"
	"github.com/ninegrid/ninegrid/internal/rule"
)

const (
	maxRulesOnAStream = 256
	maxRuleCommands   = 32
)

// Family returns the rows of this package for the command table.
func Family() call.Family {
	const body = "[IF expression] [DO count command [arg ...] ...]"
	return call.Family{Group: "stream", Specs: []call.Spec{
		{Name: "rule.set", Arity: -5, Flags: call.FlagWrite | call.FlagDenyOOM | call.FlagNoRule,
			Keys: call.FirstKey(call.Updates), Run: call.With(runRuleSet),
			Syntax:  "key name " + body + " [POST url] [FAILED stream]",
			Summary: "Sets a rule that runs commands or calls a webhook for each new entry of a stream."},
		{Name: "rule.del", Arity: 3, Flags: call.FlagWrite | call.FlagFast | call.FlagNoRule,
			Keys: call.FirstKey(call.Writes), Run: runRuleDel, Syntax: "key name", Summary: "Removes a rule."},
		{Name: "rule.list", Arity: 2, Flags: call.FlagReadOnly | call.FlagNoRule, Keys: call.FirstKey(call.Reads),
			Run: runRuleList, Syntax: "key", Summary: "Returns the names of a stream's rules."},
		{Name: "rule.get", Arity: 3, Flags: call.FlagReadOnly | call.FlagFast | call.FlagNoRule,
			Keys: call.FirstKey(call.Reads), Run: call.With(runRuleGet), Syntax: "key name",
			Summary: "Returns a rule's definition and progress."},
		{Name: "rule.test", Arity: -4, Flags: call.FlagReadOnly | call.FlagAnyKey | call.FlagNoRule,
			Keys: call.FirstKey(call.Reads), Run: call.With(runRuleTest),
			Syntax:  "key [NAME name] " + body + " EVENT count field value [field value ...]",
			Summary: "Returns the commands that a rule would run for an event, and runs none."},
	}}
}

// parseRuleOption reads the IF or DO that the keyword just read begins, and reports whether it begins one.
func parseRuleOption(c *call.Call, keyword string, d *stream.Definition) bool {
	switch keyword {
	case "IF":
		c.Once(d.Condition != "", "IF")
		d.Condition = parseRuleText(c, "the expression after IF")
	case "DO":
		words := c.Counted("DO", 1)
		d.Commands = append(d.Commands, call.StringsOf(words))
		if len(words) == 0 {
			c.Fail(call.Errorf("DO needs a command"))
		} else if len(d.Commands) > maxRuleCommands {
			c.Fail(call.Errorf("a rule has at most %d commands", maxRuleCommands))
		}
	default:
		return false
	}
	return true
}

func parseRuleText(c *call.Call, what string) string {
	text := c.Operand(what)
	if len(text) == 0 {
		c.Fail(call.Errorf("%s is empty", what))
	}
	return string(text)
}

func checkRuleLength(c *call.Call, name string, d *stream.Definition) {
	size := len(name) + len(d.Condition) + len(d.URL) + len(d.Failed)
	for _, word := range slices.Concat(d.Commands...) {
		size += len(word) + 1
	}
	if limit := c.Server.Settings().RuleMaxText; size > limit {
		c.Fail(call.Errorf("the rule is longer than rule-max-text (%d bytes)", limit))
	}
}

// A compiledRule is a definition that is ready to run. It belongs to one goroutine.
type compiledRule struct {
	*rule.Program
	definition *stream.Definition
	specs      []*call.Spec // of each command
}

func (rs *Runners) compile(d *stream.Definition) (*compiledRule, error) {
	compiled := &compiledRule{definition: d}
	for _, words := range d.Commands {
		// An expression is no command's name, so it cannot choose a command or a subcommand.
		sp, err := rs.server.Table().Resolve(call.BytesOf(words))
		if err != nil {
			return nil, err
		}
		if !sp.Is(call.FlagWrite|call.FlagReadOnly) || sp.Is(call.FlagBlocking|call.FlagAdmin|call.FlagNoMulti|call.FlagNoRule) || sp.Keyless() {
			return nil, call.Errorf("a rule cannot run '%s': only commands that work on keys and never block", sp.FullName)
		}
		compiled.specs = append(compiled.specs, sp)
	}
	var err error
	compiled.Program, err = rule.Compile(d.Condition, d.Commands, rs.server.Settings().ProtoMaxBulkLen)
	return compiled, err
}

// failedStreamOf returns the key that takes a rule's failed events. The default is in the stream's slot.
func failedStreamOf(key string, d *stream.Definition) string {
	_, afterBrace, _ := strings.Cut(key, "{")
	switch {
	case d.Failed != "":
		return d.Failed
	case strings.Index(afterBrace, "}") > 0:
		return key + ":failed"
	}
	return "{" + key + "}:failed"
}

func runRuleSet(c *call.Call, session Session) error {
	key, name, d := c.Bytes(), string(c.Bytes()), &stream.Definition{User: session.Client().User.Load().Name}
	for c.More() {
		switch keyword := c.Keyword(); {
		case parseRuleOption(c, keyword, d):
		case keyword == "POST":
			c.Once(d.URL != "", "POST")
			d.URL = parseRuleText(c, "the URL")
		case keyword == "FAILED":
			c.Once(d.Failed != "", "FAILED")
			d.Failed = parseRuleText(c, "the stream after FAILED")
		default:
			c.FailUnknown()
		}
	}
	checkRuleLength(c, name, d)
	if c.Err != nil {
		return c.Err
	}
	if err := checkRule(c, session, string(key), d); err != nil {
		return err
	}
	s, fx, err := streams.OpenStream(c.Tx, key, true)
	if err != nil {
		return err
	}
	if len(s.Rules()) >= maxRulesOnAStream && s.Rule(name) == nil {
		return call.Errorf("a stream has at most %d rules", maxRulesOnAStream)
	}
	c.Out.Bool(s.SetRule(fx, name, d))
	session.Rules().attendToRule(ruleID{c.Tx.DB, string(key), name}, s.Rule(name)).hurry()
	return nil
}

// checkRule finds what is wrong with a rule whatever the event.
func checkRule(c *call.Call, session Session, key string, d *stream.Definition) error {
	switch {
	case len(d.Commands) == 0 && d.URL == "":
		return call.Errorf("a rule needs DO or POST")
	case d.Failed == key && key != "":
		return call.Errorf("the rule would loop: FAILED names its own stream")
	case !rule.IsLiteral(d.URL):
		return call.Errorf("the URL cannot hold an expression; the receiver gets the event in the body")
	case d.URL != "":
		if err := c.Server.Settings().WebhookAllow.Check(d.URL); err != nil {
			return err
		}
	}
	compiled, err := session.Rules().compile(d)
	if err != nil {
		return err
	}
	for i, sp := range compiled.specs {
		if d.Condition == "" && sp.Is(call.FlagAppends) && d.Commands[i][1] == key {
			return call.Errorf("the rule would loop: it adds to its own stream and has no IF")
		}
	}
	user := session.Client().User.Load()
	if err := checkRuleStreams(user, key, d); err != nil {
		return err
	}
	keys := [][]byte{[]byte(failedStreamOf(key, d))}
	for i, sp := range compiled.specs {
		probe := &call.Call{}
		probe.Prepare(sp, call.BytesOf(d.Commands[i]))
		probe.Keys = slices.DeleteFunc(probe.Keys, func(k call.KeyRef) bool {
			return !rule.IsLiteral(d.Commands[i][k.Index])
		})
		if selectors, refused := call.Allowing(user.Rights(), probe, nil); len(selectors) == 0 {
			refused.User = user.Name
			return call.Error("NOPERM " + refused.Explain())
		}
		for _, k := range probe.Keys {
			keys = append(keys, probe.Args[k.Index])
		}
	}
	for _, key := range keys {
		if c.Tx.Bounds != nil {
			err = cmp.Or(err, c.Tx.Bounds.Touch(key, true))
		}
	}
	return err
}

func runRuleDel(c *call.Call) error {
	s, fx, err := streams.OpenStream(c.Tx, c.Bytes(), false)
	r := ruleOf(s, string(c.Bytes()))
	c.Out.Bool(r != nil)
	if r != nil {
		r.Delete(fx)
	}
	return err
}

// ruleOf returns nil if the stream or the rule is missing.
func ruleOf(s *stream.Stream, name string) *stream.Rule {
	if s == nil {
		return nil
	}
	return s.Rule(name)
}

func runRuleList(c *call.Call) error {
	s, err := engine.Read[*stream.Stream](c.Tx, c.Bytes())
	if s == nil {
		c.Out.Array(0)
		return err
	}
	c.Out.Array(len(s.Rules()))
	for _, r := range s.Rules() {
		c.Out.BulkString(r.Name())
	}
	return nil
}

func runRuleGet(c *call.Call, session Session) error {
	key, name := c.Bytes(), string(c.Bytes())
	s, err := engine.Read[*stream.Stream](c.Tx, key)
	r := ruleOf(s, name)
	if r == nil {
		c.Out.Null()
		return err
	}
	d, status := r.Definition(), r.Status()
	c.Out.Map(7)
	c.Out.BulkString("definition")
	call.WriteStringArray(c.Out, spellRule(d))
	c.LabelledInt("version", status.Version)
	c.LabelledInt("lag", int64(r.Unseen()+r.Unposted()))
	c.LabelledInt("matched", status.Matched)
	c.LabelledInt("failed", status.Failed)
	c.LabelledInt("trimmed", status.Trimmed)
	c.Out.BulkString("last-error")
	if text := cmp.Or(session.Rules().obstacleOf(ruleID{c.Tx.DB, string(key), name}), status.LastError); text != "" {
		c.Out.BulkString(text)
	} else {
		c.Out.Null()
	}
	return nil
}

// spellRule returns the arguments that follow the name in RULE.SET.
func spellRule(d *stream.Definition) (words []string) {
	option := func(keyword, text string) {
		if text != "" {
			words = append(words, keyword, text)
		}
	}
	option("IF", d.Condition)
	for _, command := range d.Commands {
		option("DO", strconv.Itoa(len(command)))
		words = append(words, command...)
	}
	option("POST", d.URL)
	option("FAILED", d.Failed)
	return words
}

func runRuleTest(c *call.Call, session Session) error {
	key, d := c.Bytes(), new(stream.Definition)
	var name []byte
	var fields [][]byte
	for c.More() {
		switch keyword := c.Keyword(); {
		case parseRuleOption(c, keyword, d):
		case keyword == "NAME":
			c.Once(name != nil, "NAME")
			name = c.Operand("the name")
		case keyword == "EVENT":
			c.Once(fields != nil, "EVENT")
			fields = c.Counted("EVENT", 2)
		default:
			c.FailUnknown()
		}
	}
	if len(fields) == 0 {
		c.Fail(call.Errorf("syntax error: EVENT with at least one field is missing"))
	} else if (name != nil) == (d.Condition != "" || d.Commands != nil) {
		c.Fail(call.Errorf("syntax error: give either NAME, or IF and DO"))
	}
	checkRuleLength(c, "", d)
	if c.Err != nil {
		return c.Err
	}
	s, err := engine.Read[*stream.Stream](c.Tx, key)
	if r := ruleOf(s, string(name)); err != nil || name != nil && r == nil {
		return cmp.Or(err, call.Errorf("no such rule"))
	} else if name != nil {
		d = r.Definition()
	}
	return replyRuleCommands(c, session, d, fields)
}

// replyRuleCommands evaluates a rule, with the caller's rights, on an event of this moment.
func replyRuleCommands(c *call.Call, session Session, d *stream.Definition, fields [][]byte) error {
	compiled, err := session.Rules().compile(d)
	if err != nil {
		return err
	}
	var trial stream.Stream
	id, _ := trial.NextID(c.Tx.Now())
	trial.Add(nil, id, fields)
	event, _ := trial.Last()
	var out rule.Output
	matched, err := compiled.Evaluate(event, &commandReader{session.Nest(), session.Rules().server.Table()}, &out)
	if err != nil || !matched {
		c.Out.Array(0)
		return err
	}
	c.Out.Array(len(out.Commands))
	for _, args := range out.Commands {
		call.WriteStringArray(c.Out, call.StringsOf(args))
	}
	return nil
}
