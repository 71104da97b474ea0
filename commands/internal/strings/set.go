package strings

import (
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

// setOptions are the options of SET and GETEX.
type setOptions struct {
	ifMissing, ifExists, get bool
	// expiry is how the time in expiryArg is given, or call.KeepDeadline or call.DropDeadline, or 0.
	expiry    call.ExpiryForm
	expiryArg []byte
}

// parse reads the options of SET, or those of GETEX. An option may be repeated, but not contradicted.
func (o *setOptions) parse(c *call.Call, isSet bool) error {
	for c.More() {
		switch word := c.Keyword(); {
		case isSet && word == "NX" && !o.ifExists:
			o.ifMissing = true
		case isSet && word == "XX" && !o.ifMissing:
			o.ifExists = true
		case isSet && word == "GET":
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
	if err := options.parse(c, true); err != nil {
		return err
	}
	if options.get {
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
	if o.ifMissing && held != nil || o.ifExists && held == nil {
		if !o.get {
			c.Out.Null()
		}
		return nil
	}
	if o.expiry == call.KeepDeadline && held != nil {
		deadline = fx.Entry().Deadline()
	}
	s, _ := held.(*str.String)
	storeString(s, fx, value)
	fx.SetDeadline(deadline)
	if o.expiry.TakesTime() {
		fx.Notify(call.ClassKeyspace, "expire")
	}
	if !o.get {
		c.Out.OK()
	}
	return nil
}

func runGetEx(c *call.Call) error {
	key := c.Bytes()
	var options setOptions
	if err := options.parse(c, false); err != nil {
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
