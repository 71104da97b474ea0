package persistence

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/hash"
	"github.com/ninegrid/ninegrid/internal/config"
)

// A version is the data at a position: the one field of each of a few keys.
type version struct {
	values   [4]string
	position int64
}

func (n *node) version() version {
	v := version{position: n.Cut().Position}
	tx := n.Keyspace.NewTx()
	for i := range v.values {
		key := []byte(strconv.Itoa(i))
		tx.Want(key, engine.Shared)
		tx.Lock()
		if h, _ := engine.Read[*hash.Hash](tx, key); h != nil {
			value, _ := h.Get([]byte("field"))
			v.values[i] = string(value)
		}
		tx.Release()
	}
	return v
}

// promises are what a store has told its callers.
type promises struct {
	// versions are all that the data has been, in order. A kill must leave the one at acked or a later one, and a
	// power cut the one at durable or a later one.
	versions       []version
	acked, durable int
	// roles are what the role may be.
	roles []string
	// asides are the set-aside folders by number; nil stands for one that was never acknowledged.
	asides []*version
}

func (p promises) clone() promises {
	p.versions, p.roles, p.asides = slices.Clone(p.versions), slices.Clone(p.roles), slices.Clone(p.asides)
	return p
}

func (p *promises) latest() int { return len(p.versions) - 1 }

func (p *promises) makeDurable(index int) {
	p.durable, p.acked = max(p.durable, index), max(p.acked, index)
}

// find returns which version a node has recovered.
func (p *promises) find(n *node, atLeast int) (int, error) {
	got := n.version()
	for i, v := range slices.Backward(p.versions) {
		if v == got && i < atLeast {
			return 0, fmt.Errorf("version %d was recovered, and %d was promised", i, atLeast)
		} else if v == got {
			return i, nil
		}
	}
	return 0, fmt.Errorf("the data at position %d is no prefix of the writes", got.position)
}

// A simulation drives one store through random work, faults and crashes in a single goroutine. Before every file
// operation it starts another store on what a power cut would leave, and holds that to the promises.
type simulation struct {
	t           *testing.T
	random      *rand.Rand
	ignoresSync func() bool
	// needsCuts is false while a run that leaves out a sync has not yet come to it.
	needsCuts bool
	primary   primarySnapshot

	disk     *simDisk
	settings config.Settings
	node     *node
	promises
	received int // the index of the first version whose position belongs to the present stream
	logged   errorCount

	action        string
	writes, cuts  int
	mayInterleave bool
	// These count down file operations: to a fault, to its end, and to a crash.
	untilFault, faulty, untilCrash int
	faultAt                        operation // the kind that untilFault counts, or empty for all
	// crashed is what the next start finds, once the action in which the crash came has ended.
	crashed   *crash
	violation error
}

type crash struct {
	disk *simDisk
	promises
}

type primarySnapshot struct {
	stream []byte
	version
}

func newPrimarySnapshot(t *testing.T) primarySnapshot {
	n := start(t, "")
	for i := range 3 {
		n.put(strconv.Itoa(i), "field", strings.Repeat("from the primary ", 20*i+1))
	}
	var stream bytes.Buffer
	must(t, n.Send(&stream, func(Cut) {}))
	return primarySnapshot{stream.Bytes(), n.version()}
}

// An errorCount is a slog.Handler that counts the records at the level of errors.
type errorCount struct {
	slog.Handler
	count int
}

func (*errorCount) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelError }

func (c *errorCount) Handle(context.Context, slog.Record) error {
	c.count++
	return nil
}

