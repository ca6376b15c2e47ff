package wire

// The additions between a worker and the hub.
const (
	MethodReadiness Method = "x/readiness" // worker → hub: Readiness → OK
	MethodProgress  Method = "x/progress"  // worker → hub: Report → OK
	MethodDecide    Method = "x/decide"    // hub → worker: Decision → OK
)

// Readiness is a worker's whole state; each report replaces the last.
type Readiness struct {
	Locations []Location `json:"locations"`
	Draining  bool       `json:"draining,omitzero"`
}

// LocationState says whether work can run in a location.
type LocationState string

// The states of a location.
const (
	LocationActivating LocationState = "activating"
	LocationReady      LocationState = "ready"
	LocationDegraded   LocationState = "degraded" // a reload failed; the last good generation serves
	LocationFailed     LocationState = "failed"
	LocationEvicted    LocationState = "evicted" // closed, or not opened yet; work opens it
	LocationUnreported LocationState = "unreported"
)

// Revision numbers the versions of a worker's plugin list.
type Revision uint64

// Location is the readiness of one working directory.
type Location struct {
	Name       LocationName  `json:"location"`
	State      LocationState `json:"state"`
	Requested  Revision      `json:"requested"`
	Applied    Revision      `json:"applied"`
	Plugins    []Plugin      `json:"plugins"`
	Profiles   []ProfileName `json:"profiles,omitzero"`    // of the applied generation
	AgentCheck *AgentCheck   `json:"agent_check,omitzero"` // nil: not checked. State is activating or failed while this is
}

// PluginKind says how a plugin is run.
type PluginKind string

// The kinds of plugin.
const (
	PluginExec PluginKind = "exec"
	PluginMCP  PluginKind = "mcp"
)

// PluginState is one plugin's part in the latest activation.
type PluginState string

// The states of a plugin.
const (
	PluginPending    PluginState = "pending"
	PluginActivating PluginState = "activating"
	PluginReady      PluginState = "ready"
	PluginFailed     PluginState = "failed"
)

// Plugin is the state of one plugin in one location.
type Plugin struct {
	Name        PluginName  `json:"name"`
	Kind        PluginKind  `json:"kind"`
	State       PluginState `json:"state"`
	Error       string      `json:"error"`
	Optional    bool        `json:"optional,omitzero"`
	DurationMS  int64       `json:"duration_ms,omitzero"`
	Contributed Contributed `json:"contributed,omitzero"`
}

// Contributed names what a plugin added. Values stay on the worker: they may be secrets.
type Contributed struct {
	Profiles     []ProfileName `json:"profiles,omitzero"`
	MCPServers   []string      `json:"mcp_servers,omitzero"`
	Env          []string      `json:"env,omitzero"`
	Tools        int           `json:"tools,omitzero"`
	Instructions bool          `json:"instructions,omitzero"`
}

// Phase is where a delegation stands on its worker.
type Phase string

// The phases of a delegation.
const (
	PhaseQueued   Phase = "queued"  // the slot's last agent is still being stopped
	PhasePlugins  Phase = "plugins" // held at the location's barrier
	PhaseStarting Phase = "starting"
	PhaseWorking  Phase = "working"
	PhaseHeld     Phase = "held"
	PhaseStopping Phase = "stopping"
)

// Activity is the small part of progress that a row carries. Texts are headlines.
type Activity struct {
	Phase        Phase   `json:"phase,omitzero"` // empty: the worker does not report
	LastActivity Time    `json:"last_activity,omitzero"`
	Tool         string  `json:"tool,omitzero"`       // the tool call in progress
	Said         string  `json:"said,omitzero"`       // the last line of output
	WaitingOn    string  `json:"waiting_on,omitzero"` // in PhasePlugins: "2/3: catalog"
	Usage        Usage   `json:"usage,omitzero"`
	Context      Context `json:"context,omitzero"`
	Supervision
	Denied     int          `json:"denied,omitzero"`      // permission requests
	Processes  ProcessState `json:"processes,omitzero"`   // while the agent is silent
	StderrLine string       `json:"stderr_line,omitzero"` // the last
	StopReason StopReason   `json:"stop_reason,omitzero"`
	BudgetUse
	Loop   Loop   `json:"loop,omitzero"`
	Branch string `json:"branch,omitzero"` // that has its changes, with isolate
}

