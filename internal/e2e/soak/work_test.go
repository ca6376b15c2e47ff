package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"inflight/internal/testkit"
	"inflight/model/wire"
)

// More than there are slots, so that there is a queue.
const driversPerPrimary = 2 * slots

const retryPause = 100 * time.Millisecond

var pool = wire.Labels{"pool": "soak"}

// kind is what a delegation does. The agent hangs on a kind that it does not know.
type kind string

const (
	finish  kind = "finish"
	slow    kind = "slow"   // finishes after a command of two seconds
	orphan  kind = "orphan" // finishes, leaving a child in its own session
	fail    kind = "fail"
	crash   kind = "crash"
	cancel  kind = "cancel"  // hangs until its initiator cancels it
	overrun kind = "overrun" // hangs until its deadline
	race    kind = "race"    // finishes while its initiator cancels it
	linger  kind = "linger"  // hangs until the end of the test
)

// ownEndings are how each kind ends when no fault gets there first.
var ownEndings = map[kind][]wire.Status{
	finish: {wire.Completed}, slow: {wire.Completed}, orphan: {wire.Completed}, fail: {wire.Failed}, crash: {wire.Failed},
	cancel: {wire.Cancelled}, overrun: {wire.Timeout}, race: {wire.Completed, wire.Cancelled}, linger: {wire.Cancelled},
}

type job struct {
	serial int
	kind   kind
	pause  time.Duration  // before a cancel
	worker wire.AgentName // empty means any
	wire.Scheduling
}

func jobOf(seed uint64, serial int) job {
	random := rand.New(rand.NewPCG(seed, uint64(serial)))
	j := job{serial: serial, kind: finish, pause: time.Duration(random.IntN(60)) * time.Millisecond}
	j.Scheduling = []wire.Scheduling{{}, {Queue: true}, {Detached: true}}[random.IntN(3)]
	if serial%150 == 1 {
		j.kind = overrun
	} else if rare := []kind{slow, orphan, fail, crash, cancel, race}; random.IntN(5) == 0 {
		j.kind = rare[random.IntN(len(rare))]
	}
	return j
}

// planOf reads a row's prompt.
func planOf(row wire.Delegation) (_ kind, serial int) {
	parts := strings.Split(row.Summary, ":")
	return kind(parts[1]), testkit.Value(strconv.Atoi(parts[2]))
}

// admission is what an initiator knows of one delegation.
type admission struct {
	job
	outcome *wire.Outcome // nil: its primary died, or lost the hub, first
	instead string        // what came in place of the outcome
}

// journal holds what the initiators saw.
type journal struct {
	mu       sync.Mutex
	admitted map[wire.Ref]admission
	unknown  []int // the serials of spawns that got neither a handle nor a refusal
	count    atomic.Int64
	serials  atomic.Int64 // each spawn has its own, even if it is refused

	// From this serial on, the faults were survivable. It is set between the storms.
	survivingFrom int
}

func (b *journal) nextSerial() int { return int(b.serials.Add(1)) }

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
	id := wire.DelegationID("job-" + strconv.Itoa(j.serial%997)) // ids are reused
	reply, err := m.Ask(wire.SpawnOp{DelegationID: id, Request: request, Scheduling: j.Scheduling, Caller: wire.Caller{Extended: true}})
	spawned, ok := reply.(wire.SpawnedReply)
	if ok {
		book.count.Add(1)
	} else if refusal, _ := reply.(wire.ErrorReply); err != nil || refusal.Code == wire.CodeOutcomeUnknown {
		book.mu.Lock()
		defer book.mu.Unlock()
		book.unknown = append(book.unknown, j.serial)
	}
	return attempt{j, spawned, m, book}, ok
}

func (f *fleet) mustSpawn(book *journal, primary *member, j job) (a attempt) {
	f.t.Helper()
	testkit.Eventually(f.t, string(j.worker)+" takes work", func() (ok bool) {
		j.serial = book.nextSerial()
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
		for { // too late is fine
			reply, _ := primary.Ask(wire.CancelOp{Handle: spawned.Handle, Caller: wire.Caller{Extended: true}})
			if refusal, _ := reply.(wire.ErrorReply); refusal.Code != wire.CodeNotSent && !strings.HasPrefix(refusal.Message, "control-plane connection") {
				break
			}
			time.Sleep(retryPause)
		}
	}
	reply, err := primary.Ask(wire.AwaitOp{Handle: spawned.Handle})
	seen := admission{job: j, instead: fmt.Sprint(reply, err)}
	if terminal, ok := reply.(wire.TerminalReply); ok {
		seen.outcome, seen.instead = &terminal.Outcome, ""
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
	for _, primary := range slices.Repeat(f.primaries, driversPerPrimary) {
		drivers.Go(func() {
			for ctx.Err() == nil {
				if a, ok := primary.spawn(book, jobOf(seed, book.nextSerial())); ok {
					f.follow(a)
				} else {
					time.Sleep(retryPause)
				}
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
