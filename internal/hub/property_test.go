package hub_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"inflight/internal/config"
	"inflight/internal/testkit/hubtest"
	"inflight/internal/testkit/peertest"
	"inflight/model/wire"
)

// storm drives a hub with random calls, most of them valid and many of them stale.
type storm struct {
	*fleet
	random   *rand.Rand
	runtimes []*peer // two primaries, the operator and then workers
	others   []*peer // observers, whose leases are kept too
	retired  []*peer
	admitted []admitted
}

type admitted struct {
	wire.Ref
	from *peer
	to   wire.AgentID
}

const operatorAt, workersFrom = 2, 3

func newStorm(t *testing.T, seed uint64) *storm {
	s := &storm{random: rand.New(rand.NewPCG(seed, 0))}
	s.fleet = start(t, trees, hubtest.Configure(func(c *config.Hub) { c.LeaseExpirySecs = 45 }))
	s.others = []*peer{s.join("wall")}
	for _, name := range []wire.AgentName{"planner", "triage", "oncall", "builder", "builder", "linter", "tester"} {
		s.runtimes = append(s.runtimes, s.joinRuntime(name))
	}
	return s
}

func (s *storm) joinRuntime(name wire.AgentName) *peer {
	traits := []trait{slots(1 + s.random.Uint32N(4)), labels(wire.Labels{"half": fmt.Sprint(s.random.IntN(2))})}
	if s.random.IntN(3) > 0 {
		traits = append(traits, ours)
	}
	return s.join(name, traits...)
}

func pick[T any](s *storm, items []T) T { return items[s.random.IntN(len(items))] }

// recent returns one of the latest admissions, and a worker with the name that it went to.
func (s *storm) recent() (admitted, *peer) {
	a := pick(s, s.admitted[max(len(s.admitted)-12, 0):])
	return a, pick(s, slices.DeleteFunc(slices.Clone(s.runtimes), func(p *peer) bool { return p.name != a.to.In(hubtest.Namespace) }))
}

func (s *storm) step() {
	roll := s.random.IntN(100)
	if roll < 35 || len(s.admitted) == 0 {
		s.tryDelegate(pick(s, s.runtimes[:workersFrom]), s.randomWork())
		return
	}
	a, worker := s.recent()
	switch {
	case roll < 50:
		work := s.randomWork()
		work.ParentID, work.ParentAdmission = &a.ID, &a.Admission
		s.tryDelegate(worker, work)
	case roll < 65:
		worker.finish(a.Ref, pick(s, []wire.Status{wire.Completed, wire.Failed}), "done")
	case roll < 75:
		worker.ok(wire.MethodProgress, s.report(a.Ref, pick(s, []func(*wire.Report){
			holding("r"), func(r *wire.Report) { r.Phase = wire.PhasePlugins }, func(r *wire.Report) { r.Final, r.Stopped = true, true },
		})))
	case roll < 82 && slices.Contains(s.runtimes, a.from):
		a.from.Exchange(wire.MethodCancel, wire.Cancel{Attempt: a.Attempt()})
	case roll < 91:
		kind := pick(s, []wire.ActKind{wire.ActCancel, wire.ActCancel, wire.ActApprove, wire.ActCordon, wire.ActUncordon, wire.ActUncordon})
		s.runtimes[operatorAt].Exchange(wire.MethodAct, wire.Act{Kind: kind, Ref: a.Ref, Request: "r", Agent: worker.name})
	case roll < 95:
		s.passHeartbeating(time.Duration(s.random.IntN(20))*time.Second, nil)
	default:
		s.replace(s.random.IntN(len(s.runtimes)), roll < 98)
	}
}

func (s *storm) randomWork() wire.Delegate {
	work := s.work(wire.DelegationID(fmt.Sprint("job-", s.random.IntN(20))), pick(s, s.runtimes[workersFrom:]).name)
	work.Deadline = s.now().Shifted(time.Duration(1+s.random.IntN(60)) * time.Second)
	if s.random.IntN(2) == 0 {
		work.Target = wire.Target{Labels: wire.Labels{"half": fmt.Sprint(s.random.IntN(2))}}
	}
	return work
}

func (s *storm) tryDelegate(from *peer, work wire.Delegate) {
	if answer := from.Exchange(wire.MethodDelegate, work); answer.Error == nil {
		ack := peertest.Decode[wire.Admitted](s.t, answer.Result)
		s.admitted = append(s.admitted, admitted{ack.Ref(s.Boot()), from, ack.AssignedTo})
	}
}

func (s *storm) passHeartbeating(d time.Duration, silent *peer) {
	s.pass(d)
	for _, p := range slices.Concat(s.runtimes, s.others) {
		if p != silent {
			p.heartbeat()
		}
	}
}

