// Package keys has the commands on keys of any type: deleting, renaming, expiry, scanning, DUMP and whole databases.
package keys

import (
	"bytes"
	"cmp"
	"errors"
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
)

const (
	errNoSuchDatabase call.Error = "ERR DB index is out of range"
	errSameKey        call.Error = "ERR source and destination objects are the same"
)

// Family returns the rows of this package for the command table.
func Family() call.Family {
	const read = call.FlagReadOnly
	all := func(a call.Access) []call.KeyRange { return call.Keyed(call.KeysFrom(1, -1, 1, a)) }
	renaming := call.Keyed(call.KeyAt(1, call.Updates), call.KeyAt(2, call.Writes))
	return call.Family{Group: "generic", Specs: []call.Spec{
		{Name: "del", Arity: -2, Flags: call.FlagWrite, Keys: all(call.Writes), Run: runDel, Syntax: "key [key ...]",
			Summary: "Removes keys."},
		{Name: "unlink", Arity: -2, Flags: call.FlagWrite | call.FlagFast, Keys: all(call.Writes), Run: runDel,
			Syntax: "key [key ...]", Summary: "Removes keys, as DEL does."},
		{Name: "exists", Arity: -2, Flags: read | call.FlagFast, Keys: all(call.Inspects), Run: runExists,
			Syntax: "key [key ...]", Summary: "Counts the keys that exist."},
		{Name: "touch", Arity: -2, Flags: read | call.FlagFast, Keys: all(call.Inspects), Run: runTouch,
			Syntax: "key [key ...]", Summary: "Marks keys as just used, and counts those that exist."},
		{Name: "type", Arity: 2, Flags: read | call.FlagFast, Keys: call.FirstKey(call.Inspects), Run: runType,
			Syntax: "key", Summary: "Names the type of a key's value."},
		{Name: "rename", Arity: 3, Flags: call.FlagWrite, Keys: renaming, Run: runRename, Syntax: "key newkey",
			Summary: "Gives a key another name, replacing what had it."},
		{Name: "renamenx", Arity: 3, Flags: call.FlagWrite | call.FlagFast, Keys: renaming, Run: runRenameNX,
			Syntax: "key newkey", Summary: "Gives a key another name, if that is free."},
		{Name: "move", Arity: 3, Flags: call.FlagWrite | call.FlagFast, Keys: call.FirstKey(call.Updates), Run: runMove,
			Syntax: "key db", Summary: "Moves a key to another database, if its name is free there."},
		// COPY and RESTORE may bring fences, whose streams the rest of a transaction then writes.
		{Name: "copy", Arity: -3, Flags: call.FlagWrite | call.FlagDenyOOM | call.FlagAnyKey,
			Keys: call.Keyed(call.KeyAt(1, call.Reads), call.KeyAt(2, call.Writes)), Run: runCopy,
			Syntax: "source destination [DB db] [REPLACE]", Summary: "Copies a value with its deadline."},
		{Name: "dump", Arity: 2, Flags: read, Keys: call.FirstKey(call.Reads), Run: runDump, Syntax: "key",
			Summary: "Returns a value as a payload for RESTORE."},
		{Name: "restore", Arity: -4, Flags: call.FlagWrite | call.FlagDenyOOM | call.FlagDangerous | call.FlagAnyKey,
			Keys: call.FirstKey(call.Writes), Run: runRestore,
			Syntax:  "key ttl payload [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]",
			Summary: "Creates a key from a payload of DUMP."},
		{Name: "scan", Arity: -2, Flags: read, Run: runScan, Syntax: "cursor [MATCH pattern] [COUNT count] [TYPE type]",
			Summary: "Lists keys, a few at each call."},
		{Name: "keys", Arity: 2, Flags: read | call.FlagDangerous, Run: runKeys, Syntax: "pattern",
			Summary: "Lists all keys that match a pattern."},
		{Name: "randomkey", Arity: 1, Flags: read, Run: runRandomKey, Summary: "Returns a key at random."},
		{Name: "dbsize", Arity: 1, Flags: read | call.FlagFast, Run: runDBSize,
			Summary: "Counts the keys of the database."},
		{Name: "flushdb", Arity: -1, Flags: call.FlagWrite | call.FlagDangerous, Run: runFlushDB, Syntax: "[ASYNC|SYNC]",
			Summary: "Empties the database."},
		{Name: "flushall", Arity: -1, Flags: call.FlagWrite | call.FlagDangerous, Run: runFlushAll, Syntax: "[ASYNC|SYNC]",
			Summary: "Empties every database."},
		{Name: "swapdb", Arity: 3, Flags: call.FlagWrite | call.FlagFast | call.FlagDangerous, Run: runSwapDB,
			Syntax: "db1 db2", Summary: "Exchanges the keys of two databases."},
		objectSpec(),
	}}
}

// inspectKey returns a key's entry, or nil. That counts as a hit or a miss, but not as a use of the key.
func inspectKey(c *call.Call, key []byte) (*engine.Entry, error) {
	entry, err := c.Tx.Peek(key)
	if entry != nil {
		c.Tx.Counts.Hits++
	} else if err == nil {
		_, err = c.Tx.ReadLive(key)
	}
	return entry, err
}

