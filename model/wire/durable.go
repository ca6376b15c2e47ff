package wire

// The additions that let work outlive a connection.
const (
	MethodReattach Method = "x/reattach" // runtime → hub: Reattach → Reattached
	MethodLeave    Method = "x/leave"    // runtime → hub: Empty → OK; its work ends now, with no grace
)

// FeatureReattach declares that the runtime calls x/reattach before anything else, and keeps its
// work when a connection drops. The hub assigns it nothing until that call.
const FeatureReattach Feature = "reattach"

type (
	// InstanceSecret is random for each start of a runtime. It proves that a new connection comes
	// from the process that owns the work.
	InstanceSecret string
	// SpawnKey is random for each spawn. A request that is sent again with its key is admitted once.
	SpawnKey string
	// StoreID names the database that a hub keeps its work in.
	StoreID string
	// Epoch rises each time that a hub takes a store over.
	Epoch uint64
)

// Reattach lists what a runtime holds. On its first connection both lists are empty.
type Reattach struct {
	Secret   InstanceSecret `json:"secret"`
	Serving  []Ref          `json:"serving,omitzero"`  // assigned to it, and the hub has yet to take the final report
	Awaiting []Ref          `json:"awaiting,omitzero"` // spawned by it, and it has yet to see the ending
	// An earlier process of the same identity that is known to have died. If it is away, its grace ends now.
	Succeeds InstanceID `json:"succeeds,omitzero"`
}

// Reattached answers [Reattach]. Stored cancels, decisions and results follow it, ahead of any assignment.
type Reattached struct {
	GraceSecs uint64  `json:"reattach_secs"`    // 0: work ends with the connection
	Unknown   []Ref   `json:"unknown,omitzero"` // the hub has no record of these: stop them, and never mention them again
	Store     StoreID `json:"store,omitzero"`
	Epoch     Epoch   `json:"epoch,omitzero"`
}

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
