package work_test

import (
	"fmt"
	"slices"
	"time"

	"inflight/internal/testkit"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

const simSlots = 2

// simRuntime is a primary or a worker: one of ours, which reattaches, or a stock one.
type simRuntime struct {
	*world
	name       wire.AgentName
	role       wire.AgentType
	reattaches bool

	link         *simLink
	ready        bool
	mustRepeat   bool // the hub could not store a result
	lastAnswered time.Time
	calls        wire.CallID
	onAnswer     map[wire.CallID]func(*wire.Frame)

	jobs       []*simJob // until the hub has taken the final report
	awaiting   []*spawn
	unanswered []*spawn
}

type simJob struct {
	ref         wire.Ref
	spawn       *spawn
	running     bool
	hold        wire.RequestID
	holds       int
	applied     map[wire.RequestID]bool
	outcome     *wire.Outcome // nil when the hub stopped it
	resultTaken bool
}

func newRuntime(w *world, name wire.AgentName, role wire.AgentType, reattaches bool) *simRuntime {
	return &simRuntime{world: w, name: name, role: role, reattaches: reattaches, lastAnswered: w.now}
}

func decoded[T any](w *world, raw wire.Raw) (value T) {
	testkit.Must(w.t, wire.Unmarshal(raw, &value))
	return value
}

// call sends a request, which the hub serves when it next reads this link.
func (r *simRuntime) call(what string, serve func(*simHub, *simLink, wire.CallID), answered func(*wire.Frame)) {
	l := r.link
	r.calls++
	id := r.calls
	r.onAnswer[id] = answered
	r.logf("%s sends %s", r.name, what)
	if l.works() {
		l.up = append(l.up, func() {
			r.logf("the hub reads %s from %s", what, r.name)
			serve(l.hub, l, id)
		})
	}
}

func (r *simRuntime) dial() {
	if r.link != nil || r.hub == nil {
		return
	}
	r.logf("%s connects", r.name)
	r.onAnswer, r.ready = map[wire.CallID]func(*wire.Frame){}, !r.reattaches
	r.link = r.hub.register(r)
	if !r.reattaches {
		return
	}
	listed, sent := peerwire.Reattach{Secret: peerwire.InstanceSecret(r.name)}, r.now
	for _, job := range r.jobs {
		listed.Serving = append(listed.Serving, job.ref)
	}
	for _, s := range r.awaiting {
		listed.Awaiting = append(listed.Awaiting, s.ref)
	}
	r.call("x/reattach", func(h *simHub, l *simLink, id wire.CallID) { h.reattach(l, id, listed) }, func(answer *wire.Frame) {
		r.ready, r.lastAnswered = true, sent
		for _, ref := range decoded[peerwire.Reattached](r.world, answer.Result).Unknown {
			r.forget(ref)
		}
		r.repeat()
	})
}

func (r *simRuntime) forget(ref wire.Ref) {
	for _, s := range r.spawns {
		if (s.ref == ref || s.job != nil && s.job.ref == ref) && !s.unrecorded {
			r.failf("the hub does not know %s", ref.Label())
		}
	}
	r.awaiting = slices.DeleteFunc(r.awaiting, func(s *spawn) bool { return s.ref == ref })
	if job := r.job(ref.Admission); job != nil {
		job.running = false
		r.dropJob(job)
	}
}

// cutLink breaks the connection. Either end may notice, or neither.
func (r *simRuntime) cutLink() {
	l := r.link
	if l == nil {
		return
	}
	r.logf("the link of %s is cut", r.name)
	l.cut = true
	l.up, l.down = l.up[:r.random.IntN(len(l.up)+1)], l.down[:r.random.IntN(len(l.down)+1)]
	if r.chance(50) && r.hub == l.hub {
		l.hub.close(l)
		l.hub.send()
	}
	if r.chance(70) {
		r.dropLink()
	}
}

func (r *simRuntime) dropLink() {
	r.logf("%s notices that its link is down", r.name)
	r.link.cut, r.link, r.ready = true, nil, false
	if r.reattaches {
		return
	}
	for _, job := range r.jobs {
		job.running = false
	}
	r.jobs, r.awaiting, r.unanswered = nil, nil, nil
}

// tick heartbeats, and stops the agents of a worker that has been cut off for too long.
func (r *simRuntime) tick() {
	if l := r.link; l != nil && l.works() {
		l.renewed = r.now
		if r.ready {
			r.lastAnswered = r.now
		}
	}
	if !r.reattaches || r.now.Sub(r.lastAnswered) < simHeartbeat+simGrace-5*time.Second {
		return
	}
	for _, job := range r.jobs {
		if job.running {
			r.seen["agents stopped by their cut-off worker"]++
			r.end(job, &wire.Outcome{Status: wire.TargetDisconnected})
		}
	}
}

func (r *simRuntime) read() (read bool) {
	if r.link == nil || len(r.link.down) == 0 {
		return false
	}
	data := r.link.down[0]
	r.link.down = r.link.down[1:]
	r.logf("%s reads %s", r.name, data)
	frame, err := wire.ParseFrame(data)
	testkit.Must(r.t, err)
	switch {
	case frame.Method == nil:
		r.onAnswer[*frame.ID](&frame)
	case !r.ready:
		r.failf("%s was sent %s before it had listed what it holds", r.name, *frame.Method)
	case *frame.Method == wire.MethodDelegate:
		r.assigned(decoded[wire.Assignment](r.world, frame.Params))
	case *frame.Method == wire.MethodCancel:
		if job := r.job(decoded[wire.Cancel](r.world, frame.Params).Admission); job != nil && job.running {
			r.end(job, nil)
		}
	case *frame.Method == wire.MethodDecide:
		r.decided(*frame.ID, decoded[wire.Decision](r.world, frame.Params))
	case *frame.Method == wire.MethodResult:
		r.told(decoded[wire.Result](r.world, frame.Params))
	}
	return true
}

func (r *simRuntime) job(admission wire.Admission) *simJob {
	for _, job := range r.jobs {
		if job.ref.Admission == admission {
			return job
		}
	}
	return nil
}

func (r *simRuntime) dropJob(job *simJob) {
	r.jobs = slices.DeleteFunc(r.jobs, func(other *simJob) bool { return other == job })
}

// assigned starts an agent for every assignment, so that the hub alone must keep it from starting twice.
func (r *simRuntime) assigned(a wire.Assignment) {
	s := r.byPrompt[a.Prompt]
	if s.job != nil && !s.admittedUnrecorded {
		r.failf("an agent was started twice for %q", a.Prompt)
	}
	if s.cancelledAt != 0 && s.cancelledAt < r.link.reattachedAt && !s.unrecorded {
		r.failf("%q was cancelled, and has been revived", a.Prompt)
	}
	for _, job := range r.jobs {
		if at := job.spawn.cancelledAt; job.running && at != 0 && at < r.link.reattachedAt && !job.spawn.unrecorded {
			r.failf("%s was given work before the stored cancel of %s", r.name, job.ref.Label())
		}
	}
	ref := a.Ref(a.Boot)
	if !r.reattaches {
		stored, _ := r.store.get(a.Admission)
		ref.Boot = stored.Boot
		if record := r.link.hub.machine.Find(a.Ref("")); record != nil {
			ref = record.Ref
		}
	}
	if r.reattaches && s.assignedAt < r.link.reattachedAt {
		r.seen["assignments sent again"]++
	}
	s.job = &simJob{ref: ref, spawn: s, running: true, applied: map[wire.RequestID]bool{}}
	r.jobs = append(r.jobs, s.job)
}

func (r *simRuntime) decided(id wire.CallID, d wire.Decision) {
	var refusal *wire.Error
	switch job := r.job(d.Admission); {
	case job != nil && job.running && job.hold == d.Request:
		job.hold, job.applied[d.Request] = "", true
		r.report(job)
	case job == nil || !job.applied[d.Request]:
		refusal = wire.Errorf(wire.CodeTooLate, "withdrawn")
	}
	r.call("its answer to a decision", func(h *simHub, l *simLink, _ wire.CallID) { h.machine.Answered(h.now, l.peer, id, refusal) }, nil)
}

func (r *simRuntime) told(result wire.Result) {
	for _, s := range r.spawns {
		if s.ref.Admission != result.Admission {
			continue
		}
		if s.status != "" && s.status != result.Status && !s.unrecorded {
			r.failf("%s ended as %s and as %s", s.ref.Label(), s.status, result.Status)
		}
		s.status = result.Status
		r.awaiting = slices.DeleteFunc(r.awaiting, func(other *spawn) bool { return other == s })
	}
}

// work moves one agent on. Agents go on whether or not there is a link.
func (r *simRuntime) work() {
	if len(r.jobs) == 0 {
		return
	}
	switch job, roll := oneOf(r.world, r.jobs...), r.random.IntN(10); {
	case !job.running:
	case job.hold != "":
		if roll == 0 {
			job.hold = ""
		}
		r.report(job)
	case roll < 4:
		r.complete(job)
	case roll < 7 && r.reattaches:
		job.holds++
		job.hold = wire.RequestID(fmt.Sprint("request-", job.holds))
		r.report(job)
	default:
		r.report(job)
	}
}

func (r *simRuntime) complete(job *simJob) {
	r.end(job, &wire.Outcome{Status: wire.Completed, Result: new("the result of " + job.spawn.frame.Prompt)})
}

func (r *simRuntime) finishAll() {
	for _, job := range slices.Clone(r.jobs) {
		if job.running {
			r.complete(job)
		}
	}
	if r.mustRepeat {
		r.mustRepeat = false
		r.repeat()
	}
}

func (r *simRuntime) end(job *simJob, outcome *wire.Outcome) {
	r.logf("the agent of %s ends", job.ref.Label())
	job.running, job.hold, job.outcome = false, "", outcome
	r.report(job)
	if !r.reattaches {
		r.dropJob(job)
	}
}

// report sends all that the hub has yet to take of a job.
func (r *simRuntime) report(job *simJob) {
	if !r.ready {
		return
	}
	if job.outcome != nil && !job.resultTaken {
		result := wire.Result{Attempt: job.ref.Attempt(), Outcome: *job.outcome}
		r.call("the result of "+job.ref.Label(), func(h *simHub, l *simLink, id wire.CallID) { h.machine.Finish(h.now, l.peer, id, &result) }, func(answer *wire.Frame) {
			job.resultTaken = job.resultTaken || r.taken(job, answer)
		})
	}
	if !r.reattaches {
		return
	}
	report := wire.Report{Attempt: job.ref.Attempt(), Sent: wire.At(r.now), Final: !job.running, Stopped: !job.running}
	if job.hold != "" {
		report.Hold = &wire.Hold{Request: job.hold}
	}
	r.call(fmt.Sprintf("a report of %s (final: %v)", job.ref.Label(), report.Final), func(h *simHub, l *simLink, id wire.CallID) {
		h.machine.Report(h.now, l.peer, id, &report)
	}, func(answer *wire.Frame) {
		if r.taken(job, answer) {
			r.dropJob(job)
		}
	})
}

// taken holds the hub to what its OK means.
func (r *simRuntime) taken(job *simJob, answer *wire.Frame) bool {
	if answer.Error != nil {
		r.seen["results kept for later"]++
		r.mustRepeat = true
		return false
	}
	if stored, _ := r.store.get(job.ref.Admission); r.reattaches && stored.State.Live() {
		r.failf("the ending of %s was acknowledged, and the store has it as %s", job.ref.Label(), stored.State)
	}
	return true
}

// repeat sends again everything that has not been answered, as one of our runtimes may at any time.
func (r *simRuntime) repeat() {
	if !r.ready || !r.reattaches {
		return
	}
	for _, job := range r.jobs {
		r.report(job)
	}
	for _, s := range r.unanswered {
		r.seen["repeated spawns"]++
		s.frame.Resent = true
		r.send(s)
	}
}

func (r *simRuntime) spawnSomething() {
	if !r.ready {
		return
	}
	name := fmt.Sprint("task-", len(r.spawns))
	s := &spawn{from: r, decided: map[wire.RequestID]bool{}, frame: wire.Delegate{
		DelegationID: wire.DelegationID(fmt.Sprint("id-", r.random.IntN(25))), Deadline: wire.At(r.now.Add(oneOf(r.world, 20*time.Second, 10*time.Minute))),
		Request: wire.Request{Prompt: name, Target: oneOf(r.world,
			wire.ByName("builder"), wire.ByName("linter"), wire.ByName("stock-tester"), wire.Target{Labels: wire.Labels{"pool": "all"}})},
	}}
	if r.reattaches {
		s.frame.Key, s.frame.Queue, s.frame.Priority = wire.SpawnKey(name), r.chance(50), oneOf[wire.Priority](r.world, 0, 0, 1)
	}
	switch {
	case r.role == wire.Worker && len(r.jobs) == 0:
		return
	case r.role == wire.Worker:
		parent := oneOf(r.world, r.jobs...).ref
		s.frame.ParentID, s.frame.ParentAdmission, s.frame.Deadline = &parent.ID, &parent.Admission, wire.At(r.now.Add(15*time.Second))
	case r.name == "laptop":
		s.frame.Detached, s.frame.DeadlineSecs = true, oneOf[uint64](r.world, 30, 600)
	}
	r.spawns, r.byPrompt[name], r.unanswered = append(r.spawns, s), s, append(r.unanswered, s)
	r.send(s)
}

func (r *simRuntime) send(s *spawn) {
	frame := s.frame
	r.call("the spawn of "+frame.Prompt, func(h *simHub, l *simLink, id wire.CallID) { h.admit(l, id, frame) }, func(answer *wire.Frame) {
		r.unanswered = slices.DeleteFunc(r.unanswered, func(other *spawn) bool { return other == s })
		if answer.Error != nil {
			s.refused = true
			return
		}
		ack := decoded[wire.Admitted](r.world, answer.Result)
		switch _, stored := r.store.get(ack.Admission); {
		case !stored && (!s.unrecorded || frame.Detached || ack.AssignedTo == ""):
			r.failf("%s was acknowledged, and is not in the store", frame.Prompt)
		case s.ref.Admission == 0:
			s.ref, r.awaiting = ack.Ref(ack.Boot), append(r.awaiting, s)
		case s.ref.Admission != ack.Admission && !s.unrecorded:
			r.failf("%s was admitted as %d and as %d", frame.Prompt, s.ref.Admission, ack.Admission)
		}
	})
}

// operate cancels live work or answers its hold, as an operator who watches the hub would.
func (r *simRuntime) operate() {
	if !r.ready || r.role != wire.Primary || r.hub == nil {
		return
	}
	var acts []*wire.Act
	for _, record := range r.hub.machine.Records() {
		if record.State == wire.StateHeld {
			acts = append(acts, &wire.Act{Kind: wire.ActApprove, Ref: record.Ref, Request: record.Request})
		}
		if record.State.Live() && r.chance(30) {
			acts = append(acts, &wire.Act{Kind: wire.ActCancel, Ref: record.Ref})
		}
	}
	if len(acts) == 0 {
		return
	}
	act := oneOf(r.world, acts...)
	s := r.byPrompt[r.hub.machine.Find(act.Ref).Prompt]
	r.call(string(act.Kind)+" of "+act.Ref.Label(), func(h *simHub, l *simLink, id wire.CallID) { h.act(l, id, act) }, func(answer *wire.Frame) {
		switch {
		case answer.Error != nil:
		case act.Kind == wire.ActCancel:
			s.cancelledAt = r.step()
		default:
			s.decided[act.Request] = true
		}
	})
}
