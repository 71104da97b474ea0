package keys

import (
	"errors"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/str"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
	"github.com/ninegrid/ninegrid/internal/rdb"
)

func runDump(c *call.Call) error {
	key := c.Bytes()
	v, err := c.Tx.Read(key)
	if index, isGeo := v.(*geo.Index); isGeo {
		v = index.InView(func() { c.Detach(key) })
	}
	if v == nil {
		c.Out.Null()
	} else if payload := engine.Dump(v); payload == nil {
		c.Out.Null()
	} else {
		c.Out.Bulk(payload)
	}
	return err
}

func valueOfPayload(c *call.Call, payload []byte) (engine.Value, error) {
	v, err := c.Tx.Keyspace().Undump(payload)
	if errors.Is(err, engine.ErrBadPayload) {
		v, err = valueOfRedisPayload(c, payload)
	} else if err != nil {
		err = call.Errorf("Bad data format")
	}
	if err != nil {
		return nil, err
	}
	if s, ok := v.(*str.String); ok && s.Len() > c.MaxStringLength() { // a payload leaves out runs of zeros
		return nil, call.ErrStringTooLong
	}
	return v, nil
}

func valueOfRedisPayload(c *call.Call, payload []byte) (engine.Value, error) {
	var refusal error
	stored, err := rdb.ReadPayload(payload, func(bytes int) error {
		if !c.Server.TryCharge(bytes) {
			refusal = c.Server.OutOfClientMemory("the payload")
		}
		return refusal
	})
	switch {
	case refusal != nil:
		return nil, refusal
	case errors.Is(err, rdb.ErrNotPayload):
		return nil, engine.ErrBadPayload
	case err != nil:
		return nil, call.Errorf("Bad data format: %v", err)
	}
	v, err := stored.Build()
	if err != nil {
		return nil, call.Errorf("Bad data format: %v", err)
	}
	return v, nil
}

type restoreOptions struct {
	replace               bool
	expiry                call.ExpiryForm
	hasIdle, hasFrequency bool
	idle                  int64
}

func (o *restoreOptions) parse(c *call.Call) error {
	for c.More() {
		switch word := c.Keyword(); {
		case word == "REPLACE":
			o.replace = true
		case word == "ABSTTL":
			o.expiry = call.AtMillisecond
		case word == "IDLETIME" && !o.hasFrequency:
			o.hasIdle, o.idle = true, c.Integer()
			if o.idle < 0 {
				return call.Errorf("Invalid IDLETIME value, must be >= 0")
			}
		case word == "FREQ" && !o.hasIdle: // checked and dropped, as by a Redis without an LFU policy
			o.hasFrequency = true
			if frequency := c.Integer(); frequency < 0 || frequency > 255 {
				return call.Errorf("Invalid FREQ value, must be >= 0 and <= 255")
			}
		default:
			return call.ErrSyntax
		}
	}
	return c.Done()
}

func parseLifetime(ttl []byte) (int64, error) {
	switch n, ok := decimal.ParseInt(ttl); {
	case !ok:
		return 0, call.ErrNotInteger
	case n < 0:
		return 0, call.Errorf("Invalid TTL value, must be >= 0")
	default:
		return n, nil
	}
}

func runRestore(c *call.Call) error {
	const maxIdle = 10 * 365 * 24 * 60 * 60 // seconds; well within what an entry can record
	key, ttl, payload := c.Bytes(), c.Bytes(), c.Bytes()
	options := restoreOptions{expiry: call.InMilliseconds}
	if err := options.parse(c); err != nil {
		return err
	}
	taken, fx, err := c.Tx.Write(key)
	if err != nil {
		return err
	}
	if taken != nil && !options.replace {
		return call.Error("BUSYKEY Target key name already exists.")
	}
	lifetime, err := parseLifetime(ttl)
	if err != nil {
		return err
	}
	var deadline int64
	v, err := valueOfPayload(c, payload)
	if err == nil {
		err = c.Tx.PermitLinks(v)
	}
	if err == nil && lifetime != 0 {
		deadline, err = options.expiry.Deadline(c, lifetime)
	}
	if err != nil {
		return err
	}
	if deadline != 0 && deadline <= c.Tx.Now() {
		fx.Delete()
	} else {
		fx.Supplant(v)
		fx.SetDeadline(deadline)
		fx.Entry().SetAccess(c.Tx.Now() - 1000*min(options.idle, maxIdle))
		fx.Notify(call.ClassKeyspace, "restore")
	}
	c.Out.OK()
	return nil
}