// simulate returns the number of power cuts that it tried, and the first broken promise. The disk ignores the
// sync that missing names.
func simulate(t *testing.T, seed uint64, primary primarySnapshot, missing string) (cuts int, err error) {
	s := &simulation{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), primary: primary, needsCuts: missing == "",
		settings: config.Default(),
		crashed:  &crash{newSimDisk(seed), promises{versions: []version{{}}, roles: []string{""}}},
	}
	s.settings.Dir = simFolder
	s.ignoresSync = func() bool {
		ignored := missing != "" && syncSite() == missing
		s.needsCuts = s.needsCuts || ignored
		return ignored
	}
	actions := []struct {
		name   string
		weight int
		run    func()
	}{
		{"writing", 12, s.write}, {"syncing", 3, s.sync}, {"rotating", 2, s.rotate}, {"compacting", 2, s.save},
		{"setting aside", 2, s.setAside}, {"a full sync", 1, s.receive}, {"renaming the history", 1, s.branch},
		{"saving the role", 1, s.saveRole}, {"stopping", 1, s.stop},
	}
	for step := 0; step < 30 && s.violation == nil; step++ {
		s.planTrouble()
		if s.crashed != nil {
			s.restart()
			continue
		}
		pick := s.random.IntN(25)
		for _, a := range actions {
			pick -= a.weight
			if pick < 0 {
				s.action = a.name
				a.run()
				break
			}
		}
		s.finishAction()
	}
	return s.cuts, s.violation
}

func (s *simulation) fail(err error) {
	if s.violation == nil && err != nil {
		s.violation = fmt.Errorf("%s, with appendonly %v and appendfsync %v: %w",
			s.action, s.settings.AppendOnly, s.settings.AppendFsync, err)
	}
}

func (s *simulation) planTrouble() {
	if s.untilFault == 0 && s.faulty == 0 && s.random.IntN(6) == 0 {
		s.faultAt = []operation{"", opWrite, opSync, opSyncDir}[s.random.IntN(4)]
		s.untilFault = 1 + s.random.IntN(3)
		if s.faultAt == "" {
			s.untilFault += s.random.IntN(20)
		}
	}
	if s.untilCrash == 0 && s.random.IntN(10) == 0 {
		s.untilCrash = 1 + s.random.IntN(20)
	}
}

// before is called ahead of each file operation.
func (s *simulation) before(op operation, path string) error {
	if s.crashed != nil || s.violation != nil {
		return nil
	}
	s.interleave()
	if op != opRead {
		s.cutPower(fmt.Sprint("before ", op, " of ", path))
	}
	if op == opSync || op == opSyncDir {
		s.killAndCutPower(fmt.Sprint("before ", op, " of ", path))
	}
	if s.untilCrash == 1 {
		s.crash(s.random.IntN(3) == 0)
	}
	s.untilCrash = max(0, s.untilCrash-1)
	if s.untilFault > 0 && (s.faultAt == "" || s.faultAt == op) {
		s.untilFault--
		if s.untilFault == 0 {
			s.faulty = 1 + s.random.IntN(3)
		}
	}
	if s.faulty == 0 {
		return nil
	}
	s.faulty--
	if op == opSync {
		s.acked = s.durable // the system may drop the rest even without a power cut
	}
	return []error{syscall.EIO, syscall.ENOSPC}[s.random.IntN(2)]
}

// interleave lets a client write in the middle of other work, unless it would have to wait for that work.
func (s *simulation) interleave() {
	if !s.mayInterleave || s.random.IntN(4) > 0 {
		return
	}
	j := s.node.journal
	if !j.writeMu.TryLock() {
		return
	}
	j.writeMu.Unlock()
	if j.syncsAlways() {
		if !j.syncMu.TryLock() {
			return
		}
		j.syncMu.Unlock()
	}
	s.mayInterleave = false
	s.write()
	s.mayInterleave = true
}

func (s *simulation) crash(losesPower bool) {
	if s.crashed != nil {
		return
	}
	s.crashed = &crash{s.disk.afterKill(), s.clone()}
	if losesPower {
		s.crashed.disk, s.crashed.acked = s.disk.afterPowerCut(), s.durable
	}
}

// start loads a store that does no work in the background.
func (s *simulation) start(d *simDisk, logger *slog.Logger) (*node, error) {
	n := &node{t: s.t}
	var err error
	n.Store, err = open(Options{
		Keyspace: newKeyspace(), Settings: func() *config.Settings { return &s.settings }, Logger: logger,
		OnFailure: func(err error) { n.failing.Store(err != nil) },
	}, d)
	if err != nil {
		return nil, err
	}
	return n, n.load(s.t.Context())
}

