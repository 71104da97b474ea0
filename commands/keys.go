package commands

import (
	"bytes"
	"cmp"
	"errors"
	"math"

	"github.com/ninegrid/ninegrid/engine"
)

// classKeyspace is the letter in notify-keyspace-events of the events that keys of any type have.
const classKeyspace = 'g'

const (
	errNoSuchDatabase replyError = "ERR DB index is out of range"
	errSameKey        replyError = "ERR source and destination objects are the same"
)

func keyFamily() family {
	const read = flagReadOnly
	all := func(a access) []keyRange { return keyed(keysFrom(1, -1, 1, a)) }
	renaming := keyed(keyAt(1, updates), keyAt(2, writes))
	return family{group: "generic", specs: []spec{
		{name: "del", arity: -2, flags: flagWrite, keys: all(writes), run: runDel,
			syntax: "key [key ...]", summary: "Removes keys."},
		{name: "unlink", arity: -2, flags: flagWrite | flagFast, keys: all(writes), run: runDel,
			syntax: "key [key ...]", summary: "Removes keys, as DEL does."},
		{name: "exists", arity: -2, flags: read | flagFast, keys: all(inspects), run: runExists,
			syntax: "key [key ...]", summary: "Counts the keys that exist."},
		{name: "touch", arity: -2, flags: read | flagFast, keys: all(inspects), run: runTouch,
			syntax: "key [key ...]", summary: "Marks keys as just used, and counts those that exist."},
		{name: "type", arity: 2, flags: read | flagFast, keys: firstKey(inspects), run: runType,
			syntax: "key", summary: "Names the type of a key's value."},
		{name: "rename", arity: 3, flags: flagWrite, keys: renaming, run: runRename,
			syntax: "key newkey", summary: "Gives a key another name, replacing what had it."},
		{name: "renamenx", arity: 3, flags: flagWrite | flagFast, keys: renaming, run: runRenameNX,
			syntax: "key newkey", summary: "Gives a key another name, if that is free."},
		{name: "move", arity: 3, flags: flagWrite | flagFast, keys: firstKey(updates), run: runMove,
			syntax: "key db", summary: "Moves a key to another database, if its name is free there."},
		{name: "copy", arity: -3, flags: flagWrite | flagDenyOOM, keys: keyed(keyAt(1, reads), keyAt(2, writes)),
			run: runCopy, syntax: "source destination [DB db] [REPLACE]", summary: "Copies a value with its deadline."},
		{name: "dump", arity: 2, flags: read, keys: firstKey(reads), run: runDump,
			syntax: "key", summary: "Returns a value as a payload for RESTORE."},
		{name: "restore", arity: -4, flags: flagWrite | flagDenyOOM | flagDangerous, keys: firstKey(writes),
			run: runRestore, syntax: "key ttl payload [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]",
			summary: "Creates a key from a payload of DUMP."},
		{name: "scan", arity: -2, flags: read, run: runScan,
			syntax: "cursor [MATCH pattern] [COUNT count] [TYPE type]", summary: "Lists keys, a few at each call."},
		{name: "keys", arity: 2, flags: read | flagDangerous, run: runKeys,
			syntax: "pattern", summary: "Lists all keys that match a pattern."},
		{name: "randomkey", arity: 1, flags: read, run: runRandomKey, summary: "Returns a key at random."},
		{name: "dbsize", arity: 1, flags: read | flagFast, run: runDBSize, summary: "Counts the keys of the database."},
		{name: "flushdb", arity: -1, flags: flagWrite | flagDangerous, run: runFlushDB,
			syntax: "[ASYNC|SYNC]", summary: "Empties the database."},
		{name: "flushall", arity: -1, flags: flagWrite | flagDangerous, run: runFlushAll,
			syntax: "[ASYNC|SYNC]", summary: "Empties every database."},
		{name: "swapdb", arity: 3, flags: flagWrite | flagFast | flagDangerous, run: runSwapDB,
			syntax: "db1 db2", summary: "Exchanges the keys of two databases."},
		objectSpec(),
	}}
}

// inspectKey returns a key's entry, or nil. That counts as a hit or a miss, but not as a use of the key.
func inspectKey(c *call, key []byte) (*engine.Entry, error) {
	entry, err := c.tx.Peek(key)
	if entry != nil {
		c.tx.Counts.Hits++
	} else if err == nil {
		_, err = c.tx.ReadLive(key)
	}
	return entry, err
}

