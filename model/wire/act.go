package wire

// The additions that a primary calls for an operator.
const (
	MethodAct    Method = "x/act"    // Act → Acted
	MethodRecall Method = "x/recall" // Ref → Whole
)

// ActKind is what an operator does.
type ActKind string

// The acts of an operator.
const (
	ActCancel   ActKind = "cancel"
	ActApprove  ActKind = "approve"
	ActDeny     ActKind = "deny"
	ActCordon   ActKind = "cordon"
	ActUncordon ActKind = "uncordon"
)

// UnmarshalText refuses an act that does not exist.
func (k *ActKind) UnmarshalText(text []byte) error {
	return parseEnum(k, text, "act", ActCancel, ActApprove, ActDeny, ActCordon, ActUncordon)
}

// Act names its exact target; the hub refuses it when any part no longer matches.
type Act struct {
	Kind       ActKind    `json:"act"`
	Ref        Ref        `json:"ref,omitzero"`         // cancel, approve, deny
	Request    RequestID  `json:"request,omitzero"`     // approve, deny
	Agent      AgentName  `json:"agent,omitzero"`       // cordon, uncordon
	InstanceID InstanceID `json:"instance_id,omitzero"` // narrows Agent to one instance
	Answer     *Answer    `json:"answer,omitzero"`      // approve, when the request is a question
	Reason     string     `json:"reason,omitzero"`
	User       string     `json:"user,omitzero"`    // set by the runtime from the socket's peer
	DryRun     bool       `json:"dry_run,omitzero"` // check everything, change nothing
}

// Acted acknowledges an [Act].
type Acted struct {
	Children []Ref `json:"children,omitzero"` // cancelled with it
	// Set when the worker is away: the act is stored for its return, and by then the agent stops regardless.
	StoredUntil Time `json:"stored_until,omitzero"`
}

// Actor says who did something, and why.
type Actor struct {
	By     AgentID `json:"by"`
	User   string  `json:"user,omitzero"`
	Reason string  `json:"reason,omitzero"`
	At     Time    `json:"at,omitzero"`
}

// Whole is a delegation's uncut text. Only its initiator and operators may read it.
type Whole struct {
	Request Request  `json:"request"`
	Outcome *Outcome `json:"outcome,omitzero"` // nil while it runs
	Hold    *Hold    `json:"hold,omitzero"`    // while it is held; an observer gets only an excerpt of a long one
}
