package work

import (
	"container/heap"
	"maps"
	"slices"
	"strconv"
	"time"

	"inflight/model/wire"
)

// queue holds the work that waits for a worker, in one line for each set of needs. Only the head
// of a line is ever tried, so the cost of a dispatch does not depend on how much waits, and a line
// that no worker can serve holds up no other.
type queue struct {
	lines    map[lineKey]*line
	byName   map[wire.AgentName][]*line
	byLabels []*line

	offered    []*Peer   // workers that may have come to have room during this command
	rescan     bool      // any line may have become routable
	nextExpiry time.Time // no entry gives up before this
}

func newQueue() queue {
	return queue{lines: map[lineKey]*line{}, byName: map[wire.AgentName][]*line{}}
}

// lineKey is equal for entries that the same workers can take.
type lineKey struct {
	named  bool
	target string
	wire.Placement
	barred   string          // the workers in its chain
	budgeted bool            // only some workers can enforce a budget
	instance wire.InstanceID // that a follow-up waits for
}

func keyOf(e *entry) lineKey {
	key := lineKey{Placement: e.Placement, budgeted: e.Budget != wire.Budget{}, instance: e.Custody.SessionInstance}
	if name := e.Target.Name; name != nil {
		key.named, key.target = true, string(*name)
	}
	for _, label := range slices.Sorted(maps.Keys(e.Target.Labels)) {
		key.target += strconv.Quote(label) + strconv.Quote(e.Target.Labels[label])
	}
	for _, id := range e.Chain {
		key.barred += strconv.Quote(string(id))
	}
	return key
}

// line is a heap of entries, the next to leave first.
type line struct {
	key     lineKey
	entries []*entry
}

// precedes orders the queue: by priority, and then by age.
func (e *entry) precedes(other *entry) bool {
	return e.Priority > other.Priority || e.Priority == other.Priority && e.Admission < other.Admission
}

func (l *line) Len() int           { return len(l.entries) }
func (l *line) Less(i, j int) bool { return l.entries[i].precedes(l.entries[j]) }

func (l *line) Swap(i, j int) {
	l.entries[i], l.entries[j] = l.entries[j], l.entries[i]
	l.entries[i].lineIndex, l.entries[j].lineIndex = i, j
}

// Push is never called: enqueue appends a typed entry itself.
func (l *line) Push(any) {}

func (l *line) Pop() any {
	last := len(l.entries) - 1
	l.entries[last], l.entries = nil, l.entries[:last]
	return nil
}

func (q *queue) offer(worker *Peer) {
	if len(q.lines) > 0 {
		q.offered = append(q.offered, worker)
	}
}

func (m *Machine) checkQueueHasRoom(e *entry) *Refusal {
	full := func(format string, args ...any) *Refusal {
		return refuse(QueueFull, wire.CodeSaturated, "no worker is free, and "+format, args...)
	}
	similar := m.queue.byLabels
	if name := e.Target.Name; name != nil {
		similar = m.queue.byName[*name]
	}
	switch c := m.Capacity; {
	case c.queued >= c.MaxQueued:
		return full("the hub has %d delegations queued, which is max_queued_delegations", c.MaxQueued)
	case c.queuedBytes+e.PromptBytes > maxQueuedBytes:
		return full("the queued prompts have reached their limit of %d MiB", maxQueuedBytes>>20)
	case len(similar) >= maxLines && m.queue.lines[keyOf(e)] == nil:
		return full("the queue already has %d different combinations of initiator, labels, profile and location", maxLines)
	}
	return nil
}

// startWaiting queues a new entry. Attached work gives up at its deadline, if that comes first.
func (m *Machine) startWaiting(e *entry) {
	e.Queued, e.QueuedUntil = true, e.Started.Shifted(m.rules.MaxQueueWait)
	if !e.Detached && e.Deadline.Before(e.QueuedUntil.Time) {
		e.QueuedUntil = e.Deadline
	}
	m.enqueue(e)
}

func (m *Machine) enqueue(e *entry) {
	q, key := &m.queue, keyOf(e)
	l := q.lines[key]
	if l == nil {
		l = &line{key: key}
		q.lines[key] = l
		if name := e.Target.Name; name != nil {
			q.byName[*name] = append(q.byName[*name], l)
		} else {
			q.byLabels = append(q.byLabels, l)
		}
	}
	e.line, e.lineIndex = l, len(l.entries)
	l.entries = append(l.entries, e)
	heap.Fix(l, e.lineIndex)
	m.Capacity.queued++
	m.Capacity.queuedBytes += e.PromptBytes
	if e.QueuedUntil.Before(q.nextExpiry) {
		q.nextExpiry = e.QueuedUntil.Time
	}
}

