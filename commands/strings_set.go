package commands

import (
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
	// expiry is how the time in expiryArg is given, or keepDeadline or dropDeadline, or 0.
	expiry    expiryForm
	expiryArg []byte
}

// parse reads the options of SET, or those of GETEX. An option may be repeated, but not contradicted.
func (o *setOptions) parse(c *call, isSet bool) error {
	for c.more() {
		switch word := c.keyword(); {
		case isSet && word == "NX" && !o.ifExists:
			o.ifMissing = true
		case isSet && word == "XX" && !o.ifMissing:
			o.ifExists = true
		case isSet && word == "GET":
			o.get = true
		default:
			form := expiryFormNamed(word, isSet)
			if form == 0 || o.expiry != 0 && o.expiry != form {
				return errSyntax
			}
			o.expiry = form
			if form.takesTime() {
				o.expiryArg = c.bytes()
			}
		}
	}
	return c.done()
}

func expiryFormNamed(word string, isSet bool) expiryForm {
	switch {
	case word == "EX":
		return inSeconds
	case word == "PX":
		return inMilliseconds
	case word == "EXAT":
		return atSecond
	case word == "PXAT":
		return atMillisecond
	case word == "KEEPTTL" && isSet:
		return keepDeadline
	case word == "PERSIST" && !isSet:
		return dropDeadline
	}
	return 0
}

// deadline returns the Unix millisecond that the options give, or 0 if they give none.
func (o *setOptions) deadline(c *call) (int64, error) {
	if !o.expiry.takesTime() {
		return 0, nil
	}
	n, ok := decimal.ParseInt(o.expiryArg)
	if !ok {
		return 0, errNotInteger
	}
	if n <= 0 {
		return 0, invalidExpireTime(c)
	}
	return o.expiry.deadline(c, n)
}

func runSet(c *call) error {
	key, value := c.bytes(), c.bytes()
	var options setOptions
	if err := options.parse(c, true); err != nil {
		return err
	}
	if options.get {
		if err := c.needReadRight(key); err != nil {
			return err
		}
	}
	return options.set(c, key, value)
}

func (form expiryForm) runSetEx(c *call) error {
	key, options := c.bytes(), setOptions{expiry: form, expiryArg: c.bytes()}
	return options.set(c, key, c.bytes())
}

func runGetSet(c *call) error { return (&setOptions{get: true}).set(c, c.bytes(), c.bytes()) }

func (o *setOptions) set(c *call, key, value []byte) error {
	deadline, err := o.deadline(c)
	if err == nil && o.get {
		var old *str.String
		old, err = engine.Read[*str.String](c.tx, key)
		c.replyString(old)
	}
	if err != nil {
		return err
	}
	held, fx, err := c.tx.Write(key)
	if err != nil {
		return err
	}
	if o.ifMissing && held != nil || o.ifExists && held == nil {
		if !o.get {
			c.out.Null()
		}
		return nil
	}
	if o.expiry == keepDeadline && held != nil {
		deadline = fx.Entry().Deadline()
	}
	s, _ := held.(*str.String)
	storeString(s, fx, value)
	fx.SetDeadline(deadline)
	if o.expiry.takesTime() {
		fx.Notify(classKeyspace, "expire")
	}
	if !o.get {
		c.out.OK()
	}
	return nil
}

func runGetEx(c *call) error {
	key := c.bytes()
	var options setOptions
	if err := options.parse(c, false); err != nil {
		return err
	}
	s, err := engine.Read[*str.String](c.tx, key)
	c.replyString(s)
	if s == nil || options.expiry == 0 {
		return err
	}
	deadline, err := options.deadline(c)
	if err != nil {
		return err
	}
	_, fx, err := c.tx.Write(key)
	switch {
	case err != nil:
	case options.expiry == dropDeadline:
		persistKey(fx)
	default:
		expireKey(c, fx, deadline)
	}
	return err
}

func runMSet(c *call) error {
	if c.remaining()%2 != 0 {
		return wrongArity(c.spec)
	}
	c.out.OK()
	return storePairs(c)
}

func runMSetNX(c *call) error {
	if c.remaining()%2 != 0 {
		return wrongArity(c.spec)
	}
	for i := 1; i < len(c.args); i += 2 {
		if held, _, err := c.tx.Write(c.args[i]); held != nil || err != nil {
			c.out.Int(0)
			return err
		}
	}
	c.out.Int(1)
	return storePairs(c)
}

func storePairs(c *call) error {
	for c.more() {
		held, fx, err := c.tx.Write(c.bytes())
		if err != nil {
			return err
		}
		s, _ := held.(*str.String)
		storeString(s, fx, c.bytes())
		fx.SetDeadline(0)
	}
	return nil
}
