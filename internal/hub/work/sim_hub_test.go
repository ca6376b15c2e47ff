package work_test

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"inflight/internal/config"
	"inflight/internal/hub/work"
	"inflight/internal/testkit"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

// simStore keeps records as JSON, as a real one does.
type simStore struct {
	rows      map[wire.Admission]storedRow
	admission wire.Admission
	full      bool
}

type storedRow struct {
	json  []byte
	whole *wire.Whole
}

func (s *simStore) get(admission wire.Admission) (record work.Record, found bool) {
	row, found := s.rows[admission]
	if found && wire.Unmarshal(row.json, &record) != nil {
		panic("a stored record does not read back")
	}
	record.Whole = row.whole
	return record, found
}

func (s *simStore) all() (records []work.Record) {
	for _, admission := range slices.Sorted(maps.Keys(s.rows)) {
		record, _ := s.get(admission)
		records = append(records, record)
	}
	return records
}

func (w *world) write(batch *work.Batch) {
	for _, record := range batch.Records {
		old, found := w.store.get(record.Admission)
		if found && (old.Ref != record.Ref || !old.State.Live() && old.State != record.State) {
			w.failf("%s, stored as %s, was overwritten by %s as %s", old.Label(), old.State, record.Label(), record.State)
		}
		json, err := wire.Marshal(record)
		testkit.Must(w.t, err)
		if record.Whole == nil {
			record.Whole = old.Whole
		}
		w.store.rows[record.Admission] = storedRow{json, record.Whole}
	}
	w.store.admission = max(w.store.admission, batch.Admission)
}

// simLink is one connection. Each end finds out by itself that it has been cut.
type simLink struct {
	hub          *simHub
	runtime      *simRuntime
	row          wire.Agent
	peer         *work.Peer
	up           []func() // the runtime's calls, as the hub will serve them
	down         [][]byte
	cut, closed  bool // in the network; by the hub
	renewed      time.Time
	reattachedAt int
}

func (l *simLink) works() bool { return !l.cut && !l.closed }

// simHub is the host of one boot's machine.
type simHub struct {
	*world
	machine *work.Machine
	links   []*simLink // by registration
	batch   *work.Batch
	written bool // the batch is in the store, and the machine has yet to hear so
	ended   map[wire.Admission]bool
}

func (w *world) startHub() {
	w.boots++
	w.logf("the hub starts")
	roster := map[wire.AgentName]wire.AgentType{}
	for _, r := range w.runtimes {
		roster[r.name] = r.role
	}
	h := &simHub{world: w, links: []*simLink{nil}, ended: map[wire.Admission]bool{}}
	h.machine = work.New(work.Options{
		Namespace: "sim", Boot: wire.BootID(fmt.Sprint("boot-", w.boots)), Admission: wire.Admission(w.boots * 10_000),
		Stored: true, Capacity: &work.Capacity{MaxInFlight: 5, MaxQueued: 12}, Host: h,
	}, work.Rules{
		Policy: config.Policy{MaxDepth: 2, AllowWorkerInitiation: true}, Roster: roster, ExcerptBytes: 4096,
		MaxDeadline: time.Hour, MaxQueueWait: 5 * time.Minute, MaxHold: 5 * time.Minute, Grace: simGrace, Heartbeat: simHeartbeat,
	})
	// It is given no recent endings, so that every one has to be looked up.
	var open []*work.Record
	for _, record := range w.store.all() {
		if !record.Settled() {
			open = append(open, &record)
		}
	}
	w.hub = h
	h.machine.Recover(w.now, open, nil, wire.At(w.now))
}

func (w *world) crashHub() {
	h := w.hub
	if h == nil {
		w.startHub()
		return
	}
	w.logf("the hub crashes")
	if h.batch != nil && len(h.batch.Records) > 0 {
		w.seen[map[bool]string{false: "crashes before a write", true: "crashes after a write"}[h.written]]++
	}
	for _, l := range h.links[1:] {
		l.closed, l.up = true, nil
		l.down = l.down[:w.random.IntN(len(l.down)+1)] // some had left the machine
	}
	w.hub = nil
}

// advanceCommit takes one step of: take a batch, write it, tell the machine.
func (w *world) advanceCommit() {
	switch h := w.hub; {
	case h == nil:
	case h.batch == nil:
		if h.machine.CommitDue() || h.machine.Fault() != "" {
			h.batch, h.written = h.machine.NextBatch(), false
		}
	case h.written:
		w.logf("the hub hears of the commit")
		h.machine.Committed(w.now, h.batch)
		h.batch = nil
		h.send()
	case w.store.full:
		w.seen["failed commits"]++
		if h.machine.Fault() == "" {
			w.logf("commits begin to fail")
		}
		h.machine.Failed(w.now, h.batch, "disk is full")
		h.batch = nil
		h.send()
	default:
		w.logf("the store writes %d records", len(h.batch.Records))
		w.write(h.batch)
		h.written = true
	}
}

