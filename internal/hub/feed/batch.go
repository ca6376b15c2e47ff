package feed

import (
	"time"

	"inflight/model/wire"
)

// frameBytes is where a frame stops taking records; the last one may carry it past.
const frameBytes = 256 << 10

// member is a field of [wire.Changes].
type member uint8

const (
	status member = iota
	agents
	gone
	delegations
	notes
)

// key is what a record replaces. An agent and its removal share one.
type key struct {
	member member
	name   string
	number uint64
}

type record struct {
	key    key
	member member
	json   wire.Raw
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

// encodedChanges is [wire.Changes] with its records already encoded.
type encodedChanges struct {
	Now         wire.Time  `json:"now"`
	Status      wire.Raw   `json:"status,omitzero"`
	Agents      []wire.Raw `json:"agents,omitzero"`
	Gone        []wire.Raw `json:"gone,omitzero"`
	Delegations []wire.Raw `json:"delegations,omitzero"`
	Notes       []wire.Raw `json:"notes,omitzero"`
	Synced      bool       `json:"synced,omitzero"`
}

// pack makes one x/changes notification of records.
func pack(now time.Time, records []record, synced bool) []byte {
	changes := encodedChanges{Now: wire.At(now), Synced: synced}
	lists := [...]*[]wire.Raw{agents: &changes.Agents, gone: &changes.Gone, delegations: &changes.Delegations, notes: &changes.Notes}
	for _, r := range records {
		if r.member == status {
			changes.Status = r.json
		} else {
			*lists[r.member] = append(*lists[r.member], r.json)
		}
	}
	frame, _ := wire.EncodeNotification(wire.MethodChanges, changes) // every record is valid JSON
	return frame
}
