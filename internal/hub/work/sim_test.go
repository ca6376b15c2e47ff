package work_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"inflight/internal/hub/work"
	"inflight/model/wire"
)

// The simulation runs a machine, a store and runtimes that follow the protocol, one random step at
// a time. Deciding, writing, learning of the write, sending and receiving are separate steps, so a
// crash or a cut link falls between any two of them. Frames are lost with their link, and runtimes
// repeat theirs.

var simSeeds = flag.Uint64("sim.seeds", 25, "how many seeds of each weather the simulation runs")

const (
	simGrace     = 120 * time.Second
	simHeartbeat = 15 * time.Second
	simLease     = 45 * time.Second
	simSteps     = 3000
)

// weather is what may go wrong in one run.
type weather struct {
	name        string
	longOutages bool // links and the hub stay down for longer than the grace
	diskFaults  bool
}

type world struct {
	weather
	t      *testing.T
	random *rand.Rand
	now    time.Time
	trace  []string

	hub      *simHub // nil while it is down
	boots    int
	store    simStore
	runtimes []*simRuntime
	spawns   []*spawn
	byPrompt map[string]*spawn
	calm     bool // nothing more goes wrong, and no more work comes
	seen     map[string]int
}

// spawn is the truth about one piece of work, whatever the hub believes.
type spawn struct {
	frame  wire.Delegate
	from   *simRuntime
	ref    wire.Ref // once it is acknowledged
	job    *simJob  // once an agent has started
	status wire.Status

	refused            bool
	unrecorded         bool // something was decided about it while the hub said that it was not durable
	admittedUnrecorded bool // and that was its admission, so a crash can lose its key
	assignedAt         int  // the step at which the hub chose its worker

	cancelledAt int                     // the step at which a cancel was acknowledged
	decided     map[wire.RequestID]bool // acknowledged decisions
}

func TestSimulation(t *testing.T) {
	for _, weather := range []weather{{name: "short outages"}, {name: "long outages", longOutages: true}, {name: "full disks", longOutages: true, diskFaults: true}} {
		t.Run(weather.name, func(t *testing.T) {
			seen := map[string]int{}
			for seed := range *simSeeds {
				w := newWorld(t, weather, seed, seen)
				w.run()
			}
			t.Log(seen)
			wanted := []string{
				"crashes before a write", "crashes after a write", "replaced connections", "repeated spawns", "assignments sent again",
				"cancels stored for a return", "decisions stored for a return", "results from the store", "queued", "children", "completed", "timeout",
			}
			if weather.longOutages {
				wanted = append(wanted, "agents stopped by their cut-off worker", "stops confirmed after the grace")
			}
			if weather.diskFaults {
				wanted = append(wanted, "failed commits", "results kept for later")
			}
			for _, what := range wanted {
				if seen[what] == 0 {
					t.Errorf("the simulation tests too little: it saw no %s", what)
				}
			}
		})
	}
}

func newWorld(t *testing.T, weather weather, seed uint64, seen map[string]int) *world {
	w := &world{
		weather: weather, t: t, random: rand.New(rand.NewPCG(seed, 1)), now: time.Date(2027, 3, 4, 9, 0, 0, 0, time.UTC),
		store: simStore{rows: map[wire.Admission]storedRow{}}, byPrompt: map[string]*spawn{}, seen: seen,
	}
	w.logf("seed %d", seed)
	w.runtimes = []*simRuntime{
		newRuntime(w, "laptop", wire.Primary, true), newRuntime(w, "planner", wire.Primary, true), newRuntime(w, "stock-planner", wire.Primary, false),
		newRuntime(w, "builder", wire.Worker, true), newRuntime(w, "linter", wire.Worker, true), newRuntime(w, "stock-tester", wire.Worker, false),
	}
	w.startHub()
	return w
}

func (w *world) logf(format string, args ...any) {
	w.trace = append(w.trace, w.now.Format("15:04:05 ")+fmt.Sprintf(format, args...))
}

