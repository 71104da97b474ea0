package strings

import (
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/str"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

// storeString writes value into s, which keeps its deadline. If s is nil, a new string replaces what the key held.
func storeString(s *str.String, fx *engine.Effects, value []byte) {
	if s == nil {
		s, _ = fx.ResetFor(str.Type, len(value)).(*str.String)
	}
	s.Set(fx, value)
}

// setOptions are the options of SET, MSETEX and GETEX.
type setOptions struct {
	ifMissing, ifExists, get bool
	comparison               comparison
	// expiry is how the time in expiryArg is given, or call.KeepDeadline or call.DropDeadline, or 0.
	expiry    call.ExpiryForm
	expiryArg []byte
}

// A setCommand is one of the commands that take setOptions.
type setCommand uint8

const (
	forSet setCommand = iota
	forMSetEx
	forGetEx
)

// parse reads the options that the command has. An option may be repeated, but not contradicted.
func (o *setOptions) parse(c *call.Call, command setCommand) error {
	isSet := command != forGetEx
	for c.More() {
		word := c.Keyword()
		switch kind := comparisonNamed(word); {
		case command == forSet && kind != 0:
			if o.ifMissing || o.ifExists || o.comparison.kind != 0 && o.comparison.kind != kind {
				return call.ErrSyntax
			}
			o.comparison = comparison{kind, c.Bytes()}
		case isSet && word == "NX" && !o.ifExists:
			o.ifMissing = true
		case isSet && word == "XX" && !o.ifMissing:
			o.ifExists = true
		case command == forSet && word == "GET":
			o.get = true
		default:
			form := call.ExpiryFormNamed(word, isSet)
			if form == 0 || o.expiry != 0 && o.expiry != form {
				return call.ErrSyntax
			}
			o.expiry = form
			if form.TakesTime() {
				o.expiryArg = c.Bytes()
			}
		}
	}
	return c.Done()
}

// deadline returns the Unix millisecond that the options give, or 0 if they give none.
func (o *setOptions) deadline(c *call.Call) (int64, error) {
	if !o.expiry.TakesTime() {
		return 0, nil
	}
	n, ok := decimal.ParseInt(o.expiryArg)
	if !ok {
		return 0, call.ErrNotInteger
	}
	if n <= 0 {
		return 0, call.InvalidExpireTime(c)
	}
	return o.expiry.Deadline(c, n)
}

func runSet(c *call.Call) error {
	key, value := c.Bytes(), c.Bytes()
	var options setOptions
	if err := options.parse(c, forSet); err != nil {
		return err
	}
	if options.get || options.comparison.kind != 0 { // a comparison tells of the value too
		if err := c.Server.NeedReadRight(key); err != nil {
			return err
		}
	}
	return options.set(c, key, value)
}

func runSetEx(c *call.Call, form call.ExpiryForm) error {
	key, options := c.Bytes(), setOptions{expiry: form, expiryArg: c.Bytes()}
	return options.set(c, key, c.Bytes())
}

func runGetSet(c *call.Call) error { return (&setOptions{get: true}).set(c, c.Bytes(), c.Bytes()) }

func (o *setOptions) set(c *call.Call, key, value []byte) error {
	deadline, err := o.deadline(c)
	if err == nil && o.get {
		var old *str.String
		old, err = engine.Read[*str.String](c.Tx, key)
		replyString(c, old)
	}
	if err != nil {
		return err
	}
	held, fx, err := c.Tx.Write(key)
	if err != nil {
		return err
	}
	if allowed, err := o.allow(held); !allowed {
		if !o.get {
			c.Out.Null()
		}
		return err
	}
	o.store(held, fx, value, deadline)
	if o.expiry.TakesTime() {
		fx.Notify(call.ClassKeyspace, "expire")
	}
	if !o.get {
		c.Out.OK()
	}
	return nil
}

// allow reports whether the conditions let a key be written. held is its value, or nil.
func (o *setOptions) allow(held engine.Value) (bool, error) {
	if o.ifMissing && held != nil || o.ifExists && held == nil {
		return false, nil
	}
	if o.comparison.kind == 0 {
		return true, nil
	}
	s, isString := held.(*str.String)
	if held != nil && !isString {
		return false, engine.ErrWrongType
	}
	return o.comparison.holds(s)
}

func (o *setOptions) store(held engine.Value, fx *engine.Effects, value []byte, deadline int64) {
	if o.expiry == call.KeepDeadline && held != nil {
		deadline = fx.Entry().Deadline()
	}
	s, _ := held.(*str.String)
	storeString(s, fx, value)
	fx.SetDeadline(deadline)
}

func runMSetEx(c *call.Call) error {
	n := 2 * c.IntegerIn(1, math.MaxInt32, call.Error("ERR invalid numkeys value"))
	if n > int64(c.Remaining()) {
		c.Fail(call.Errorf("wrong number of key-value pairs"))
	}
	pairs := c.Take(n)
	var options setOptions
	if err := options.parse(c, forMSetEx); err != nil {
		return err
	}
	deadline, err := options.deadline(c)
	if err != nil {
		return err
	}
	if err := c.Tx.NeedLinksOfEach(pairs, 2); err != nil {
		return err
	}
	for i := 0; i < len(pairs) && (options.ifMissing || options.ifExists); i += 2 {
		held, _, err := c.Tx.Write(pairs[i])
		if err != nil || (held != nil) != options.ifExists {
			c.Out.Int(0)
			return err
		}
	}
	for i := 0; i < len(pairs); i += 2 {
		held, fx, err := c.Tx.Write(pairs[i])
		if err != nil {
			return err
		}
		// Unlike SET, this command announces the deadline before the value.
		options.store(held, fx.Named(engine.Silent), pairs[i+1], deadline)
		if options.expiry.TakesTime() {
			fx.Notify(call.ClassKeyspace, "expire")
		}
		fx.Notify(str.Type.Class, "set")
	}
	c.Out.Int(1)
	return nil
}

func runGetEx(c *call.Call) error {
	key := c.Bytes()
	var options setOptions
	if err := options.parse(c, forGetEx); err != nil {
		return err
	}
	s, err := engine.Read[*str.String](c.Tx, key)
	replyString(c, s)
	if s == nil || options.expiry == 0 {
		return err
	}
	deadline, err := options.deadline(c)
	if err != nil {
		return err
	}
	_, fx, err := c.Tx.Write(key)
	switch {
	case err != nil:
	case options.expiry == call.DropDeadline:
		call.PersistKey(fx)
	default:
		call.ExpireKey(c, fx, deadline)
	}
	return err
}

func runMSet(c *call.Call) error {
	if c.Remaining()%2 != 0 {
		return call.WrongArity(c.Spec)
	}
	if err := c.Tx.NeedLinksOfEach(c.Args[1:], 2); err != nil {
		return err
	}
	c.Out.OK()
	return storePairs(c)
}

func runMSetNX(c *call.Call) error {
	if c.Remaining()%2 != 0 {
		return call.WrongArity(c.Spec)
	}
	for i := 1; i < len(c.Args); i += 2 {
		if held, _, err := c.Tx.Write(c.Args[i]); held != nil || err != nil {
			c.Out.Int(0)
			return err
		}
	}
	c.Out.Int(1)
	return storePairs(c)
}

func storePairs(c *call.Call) error {
	for c.More() {
		held, fx, err := c.Tx.Write(c.Bytes())
		if err != nil {
			return err
		}
		s, _ := held.(*str.String)
		storeString(s, fx, c.Bytes())
		fx.SetDeadline(0)
	}
	return nil
}