func (s *simulation) cutPower(when string) {
	d := s.disk.afterPowerCut()
	s.cuts++
	if !s.needsCuts {
		return
	}
	if err := s.verify(d, s.durable); err != nil {
		s.fail(fmt.Errorf("a power cut %s: %w", when, err))
	}
}

// killAndCutPower requires that a kill loses nothing acknowledged, and that what the next start shows is durable.
func (s *simulation) killAndCutPower(when string) {
	d := s.disk.afterKill()
	s.cuts++
	if !s.needsCuts {
		return
	}
	d.ignoresSync = s.ignoresSync
	n, err := s.start(d, slog.New(slog.DiscardHandler))
	shown := 0
	if err == nil {
		shown, err = s.find(n, s.acked)
	}
	if err == nil {
		err = s.verify(d.afterPowerCut(), shown)
	}
	if err != nil {
		s.fail(fmt.Errorf("a kill %s, a start and a power cut: %w", when, err))
	}
}

func (s *simulation) verify(d *simDisk, atLeast int) error {
	n, err := s.start(d, slog.New(slog.DiscardHandler))
	if err != nil {
		return fmt.Errorf("the folder does not open: %w", err)
	}
	if _, err := s.find(n, atLeast); err != nil {
		return err
	}
	role, _, err := n.LoadRole()
	if err != nil {
		return err
	}
	if !slices.Contains(s.roles, role.Primary) {
		return fmt.Errorf("the role is %q, not one of %q", role.Primary, s.roles)
	}
	if s.action == "setting aside" || s.action == "starting" {
		return s.verifyAsides(n.folder)
	}
	return nil
}

func (s *simulation) verifyAsides(f folder) error {
	numbers, _ := f.numbered(asidePrefix)
	for number, want := range s.asides {
		replaced := len(numbers) >= keptAsides && numbers[len(numbers)-keptAsides] > number
		if want != nil && !replaced && !slices.Contains(numbers, number) {
			return fmt.Errorf("set-aside folder %d is lost", number)
		}
	}
	for _, number := range numbers {
		n := &node{Store: &Store{Options: Options{Keyspace: newKeyspace()}, journal: newJournal(nil, nil)}}
		report, err := f.aside(number).check(n.Keyspace)
		if err != nil {
			return fmt.Errorf("set-aside folder %d does not open: %w", number, err)
		}
		if !f.aside(number).holds(report.Cut) {
			return fmt.Errorf("the note of set-aside folder %d is wrong", number)
		}
		if number < len(s.asides) && s.asides[number] != nil && s.asides[number].values != n.version().values {
			return fmt.Errorf("set-aside folder %d holds other data", number)
		}
	}
	return nil
}

func (s *simulation) restart() {
	s.action, s.disk, s.promises, s.crashed = "starting", s.crashed.disk, s.crashed.promises, nil
	s.disk.before, s.disk.ignoresSync = s.before, s.ignoresSync
	s.settings.AppendOnly = s.random.IntN(6) > 0
	s.settings.AppendFsync = []config.Fsync{config.FsyncAlways, config.FsyncEverySec}[s.random.IntN(2)]
	n, err := s.start(s.disk, slog.New(&s.logged))
	if s.crashed != nil {
		return
	}
	if err != nil {
		s.expect(err)
		s.crash(false)
		return
	}
	index, err := s.find(n, s.acked)
	s.fail(err)
	s.node, s.versions, s.received = n, s.versions[:index+1], index
	s.acked, s.durable = index, index // what a start shows, it has made durable
	s.branchInMemory()                // as a primary does, since other writes may once have followed
	n.journal.heavyLoad = []float64{0, 1e18}[s.random.IntN(2)]
	s.finishAction()
}

// expect reports that there was no error, and accepts only one that the simulation caused.
func (s *simulation) expect(err error) bool {
	if err != nil && !errors.Is(err, syscall.EIO) && !errors.Is(err, syscall.ENOSPC) {
		s.fail(err)
	}
	return err == nil
}