func (m *Machine) dequeue(e *entry) {
	q, l := &m.queue, e.line
	heap.Remove(l, e.lineIndex)
	e.line, e.Queued, e.QueuedUntil = nil, false, wire.Time{}
	m.Capacity.queued--
	m.Capacity.queuedBytes -= e.PromptBytes
	if len(l.entries) > 0 {
		return
	}
	delete(q.lines, l.key)
	isThis := func(other *line) bool { return other == l }
	name := e.Target.Name
	if name == nil {
		q.byLabels = slices.DeleteFunc(q.byLabels, isThis)
		return
	}
	q.byName[*name] = slices.DeleteFunc(q.byName[*name], isThis)
	if len(q.byName[*name]) == 0 {
		delete(q.byName, *name)
	}
}

// dispatch gives queued work to the workers that have room, best first. It stands still while
// commits fail, since work that left the queue unrecorded would run again after a restart.
func (m *Machine) dispatch() {
	candidates := m.queue.takeCandidates()
	for !m.Capacity.full() && !m.draining && m.journal.fault == "" {
		var best *entry
		var worker *Peer
		candidates = slices.DeleteFunc(candidates, func(l *line) bool {
			if len(l.entries) == 0 {
				return true
			}
			head := l.entries[0]
			if best != nil && !head.precedes(best) {
				return false
			}
			free := m.pickPatiently(head)
			if free != nil {
				best, worker = head, free
			}
			return free == nil
		})
		if best == nil {
			break
		}
		m.assignFromQueue(best, worker)
	}
	m.queue.offered = nil
}

// takeCandidates returns the lines that may have become routable.
func (q *queue) takeCandidates() (lines []*line) {
	rescan := q.rescan
	q.rescan = false
	if rescan || len(q.offered) > 2 {
		for _, l := range q.lines {
			lines = append(lines, l)
		}
		return lines
	}
	for _, worker := range slices.Compact(q.offered) {
		lines = append(lines, q.byName[worker.row.Name]...)
		for _, l := range q.byLabels {
			if worker.row.Labels.Satisfy(l.entries[0].Target.Labels) {
				lines = append(lines, l)
			}
		}
	}
	return lines
}

func (m *Machine) assignFromQueue(e *entry, worker *Peer) {
	m.dequeue(e)
	m.fillAssignment(e, worker)
	e.Assigned = m.stamp()
	if m.Stored {
		e.promised = max(e.promised, promisedAssignment)
	}
	if !worker.has(wire.FeatureTalk) {
		e.closeMessages(wire.DeliveryFailed)
	}
	m.occupy(e, worker)
	m.changed(e, urgently)
	m.Host.Assigned(e.Record)
	m.sendAssignment(e, m.assignmentFrame(e, worker))
}

// requeue takes back an assignment that was never sent. The entry keeps its place.
func (m *Machine) requeue(e *entry) {
	m.vacate(e)
	_ = e.Move(e.Attempt(), wire.StateWaiting, m.stamp()) // it is live
	e.To, e.ToInstance, e.ServedBy, e.Activity = "", "", 0, wire.Activity{}
	e.Assigned, e.WorkerAwayUntil, e.Custody.Worker, e.Custody.WorkerGrace = wire.Time{}, wire.Time{}, "", 0
	if e.Detached {
		e.Deadline = wire.Time{}
	}
	m.startWaiting(e)
	m.changed(e, urgently)
}

// expireQueued ends the work that has waited as long as it may.
func (m *Machine) expireQueued() {
	q := &m.queue
	if m.now.Before(q.nextExpiry) {
		return
	}
	q.nextExpiry = m.now.Add(time.Hour)
	var due []*entry
	for _, l := range q.lines {
		for _, e := range l.entries {
			if !e.QueuedUntil.After(m.now) {
				due = append(due, e)
			} else if e.QueuedUntil.Before(q.nextExpiry) {
				q.nextExpiry = e.QueuedUntil.Time
			}
		}
	}
	slices.SortFunc(due, byAdmission)
	for _, e := range due {
		m.end(e, endedByHub(wire.Timeout, textQueueTimeout))
	}
}

func (m *Machine) endQueuedForUnknownWorkers() {
	var doomed []*entry
	for name, lines := range m.queue.byName {
		for _, l := range lines {
			if m.rules.Roster[name] != wire.Worker {
				doomed = append(doomed, l.entries...)
			}
		}
	}
	slices.SortFunc(doomed, byAdmission)
	for _, e := range doomed {
		m.end(e, endedByHub(wire.Failed, textWorkerRemoved))
	}
}