func (w *world) hubReads(r *simRuntime) (read bool) {
	if w.hub == nil {
		return false
	}
	for _, l := range w.hub.links[1:] { // an old connection's frames may come after a new one's
		if l.runtime == r && len(l.up) > 0 && (l.works() || w.chance(50)) {
			serve := l.up[0]
			l.up = l.up[1:]
			serve()
			w.hub.send()
			return true
		}
	}
	return false
}

func (h *simHub) send() {
	for _, message := range h.machine.Sendable() {
		l := h.links[message.To]
		frame, err := wire.ParseFrame(message.Frame)
		testkit.Must(h.t, err)
		if frame.Method != nil {
			h.checkCommitted(&frame)
		}
		if l.works() {
			l.down = append(l.down, message.Frame)
		}
	}
	if !h.machine.Durable() {
		h.excuseUnrecorded()
	}
}

// excuseUnrecorded marks the work of which a crash may now lose something that was acknowledged.
// Detached and queued work is excused only once it has started, and still may not start twice.
func (h *simHub) excuseUnrecorded() {
	for _, record := range h.machine.Records() {
		stored, found := h.store.get(record.Admission)
		if !found || stored.State.Live() && !record.State.Live() || len(stored.Acts) != len(record.Acts) {
			s := h.byPrompt[record.Prompt]
			s.unrecorded = true
			s.admittedUnrecorded = s.admittedUnrecorded || !found && !record.Detached && record.Assigned.IsZero() && record.To != ""
		}
	}
}

// checkCommitted wants the store to know what a call from the hub says.
func (h *simHub) checkCommitted(frame *wire.Frame) {
	var about struct {
		wire.Attempt
		Request wire.RequestID `json:"request,omitzero"`
	}
	testkit.Must(h.t, wire.Unmarshal(frame.Params, &about))
	stored, found := h.store.get(about.Admission)
	var known bool
	switch *frame.Method {
	case wire.MethodDelegate:
		known = found && stored.To != ""
	case wire.MethodDecide:
		known = hasAct(&stored, about.Request)
	default:
		known = found && !stored.State.Live()
	}
	if record := h.machine.Find(about.Ref("")); !known && h.machine.Durable() && (record == nil || !h.byPrompt[record.Prompt].unrecorded) {
		h.failf("%s of %s left before it was committed", *frame.Method, about.Ref("").Label())
	}
}

func (h *simHub) sweep() {
	for _, l := range h.links[1:] {
		if h.now.Sub(l.renewed) > simLease {
			h.close(l)
		}
	}
	h.machine.Sweep(h.now)
	h.send()
}

func (h *simHub) close(l *simLink) {
	if l.closed {
		return
	}
	h.logf("the hub closes connection %d of %s", l.row.Registration, l.row.Name)
	l.closed, l.up = true, nil
	if l.peer != nil {
		h.machine.Disconnect(h.now, l.peer, l.renewed.Add(simHeartbeat))
	}
}

func (h *simHub) register(r *simRuntime) *simLink {
	l := &simLink{hub: h, runtime: r, renewed: h.now, row: wire.Agent{
		AgentKey: wire.AgentKey{Name: r.name, Registration: wire.Registration(len(h.links))}, Type: r.role, Online: true,
		Seat: wire.Seat{InstanceID: "i", Labels: wire.Labels{"pool": "all"}, MaxSessions: simSlots},
	}}
	h.links = append(h.links, l)
	if r.reattaches {
		l.row.Features = []wire.Feature{wire.FeatureProgress, wire.FeatureHold, wire.FeatureReattach}
	} else {
		l.peer = h.machine.Join(h.now, l.row)
		h.send()
	}
	return l
}

func (h *simHub) reattach(l *simLink, call wire.CallID, listed peerwire.Reattach) {
	request := &work.Return{Reattach: listed, Call: call, Row: l.row, Stored: map[wire.Ref]work.Record{}}
	for _, ref := range h.machine.Missing(&listed) {
		if record, found := h.store.get(ref.Admission); found {
			request.Stored[ref] = record
			h.seen["results from the store"]++
		}
	}
	older := h.machine.Replaces(&l.row, listed.Secret)
	peer, refusal := h.machine.Reattach(h.now, request)
	if refusal != nil {
		h.close(l)
		return
	}
	l.peer, l.reattachedAt = peer, h.step()
	if older != 0 {
		h.seen["replaced connections"]++
		h.close(h.links[older])
	}
}

