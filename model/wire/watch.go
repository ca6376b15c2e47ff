package wire

// The additions that read the hub's state.
const (
	MethodWatch    Method = "x/watch"    // Empty → Watching, then x/changes in place of cp/event
	MethodChanges  Method = "x/changes"  // Changes, a notification
	MethodDescribe Method = "x/describe" // Ref → Detail; admission 0 means the id's latest attempt
	MethodHistory  Method = "x/history"  // HistoryQuery → HistoryPage
)

// Watching opens a watch. The snapshot follows it, as [Changes].
type Watching struct {
	Boot      BootID    `json:"boot"`
	Namespace Namespace `json:"namespace"`
	Version   string    `json:"version,omitzero"`
	Now       Time      `json:"now"`
}

// HubStatus holds the hub's thresholds and health. Both change while it runs.
type HubStatus struct {
	StuckAfterSecs  uint64        `json:"stuck_after_secs"`
	HeartbeatSecs   uint64        `json:"heartbeat_interval_secs"`
	LeaseSecs       uint64        `json:"lease_expiry_secs"`
	MaxDeadlineSecs uint64        `json:"max_deadline_secs"`
	MaxPromptBytes  int           `json:"max_prompt_bytes"`
	MetadataOnly    bool          `json:"metadata_only,omitzero"`
	Draining        bool          `json:"draining,omitzero"`
	ConfigError     string        `json:"config_error,omitzero"` // the last edit was refused
	NotifyError     string        `json:"notify_error,omitzero"` // why notifications are not getting through
	History         HistoryHealth `json:"history,omitzero"`

	ReattachSecs        uint64 `json:"reattach_secs,omitzero"`
	MaxQueued           int    `json:"max_queued_delegations,omitzero"` // 0: this hub has no queue, and cannot detach
	DefaultDeadlineSecs uint64 `json:"default_deadline_secs,omitzero"`  // what the form and `inflight spawn` start from
}

// HistoryHealth says whether the hub's history is being written.
type HistoryHealth struct {
	Persistent bool   `json:"persistent,omitzero"`
	Error      string `json:"error,omitzero"`
	Dropped    uint64 `json:"dropped,omitzero"`

	// Set when the store is PostgreSQL, which standby hubs may share. While Error is set, such a
	// hub waits for its store, and does not go on without it.
	ActiveHub   string `json:"active_hub,omitzero"` // this hub, as host:port
	ActiveSince Time   `json:"active_since,omitzero"`
}

// Changes carries whole records, each replacing the one with its key. The frames from the
// start of a watch up to the one with Synced are the snapshot.
type Changes struct {
	Now         Time         `json:"now"`
	Status      *HubStatus   `json:"status,omitzero"` // in the first frame, and when it changes
	Agents      []Agent      `json:"agents,omitzero"`
	Gone        []AgentKey   `json:"gone,omitzero"`
	Delegations []Delegation `json:"delegations,omitzero"`
	Notes       []Note       `json:"notes,omitzero"`
	Synced      bool         `json:"synced,omitzero"`
}

// AgentKey names an agent's row. Registration 0 stands for an identity with no connection.
type AgentKey struct {
	Name         AgentName    `json:"name"`
	Registration Registration `json:"registration"`
}

// Agent is one connection, or one configured identity that has none.
type Agent struct {
	AgentKey
	Type AgentType `json:"type"`
	Seat
	Online        bool       `json:"online"`
	Since         Time       `json:"since,omitzero"` // when it connected, or was last seen
	LastHeartbeat Time       `json:"last_heartbeat,omitzero"`
	Features      []Feature  `json:"features,omitzero"`
	Operator      bool       `json:"operator,omitzero"`
	Cordon        *Actor     `json:"cordon,omitzero"`
	Readiness     *Readiness `json:"readiness,omitzero"` // nil: not reported
}

// State is where a delegation stands: live, one of the five [Status] endings, or lost.
type State string

// The states of a delegation.
const (
	StateWaiting      State = "waiting"
	StateRunning      State = "running"
	StateHeld         State = "held"
	StateCompleted          = State(Completed)
	StateFailed             = State(Failed)
	StateTimeout            = State(Timeout)
	StateCancelled          = State(Cancelled)
	StateDisconnected       = State(TargetDisconnected)
	StateLost         State = "lost" // over, with an unknown outcome
)

