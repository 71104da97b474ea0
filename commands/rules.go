package commands

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/stream"
	"github.com/ninegrid/ninegrid/internal/rule"
)

const (
	maxRulesOnAStream = 256
	maxRuleCommands   = 32
)

func ruleFamily() family {
	const body = "[IF expression] [DO count command [arg ...] ...]"
	return family{group: "stream", specs: []spec{
		{name: "rule.set", arity: -5, flags: flagWrite | flagDenyOOM, keys: firstKey(updates), run: runRuleSet,
			syntax:  "key name " + body + " [POST url] [FAILED stream]",
			summary: "Sets a rule that runs commands or calls a webhook for each new entry of a stream."},
		{name: "rule.del", arity: 3, flags: flagWrite | flagFast, keys: firstKey(writes), run: runRuleDel,
			syntax: "key name", summary: "Removes a rule."},
		{name: "rule.list", arity: 2, flags: flagReadOnly, keys: firstKey(reads), run: runRuleList,
			syntax: "key", summary: "Returns the names of a stream's rules."},
		{name: "rule.get", arity: 3, flags: flagReadOnly | flagFast, keys: firstKey(reads), run: runRuleGet,
			syntax: "key name", summary: "Returns a rule's definition and progress."},
		{name: "rule.test", arity: -4, flags: flagReadOnly | flagAnyKey, keys: firstKey(reads), run: runRuleTest,
			syntax:  "key [NAME name] " + body + " EVENT count field value [field value ...]",
			summary: "Returns the commands that a rule would run for an event, and runs none."},
	}}
}

// ruleOption reads the IF or DO that the keyword just read begins, and reports whether it begins one.
func (c *call) ruleOption(keyword string, d *stream.Definition) bool {
	switch keyword {
	case "IF":
		c.once(d.Condition != "", "IF")
		d.Condition = c.ruleText("the expression after IF")
	case "DO":
		if words := c.counted("DO", 1); len(words) == 0 {
			c.fail(errorf("DO needs a command"))
		} else if d.Commands = append(d.Commands, stringsOf(words)); len(d.Commands) > maxRuleCommands {
			c.fail(errorf("a rule has at most %d commands", maxRuleCommands))
		}
	default:
		return false
	}
	return true
}

func (c *call) ruleText(what string) string {
	text := c.operand(what)
	if len(text) == 0 {
		c.fail(errorf("%s is empty", what))
	}
	return string(text)
}

func (c *call) checkRuleLength(name string, d *stream.Definition) {
	size := len(name) + len(d.Condition) + len(d.URL) + len(d.Failed)
	for _, word := range slices.Concat(d.Commands...) {
		size += len(word) + 1
	}
	if limit := c.inst.Settings().RuleMaxText; size > limit {
		c.fail(errorf("the rule is longer than rule-max-text (%d bytes)", limit))
	}
}

// A compiledRule is a definition that is ready to run. It belongs to one goroutine.
type compiledRule struct {
	*rule.Program
	definition *stream.Definition
	specs      []*spec // of each command
}

func (inst *Instance) compileRule(d *stream.Definition) (*compiledRule, error) {
	compiled := &compiledRule{definition: d}
	for _, words := range d.Commands {
		// An expression is no command's name, so it cannot choose a command or a subcommand.
		sp, err := inst.table.resolve(bytesOf(words))
		if err != nil {
			return nil, err
		}
		if !sp.is(flagWrite|flagReadOnly) || sp.is(flagBlocking|flagAdmin|flagNoMulti) ||
			sp.keys == nil && sp.moreKeys == nil || strings.HasPrefix(sp.name, "rule.") {
			return nil, errorf("a rule cannot run '%s': only commands that work on keys and never block", sp.fullName)
		}
		compiled.specs = append(compiled.specs, sp)
	}
	var err error
	compiled.Program, err = rule.Compile(d.Condition, d.Commands, inst.Settings().ProtoMaxBulkLen)
	return compiled, err
}