// countKeys replies with the number of the remaining arguments for which test holds.
func countKeys(c *call, test func(key []byte) (bool, error)) error {
	var count int64
	for _, key := range c.rest() {
		holds, err := test(key)
		if err != nil {
			return err
		}
		if holds {
			count++
		}
	}
	c.out.Int(count)
	return nil
}

func runDel(c *call) error {
	return countKeys(c, func(key []byte) (bool, error) {
		held, fx, err := c.tx.Write(key)
		return held != nil && fx.Delete(), err
	})
}

func runExists(c *call) error {
	return countKeys(c, func(key []byte) (bool, error) {
		entry, err := inspectKey(c, key)
		return entry != nil, err
	})
}

func runTouch(c *call) error {
	return countKeys(c, func(key []byte) (bool, error) {
		entry, err := inspectKey(c, key)
		if entry != nil {
			entry.SetAccess(c.tx.Now())
		}
		return entry != nil, err
	})
}

func runType(c *call) error {
	entry, err := inspectKey(c, c.bytes())
	if entry == nil {
		c.out.Status("none")
	} else {
		c.out.Status(entry.Type().Name)
	}
	return err
}

func runRename(c *call) error {
	_, err := renameKey(c, true)
	c.out.OK()
	return err
}

func runRenameNX(c *call) error {
	renamed, err := renameKey(c, false)
	c.out.Bool(renamed)
	return err
}

func renameKey(c *call, replace bool) (renamed bool, err error) {
	source, destination := c.bytes(), c.bytes()
	held, from, err := c.tx.Write(source)
	if held == nil {
		return false, cmp.Or(err, error(errNoSuchKey))
	}
	if bytes.Equal(source, destination) {
		return false, nil
	}
	taken, to, err := c.tx.Write(destination)
	if err != nil || taken != nil && !replace {
		return false, err
	}
	from.Rename(to)
	from.Notify(classKeyspace, "rename_from")
	to.Notify(classKeyspace, "rename_to")
	return true, nil
}

// otherDatabase reads the number of a database.
func (c *call) otherDatabase() int {
	db := int(c.integerBetween(math.MinInt32, math.MaxInt32))
	if db < 0 || db >= c.tx.Keyspace().Databases() {
		c.fail(errNoSuchDatabase)
	}
	return db
}

// writeInDatabase is Tx.Write in any database. A key's lock does not depend on its database.
func writeInDatabase(tx *engine.Tx, db int, key []byte) (engine.Value, *engine.Effects, error) {
	defer func(selected int) { tx.DB = selected }(tx.DB)
	tx.DB = db
	return tx.Write(key)
}

func runMove(c *call) error {
	key, db := c.bytes(), c.otherDatabase()
	if db == c.tx.DB {
		c.fail(errSameKey)
	}
	if err := c.done(); err != nil {
		return err
	}
	held, from, err := c.tx.Write(key)
	if held == nil {
		c.out.Int(0)
		return err
	}
	taken, to, err := writeInDatabase(c.tx, db, key)
	if err == nil && taken == nil {
		from.Rename(to)
		from.Notify(classKeyspace, "move_from")
		to.Notify(classKeyspace, "move_to")
	}
	c.out.Bool(taken == nil)
	return err
}

func runCopy(c *call) error {
	source, destination, db, replace := c.bytes(), c.bytes(), c.tx.DB, false
	for c.more() {
		switch c.keyword() {
		case "REPLACE":
			replace = true
		case "DB":
			db = c.otherDatabase()
		default:
			return errSyntax
		}
	}
	if db == c.tx.DB && bytes.Equal(source, destination) {
		c.fail(errSameKey)
	}
	if err := c.done(); err != nil {
		return err
	}
	copied, err := copyKey(c.tx, source, db, destination, replace)
	c.out.Bool(copied)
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
	if err := fx.Copy(tx.DB, entry); errors.Is(err, engine.ErrEmptyValue) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	fx.Notify(classKeyspace, "copy_to")
	return true, nil
}

func runRandomKey(c *call) error {
	key, found, err := c.tx.RandomKey()
	if found {
		c.out.BulkString(key)
	} else {
		c.out.Null()
	}
	return err
}

// storeResult replaces the destination of a command such as SUNIONSTORE. An empty result deletes it.
func storeResult(fx *engine.Effects, result engine.Value, event string) {
	if result.Empty() {
		fx.Delete()
		return
	}
	fx.Replace(result)
	fx.Notify(result.Type().Class, event)
}