// countKeys replies with the number of the remaining arguments for which test holds.
func countKeys(c *call.Call, test func(key []byte) (bool, error)) error {
	var count int64
	for _, key := range c.Rest() {
		holds, err := test(key)
		if err != nil {
			return err
		}
		if holds {
			count++
		}
	}
	c.Out.Int(count)
	return nil
}

func runDel(c *call.Call) error {
	if err := c.Tx.NeedLinksOfEach(c.Args[1:], 1); err != nil {
		return err
	}
	return countKeys(c, func(key []byte) (bool, error) {
		held, fx, err := c.Tx.Write(key)
		return held != nil && fx.Delete(), err
	})
}

func runExists(c *call.Call) error {
	return countKeys(c, func(key []byte) (bool, error) {
		entry, err := inspectKey(c, key)
		return entry != nil, err
	})
}

func runTouch(c *call.Call) error {
	return countKeys(c, func(key []byte) (bool, error) {
		entry, err := inspectKey(c, key)
		if entry != nil {
			entry.SetAccess(c.Tx.Now())
		}
		return entry != nil, err
	})
}

func runType(c *call.Call) error {
	entry, err := inspectKey(c, c.Bytes())
	if entry == nil {
		c.Out.Status("none")
	} else {
		c.Out.Status(entry.Type().Name)
	}
	return err
}

func runRename(c *call.Call) error {
	_, err := renameKey(c, true)
	c.Out.OK()
	return err
}

func runRenameNX(c *call.Call) error {
	renamed, err := renameKey(c, false)
	c.Out.Bool(renamed)
	return err
}

func renameKey(c *call.Call, replace bool) (renamed bool, err error) {
	source, destination := c.Bytes(), c.Bytes()
	held, from, err := c.Tx.Write(source)
	if held == nil {
		return false, cmp.Or(err, error(call.ErrNoSuchKey))
	}
	if bytes.Equal(source, destination) {
		return false, nil
	}
	taken, to, err := c.Tx.Write(destination)
	if err != nil || taken != nil && !replace {
		return false, err
	}
	from.Rename(to)
	from.Notify(call.ClassKeyspace, "rename_from")
	to.Notify(call.ClassKeyspace, "rename_to")
	return true, nil
}

// otherDatabase reads the number of a database.
func otherDatabase(c *call.Call) int {
	db := int(c.IntegerBetween(math.MinInt32, math.MaxInt32))
	if db < 0 || db >= c.Tx.Keyspace().Databases() {
		c.Fail(errNoSuchDatabase)
	}
	return db
}

// writeInDatabase is Tx.Write in any database. A key's lock does not depend on its database.
func writeInDatabase(tx *engine.Tx, db int, key []byte) (engine.Value, *engine.Effects, error) {
	defer func(selected int) { tx.DB = selected }(tx.DB)
	tx.DB = db
	return tx.Write(key)
}

func runMove(c *call.Call) error {
	key, db := c.Bytes(), otherDatabase(c)
	if db == c.Tx.DB {
		c.Fail(errSameKey)
	}
	if err := c.Done(); err != nil {
		return err
	}
	held, from, err := c.Tx.Write(key)
	if held == nil {
		c.Out.Int(0)
		return err
	}
	taken, to, err := writeInDatabase(c.Tx, db, key)
	if err == nil && taken == nil {
		from.Rename(to)
		from.Notify(call.ClassKeyspace, "move_from")
		to.Notify(call.ClassKeyspace, "move_to")
	}
	c.Out.Bool(taken == nil)
	return err
}

func runCopy(c *call.Call) error {
	source, destination, db, replace := c.Bytes(), c.Bytes(), c.Tx.DB, false
	for c.More() {
		switch c.Keyword() {
		case "REPLACE":
			replace = true
		case "DB":
			db = otherDatabase(c)
		default:
			return call.ErrSyntax
		}
	}
	if db == c.Tx.DB && bytes.Equal(source, destination) {
		c.Fail(errSameKey)
	}
	if err := c.Done(); err != nil {
		return err
	}
	copied, err := copyKey(c.Tx, source, db, destination, replace)
	c.Out.Bool(copied)
	return err
}

func copyKey(tx *engine.Tx, source []byte, db int, destination []byte, replace bool) (copied bool, err error) {
	original, err := tx.Read(source)
	if original == nil {
		return false, err
	}
	entry, err := tx.Peek(source)
	if err != nil {
		return false, err
	}
	taken, fx, err := writeInDatabase(tx, db, destination)
	if err != nil || taken != nil && !replace {
		return false, err
	}
	if err := tx.PermitLinks(original); err != nil {
		return false, err
	}
	if err := fx.Copy(tx.DB, entry); errors.Is(err, engine.ErrEmptyValue) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	fx.Notify(call.ClassKeyspace, "copy_to")
	return true, nil
}

func runRandomKey(c *call.Call) error {
	key, found, err := c.Tx.RandomKey()
	if found {
		c.Out.BulkString(key)
	} else {
		c.Out.Null()
	}
	return err
}