// Usage is what the agent says it has spent. Zero means not reported.
type Usage struct {
	Tokens   uint64  `json:"tokens,omitzero"`
	Cost     float64 `json:"cost,omitzero"`
	Currency string  `json:"currency,omitzero"`
}

// Progress is the large part, which only a [Detail] carries.
type Progress struct {
	Plan      []PlanStep    `json:"plan,omitzero"`
	Output    string        `json:"output,omitzero"` // the last MaxOutputBytes
	Stderr    string        `json:"stderr,omitzero"` // the last MaxOutputBytes
	Hold      *Hold         `json:"hold,omitzero"`
	Ledger    []LedgerEntry `json:"ledger"`              // oldest first, at most MaxLedgerEntries
	LedgerCut int           `json:"ledger_cut,omitzero"` // entries left out
}

// StepStatus is the state of a plan step or a tool call, in ACP's words.
type StepStatus string

// The states of a step.
const (
	StepPending    StepStatus = "pending"
	StepInProgress StepStatus = "in_progress"
	StepCompleted  StepStatus = "completed"
	StepFailed     StepStatus = "failed"
)

// PlanStep is one line of the agent's plan.
type PlanStep struct {
	Text   string     `json:"text"`
	Status StepStatus `json:"status"`
}

// ToolKind is ACP's class of a tool call.
type ToolKind string

// The kinds of tool call that may change something.
const (
	ToolEdit    ToolKind = "edit"
	ToolDelete  ToolKind = "delete"
	ToolMove    ToolKind = "move"
	ToolExecute ToolKind = "execute"
	ToolOther   ToolKind = "other"
	// ToolSubagent is our own class: work handed to a sub-agent, whose changes may not be reported.
	ToolSubagent ToolKind = "subagent"
)

// ToolCall says what a tool does, and to what.
type ToolCall struct {
	Kind  ToolKind `json:"kind"`
	Title string   `json:"title,omitzero"`
	Paths []string `json:"paths,omitzero"`
}

// LedgerEntry is a tool call that may have changed something.
type LedgerEntry struct {
	ToolCall
	Status     StepStatus `json:"status"`
	Started    Time       `json:"started,omitzero"`
	Ended      Time       `json:"ended,omitzero"`
	ExitCode   *int       `json:"exit_code,omitzero"`  // of a command; nil: not reported
	Background bool       `json:"background,omitzero"` // a command that the agent started and did not wait for
	Denied     bool       `json:"denied,omitzero"`
}

// Hold is a permission request that waits for an operator.
type Hold struct {
	Request RequestID `json:"request"`
	ToolCall
	Input string `json:"input,omitzero"` // the start of the request, for readers that know none of the fields below
	Since Time   `json:"since,omitzero"`

	Command string  `json:"command,omitzero"`
	Diff    string  `json:"diff,omitzero"` // unified, of every file
	Text    string  `json:"text,omitzero"`
	Fields  []Field `json:"fields,omitzero"`  // the arguments that Command and Diff do not show
	Lasting bool    `json:"lasting,omitzero"` // the agent offers no approval of this call alone
	Cut     bool    `json:"cut,omitzero"`     // the request held more than this
	Excerpt bool    `json:"excerpt,omitzero"` // it was cut for an observer, and [Whole] has the rest

	Form []Input `json:"form,omitzero"` // of a [ToolQuestion]
}

// Report is a worker's whole view of one attempt; each replaces the last. Its times are on
// the worker's clock, and the hub shifts them by the difference between Sent and its own.
type Report struct {
	Attempt
	Sent Time `json:"sent"`
	Activity
	Progress
	Conversation Conversation `json:"conversation,omitzero"`
	Workplace    Workplace    `json:"workplace,omitzero"`
	Final        bool         `json:"final,omitzero"`   // follows the ending, after teardown
	Stopped      bool         `json:"stopped,omitzero"` // with Final: no process of it is left
}

// Decision answers one [Hold].
type Decision struct {
	Attempt
	Request RequestID `json:"request"`
	Approve bool      `json:"approve"`
	Answer  *Answer   `json:"answer,omitzero"`
	Actor   Actor     `json:"actor"`
}
