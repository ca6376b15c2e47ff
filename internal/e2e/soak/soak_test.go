package soak

import (
	"flag"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"go.uber.org/goleak"

	"inflight/internal/testkit"
	"inflight/model/wire"
)

var (
	delegations = flag.Int("delegations", 300, "how many delegations the soak admits under survivable faults")
	seed        = flag.Uint64("seed", 1, "the seed of the soak's work and faults")
)

const (
	maxDelegations     = 1_000_000 // each is kept in memory for the last checks
	delegationsPerDeck = 5000
)

// The dashboard's observer runs in this process, so this is the check of its goroutines.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestSoak(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the leak checks need Linux")
	}
	if *delegations < 1 || *delegations > maxDelegations {
		t.Fatalf("-delegations must be from 1 to %d", maxDelegations)
	}
	f, book := startFleet(t), &journal{admitted: map[wire.Ref]admission{}}
	goroutines := f.freshGoroutines(book)
	f.startWitness()
	board := f.startDashboard()
	f.warmUp(book)
	holdings := f.holdings()

	f.storm(book, destructive, max(*delegations/20, 100))
	f.lengthenGrace(book)
	book.survivingFrom = book.nextSerial()
	f.storm(book, survivable, *delegations)
	f.heal()
	board.wake()
	release := f.linger(book)
	f.settles(func() string { return board.differsFrom(f.snapshot()) })
	release()

	testkit.Eventually(t, "the observer has seen the end of all that it saw begin", f.witness.satisfied)
	f.settles(func() string { return board.differsFrom(f.snapshot()) })
	f.checkEndings(book, board)
	f.checkHoldings(holdings)
	if !t.Failed() { // the dumps would bury the logs
		f.checkGoroutines(goroutines)
	}
}

// freshGoroutines lists those of a fleet that has done only a little work, then starts it again.
func (f *fleet) freshGoroutines(book *journal) map[string][]goroutine {
	f.warmUp(book)
	f.settles(f.strays)
	// These stand in for the witness and the dashboard. They come last because they do not dial
	// again, and a busy machine can cost an observer its link.
	var observers []func()
	for range 2 {
		_, end := f.session(func(wire.Frame) {})
		observers = append(observers, end)
	}
	fresh := f.goroutines()
	for _, end := range observers {
		end()
	}
	f.hub.Restart()
	for _, m := range f.members() {
		m.Restart()
	}
	return fresh
}

// warmUp has every process open what it opens on first use.
func (f *fleet) warmUp(book *journal) {
	for i, worker := range f.workers {
		f.follow(f.mustSpawn(book, f.primaries[i%len(f.primaries)], job{kind: finish, worker: worker.name}))
	}
	f.history()
}

func (f *fleet) storm(book *journal, faults []fault, count int) {
	random := rand.New(rand.NewPCG(*seed, 0))
	dealt := schedule(faults, 1+count/delegationsPerDeck, random)
	start, base := time.Now(), int(book.count.Load())
	stop := f.drive(book, *seed)
	for i, fault := range dealt {
		f.reach(book, max(base+(i+1)*count/(len(dealt)+1), int(book.count.Load())+slots)) // each fault finds work running
		f.t.Logf("%6.1f s %7d admitted: %s", time.Since(start).Seconds(), book.count.Load(), fault.name)
		if fault.inject(f, random); f.t.Failed() {
			f.t.FailNow()
		}
		if fault.restartHub {
			f.witness.link.Redial() // so that it misses little
		}
	}
	f.reach(book, base+count)
	stop()
	admitted, took := int(book.count.Load())-base, time.Since(start).Seconds()
	f.t.Logf("seed %d: %d delegations and %d faults in %.0f s, %.0f a second", *seed, admitted, len(dealt), took, float64(admitted)/took)
}

// linger leaves work running on each worker, so that the states that are compared have live rows.
func (f *fleet) linger(book *journal) (release func()) {
	var open []attempt
	for _, worker := range f.workers {
		open = append(open, f.mustSpawn(book, f.primaries[0], job{kind: linger, worker: worker.name}))
	}
	return func() {
		for _, a := range open {
			f.follow(a)
		}
	}
}

func (f *fleet) checkEndings(book *journal, board *dashboard) {
	r := &record{fleet: f}
	f.settles(func() string { // history is written a little after the fact
		r.rows = f.history()
		for _, row := range f.snapshot().Delegations {
			if kept := r.rows[row.Ref]; kept.State != row.State || row.State.Live() {
				return row.Label() + " is " + string(row.State) + " on the hub, and in its history " + string(kept.State)
			}
		}
		return ""
	})
	r.checkRows()
	r.checkInitiators(book)
	r.checkStarts(book)
	endings := f.witness.seen()
	for attempt, state := range endings {
		r.agrees("an observer", attempt.Ref(r.boots[attempt]), state)
	}
	rows := board.delegations()
	for _, row := range rows {
		if row.State == wire.StateLost {
			row.State = "" // it ended while the dashboard was away; those that a snapshot has were compared with it
		}
		r.agrees("the dashboard", row.Ref, row.State)
	}
	f.t.Logf("an observer saw %d endings; the dashboard holds %d rows", len(endings), len(rows))
}
