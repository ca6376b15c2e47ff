package wire

// The methods of v1.
const (
	MethodRegister   Method = "cp/register"        // Register → Registered
	MethodHeartbeat  Method = "cp/heartbeat"       // Heartbeat → OK
	MethodListAgents Method = "cp/list_agents"     // Empty → Roster
	MethodDelegate   Method = "cp/delegate"        // to the hub: Delegate → Admitted; to a worker: Assignment → OK
	MethodResult     Method = "cp/delegate_result" // Result → OK
	MethodCancel     Method = "cp/cancel"          // Cancel → OK
	MethodEvent      Method = "cp/event"           // Event, a notification
)

// Feature is an addition to v1 that a runtime declares, and is only then sent.
type Feature string

// The features that a runtime may declare.
const (
	FeatureReadiness Feature = "readiness"  // sends x/readiness
	FeatureProgress  Feature = "progress"   // sends x/progress, with a final report
	FeatureHold      Feature = "hold"       // takes x/decide
	FeatureProfile   Feature = "profile"    // takes Assignment.Profile
	FeatureLocation  Feature = "location"   // takes Assignment.Location
	FeatureInitiate  Feature = "initiate"   // takes Assignment.MayInitiate
	FeatureErrorKind Feature = "error_kind" // takes Result.ErrorKind
)

// Register is the first frame of every connection.
type Register struct {
	ProtocolVersion uint32     `json:"protocol_version"`
	Namespace       Namespace  `json:"namespace"`
	Name            AgentName  `json:"name"`
	Type            AgentType  `json:"type"`
	InstanceID      InstanceID `json:"instance_id"`
	Labels          Labels     `json:"labels,omitzero" wire:"default"`
	MaxSessions     *uint32    `json:"max_delegated_sessions,omitzero" wire:"default"` // absent means 1
	Features        []Feature  `json:"features,omitzero"`
}

// Registered acknowledges [Register].
type Registered struct {
	ProtocolVersion uint32 `json:"protocol_version"`
	HeartbeatSecs   uint64 `json:"heartbeat_interval_secs"`
	LeaseSecs       uint64 `json:"lease_expiry_secs"`
	MaxSessions     uint32 `json:"effective_max_delegated_sessions"`
}

// Heartbeat renews a lease.
type Heartbeat struct {
	InstanceID InstanceID `json:"instance_id"`
	Active     uint32     `json:"active_delegated_sessions,omitzero" wire:"default"`
}

// Roster lists a namespace's connections, oldest first.
type Roster struct {
	Namespace Namespace     `json:"namespace"`
	Agents    []RosterAgent `json:"agents"`
}

// RosterAgent is one connection.
type RosterAgent struct {
	Name AgentName `json:"name"`
	Type AgentType `json:"type"`
	Seat
}

// Seat is what the hub's roster and the socket's have in common.
type Seat struct {
	InstanceID  InstanceID `json:"instance_id"`
	Labels      Labels     `json:"labels"`
	Active      uint32     `json:"active_sessions"`
	MaxSessions uint32     `json:"max_delegated_sessions"`
}

// Delegate asks the hub to route work. v1 has only the id, target, prompt, deadline and parent.
type Delegate struct {
	DelegationID DelegationID `json:"delegation_id"`
	Request
	Deadline        Time          `json:"deadline"`
	ParentID        *DelegationID `json:"parent_delegation_id,omitzero"`
	ParentAdmission *Admission    `json:"parent_admission,omitzero"`
	RetryOf         Ref           `json:"retry_of,omitzero"`
	Key             SpawnKey      `json:"key,omitzero"`
	Resent          bool          `json:"resent,omitzero"` // it was sent before with this Key, and no answer came
	User            string        `json:"user,omitzero"`   // who wrote a follow-up; set by the runtime from the socket's peer
	Scheduling
}

// Admitted acknowledges [Delegate].
type Admitted struct {
	Attempt
	AssignedTo AgentID `json:"assigned_to"`   // empty while it is queued
	Boot       BootID  `json:"boot,omitzero"` // that it was admitted under; only with FeatureReattach
}

