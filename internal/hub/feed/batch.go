package feed

import (
	"time"

	"inflight/model/wire"
)

// frameBytes is where a frame stops taking records; the last one may carry it past.
const frameBytes = 256 << 10

// envelopeBytes is room for what a frame holds besides its records.
const envelopeBytes = 256

// member is a field of [wire.Changes].
type member uint8

const (
	status member = iota
	agents
	gone
	delegations
	notes
)

var memberNames = [...]string{status: "status", agents: "agents", gone: "gone", delegations: "delegations", notes: "notes"}

// key is what a record replaces. An agent and its removal share one.
type key struct {
	member member
	name   string
	number uint64
}

type record struct {
	key    key
	member member
	json   []byte
}

// Batch is encoded records, at most one for each key.
type Batch struct{ records []record }

// Encode encodes the records of changes. Its Now and Synced are left for each frame to set.
func Encode(changes *wire.Changes) Batch {
	b := Batch{make([]record, 0, 1+len(changes.Agents)+len(changes.Gone)+len(changes.Delegations)+len(changes.Notes))}
	if changes.Status != nil {
		add(&b, key{member: status}, status, changes.Status)
	}
	for i := range changes.Agents {
		add(&b, agentKey(changes.Agents[i].AgentKey), agents, &changes.Agents[i])
	}
	for i, k := range changes.Gone {
		add(&b, agentKey(k), gone, &changes.Gone[i])
	}
	for i := range changes.Delegations {
		row := &changes.Delegations[i]
		add(&b, key{delegations, string(row.Boot), uint64(row.Admission)}, delegations, row)
	}
	for i := range changes.Notes {
		note := &changes.Notes[i]
		add(&b, key{notes, string(note.Boot), note.Seq}, notes, note)
	}
	return b
}

func agentKey(k wire.AgentKey) key { return key{agents, string(k.Name), uint64(k.Registration)} }

func add[T any](b *Batch, k key, m member, value *T) {
	json, _ := wire.Marshal(value) // every value was either read from JSON or made by the hub
	b.records = append(b.records, record{k, m, json})
}

// fitting returns how many of records go in the next frame.
func fitting(records []record) int {
	size := 0
	for i, r := range records {
		if size += len(r.json); size >= frameBytes {
			return i + 1
		}
	}
	return len(records)
}

// pack splices encoded records into one x/changes notification.
func pack(now time.Time, records []record, synced bool) []byte {
	size := envelopeBytes
	for _, r := range records {
		size += len(r.json) + len(",")
	}
	stamp, _ := wire.At(now).MarshalJSON()
	out := append(make([]byte, 0, size), `{"jsonrpc":"2.0","method":"`+wire.MethodChanges+`","params":{"now":`...)
	out = append(out, stamp...)
	for m := range member(len(memberNames)) {
		out = appendMember(out, m, records)
	}
	if synced {
		out = append(out, `,"synced":true`...)
	}
	return append(out, "}}"...)
}

func appendMember(out []byte, m member, records []record) []byte {
	open, end := `":[`, "]"
	if m == status {
		open, end = `":`, ""
	}
	started := false
	for i := range records {
		if records[i].member != m {
			continue
		}
		if out = append(out, ','); !started {
			out, started = append(append(append(out, '"'), memberNames[m]...), open...), true
		}
		out = append(out, records[i].json...)
	}
	if started {
		out = append(out, end...)
	}
	return out
}
