package engine

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/engine/internal/cow"
	"github.com/ninegrid/ninegrid/engine/internal/table"
	"github.com/ninegrid/ninegrid/engine/internal/tree"
)

// A Log takes one record for each command or transaction that changed something.
type Log interface {
	// Append is called while the changed keys are locked. It copies the record and does not wait.
	Append(record []byte)
}

// An Observer hears of changes after they are logged and while their keys are still locked. It must not wait.
type Observer interface {
	// Event reports a keyspace event; class is its letter in notify-keyspace-events.
	Event(db int, key string, class byte, name string)
	// Changed reports that a key was written by the Tx with that Owner.
	Changed(key string, owner uint64)
	// Flushed reports that whole databases were emptied or swapped.
	Flushed()
}

// Options configure a Keyspace. Only Types is required.
type Options struct {
	// Types are the data types that effects may name.
	Types []*Type
	// Databases defaults to 16.
	Databases int
	// Clock returns Unix milliseconds, by default the system's.
	Clock func() int64
}

// A Keyspace holds every database. Keys are spread over lock stripes by their hash, whatever their database.
type Keyspace struct {
	stripes   [stripeCount]stripe
	isolated  [homeCount]atomic.Uint32 // the table.Hash of the key in each private stripe, or 0
	moves     atomic.Uint32            // counts the changes of isolated
	types     [maxTypeID + 1]*Type
	databases int
	clock     func() int64

	// These change only while every stripe is held exclusively.
	log          Log
	feeds        []*Feed
	notOwned     func(key string) bool
	notifyWorker func(db int, key string, v Value)
	observer     Observer
	snapshots    cow.Clock // an entry has its mark in markBit
	snapshot     *snapshot
	metered      bool

	// hasLinks says that some key has had a value with links.
	hasLinks atomic.Bool
	replica  atomic.Bool
	seconds  atomic.Uint32 // the clock as of the last sweep, for last-access times
	expired  atomic.Int64

	extending atomic.Bool // Extend is waiting for a stripe
	torn      atomic.Bool // see Tx.Forsake

	snapshotTurn sync.Mutex
	sweepTurn    sync.RWMutex // held exclusively by a Sweep that must leave nothing due
	sweepFrom    atomic.Uint32
	timeHolds    timeHolds

	randomMu sync.Mutex
	random   rand.PCG

	bytes atomic.Int64 // see Meter; it lies apart from what every command reads
}

// A stripe is a lock and the keys under it, in every database. It fills two cache lines.
type stripe struct {
	mu     sync.RWMutex
	shards []*shard  // by database; nil until used
	first  [1]*shard // backs shards while only database 0 is used, beside the lock
	// reserved is set while a Tx holds the stripe without mu, and is closed afterwards. See reserve.go.
	reserved chan struct{}
	parked   []parked

	// sideMu guards listeners and the shards' alarms, which holders of the shared lock change too.
	sideMu    sync.Mutex
	listeners map[dbKey]*listeners
	listening atomic.Int32 // len(listeners)
	nextDue   atomic.Int64 // no timer of this stripe is earlier; 0 if there is none

	sweeping atomic.Bool   // a call of Sweep or IsolateLargeKeys holds the stripe, or waits for it
	large    atomic.Uint32 // the table.Hash of a large key that is yet to be isolated, or 0
}

// A shard is one database's share of a stripe.
type shard struct {
	keys      table.Table[*Entry]
	bytes     atomic.Int64
	deadlines tree.Tree[timer]
	alarms    tree.Tree[timer]
	dbAtCut   int // its database when the running snapshot began
}

type dbKey struct {
	db  int
	key string
}

// New returns an empty keyspace.
func New(options Options) *Keyspace {
	ks := &Keyspace{databases: options.Databases, clock: options.Clock}
	if ks.databases == 0 {
		ks.databases = 16
	}
	if ks.clock == nil {
		ks.clock = func() int64 { return time.Now().UnixMilli() }
	}
	for _, t := range options.Types {
		if other := ks.types[t.ID]; other != nil && other != t {
			panic("engine: the types " + t.Name + " and " + other.Name + " have one ID")
		}
		ks.types[t.ID] = t
	}
	ks.Seed(rand.Uint64())
	ks.readClock()
	return ks
}

// Databases is the number of databases.
func (ks *Keyspace) Databases() int { return ks.databases }

// Now reads the clock.
func (ks *Keyspace) Now() int64 { return ks.clock() }

// readClock is like Now, and also refreshes the coarse clock.
func (ks *Keyspace) readClock() int64 {
	now := ks.clock()
	ks.seconds.Store(uint32(now / 1000))
	return now
}

// Seed makes the random choices of later commands repeatable.
func (ks *Keyspace) Seed(seed uint64) {
	ks.randomMu.Lock()
	defer ks.randomMu.Unlock()
	ks.random.Seed(seed, seed)
}

// SetLog directs records to log, or nowhere if it is nil. The caller holds no keys.
func (ks *Keyspace) SetLog(log Log) { ks.stopTheWorld(func() { ks.log = log }) }

// SetObserver replaces the observer. Without one, changes cost nothing to report.
func (tx *Tx) SetObserver(observer Observer) error {
	if err := tx.NeedAll(Exclusive); err != nil {
		return err
	}
	tx.ks.observer = observer
	return nil
}

// SetReplica stops or resumes the changes that time causes. A replica hides what has expired and waits for its
// primary to remove it.
func (ks *Keyspace) SetReplica(replica bool) { ks.replica.Store(replica) }

// ExpiredKeys counts the keys removed at their deadline.
func (ks *Keyspace) ExpiredKeys() int64 { return ks.expired.Load() }

// stopTheWorld runs do while no command runs.
func (ks *Keyspace) stopTheWorld(do func()) {
	tx := ks.NewTx()
	tx.WantAll(Exclusive)
	tx.Lock()
	defer tx.Unlock()
	do()
}

func (s *stripe) shard(db int) *shard {
	if db < len(s.shards) {
		return s.shards[db]
	}
	return nil
}

func (s *stripe) setShard(db int, sh *shard) {
	if db >= len(s.shards) {
		if sh == nil {
			return
		}
		if s.shards == nil {
			s.shards = s.first[:0]
		}
		s.shards = append(s.shards, make([]*shard, db+1-len(s.shards))...)
		if db > 0 {
			s.first[0] = nil
		}
	}
	s.shards[db] = sh
}

func (s *stripe) dropShards() { s.shards, s.first[0] = nil, nil }
