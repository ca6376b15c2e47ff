// Package peerwire defines the frames that only our own hub and runtimes exchange. They follow the
// rules of [wire] and are encoded by it. They are not in it because no outside Go program needs them,
// and what a public package exports is promised.
package peerwire

import "inflight/model/wire"

// The methods, with who calls whom.
const (
	MethodReattach   wire.Method = "x/reattach"    // runtime → hub: Reattach → Reattached
	MethodLeave      wire.Method = "x/leave"       // runtime → hub: wire.Empty → wire.OK; its work ends now, with no grace
	MethodTranscribe wire.Method = "x/transcribe"  // worker → hub: EntryBatch → EntryReceipt
	MethodTranscript wire.Method = "x/transcript"  // primary → hub: wire.TranscriptQuery → wire.TranscriptPage
	MethodSend       wire.Method = "x/send"        // primary → hub: wire.Send → wire.Sent; a hub that offers it takes follow-ups and answers too
	MethodMessage    wire.Method = "x/message"     // hub → worker: Forwarded → wire.OK
	MethodChildCosts wire.Method = "x/child_costs" // hub → worker: ChildCosts → wire.OK
)

// MaxWaitingMessages is how many messages one attempt may have that its agent has yet to be given.
const MaxWaitingMessages = 8

type (
	// InstanceSecret is random for each start of a runtime. It proves that a new connection comes
	// from the process that owns the work.
	InstanceSecret string
	// StoreID names the database that a hub keeps its work in.
	StoreID string
	// Epoch rises each time that a hub takes a store over.
	Epoch uint64
)

// Reattach lists what a runtime holds. On its first connection both lists are empty.
type Reattach struct {
	Secret   InstanceSecret `json:"secret"`
	Serving  []wire.Ref     `json:"serving,omitzero"`  // assigned to it, and the hub has yet to take the final report
	Awaiting []wire.Ref     `json:"awaiting,omitzero"` // spawned by it, and it has yet to see the ending
	// An earlier process of the same identity that is known to have died. If it is away, its grace ends now.
	Succeeds wire.InstanceID `json:"succeeds,omitzero"`
}

// Reattached answers [Reattach]. Stored cancels, decisions and results follow it, ahead of any assignment.
type Reattached struct {
	GraceSecs uint64     `json:"reattach_secs"`    // 0: work ends with the connection
	Unknown   []wire.Ref `json:"unknown,omitzero"` // the hub has no record of these: stop them, and never mention them again
	Store     StoreID    `json:"store,omitzero"`
	Epoch     Epoch      `json:"epoch,omitzero"`
}

// EntryBatch is the next entries of a worker's transcript. A hub that has fewer than After takes
// none of them, and its receipt says where to start again.
type EntryBatch struct {
	Ref     wire.Ref     `json:"ref"`
	After   wire.Seq     `json:"after"`
	Entries []wire.Entry `json:"entries"` // ascending; a gap is a cut that the worker had to make
}

// EntryReceipt says how much of a transcript the hub has.
type EntryReceipt struct {
	Received      wire.Seq `json:"received"`
	Stored        wire.Seq `json:"stored"`          // the worker may forget the entries up to here
	MaxFrameBytes int      `json:"max_frame_bytes"` // the hub's limit; a worker's first batch on a connection is empty, to learn it
}

// Forwarded is an operator's message as a worker receives it. One whose number it has seen is a repeat.
type Forwarded struct {
	wire.Attempt
	Message wire.MessageID `json:"message"`
	Text    string         `json:"text"`
	Actor   wire.Actor     `json:"actor"`
}

// ChildCosts is what an attempt's descendants, live and ended, have reported, once for each
// currency. Each replaces the last.
type ChildCosts struct {
	wire.Attempt
	Costs []wire.Money `json:"costs"`
}
