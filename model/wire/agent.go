package wire

// This file holds what a worker says about the agent that it drives.

// The failures of an agent. With the first five, the result holds what the agent had said so far.
const (
	ErrorRefused     ErrorKind = "refused"     // the model declined to go on
	ErrorCutOff      ErrorKind = "cut_off"     // the turn reached a limit on tokens or on model calls
	ErrorInterrupted ErrorKind = "interrupted" // the agent cancelled its own turn
	ErrorModel       ErrorKind = "model_error" // a call to the model failed
	ErrorAgent       ErrorKind = "agent_error" // the agent exited, broke the protocol or gave another stop reason
	ErrorNeedsLogin  ErrorKind = "needs_login"
	ErrorOption      ErrorKind = "option_refused" // the agent would not take a mode or an option that was set
)

// StopReason is why an agent ended its turn, in its own word. Agents use more than ACP defines.
type StopReason string

// The stop reasons that ACP defines. Only the first is a normal ending.
const (
	StopEndTurn         StopReason = "end_turn"
	StopMaxTokens       StopReason = "max_tokens"
	StopMaxTurnRequests StopReason = "max_turn_requests"
	StopRefusal         StopReason = "refusal"
	StopCancelled       StopReason = "cancelled"
)

// Mode is an agent's own name for its session's mode, such as "plan".
type Mode string

// Permissions is how a worker answers an agent's requests: "allow", "ask" or "deny".
type Permissions string

// Supervision says how far a worker controls what an agent does.
type Supervision struct {
	Mode        Mode        `json:"mode,omitzero"`
	Permissions Permissions `json:"permissions,omitzero"`
	// NotEnforced means that Permissions is "ask" or "deny", and the agent may act without asking.
	NotEnforced bool `json:"not_enforced,omitzero"`
}

// Context is how full an agent's context window is, in tokens. Zero means not reported.
type Context struct {
	Used uint64 `json:"used,omitzero"`
	Size uint64 `json:"size,omitzero"`
}

// ProcessState says whether the processes of a silent agent are working. Empty means unknown.
type ProcessState string

// The states of a process tree.
const (
	ProcessesBusy ProcessState = "busy"
	ProcessesIdle ProcessState = "idle"
)

// Field is one argument of a tool call. Name is a path such as "edits.0.file" when it is nested.
type Field struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// AgentCheck is what a worker learned by opening a session with a location's agent.
type AgentCheck struct {
	State   PluginState `json:"state"`
	Name    string      `json:"name,omitzero"` // as the agent gives it
	Version string      `json:"version,omitzero"`
	Supervision
	Error string `json:"error,omitzero"`
	Fix   string `json:"fix,omitzero"`
}