// step numbers the moments of a run.
func (w *world) step() int { return len(w.trace) }

func (w *world) failf(format string, args ...any) {
	w.t.Helper()
	const shown = 60
	w.t.Fatalf("%s\n%s, which ended with:\n%s", fmt.Sprintf(format, args...), w.trace[0], strings.Join(w.trace[max(len(w.trace)-shown, 1):], "\n"))
}

func (w *world) chance(percent int) bool { return w.random.IntN(100) < percent }

func oneOf[T any](w *world, items ...T) T { return items[w.random.IntN(len(items))] }

func (w *world) run() {
	for range simSteps {
		w.act()
	}
	w.calm, w.store.full = true, false
	for range 40 { // past every deadline, grace and wait in the queue
		w.settle()
		w.checkAtRest()
		w.pass(30 * time.Second)
	}
	w.settle()
	w.checkAtEnd()
}

func (w *world) act() {
	r := oneOf(w, w.runtimes...)
	switch roll := w.random.IntN(1000); {
	case roll < 220:
		w.hubReads(r)
	case roll < 440:
		r.read()
	case roll < 680:
		w.advanceCommit()
	case roll < 740:
		r.dial()
	case roll < 810:
		r.spawnSomething()
	case roll < 900:
		r.work()
	case roll < 925:
		r.operate()
	case roll < 935:
		r.repeat()
	case roll < 955:
		w.passWithinLimits()
	case roll < 980:
		r.cutLink()
	case roll < 986:
		w.crashHub()
	case roll < 993:
		w.settle()
		w.checkAtRest()
	case roll < 996 && w.diskFaults:
		w.store.full = !w.store.full
	case w.hub != nil:
		w.hub.machine.SaveProgress()
	}
}

// passWithinLimits lets time pass. Unless outages may be long, everyone is back before any grace has ended.
func (w *world) passWithinLimits() {
	if w.longOutages {
		w.pass(oneOf(w, time.Second, time.Second, 5*time.Second, 20*time.Second, 150*time.Second))
		return
	}
	for _, r := range w.runtimes {
		if w.now.Sub(r.lastAnswered) > simGrace/2 {
			w.settle()
		}
	}
	w.pass(oneOf(w, time.Second, 5*time.Second, 20*time.Second))
}

func (w *world) pass(d time.Duration) {
	w.logf("%s pass", d)
	for ; d > 0; d -= 5 * time.Second {
		w.now = w.now.Add(min(d, 5*time.Second))
		for _, r := range w.runtimes {
			r.tick()
		}
		if w.hub != nil {
			w.hub.sweep()
		}
	}
}

// settle brings everything up, and runs until no frame or change is on its way.
func (w *world) settle() {
	for idle := 0; idle < 2; idle++ {
		before := w.step()
		if w.hub == nil {
			w.startHub()
		}
		for _, r := range w.runtimes {
			if r.link != nil && !r.link.works() {
				r.dropLink()
			}
			r.dial()
			for busy := true; busy; {
				busy = w.hubReads(r) || r.read()
			}
			if w.calm {
				r.finishAll()
			}
		}
		w.hub.machine.SaveProgress()
		for m := w.hub.machine; w.hub.batch != nil || m.CommitDue() || m.Fault() != "" && !w.store.full; {
			w.advanceCommit()
		}
		if w.step() != before {
			idle = -1
		}
	}
}