// Live reports whether the delegation has yet to end.
func (s State) Live() bool { return s == StateWaiting || s == StateRunning || s == StateHeld }

// Stop says whether work that the hub told to stop has really stopped.
type Stop string

// The states of a stop.
const (
	StopRequested   Stop = "requested"
	StopConfirmed   Stop = "confirmed"
	StopUnconfirmed Stop = "unconfirmed"
)

// Delegation is the row of one attempt. Its texts are headlines; times are on the hub's clock.
type Delegation struct {
	Ref
	Namespace    Namespace    `json:"namespace"`
	From         AgentID      `json:"from"`
	To           AgentID      `json:"to"`
	State        State        `json:"state"`
	FromInstance InstanceID   `json:"from_instance,omitzero"`
	ToInstance   InstanceID   `json:"to_instance,omitzero"`
	ServedBy     Registration `json:"served_by,omitzero"`
	Started      Time         `json:"started,omitzero"`
	Deadline     Time         `json:"deadline,omitzero"`
	Ended        Time         `json:"ended,omitzero"`
	Chain        []AgentID    `json:"chain,omitzero"`
	Parent       Ref          `json:"parent,omitzero"`
	RetryOf      Ref          `json:"retry_of,omitzero"`

	Target       Target `json:"target,omitzero"`
	DeadlineSecs uint64 `json:"deadline_secs,omitzero"`
	Placement
	Budget                  // the request's; Limit is the one in force
	Fingerprint Fingerprint `json:"fingerprint,omitzero"`
	Summary     string      `json:"summary,omitzero"` // of the prompt
	Durability
	Talk

	Activity
	Changes int       `json:"changes,omitzero"` // ledger entries, cut ones included
	Request RequestID `json:"request,omitzero"` // while held
	Asks    string    `json:"asks,omitzero"`    // while held

	ChildCosts []Money `json:"child_costs,omitzero"` // of its descendants, live and ended; Usage leaves them out
	Overlap    Overlap `json:"overlap,omitzero"`

	Conclusion  string    `json:"conclusion,omitzero"` // of the result, error or reason
	ErrorKind   ErrorKind `json:"error_kind,omitzero"`
	CancelledBy Actor     `json:"cancelled_by,omitzero"`
	Stop        Stop      `json:"stop,omitzero"`
}

// Detail is a row with its excerpts and its ledger.
type Detail struct {
	Delegation
	Prompt      string `json:"prompt,omitzero"`
	PromptBytes int    `json:"prompt_bytes,omitzero"` // of the whole prompt
	Result      string `json:"result,omitzero"`
	Error       string `json:"error,omitzero"`
	Progress
	Children []Ref     `json:"children,omitzero"` // live descendants, which an operator's cancel ends too
	Retries  []Ref     `json:"retries,omitzero"`
	Acts     []Note    `json:"acts,omitzero"`
	Messages []Message `json:"messages,omitzero"` // the latest, oldest first
	Withheld bool      `json:"withheld,omitzero"` // metadata_only removed the texts
}

// The kinds of [Note] beside [EventRegistered] and [EventDeregistered].
const (
	EventRefused   EventKind = "delegation_refused"
	EventReadiness EventKind = "readiness_changed"
	EventAct       EventKind = "operator_act"
)

// Note is something that happened and is not a row. Boot and Seq identify it.
type Note struct {
	Boot       BootID     `json:"boot"`
	Seq        uint64     `json:"seq"`
	At         Time       `json:"ts"`
	Namespace  Namespace  `json:"namespace"`
	Kind       EventKind  `json:"event"`
	Agent      AgentID    `json:"agent"` // who came, left, changed, was refused or acted
	InstanceID InstanceID `json:"instance_id,omitzero"`
	Text       string     `json:"text,omitzero"` // the reason, the new state or the refusal
	Refusal    *Refusal   `json:"refusal,omitzero"`
	Act        *Act       `json:"act,omitzero"`
	Addressed  Addressed  `json:"addressed,omitzero"`
	TooLate    bool       `json:"too_late,omitzero"` // Act was a decision, and the agent had withdrawn its request
}

// Refusal is a cp/delegate that the hub did not admit.
type Refusal struct {
	ID     DelegationID `json:"id"`
	Target Target       `json:"target"`
	Code   Code         `json:"code"`
}
