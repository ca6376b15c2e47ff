package work

import (
	"slices"
	"time"

	"inflight/model/wire"
)

// maxLazyRecords is how many records of mere progress one batch takes, so that a cancel never
// waits long behind them.
const maxLazyRecords = 64

// urgency says how soon a change must be committed.
type urgency uint8

const (
	saved    urgency = iota
	lazily           // within a second or so: the worker can report it again
	urgently         // before any frame that was decided after it
)

// storage tracks what the store has of an entry, and what has yet to be written.
type storage struct {
	unsaved      urgency
	wholeUnsaved bool
	writing      bool // it is in the batch that is being committed
	storedOpen   bool // the store has it, or may have it, as not settled
	promised     promise
}

// promise marks an admission or an assignment that is valid only if it is stored, as for detached and
// queued work. If its commit fails it is undone, and no peer is told of it.
type promise uint8

const (
	noPromise promise = iota
	promisedAssignment
	promisedAdmission
)

// step is how far an attempt has come, in the terms that a crash must not be seen to undo.
type step uint8

const (
	stepNone step = iota
	stepQueued
	stepAssigned
	stepEnded
)

func (r *Record) step() step {
	switch {
	case !r.State.Live():
		return stepEnded
	case r.Queued:
		return stepQueued
	}
	return stepAssigned
}

// AwaitsCommit reports whether a record shows an admission, an assignment or an ending that a crash
// would still undo. Watchers should not see it until that is committed.
func (m *Machine) AwaitsCommit(r *Record) bool {
	e := m.attempts[r.Admission]
	return m.Durable() && e != nil && e.committedStep != e.step()
}

// journal holds the changes and the frames that wait for a commit.
type journal struct {
	urgent, lazy []*entry
	lazyDue      int  // how many of lazy the next batches should take
	hostUrgent   bool // the host has a change of its own that frames must wait for
	waiting      []Outgoing
	ready        []Outgoing
	bytes        int // of urgent and waiting
	writing      *Batch

	fault   string // why commits fail
	dropped uint64
}

// Batch is the records of one commit.
type Batch struct {
	Records   []Record // Whole is nil where the stored one is current
	Admission wire.Admission

	entries  []*entry
	before   []storage
	messages []Outgoing
	bytes    int
	urgent   bool
}

// changed follows every change to a record. It is the one way to watchers and the store, so
// metadata_only is enforced here.
func (m *Machine) changed(e *entry, when urgency) {
	if m.rules.MetadataOnly {
		e.Withhold()
	}
	m.Host.Changed(e.Record)
	m.markUnsaved(e, when)
}

func (m *Machine) markUnsaved(e *entry, when urgency) {
	if !m.Stored || e.unsaved >= when {
		return
	}
	j := &m.journal
	e.unsaved = when
	if when == lazily {
		j.lazy = append(j.lazy, e)
		return
	}
	j.urgent = append(j.urgent, e)
	j.bytes += e.wholeBytes()
}

// CommitFirst makes the frames that follow wait for the next commit, which has a change of the host's own.
func (m *Machine) CommitFirst() { m.journal.hostUrgent = m.Stored }

// Durable reports whether what is decided now will be stored.
func (m *Machine) Durable() bool { return m.Stored && m.journal.fault == "" }

// Fault returns why commits fail, or "".
func (m *Machine) Fault() string { return m.journal.fault }

// Dropped counts the endings that left memory while commits failed, and so were never stored.
func (m *Machine) Dropped() uint64 { return m.journal.dropped }

// Uncommitted reports whether frames have to wait for a commit.
func (m *Machine) Uncommitted() bool {
	j := &m.journal
	return m.Durable() && (len(j.urgent) > 0 || j.hostUrgent || j.writing != nil && j.writing.urgent)
}

// CommitDue reports whether [Machine.NextBatch] has something that should not wait.
func (m *Machine) CommitDue() bool {
	j := &m.journal
	return m.Durable() && (len(j.urgent) > 0 || j.hostUrgent || j.lazyDue > 0)
}

// Backlog estimates the bytes that wait for a commit. The host bounds it by slowing its senders.
func (m *Machine) Backlog() int {
	switch j := &m.journal; {
	case !m.Durable():
		return 0
	case j.writing != nil:
		return j.bytes + j.writing.bytes
	default:
		return j.bytes
	}
}