// expectLogged is expect for work whose errors the store must log.
func (s *simulation) expectLogged(work func() error) bool {
	before := s.logged.count
	err := work()
	if err != nil && s.logged.count == before {
		s.fail(fmt.Errorf("an error was not logged: %w", err))
	}
	return s.expect(err)
}

func (s *simulation) finishAction() {
	s.mayInterleave = false
	if s.crashed != nil {
		return
	}
	synced, _ := s.node.Synced()
	for i := s.received; i < len(s.versions) && s.versions[i].position <= synced; i++ {
		s.makeDurable(i)
	}
	s.cutPower("afterwards")
	if s.node.failing.Load() && s.random.IntN(3) > 0 {
		s.action = "recovering from a failure"
		if s.expect(s.node.journal.recoverLog()) {
			s.makeDurable(s.latest())
		}
	}
}

func (s *simulation) write() {
	if s.node.failing.Load() {
		return // refused
	}
	for range 1 + s.random.IntN(2) {
		s.writes++
		next, key := s.versions[s.latest()], s.random.IntN(len(version{}.values))
		filler := []string{"x", "y", "\x00"}[s.random.IntN(3)]
		next.values[key] = strconv.Itoa(s.writes) + strings.Repeat(filler, s.random.IntN(1<<s.random.IntN(12)))
		s.node.apply(strconv.Itoa(key), "field", next.values[key])
		next.position = s.node.Cut().Position
		s.versions = append(s.versions, next)
	}
	if s.random.IntN(8) == 0 {
		return // a write that no client waits for
	}
	impatient := make(chan struct{})
	close(impatient)
	if s.node.Await(true, impatient) != nil || !s.settings.AppendOnly {
		return
	}
	s.acked = s.latest()
	if s.settings.AppendFsync == config.FsyncAlways {
		s.makeDurable(s.acked)
	}
}

// sync does what the store does once a second.
func (s *simulation) sync() {
	acked := s.acked
	s.mayInterleave = true
	if s.expect(s.node.Sync()) {
		s.makeDurable(acked)
	}
	s.node.journal.markSynced()
	s.node.journal.releaseBuffers(0)
}

func (s *simulation) rotate() {
	if s.settings.AppendOnly {
		s.mayInterleave = true
		_, err := s.node.journal.rotate(0)
		s.expect(err)
	}
}

func (s *simulation) save() {
	latest := s.latest()
	s.mayInterleave = true
	if s.expectLogged(s.node.Save) {
		s.makeDurable(latest)
	}
}

func (s *simulation) setAside() {
	var path string
	ok := s.expectLogged(func() (err error) {
		path, err = s.node.SetAside("a test")
		return err
	})
	if ok {
		number, _ := strconv.Atoi(strings.TrimPrefix(filepath.Base(path), asidePrefix))
		s.asides = append(s.asides, make([]*version, max(0, number+1-len(s.asides)))...)
		s.asides[number] = new(s.versions[s.latest()])
	}
}

func (s *simulation) receive() {
	s.versions = append(s.versions, s.primary.version)
	before := s.node.version()
	ok := s.expectLogged(func() error {
		_, err := s.node.Receive("the primary", bufio.NewReader(bytes.NewReader(s.primary.stream)))
		return err
	})
	if !ok && s.node.version() == before {
		s.versions = s.versions[:s.latest()]
		return
	}
	s.received = s.latest()
	if ok {
		s.makeDurable(s.latest())
	}
	s.branchInMemory() // the same snapshot may come again, and other writes must not pass for the same stream
}

func (s *simulation) branchInMemory() {
	cut := s.node.Cut()
	s.node.journal.history.Store(new(cut.History.Branch(cut.Position)))
}

func (s *simulation) branch() {
	cut := s.node.Cut()
	if s.expect(s.node.SetHistory(cut.History.Branch(cut.Position))) && s.settings.AppendOnly {
		s.makeDurable(s.latest())
	}
}