func (h *simHub) admit(l *simLink, call wire.CallID, frame wire.Delegate) {
	request := &work.Spawn{Delegate: &frame, Call: call, Fingerprint: frame.Fingerprint()}
	if frame.Resent && !h.machine.KnowsKey(l.peer, frame.Key) {
		for _, record := range h.store.all() {
			if record.Custody.Key == frame.Key {
				request.Stored = &record
			}
		}
	}
	if why := h.machine.Admit(h.now, l.peer, request); why != nil {
		h.answer(l, call, why.Error)
	}
}

func (h *simHub) answer(l *simLink, call wire.CallID, refusal *wire.Error) {
	frame, err := wire.EncodeResult(call, wire.OK{OK: true})
	if refusal != nil {
		frame, err = wire.EncodeError(call, refusal)
	}
	testkit.Must(h.t, err)
	h.machine.Post(work.Outgoing{To: l.row.Registration, Frame: frame})
}

func (h *simHub) act(l *simLink, call wire.CallID, act *wire.Act) {
	order := &work.Order{Act: act, Actor: wire.Actor{By: "sim/laptop"}, Operator: true, Note: wire.Note{Kind: wire.EventAct, Act: act}}
	do, what := h.machine.Decide, "decisions stored for a return"
	if act.Kind == wire.ActCancel {
		do, what = h.machine.Cancel, "cancels stored for a return"
	}
	acted, refusal := do(h.now, order)
	if !acted.StoredUntil.IsZero() {
		h.seen[what]++
	}
	h.answer(l, call, refusal)
}

func (h *simHub) hasFreeSlot(name wire.AgentName) bool {
	return h.machine.Capacity.InFlight() < h.machine.Capacity.MaxInFlight && slices.ContainsFunc(h.links[1:], func(l *simLink) bool {
		return l.row.Name == name && l.works() && l.peer != nil && l.peer.Active() < simSlots
	})
}

// reaches reports whether the connection that serves a record works.
func (h *simHub) reaches(r *work.Record) bool { return h.links[r.ServedBy].works() }

func (h *simHub) HasRoom(wire.Registration, int) bool { return true }
func (h *simHub) LoadChanged(wire.AgentKey)           {}

func (h *simHub) Changed(r *work.Record) {
	if job := h.byPrompt[r.Prompt].job; r.Stop == wire.StopConfirmed && job != nil && job.ref == r.Ref && job.running {
		h.failf("the stop of %s is confirmed, and its agent runs", r.Label())
	}
	if r.Stop == wire.StopConfirmed && r.State == wire.StateDisconnected {
		h.seen["stops confirmed after the grace"]++
	}
}

func (h *simHub) Admitted(r *work.Record) {
	h.logf("the hub admits %q as %s", r.Prompt, r.Label())
	if r.Queued {
		h.seen["queued"]++
	}
	if r.Parent.Admission != 0 {
		h.seen["children"]++
	}
}

func (h *simHub) Assigned(r *work.Record) {
	h.logf("the hub assigns %s to connection %d of %s", r.Label(), r.ServedBy, r.To)
	h.byPrompt[r.Prompt].assignedAt = h.step()
	chosen := h.links[r.ServedBy]
	for _, l := range h.links[r.ServedBy+1:] {
		if l.runtime == chosen.runtime && l.reattachedAt != 0 {
			h.failf("%s went to a connection that has been replaced", r.Label())
		}
	}
	for _, other := range h.machine.Records() {
		if other.Queued && !r.Assigned.IsZero() && other.From == r.From && len(r.Chain) == 1 && other.Target.String() == r.Target.String() &&
			(other.Priority > r.Priority || other.Priority == r.Priority && other.Admission < r.Admission) {
			h.failf("%s left the queue before %s", r.Label(), other.Label())
		}
	}
}

func (h *simHub) Ended(r *work.Record, _ work.Ending) {
	h.logf("the hub ends %s as %s: %s", r.Label(), r.State, r.Conclusion)
	if h.ended[r.Admission] {
		h.failf("%s ended twice", r.Label())
	}
	h.ended[r.Admission] = true
	job := h.byPrompt[r.Prompt].job
	if job != nil && job.ref != r.Ref {
		job = nil
	}
	switch {
	case r.State == wire.StateDisconnected && r.Custody.Worker != "" && job != nil && job.running:
		h.failf("the hub gave %s up while its agent was running", r.Label())
	case r.State == wire.StateTimeout && r.Detached && r.Error == "deadline exceeded":
		began := r.Started
		if !r.Assigned.IsZero() {
			began = r.Assigned
		}
		if ran := r.Ended.Sub(began.Time); ran < time.Duration(r.DeadlineSecs)*time.Second {
			h.failf("%s timed out after %s of its %d s", r.Label(), ran, r.DeadlineSecs)
		}
	}
}