// replace loses a runtime, by a disconnect or by its lease, and connects it again.
func (s *storm) replace(i int, disconnect bool) {
	old := s.runtimes[i]
	if disconnect {
		old.Inbox = old.drain()
		s.leave(old)
	} else {
		s.passHeartbeating(30*time.Second, old)
		s.passHeartbeating(30*time.Second, old)
		old.closedWith(1008, "lease expired")
		_ = old.Close()
	}
	s.retired, s.runtimes[i] = append(s.retired, old), s.joinRuntime(old.name)
}

func TestEveryAdmissionEndsExactlyOnceAndLeaksNothing(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newStorm(t, seed)
			for range 400 {
				s.step()
			}
			for range 3 { // past every deadline, and then every wait for a final report
				s.passHeartbeating(40*time.Second, nil)
			}
			s.checkResults(s.checkEvents())
			same(t, "leaks", s.Leaks(), nil)
			s.checkCapacity()
		})
		goleak.VerifyNone(t, goleak.IgnoreTopFunction("testing.(*T).Run"))
	}
}

// checkEvents returns each admission's one terminal event.
func (s *storm) checkEvents() map[wire.Admission]wire.Event {
	requested, ended := wire.Admission(0), map[wire.Admission]wire.Event{}
	for i, frame := range s.others[0].drain() {
		event := peertest.Decode[wire.Event](s.t, frame.Params)
		same(s.t, "seq", event.Seq, uint64(i+1))
		switch event.Kind {
		case wire.EventRequested:
			requested++
			same(s.t, "the admission", event.Admission, requested)
		case wire.EventCompleted, wire.EventCancelled:
			if _, twice := ended[event.Admission]; twice || event.Admission > requested {
				s.t.Fatalf("admission %d ended twice, or before it began", event.Admission)
			}
			ended[event.Admission] = event
		}
	}
	same(s.t, "admissions and endings", []int{int(requested), len(ended)}, []int{len(s.admitted), len(s.admitted)})
	if len(ended) < 30 {
		s.t.Fatalf("only %d admissions: the storm tests too little", len(ended))
	}
	return ended
}

// checkResults wants one result at the initiator, unless it cancelled the work itself or had gone.
func (s *storm) checkResults(ended map[wire.Admission]wire.Event) {
	results := map[wire.Admission][]wire.Status{}
	for _, p := range s.runtimes {
		p.Inbox = p.drain()
	}
	for _, p := range slices.Concat(s.runtimes, s.retired) {
		for _, frame := range p.Inbox {
			if frame.ID == nil {
				s.t.Fatalf("%s, a runtime, got the notification %s", p.name, *frame.Method)
			}
			if *frame.Method == wire.MethodResult {
				r := peertest.Decode[wire.Result](s.t, frame.Params)
				same(s.t, "a result went to its initiator", s.admitted[r.Admission-1].from == p, true)
				results[r.Admission] = append(results[r.Admission], r.Status)
			}
		}
	}
	for _, a := range s.admitted {
		got, event := results[a.Admission], ended[a.Admission]
		switch {
		case len(got) == 0 && (slices.Contains(s.retired, a.from) || event.By == event.From):
		case event.Kind == wire.EventCompleted:
			same(s.t, a.Label(), got, []wire.Status{event.Status})
		default:
			same(s.t, a.Label(), got, []wire.Status{wire.Cancelled})
		}
	}
}

// checkCapacity fills every slot, and finds no more.
func (s *storm) checkCapacity() {
	work := s.work("", "")
	work.Target = wire.Target{Labels: wire.Labels{}}
	for i, worker := range s.runtimes[workersFrom:] {
		s.runtimes[operatorAt].Exchange(wire.MethodAct, wire.Act{Kind: wire.ActUncordon, Agent: worker.name})
		for slot := range worker.ack.MaxSessions {
			work.DelegationID = wire.DelegationID(fmt.Sprint(i, "/", slot))
			s.delegate(s.runtimes[0], work)
		}
	}
	work.DelegationID = "one too many"
	s.runtimes[0].refused(wire.MethodDelegate, work, wire.CodeSaturated)
}

func TestWatchersThatJoinAndStallInAStormConverge(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newStorm(t, 100+seed)
			var views []*view
			for range 400 {
				switch s.step(); s.random.IntN(60) {
				case 0:
					if len(views) < 6 {
						views = append(views, s.watch(s.join("wall")))
						s.others = append(s.others, views[len(views)-1].peer)
					} else {
						views[0] = s.watch(views[0].peer)
					}
				case 1, 2, 3, 4, 5:
					s.Publish()
				}
			}
			views = append(views, s.watch(s.others[0]))
			for _, v := range views {
				v.matchesHub()
			}
		})
	}
}
