package wire

// FeatureReattach declares that the runtime calls x/reattach before anything else, and keeps its
// work when a connection drops. The hub assigns it nothing until that call.
const FeatureReattach Feature = "reattach"

// SpawnKey is random for each spawn. A request that is sent again with its key is admitted once.
type SpawnKey string

// Scheduling says whom work belongs to, and whether it may wait for a slot.
type Scheduling struct {
	Detached bool `json:"detached,omitzero"` // it belongs to the namespace, may queue, and its deadline is a length of run time
	Queue    bool `json:"queue,omitzero"`    // attached work waits for a slot, in place of being refused
}

// Priority orders the queue: higher first, and then older first.
type Priority int32

// Durability is the part of a row that says how it stands with the queue and with dropped links.
type Durability struct {
	Detached bool     `json:"detached,omitzero"`
	Priority Priority `json:"priority,omitzero"`

	Queued      bool `json:"queued,omitzero"`       // it is waiting, and has no worker yet
	QueuedUntil Time `json:"queued_until,omitzero"` // while queued: when it gives up
	Assigned    Time `json:"assigned,omitzero"`     // when it left the queue; zero if it never queued

	// Set while that runtime's link is down: when its grace ends. After a cancel, the worker's is
	// also the time by which the agent stops regardless.
	WorkerAwayUntil    Time `json:"worker_away_until,omitzero"`
	InitiatorAwayUntil Time `json:"initiator_away_until,omitzero"`
}

// EventGap is the kind of [Note] that records a time during which the store could not be written.
const EventGap EventKind = "history_gap"

// The error codes that only a socket gives.
const (
	CodeNotSent        Code = -32022 // the runtime has no link to its hub, and nothing was done
	CodeOutcomeUnknown Code = -32023 // it was sent, and the link dropped before the answer
)
