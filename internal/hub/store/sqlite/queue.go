package sqlite

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"inflight/model/wire"
)

const (
	maxQueuedRecords = 32768
	maxQueuedBytes   = 64 << 20
	maxQueuedNotes   = 8192 // only operators' acts may use the second half
	maxNoteBytes     = 8 << 20
	maxTrackedLive   = 1 << 17
)

// attempt is what the store keys a record by.
type attempt struct {
	namespace wire.Namespace
	admission wire.Admission
}

func attemptOf(d *wire.Delegation) attempt { return attempt{d.Namespace, d.Admission} }

// entry is a queued record. It is never changed, so the writer reads it without the lock.
type entry struct {
	Record
	bytes int
}

// queue holds what is not committed yet. An entry leaves it only after its commit.
type queue struct {
	wake    chan struct{}
	dropped atomic.Uint64

	mu        sync.Mutex
	closed    bool
	records   map[attempt]*entry
	bytes     int
	notes     []wire.Note
	noteBytes int
	cordons   map[CordonKey]*wire.Actor
	admitted  map[wire.Namespace]wire.Admission // the highest seen, dropped records included
	live      map[attempt]bool                  // stored as live; true once its Whole is stored too
}

func newQueue() *queue {
	return &queue{
		wake:     make(chan struct{}, 1),
		records:  map[attempt]*entry{},
		cordons:  map[CordonKey]*wire.Actor{},
		admitted: map[wire.Namespace]wire.Admission{},
		live:     map[attempt]bool{},
	}
}

func (q *queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *queue) put(record Record) {
	defer q.signal()
	e, key := &entry{Record: record}, attemptOf(&record.Delegation)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed || key.admission > maxAdmission {
		q.dropped.Add(1)
		return
	}
	q.admitted[key.namespace] = max(q.admitted[key.namespace], key.admission)
	wholeStored, storedLive := q.live[key]
	older, replaced := q.records[key], 0
	if older != nil {
		replaced = older.bytes
		if e.Whole == nil {
			e.Whole = older.Whole
		}
	}
	// A request never changes, so progress need not write a long prompt again.
	if e.Withheld || wholeStored && e.State.Live() {
		e.Whole = nil
	}
	e.bytes = recordBytes(&e.Record)
	if q.bytes-replaced+e.bytes > maxQueuedBytes || older == nil && len(q.records) >= maxQueuedRecords {
		q.dropped.Add(1)
		if e.State.Live() || older == nil && !storedLive {
			return
		}
		// Without its ending the row would read as running for ever, so that alone goes past the bounds.
		e.Record = Record{Detail: wire.Detail{Delegation: e.Delegation, Withheld: e.Withheld}}
		e.LedgerCut = e.Changes
		e.bytes = recordBytes(&e.Record)
	}
	q.records[key] = e
	q.bytes += e.bytes - replaced
}

// restore queues a record that recovery changed, whatever the bounds.
func (q *queue) restore(detail wire.Detail) {
	q.mu.Lock()
	defer q.mu.Unlock()
	e := &entry{Record: Record{Detail: detail}}
	e.bytes = recordBytes(&e.Record)
	q.records[attemptOf(&detail.Delegation)] = e
	q.bytes += e.bytes
}

func (q *queue) putNote(note wire.Note) {
	defer q.signal()
	share := 2
	if note.Kind == wire.EventAct {
		share = 1
	}
	size := noteBytes(&note)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed || len(q.notes) >= maxQueuedNotes/share || q.noteBytes+size > maxNoteBytes/share {
		q.dropped.Add(1)
		return
	}
	q.notes = append(q.notes, note)
	q.noteBytes += size
}

func (q *queue) putCordon(key CordonKey, actor *wire.Actor) {
	defer q.signal()
	if actor != nil {
		actor = new(*actor)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.cordons[key] = actor
}

func (q *queue) get(key attempt) *entry {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.records[key]
}

func (q *queue) length() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.records) + len(q.notes) + len(q.cordons)
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
}

// batch is a part of the queue that is committed as one.
type batch struct {
	records  []*entry
	notes    []wire.Note // the head of the queue's
	cordons  map[CordonKey]*wire.Actor
	admitted map[wire.Namespace]wire.Admission
}

func (q *queue) snapshot() batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	return batch{
		records:  slices.AppendSeq(make([]*entry, 0, len(q.records)), maps.Values(q.records)),
		notes:    slices.Clip(q.notes),
		cordons:  maps.Clone(q.cordons),
		admitted: maps.Clone(q.admitted),
	}
}

// committed removes what b wrote, except where something newer has taken its place.
func (q *queue) committed(b batch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range b.records {
		key := attemptOf(&e.Delegation)
		if q.records[key] == e {
			delete(q.records, key)
			q.bytes -= e.bytes
		}
		if !e.State.Live() {
			delete(q.live, key)
		} else if len(q.live) < maxTrackedLive {
			q.live[key] = q.live[key] || e.Whole != nil
		}
	}
	if len(b.notes) > 0 {
		for i := range b.notes {
			q.noteBytes -= noteBytes(&b.notes[i])
		}
		q.notes = slices.Clone(q.notes[len(b.notes):])
	}
	for key, actor := range b.cordons {
		if q.cordons[key] == actor {
			delete(q.cordons, key)
		}
	}
	for namespace, admission := range b.admitted {
		if q.admitted[namespace] == admission {
			delete(q.admitted, namespace)
		}
	}
}

// recordBytes estimates the memory that a record keeps alive.
func recordBytes(r *Record) int {
	const fixed, perItem = 1280, 96
	n := fixed + len(r.ID) + len(r.Prompt) + len(r.Result) + len(r.Error) + len(r.Output) + labelBytes(r.Target.Labels)
	n += perItem * (len(r.Plan) + len(r.Ledger) + len(r.Children) + len(r.Retries))
	for i := range r.Plan {
		n += len(r.Plan[i].Text)
	}
	for i := range r.Ledger {
		n += callBytes(&r.Ledger[i].ToolCall)
	}
	for i := range r.Acts {
		n += noteBytes(&r.Acts[i])
	}
	if r.Hold != nil {
		n += callBytes(&r.Hold.ToolCall) + len(r.Hold.Input)
	}
	if r.Whole != nil {
		n += len(r.Whole.Request.Prompt)
		if outcome := r.Whole.Outcome; outcome != nil {
			n += len(wire.Text(outcome.Result)) + len(wire.Text(outcome.Error))
		}
	}
	return n
}

func callBytes(call *wire.ToolCall) int {
	n := len(call.Title)
	for _, path := range call.Paths {
		n += len(path)
	}
	return n
}

func labelBytes(labels wire.Labels) (n int) {
	for key, value := range labels {
		n += len(key) + len(value)
	}
	return n
}

func noteBytes(note *wire.Note) int {
	const fixed = 256
	n := fixed + len(note.Text) + len(note.InstanceID)
	if note.Refusal != nil {
		n += len(note.Refusal.ID) + labelBytes(note.Refusal.Target.Labels)
	}
	if note.Act != nil {
		n += len(note.Act.Reason) + len(note.Act.Ref.ID)
	}
	return n
}
