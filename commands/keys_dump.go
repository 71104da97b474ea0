package commands

import (
	"errors"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/str"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

func runDump(c *call) error {
	key := c.bytes()
	v, err := c.tx.Read(key)
	if index, isGeo := v.(*geo.Index); isGeo {
		v = index.InView(func() { c.detach(key) })
	}
	if v == nil {
		c.out.Null()
	} else if payload := engine.Dump(v); payload == nil {
		c.out.Null()
	} else {
		c.out.Bulk(payload)
	}
	return err
}

func valueOfPayload(c *call, payload []byte) (engine.Value, error) {
	v, err := c.tx.Keyspace().Undump(payload)
	if errors.Is(err, engine.ErrBadPayload) {
		return nil, err
	} else if err != nil {
		return nil, errorf("Bad data format")
	}
	if s, ok := v.(*str.String); ok && s.Len() > c.maxStringLength() { // a payload leaves out runs of zeros
		return nil, errStringTooLong
	}
	return v, nil
}

type restoreOptions struct {
	replace               bool
	expiry                expiryForm
	hasIdle, hasFrequency bool
	idle                  int64
}

func (o *restoreOptions) parse(c *call) error {
	for c.more() {
		switch word := c.keyword(); {
		case word == "REPLACE":
			o.replace = true
		case word == "ABSTTL":
			o.expiry = atMillisecond
		case word == "IDLETIME" && !o.hasFrequency:
			o.hasIdle, o.idle = true, c.integer()
			if o.idle < 0 {
				return errorf("Invalid IDLETIME value, must be >= 0")
			}
		case word == "FREQ" && !o.hasIdle: // checked and dropped, as by a Redis without an LFU policy
			o.hasFrequency = true
			if frequency := c.integer(); frequency < 0 || frequency > 255 {
				return errorf("Invalid FREQ value, must be >= 0 and <= 255")
			}
		default:
			return errSyntax
		}
	}
	return c.done()
}

func parseLifetime(ttl []byte) (int64, error) {
	switch n, ok := decimal.ParseInt(ttl); {
	case !ok:
		return 0, errNotInteger
	case n < 0:
		return 0, errorf("Invalid TTL value, must be >= 0")
	default:
		return n, nil
	}
}

func runRestore(c *call) error {
	const maxIdle = 10 * 365 * 24 * 60 * 60 // seconds; well within what an entry can record
	key, ttl, payload := c.bytes(), c.bytes(), c.bytes()
	options := restoreOptions{expiry: inMilliseconds}
	if err := options.parse(c); err != nil {
		return err
	}
	taken, fx, err := c.tx.Write(key)
	if err != nil {
		return err
	}
	if taken != nil && !options.replace {
		return replyError("BUSYKEY Target key name already exists.")
	}
	lifetime, err := parseLifetime(ttl)
	if err != nil {
		return err
	}
	var deadline int64
	v, err := valueOfPayload(c, payload)
	if err == nil && lifetime != 0 {
		deadline, err = options.expiry.deadline(c, lifetime)
	}
	if err != nil {
		return err
	}
	if deadline != 0 && deadline <= c.tx.Now() {
		fx.Delete()
	} else {
		fx.Supplant(v)
		fx.SetDeadline(deadline)
		fx.Entry().SetAccess(c.tx.Now() - 1000*min(options.idle, maxIdle))
		fx.Notify(classKeyspace, "restore")
	}
	c.out.OK()
	return nil
}