// Assignment is the work as a worker receives it.
type Assignment struct {
	Attempt
	Prompt   string    `json:"prompt"`
	Deadline Time      `json:"deadline"`
	From     AgentID   `json:"from"`
	Chain    []AgentID `json:"chain"`
	Placement
	Budget           // only with FeatureBudget
	MayInitiate bool `json:"may_initiate,omitzero"` // policy allows a child of this delegation

	// Only with FeatureReattach.
	Boot    BootID `json:"boot,omitzero"`     // that it was admitted under
	RunSecs uint64 `json:"run_secs,omitzero"` // for detached work, in place of Deadline: run time, which holds do not use up

	// Only with FeatureTalk.
	MayAsk  bool         `json:"may_ask,omitzero"` // an operator can be shown the agent's questions
	Follows Ref          `json:"follows,omitzero"`
	Resume  AgentSession `json:"resume,omitzero"` // the session of Follows
}

// Status is how a delegation ended.
type Status string

// The endings of v1.
const (
	Completed          Status = "completed"
	Failed             Status = "failed"
	Timeout            Status = "timeout"
	Cancelled          Status = "cancelled"
	TargetDisconnected Status = "target_disconnected"
)

// UnmarshalText refuses an ending that v1 does not have.
func (s *Status) UnmarshalText(text []byte) error {
	return parseEnum(s, text, "status", Completed, Failed, Timeout, Cancelled, TargetDisconnected)
}

// ErrorKind types a failure. The error's text starts with it too, for peers that get only the text.
type ErrorKind string

// The failures that happen before any agent starts.
const (
	ErrorAgentNotFound    ErrorKind = "agent_not_found"
	ErrorLocationNotFound ErrorKind = "location_not_found"
	ErrorPluginFailed     ErrorKind = "plugin_failed"
)

// Outcome is an ending with its text.
type Outcome struct {
	Status    Status    `json:"status"`
	Result    *string   `json:"result,omitzero"`
	Error     *string   `json:"error,omitzero"`
	ErrorKind ErrorKind `json:"error_kind,omitzero"`
}

// Result ends an attempt.
type Result struct {
	Attempt
	Outcome
}

// Cancel stops an attempt.
type Cancel struct {
	Attempt
	Reason string `json:"reason"`
}

// EventKind says which fields of an [Event] are set. Readers skip a kind that they do not know.
type EventKind string

// The events of v1.
const (
	EventRegistered   EventKind = "agent_registered"
	EventDeregistered EventKind = "agent_deregistered"
	EventRequested    EventKind = "delegation_requested"
	EventCompleted    EventKind = "delegation_completed"
	EventCancelled    EventKind = "delegation_cancelled"
)

// The reasons of [EventDeregistered].
const (
	ReasonDisconnect   = "disconnect"
	ReasonLeaseExpired = "lease_expired"
)

// Event is what a v1 observer is told.
type Event struct {
	Seq       uint64    `json:"seq"`
	At        Time      `json:"ts"`
	Namespace Namespace `json:"namespace"`
	Kind      EventKind `json:"event"`

	Agent      AgentID    `json:"agent,omitzero"`
	Type       AgentType  `json:"type,omitzero"`
	InstanceID InstanceID `json:"instance_id,omitzero"`
	Labels     Labels     `json:"labels,omitzero"` // never nil in EventRegistered

	DelegationID  *DelegationID `json:"delegation_id,omitzero"` // "" is a valid id
	Admission     Admission     `json:"admission,omitzero"`
	From          AgentID       `json:"from,omitzero"`
	To            AgentID       `json:"to,omitzero"`
	PromptExcerpt *string       `json:"prompt_excerpt,omitzero"`
	Deadline      Time          `json:"deadline,omitzero"`
	Chain         []AgentID     `json:"chain,omitzero"`
	Status        Status        `json:"status,omitzero"`
	ResultExcerpt *string       `json:"result_excerpt,omitzero"`
	Error         *string       `json:"error,omitzero"`
	By            AgentID       `json:"by,omitzero"`
	Reason        *string       `json:"reason,omitzero"`
}
