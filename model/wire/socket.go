package wire

// Handle is a runtime's secret name for a delegation that it spawned.
type Handle string

// Token is the credential of an agent that a worker started, valid while its delegation runs.
type Token string

// The ops of the local socket: v1's five, then the additions.
const (
	OpSpawn      Method = "spawn"
	OpAwait      Method = "await"
	OpCheck      Method = "check"
	OpCancel     Method = "cancel"
	OpListAgents Method = "list_agents"

	OpDiscover     Method = "discover"
	OpInfo         Method = "info"
	OpAct          Method = "act"
	OpRecall       Method = "recall"
	OpPluginAdd    Method = "plugin_add"
	OpPluginRemove Method = "plugin_remove"
	OpPluginReload Method = "plugin_reload"
)

// SocketRequest is one line to a runtime: one of the types named …Op.
type SocketRequest interface{ Op() Method }

// Caller holds the additions that v1's ops accept.
type Caller struct {
	Token    Token `json:"token,omitzero"`
	Extended bool  `json:"extended,omitzero"` // the reply may carry ref and error_kind
}

type (
	// SpawnOp starts a delegation. Its DeadlineSecs is required. → [SpawnedReply]
	SpawnOp struct {
		DelegationID DelegationID `json:"delegation_id"`
		Request
		Parent  *Handle `json:"parent,omitzero"`
		RetryOf Ref     `json:"retry_of,omitzero"`
		User    string  `json:"user,omitzero"` // set by the runtime from the socket's peer
		Scheduling
		Caller
	}
	// AwaitOp waits for the ending. → [TerminalReply]
	AwaitOp struct {
		Handle Handle `json:"handle"`
		Caller
	}
	// CheckOp asks without waiting. → [RunningReply], [TerminalReply]
	CheckOp struct {
		Handle Handle `json:"handle"`
		Caller
	}
	// CancelOp stops a delegation. → [CancelledReply]
	CancelOp struct {
		Handle Handle `json:"handle"`
		Reason string `json:"reason"`
		Caller
	}
	// ListAgentsOp asks for the roster. → [AgentsReply]
	ListAgentsOp struct{ Caller }
	// DiscoverOp asks for the socket's OpenRPC document. → [DocumentReply]
	DiscoverOp struct{}
	// InfoOp asks who the runtime is. → [InfoReply]
	InfoOp struct{}
	// ActOp performs an operator's act. → [ActedReply]
	ActOp struct{ Act }
	// RecallOp asks for a delegation's uncut text. → [WholeReply]
	RecallOp struct {
		Ref Ref `json:"ref"`
	}
	// PluginAddOp adds or replaces a run-time plugin. → [RevisionReply]
	PluginAddOp struct{ PluginSpec }
	// PluginRemoveOp removes a plugin. → [RevisionReply]
	PluginRemoveOp struct {
		Name PluginName `json:"name"`
	}
	// PluginReloadOp runs every plugin again. → [RevisionReply]
	PluginReloadOp struct{}
)

// PluginSpec says how to run a plugin, on the socket and in a runtime's file.
type PluginSpec struct {
	Name        PluginName `json:"name" toml:"name"`
	Kind        PluginKind `json:"kind,omitzero" toml:"kind"` // empty means exec
	Command     string     `json:"command" toml:"command"`
	Args        []string   `json:"args,omitzero" toml:"args"`
	TimeoutSecs uint64     `json:"timeout_secs,omitzero" toml:"timeout_secs"` // 0 means 60
	Optional    bool       `json:"optional,omitzero" toml:"optional"`
}

// ReplyKind tags a line from a runtime.
type ReplyKind string

// SocketReply is one line from a runtime: one of the types named …Reply.
type SocketReply interface{ Kind() ReplyKind }

type (
	// SpawnedReply follows the hub's acknowledgement.
	SpawnedReply struct {
		Handle     Handle  `json:"handle"`
		AssignedTo AgentID `json:"assigned_to"`
		Ref        Ref     `json:"ref,omitzero"`
	}
	// PendingReply is defined by v1 and never sent.
	PendingReply struct{}
	// RunningReply says that the delegation has not ended.
	RunningReply struct {
		AssignedTo AgentID `json:"assigned_to"`
	}
	// TerminalReply says how it ended.
	TerminalReply struct{ Outcome }
	// CancelledReply says that the hub took the cancel.
	CancelledReply struct{}
	// AgentsReply is the roster.
	AgentsReply struct {
		Agents []ListedAgent `json:"agents"`
	}
	// ErrorReply is a refusal.
	ErrorReply struct {
		Message string `json:"message"`
		Code    Code   `json:"code,omitzero"` // never in the reply to a v1 op that is not Extended
	}
	// DocumentReply holds the OpenRPC document as a string, since it has many lines.
	DocumentReply struct {
		Document string `json:"document"`
	}
	// InfoReply says which hub a socket writes to, and as whom.
	InfoReply struct {
		Identity
		InstanceID InstanceID `json:"instance_id"`
		URL        string     `json:"url"`
		Connected  bool       `json:"connected"`
		Problem    string     `json:"problem,omitzero"` // why it is not connected
	}
	// ActedReply says that the hub took the act.
	ActedReply struct{ Acted }
	// WholeReply holds the uncut text.
	WholeReply struct{ Whole }
	// RevisionReply names the revision that later work requires.
	RevisionReply struct {
		Revision Revision `json:"revision"`
	}
)

// ListedAgent is a [RosterAgent] as the socket spells it.
type ListedAgent struct {
	Name AgentName `json:"name"`
	Type AgentType `json:"agent_type"`
	Seat
}

func (e ErrorReply) Error() string { return e.Message }