func bytesOf(words []string) [][]byte {
	args := make([][]byte, len(words))
	for i, word := range words {
		args[i] = []byte(word)
	}
	return args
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

func runRuleSet(c *call) error {
	key, name, d := c.bytes(), string(c.bytes()), &stream.Definition{User: c.session.user.Load().Name}
	for c.more() {
		switch keyword := c.keyword(); {
		case c.ruleOption(keyword, d):
		case keyword == "POST":
			c.once(d.URL != "", "POST")
			d.URL = c.ruleText("the URL")
		case keyword == "FAILED":
			c.once(d.Failed != "", "FAILED")
			d.Failed = c.ruleText("the stream after FAILED")
		default:
			c.failUnknown()
		}
	}
	c.checkRuleLength(name, d)
	if c.err != nil {
		return c.err
	}
	if err := c.checkRule(string(key), d); err != nil {
		return err
	}
	s, fx, err := c.openStream(key, true)
	if err != nil {
		return err
	}
	if len(s.Rules()) >= maxRulesOnAStream && s.Rule(name) == nil {
		return errorf("a stream has at most %d rules", maxRulesOnAStream)
	}
	c.out.Bool(s.SetRule(fx, name, d))
	c.inst.attendToRule(ruleID{c.tx.DB, string(key), name}, s.Rule(name)).hurry()
	return nil
}

// checkRule finds what is wrong with a rule whatever the event.
func (c *call) checkRule(key string, d *stream.Definition) error {
	switch {
	case len(d.Commands) == 0 && d.URL == "":
		return errorf("a rule needs DO or POST")
	case d.Failed == key && key != "":
		return errorf("the rule would loop: FAILED names its own stream")
	case d.Condition == "" && slices.ContainsFunc(d.Commands, func(words []string) bool {
		return len(words) > 1 && strings.EqualFold(words[0], "XADD") && words[1] == key
	}):
		return errorf("the rule would loop: it adds to its own stream and has no IF")
	case !rule.IsLiteral(d.URL):
		return errorf("the URL cannot hold an expression; the receiver gets the event in the body")
	case d.URL != "":
		if err := c.inst.Settings().WebhookAllow.Check(d.URL); err != nil {
			return err
		}
	}
	compiled, err := c.inst.compileRule(d)
	if err != nil {
		return err
	}
	user := c.session.user.Load()
	if err := checkRuleStreams(user, key, d); err != nil {
		return err
	}
	keys := [][]byte{[]byte(failedStreamOf(key, d))}
	for i, sp := range compiled.specs {
		probe := &call{}
		probe.prepare(sp, bytesOf(d.Commands[i]))
		probe.keys = slices.DeleteFunc(probe.keys, func(k keyRef) bool {
			return !rule.IsLiteral(d.Commands[i][k.index])
		})
		if selectors, refused := allowing(user.Rights(), probe, nil); len(selectors) == 0 {
			refused.user = user.Name
			return replyError("NOPERM " + refused.explain())
		}
		for _, k := range probe.keys {
			keys = append(keys, probe.args[k.index])
		}
	}
	for _, key := range keys {
		if c.tx.Bounds != nil {
			err = cmp.Or(err, c.tx.Bounds.Touch(key, true))
		}
	}
	return err
}

func runRuleDel(c *call) error {
	s, fx, err := c.openStream(c.bytes(), false)
	r := ruleOf(s, string(c.bytes()))
	c.out.Bool(r != nil)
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

func runRuleList(c *call) error {
	s, err := engine.Read[*stream.Stream](c.tx, c.bytes())
	if s == nil {
		c.out.Array(0)
		return err
	}
	c.out.Array(len(s.Rules()))
	for _, r := range s.Rules() {
		c.out.BulkString(r.Name())
	}
	return nil
}

func runRuleGet(c *call) error {
	key, name := c.bytes(), string(c.bytes())
	s, err := engine.Read[*stream.Stream](c.tx, key)
	r := ruleOf(s, name)
	if r == nil {
		c.out.Null()
		return err
	}
	d, status := r.Definition(), r.Status()
	c.out.Map(7)
	c.out.BulkString("definition")
	c.replyTexts(spellRule(d))
	c.labelledInt("version", status.Version)
	c.labelledInt("lag", int64(r.Unseen()+r.Unposted()))
	c.labelledInt("matched", status.Matched)
	c.labelledInt("failed", status.Failed)
	c.labelledInt("trimmed", status.Trimmed)
	c.out.BulkString("last-error")
	if text := cmp.Or(c.inst.rules.obstacleOf(ruleID{c.tx.DB, string(key), name}), status.LastError); text != "" {
		c.out.BulkString(text)
	} else {
		c.out.Null()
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

func runRuleTest(c *call) error {
	key, d := c.bytes(), new(stream.Definition)
	var name []byte
	var fields [][]byte
	for c.more() {
		switch keyword := c.keyword(); {
		case c.ruleOption(keyword, d):
		case keyword == "NAME":
			c.once(name != nil, "NAME")
			name = c.operand("the name")
		case keyword == "EVENT":
			c.once(fields != nil, "EVENT")
			fields = c.counted("EVENT", 2)
		default:
			c.failUnknown()
		}
	}
	if len(fields) == 0 {
		c.fail(errorf("syntax error: EVENT with at least one field is missing"))
	} else if (name != nil) == (d.Condition != "" || d.Commands != nil) {
		c.fail(errorf("syntax error: give either NAME, or IF and DO"))
	}
	c.checkRuleLength("", d)
	if c.err != nil {
		return c.err
	}
	s, err := engine.Read[*stream.Stream](c.tx, key)
	if r := ruleOf(s, string(name)); err != nil || name != nil && r == nil {
		return cmp.Or(err, errorf("no such rule"))
	} else if name != nil {
		d = r.Definition()
	}
	return c.replyRuleCommands(d, fields)
}

// replyRuleCommands evaluates a rule, with the caller's rights, on an event of this moment.
func (c *call) replyRuleCommands(d *stream.Definition, fields [][]byte) error {
	compiled, err := c.inst.compileRule(d)
	if err != nil {
		return err
	}
	var trial stream.Stream
	id, _ := trial.NextID(c.tx.Now())
	trial.Add(nil, id, fields)
	event, _ := trial.Last()
	var out rule.Output
	matched, err := compiled.Evaluate(event, newRuleCall(c.session, c.tx), &out)
	if err != nil || !matched {
		c.out.Array(0)
		return err
	}
	c.out.Array(len(out.Commands))
	for _, args := range out.Commands {
		c.replyTexts(stringsOf(args))
	}
	return nil
}
