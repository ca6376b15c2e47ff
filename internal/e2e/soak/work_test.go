package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"inflight/internal/testkit"
	"inflight/model/wire"
)

const driversPerPrimary = 4

var pool = wire.Labels{"pool": "soak"}

// kind is what a delegation does. The agent hangs on a kind that it does not know.
type kind string

const (
	finish  kind = "finish"
	detach  kind = "detach" // finishes, leaving a child in its own session
	fail    kind = "fail"
	crash   kind = "crash"
	cancel  kind = "cancel"  // hangs until its initiator cancels it
	overrun kind = "overrun" // hangs until its deadline
	race    kind = "race"    // finishes while its initiator cancels it
	linger  kind = "linger"  // hangs until the end of the test
)

// ownEndings are how each kind ends when no fault gets there first.
var ownEndings = map[kind][]wire.Status{
	finish: {wire.Completed}, detach: {wire.Completed}, fail: {wire.Failed}, crash: {wire.Failed},
	cancel: {wire.Cancelled}, overrun: {wire.Timeout}, race: {wire.Completed, wire.Cancelled}, linger: {wire.Cancelled},
}

type job struct {
	serial int
	kind   kind
	pause  time.Duration  // before a cancel
	worker wire.AgentName // empty means any
}

func jobOf(seed uint64, serial int) job {
	random := rand.New(rand.NewPCG(seed, uint64(serial)))
	j := job{serial: serial, kind: finish, pause: time.Duration(random.IntN(60)) * time.Millisecond}
	if serial%150 == 1 {
		j.kind = overrun
	} else if rare := []kind{detach, fail, crash, cancel, race}; random.IntN(5) == 0 {
		j.kind = rare[random.IntN(len(rare))]
	}
	return j
}

// admission is what an initiator knows of one delegation.
type admission struct {
	job
	outcome *wire.Outcome // nil: its primary died, or lost the hub, first
}

// journal holds what the initiators saw.
type journal struct {
	mu       sync.Mutex
	admitted map[wire.Ref]admission
	count    atomic.Int64
}

// attempt is an admitted job that has yet to be followed.
type attempt struct {
	job
	wire.SpawnedReply
	primary *member
	book    *journal
}

// spawn reports false when the delegation was refused, or the answer was lost.
func (m *member) spawn(book *journal, j job) (attempt, bool) {
	request := wire.Request{Target: wire.Target{Labels: pool}, DeadlineSecs: wire.MaxDeadlineSecs}
	asked := j.kind
	switch {
	case j.kind == race:
		asked = finish
	case j.kind == overrun:
		request.DeadlineSecs = 1
	case j.worker != "":
		request.Target = wire.ByName(j.worker)
	}
	request.Prompt = fmt.Sprintf("soak:%s:%d:", asked, j.serial)
	id := wire.DelegationID("job-" + strconv.Itoa(j.serial%97)) // ids are reused
	reply, _ := m.Ask(wire.SpawnOp{DelegationID: id, Request: request, Caller: wire.Caller{Extended: true}})
	spawned, ok := reply.(wire.SpawnedReply)
	if ok {
		book.count.Add(1)
	}
	return attempt{j, spawned, m, book}, ok
}

func (f *fleet) mustSpawn(book *journal, primary *member, j job) (a attempt) {
	f.t.Helper()
	testkit.Eventually(f.t, string(j.worker)+" takes work", func() (ok bool) {
		a, ok = primary.spawn(book, j)
		return ok
	})
	return a
}

// follow sees an attempt to its end, and writes down what the primary said.
func (f *fleet) follow(a attempt) {
	j, primary, spawned, book := a.job, a.primary, a.SpawnedReply, a.book
	if j.kind == cancel || j.kind == race || j.kind == linger {
		time.Sleep(j.pause)
		_, _ = primary.Ask(wire.CancelOp{Handle: spawned.Handle}) // too late is fine
	}
	seen := admission{job: j}
	reply, err := primary.Ask(wire.AwaitOp{Handle: spawned.Handle})
	if terminal, ok := reply.(wire.TerminalReply); ok {
		seen.outcome = &terminal.Outcome
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		f.t.Errorf("%s (%s) never ended for its initiator", spawned.Ref.Label(), j.kind)
	}
	book.mu.Lock()
	defer book.mu.Unlock()
	if _, twice := book.admitted[spawned.Ref]; twice {
		f.t.Errorf("%+v was admitted twice", spawned.Ref)
	}
	book.admitted[spawned.Ref] = seen
}

// drive keeps the primaries busy until stop is called, which waits for the work that is under way.
func (f *fleet) drive(book *journal, seed uint64) (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var drivers sync.WaitGroup
	var serials atomic.Int64
	for _, primary := range slices.Repeat(f.primaries, driversPerPrimary) {
		drivers.Go(func() {
			for j := jobOf(seed, int(serials.Add(1))); ctx.Err() == nil; {
				a, ok := primary.spawn(book, j)
				if !ok {
					time.Sleep(20 * time.Millisecond)
					continue
				}
				f.follow(a)
				j = jobOf(seed, int(serials.Add(1)))
			}
		})
	}
	stop = func() { cancel(); drivers.Wait() }
	f.t.Cleanup(stop)
	return stop
}

// reach waits until count delegations have been admitted. The watchdog starts again with each one.
func (f *fleet) reach(book *journal, count int) {
	f.t.Helper()
	for so := book.count.Load(); so < int64(count); so = book.count.Load() {
		testkit.Eventually(f.t, "another delegation is admitted", func() bool { return book.count.Load() > so })
	}
}