// SaveProgress makes the changes that could wait due as well.
func (m *Machine) SaveProgress() { m.journal.lazyDue = len(m.journal.lazy) }

// ProgressDue reports whether any of those is left.
func (m *Machine) ProgressDue() bool { return m.journal.lazyDue > 0 }

// NextBatch returns the changes that are due, which may be none. The host must pass it to
// [Machine.Committed] or [Machine.Failed] before it asks for another.
func (m *Machine) NextBatch() *Batch {
	j := &m.journal
	b := &Batch{Admission: m.Admission, messages: j.waiting, bytes: j.bytes, urgent: len(j.urgent) > 0 || j.hostUrgent}
	for _, e := range j.urgent {
		b.take(e)
	}
	if j.fault != "" { // the store is whole again only once it has everything
		m.SaveProgress()
	}
	for taken := 0; j.lazyDue > 0 && (taken < maxLazyRecords || j.fault != ""); j.lazyDue-- {
		if b.take(j.lazy[0]) {
			taken++
		}
		j.lazy[0], j.lazy = nil, j.lazy[1:]
	}
	j.urgent, j.waiting, j.bytes, j.hostUrgent, j.writing = nil, nil, 0, false, b
	return b
}

func (b *Batch) take(e *entry) (taken bool) {
	if e.unsaved == saved {
		return false
	}
	record := *e.Record
	if !e.wholeUnsaved || e.Withheld {
		record.Whole = nil
	}
	if e.Withheld {
		record.withholdCustody()
	}
	b.Records, b.entries, b.before = append(b.Records, record), append(b.entries, e), append(b.before, e.storage)
	e.storage = storage{writing: true, storedOpen: e.storedOpen || !record.Settled()}
	return true
}

// Committed frees the frames that waited for the batch.
func (m *Machine) Committed(now time.Time, b *Batch) {
	defer m.begin(now)()
	j := &m.journal
	j.writing, j.ready = nil, append(j.ready, b.messages...)
	if j.fault != "" {
		j.fault, m.queue.rescan = "", true
	}
	for i, e := range b.entries {
		e.writing, e.storedOpen, e.committedStep = false, !b.Records[i].Settled(), b.Records[i].step()
		m.forgetIfUnneeded(e)
	}
}

// Failed keeps the batch's changes for a later one, takes back what was promised on the strength
// of the store, and lets every other frame go.
func (m *Machine) Failed(now time.Time, b *Batch, cause string) {
	defer m.begin(now)()
	j := &m.journal
	j.writing, j.fault = nil, cause
	for i, e := range b.entries {
		before := b.before[i]
		e.writing, e.storedOpen = false, before.storedOpen
		e.wholeUnsaved, e.promised = e.wholeUnsaved || before.wholeUnsaved, max(e.promised, before.promised)
		m.markUnsaved(e, before.unsaved)
	}
	for _, message := range slices.Concat(b.messages, j.waiting) {
		if message = m.unstored(message); message.Frame != nil {
			j.ready = append(j.ready, message)
		}
	}
	j.waiting = nil
	for _, e := range slices.Clone(j.urgent) {
		m.breakPromise(e)
	}
	for _, e := range b.entries {
		m.forgetIfUnneeded(e)
	}
}

// breakPromise undoes a step of which no peer has yet been told.
func (m *Machine) breakPromise(e *entry) {
	promised := e.promised
	e.promised = noPromise
	switch {
	case promised == promisedAdmission:
		m.forgetKey(e)
		e.Custody.Key = ""
		m.end(e, Ending{Outcome: wire.Outcome{Status: wire.Failed, Error: new(textNotStored)}, neverArrived: true})
	case promised == promisedAssignment && e.State.Live():
		m.requeue(e)
	}
}

// mustKeepForStore reports whether an ending has to stay in memory until it is committed. While
// commits fail that holds only for one that the store has as open, which a restart would revive.
func (m *Machine) mustKeepForStore(e *entry) bool {
	return e.writing || e.unsaved != saved && (m.Durable() || e.storedOpen)
}

func (m *Machine) giveUpStoring(e *entry) {
	if e.unsaved != saved {
		e.unsaved, e.Whole, e.outcome = saved, nil, nil
		m.journal.dropped++
	}
}