// checkAtRest holds whenever every link is up and nothing is on its way.
func (w *world) checkAtRest() {
	m := w.hub.machine
	for _, s := range w.spawns {
		job := s.job
		if job == nil || !job.running {
			continue
		}
		switch record := m.Find(job.ref); {
		case record == nil || !record.State.Live():
			w.failf("the agent of %s runs on, and the hub has it as %+v", job.ref.Label(), record)
		case s.unrecorded:
		case s.cancelledAt != 0:
			w.failf("%s was cancelled, and runs on", job.ref.Label())
		case job.hold != "" && s.decided[job.hold]:
			w.failf("%s still waits for a decision that was acknowledged", job.ref.Label())
		}
	}
	for _, record := range m.Records() {
		if name := record.Target.Name; record.Queued && name != nil && m.Durable() && w.hub.hasFreeSlot(*name) {
			w.failf("%s is queued while %s has a slot", record.Label(), *name)
		}
		if s := w.byPrompt[record.Prompt]; record.State.Live() && !record.Queued && record.WorkerAwayUntil.IsZero() && w.hub.reaches(record) && (s.job == nil || s.job.ref != record.Ref) && !s.unrecorded {
			w.failf("%s is running for the hub, and its worker has never heard of it", record.Label())
		}
	}
}

func (w *world) checkAtEnd() {
	admissions := map[string]wire.Ref{}
	for _, record := range w.store.all() {
		s := w.byPrompt[record.Prompt]
		w.seen[string(record.State)]++
		if !record.Settled() {
			w.failf("%s never settled: %+v", record.Label(), record)
		}
		if s.refused && s.ref.Admission == 0 && record.Custody.Key == "" {
			continue // it was taken back when its commit failed
		}
		if earlier, twice := admissions[record.Prompt]; twice && !s.unrecorded {
			w.failf("one spawn was admitted as %s and as %s", earlier.Label(), record.Label())
		}
		admissions[record.Prompt] = record.Ref
		if !s.unrecorded {
			w.checkEnding(s, &record)
		}
	}
	for _, s := range w.spawns {
		if (s.ref.Admission != 0 || s.job != nil) && !s.unrecorded && admissions[s.frame.Prompt].Admission == 0 {
			w.failf("%q was acknowledged or started, and is not in the store", s.frame.Prompt)
		}
	}
	for _, r := range w.runtimes {
		if len(r.jobs)+len(r.awaiting)+len(r.unanswered) > 0 {
			w.failf("%s still holds %v, awaits %v, and has no answer to %v", r.name, r.jobs, r.awaiting, r.unanswered)
		}
	}
	if held := w.hub.machine.Held(); len(held) > 0 {
		w.failf("the machine leaks %v", held)
	}
}

func (w *world) checkEnding(s *spawn, record *work.Record) {
	status := wire.Status(record.State)
	if record.State == wire.StateLost {
		status = wire.TargetDisconnected
	}
	durable := record.Custody.Worker != "" && (s.from.reattaches || record.Detached)
	switch {
	case s.status != "" && s.status != status:
		w.failf("the initiator of %s was told %s, and the store has %s", record.Label(), s.status, record.State)
	case s.cancelledAt != 0 && status != wire.Cancelled:
		w.failf("a cancel of %s was acknowledged, and the store has %s", record.Label(), record.State)
	case durable && !w.longOutages && (status == wire.TargetDisconnected || record.CancelledBy.By == wire.ControlPlane):
		w.failf("%s was destroyed by an outage shorter than the grace: %s", record.Label(), record.Conclusion)
	case record.Custody.Worker != "" && record.Stop == wire.StopUnconfirmed && s.job != nil && !w.diskFaults:
		w.failf("the worker of %s came back, and the stop is still unconfirmed", record.Label())
	case status == wire.Completed && (s.job == nil || wire.Text(record.Whole.Outcome.Result) != wire.Text(s.job.outcome.Result)):
		w.failf("%s has a result that its agent did not give", record.Label())
	}
	for request := range s.decided {
		if !hasAct(record, request) {
			w.failf("the decision on %s of %s was acknowledged, and is not in the store", request, record.Label())
		}
	}
}

func hasAct(record *work.Record, request wire.RequestID) bool {
	for _, note := range record.Acts {
		if note.Act.Request == request {
			return true
		}
	}
	return false
}