func (s *simulation) saveRole() {
	role := fmt.Sprint("primary:", s.cuts)
	s.roles = append(s.roles, role)
	if s.expect(s.node.SaveRole(Role{Primary: role})) {
		s.roles = []string{role}
	}
}

func (s *simulation) stop() {
	if s.expect(s.node.Close()) && s.settings.AppendOnly {
		s.makeDurable(s.latest())
	}
	s.crash(s.random.IntN(2) == 0)
}

func environmentNumber(t *testing.T, name string, fallback int) int {
	number, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(fallback)))
	must(t, err)
	return number
}

func TestPowerCutAtEveryStep(t *testing.T) {
	first, runs := environmentNumber(t, "NINEGRID_POWER_SEED", 1), environmentNumber(t, "NINEGRID_POWER_RUNS", 12)
	primary, total := newPrimarySnapshot(t), 0
	for seed := first; seed < first+runs; seed++ {
		cuts, err := simulate(t, uint64(seed), primary, "")
		if err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
		total += cuts
	}
	t.Logf("%d power cuts in %d runs", total, runs)
}

// syncSite names the sync that is being made by the two innermost functions of the store that led to it.
func syncSite() string {
	var callers [12]uintptr
	var names []string
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for frame, more := frames.Next(); more && len(names) < 2; frame, more = frames.Next() {
		name := frame.Function[strings.LastIndex(frame.Function, ".")+1:]
		if strings.Contains(frame.Function, "persistence.") && !strings.HasSuffix(frame.File, "_test.go") &&
			name != "sync" && name != "syncSegments" {
			names = append(names, name)
		}
	}
	return strings.Join(names, " in ")
}

// Each of these syncs must be missed within a few runs. The others only keep removed files from coming back, or matter
// after one particular fault.
func TestPowerCutsExposeAMissingSync(t *testing.T) {
	primary := newPrimarySnapshot(t)
	for site, firstSeed := range map[string]uint64{ // a seed that shows it soon
		"commit in lead": 2, "Sync": 8, "writeDurably in syncAll": 0, "replaceEnd in rewrite": 21,
		"writeFile in create": 0, "create in createNext": 0, "startNext in rotate": 0,
		"create in open": 0, "create in createLog": 0, "createLog in resumeLog": 3, "replaceEnd in resync": 2,
		"discard in removeUnfinished": 1, "writeSnapshot in retireLog": 19, "discard in removeLog": 2,
		"publish in snapshotInto": 0, "writeSnapshot in save": 2, "publish in install": 1, "install in Receive": 1,
		"writeFile in fillAside": 0, "fillAside in setAside": 0, "setAside in SetAside": 0, "discard in pruneAsides": 14,
		"writeFile in SaveFile": 0, "SaveFile in SaveRole": 0,
	} {
		var err error
		for seed := firstSeed; seed < firstSeed+100 && err == nil; seed++ {
			_, err = simulate(t, seed, primary, site)
		}
		if err == nil {
			t.Errorf("nothing was lost without the sync of %s", site)
		}
	}
}

// The name of a received snapshot must be synced before the log that continues it counts.
func TestAFullSyncWhoseFolderCannotBeSyncedStopsTheLog(t *testing.T) {
	var fails atomic.Bool
	d := newSimDisk(1)
	d.before = func(op operation, path string) error {
		if fails.Load() && op == opSyncDir && path == simFolder {
			return syscall.EIO
		}
		return nil
	}
	n := start(t, simFolder, fsync(config.FsyncAlways), on(d))
	n.fill("old", 2)
	fails.Store(true)
	_, err := n.Receive("the primary", bufio.NewReader(bytes.NewReader(newPrimarySnapshot(t).stream)))
	if !errors.Is(err, syscall.EIO) || n.journal.recoverLog() == nil || !n.failing.Load() {
		t.Fatalf("got %v, and writes are accepted", err)
	}
	fails.Store(false)
	n.fill("new", 2)
	for range 10 {
		start(t, simFolder, on(d.afterPowerCut())).wantDigest(n.Keyspace.Digest())
	}
}
