package work

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"inflight/model/wire"
)

// entry is a record, and what ties it to the peers and the queue of this run of the hub.
type entry struct {
	*Record
	outcome *wire.Outcome // uncut, also when Whole is not at hand

	initiator *Peer // while it is live, or its ending waits for the initiator's return; detached work may have none
	worker    *Peer // from its assignment until the final report is no longer awaited
	line      *line // while it is queued
	lineIndex int

	spareUntil time.Time // its deadline is not enforced before this
	quietSince time.Time // while the final report is awaited
	keptBytes  int       // its share of the recent endings, while it is among them

	childCostsSentTo *Peer // the connection that has had ChildCosts as they are now

	committedStep step
	storage
}

type entrySet map[*entry]struct{}

func (s *entrySet) add(e *entry) {
	if *s == nil {
		*s = entrySet{}
	}
	(*s)[e] = struct{}{}
}

// ordered returns a copy, oldest admission first.
func (s entrySet) ordered() []*entry { return slices.SortedFunc(maps.Keys(s), byAdmission) }

func byAdmission(a, b *entry) int { return cmp.Compare(a.Admission, b.Admission) }

// liveWhere returns the live entries that match, oldest admission first.
func (m *Machine) liveWhere(matches func(*entry) bool) (found []*entry) {
	for _, e := range m.live {
		if matches(e) {
			found = append(found, e)
		}
	}
	slices.SortFunc(found, byAdmission)
	return found
}

// spawnKey scopes a key to its initiator, so that no peer can reach another's work with one.
type spawnKey struct {
	from wire.AgentID
	key  wire.SpawnKey
}

// remember makes an entry findable.
func (m *Machine) remember(e *entry) {
	m.attempts[e.Admission] = e
	if e.Custody.Key != "" {
		m.byKey[spawnKey{e.From, e.Custody.Key}] = e
	}
	if !e.State.Live() {
		return
	}
	m.live[e.ID] = e
	for _, ancestor := range e.Custody.Ancestors {
		set := m.descendants[ancestor]
		set.add(e)
		m.descendants[ancestor] = set
	}
}

// recent is a namespace's latest endings, oldest first, within a count and a byte budget.
type recent struct {
	entries   []*entry
	bytes     int
	recovered int // rows from earlier runs, which raise the count so that every lost one is shown
}

// keep adds an ended entry to the recent ones, or weighs it again if it is among them.
func (m *Machine) keep(e *entry) {
	r := &m.recent
	if e.keptBytes == 0 {
		r.entries = append(r.entries, e)
	}
	size := e.size()
	r.bytes, e.keptBytes = r.bytes+size-e.keptBytes, size
	for len(r.entries) > max(MaxRecent, r.recovered) || r.bytes > maxRecentBytes {
		oldest := r.entries[0]
		r.entries[0], r.entries = nil, r.entries[1:]
		r.bytes, oldest.keptBytes = r.bytes-oldest.keptBytes, 0
		m.forgetIfUnneeded(oldest)
	}
}

// forgetIfUnneeded lets go of an ending once it is not recent, and no peer or commit needs it.
func (m *Machine) forgetIfUnneeded(e *entry) {
	if e.State.Live() || e.keptBytes > 0 || e.initiator != nil || m.attempts[e.Admission] != e || m.mustKeepForStore(e) {
		return
	}
	if e.worker != nil {
		e.Whole, e.outcome = nil, nil
		return
	}
	m.giveUpStoring(e)
	delete(m.attempts, e.Admission)
	m.forgetKey(e)
}

func (m *Machine) forgetKey(e *entry) {
	if key := (spawnKey{e.From, e.Custody.Key}); m.byKey[key] == e {
		delete(m.byKey, key)
	}
}

// size estimates the memory that an entry holds.
func (e *entry) size() int {
	const fixed = 1500
	size := fixed + len(e.Prompt) + len(e.Result) + len(e.Error) + len(e.Output) + e.wholeBytes()
	for i := range e.Messages {
		size += len(e.Messages[i].Text)
	}
	for i := range e.Ledger {
		size += ToolCallBytes(e.Ledger[i].ToolCall)
	}
	return size + len(e.Plan)*wire.MaxLineBytes
}

func (e *entry) wholeBytes() (size int) {
	if e.Whole != nil {
		size = len(e.Whole.Request.Prompt)
	}
	if e.outcome != nil {
		size += len(wire.Text(e.outcome.Result)) + len(wire.Text(e.outcome.Error))
	}
	return size
}

// ToolCallBytes estimates the memory that a ledger's entry holds.
func ToolCallBytes(call wire.ToolCall) int {
	const fixed = 128
	size := fixed + len(call.Title)
	for _, path := range call.Paths {
		size += len(path) + 16
	}
	return size
}

// appendKeepingLast returns a new slice, since readers may hold the old one.
func appendKeepingLast[T any](items []T, item T, count int) []T {
	return slices.Concat(items[max(len(items)-count+1, 0):], []T{item})
}
