package query

// The names of the fields. Each schema says what they mean for its rows.
const (
	Active      Name = "active"
	Activity    Name = "activity"
	Admission   Name = "admission"
	Age         Name = "age"
	Agent       Name = "agent"
	AgentID     Name = "agent_id"
	Applied     Name = "applied"
	Attention   Name = "attention"
	By          Name = "by"
	Calls       Name = "calls"
	Capacity    Name = "capacity"
	Changes     Name = "changes"
	Cordoned    Name = "cordoned"
	Cost        Name = "cost"
	Detached    Name = "detached"
	Ended       Name = "ended"
	ErrorText   Name = "error"
	Event       Name = "event"
	Failure     Name = "failure"
	Fingerprint Name = "fingerprint"
	Free        Name = "free"
	From        Name = "from"
	FromID      Name = "from_id"
	Heartbeat   Name = "heartbeat"
	ID          Name = "id"
	Idle        Name = "idle"
	Instance    Name = "instance"
	Is          Name = "is"
	LabelSet    Name = "label"
	LabelText   Name = "labels"
	Left        Name = "left"
	Location    Name = "location"
	Message     Name = "text"
	OverBudget  Name = "over_budget"
	P50         Name = "p50"
	P95         Name = "p95"
	Parent      Name = "parent"
	Plugin      Name = "plugin"
	Priority    Name = "priority"
	Profile     Name = "profile"
	Prompt      Name = "prompt"
	Queued      Name = "queued"
	Replicas    Name = "replicas"
	Requested   Name = "requested"
	Result      Name = "result"
	RetryOf     Name = "retry_of"
	State       Name = "state"
	Stop        Name = "stop"
	To          Name = "to"
	ToID        Name = "to_id"
	Tokens      Name = "tokens"
	Took        Name = "duration"
	Type        Name = "type"
	Unverified  Name = "unverified"
	Waiting     Name = "waiting"
)

var (
	delegationStates = []string{"held", "waiting", "running", "completed", "failed", "timeout", "cancelled", "target_disconnected", "lost"}
	locationStates   = []string{"failed", "degraded", "activating", "ready", "evicted", "unreported"}
	yes              = []string{"yes"}
)

// Delegations is the schema of a wire.Delegation; the comments name its fields. Times count as
// their UnixMilli. Attention and Unverified describe the present and are "" for a stored row.
var Delegations = Schema{
	{Name: ID, Search: true, Help: "id, or id#admission"},
	{Name: State, Kind: Enum, Search: true, Help: "where it stands", Values: delegationStates, Macros: []Macro{
		{"done", "state:completed"}, {"disconnected", "state:target_disconnected"}, {"stuck", "is:stuck"},
		{"queued", "is:queued"}, {"away", "is:away"}, {"cancelling", "stop:requested"}, {"stopped", "stop:confirmed"},
	}},
	{Name: Is, Kind: Enum, Help: "a common question", Macros: []Macro{
		{"stuck", "is:live attention:*"}, {"attention", "attention:*"},
		{"live", "state:waiting,running,held"}, {"ended", "-is:live"},
		{"running", "state:running"}, {"waiting", "state:waiting"}, {"held", "state:held"},
		{"done", "state:completed"}, {"failed", "state:failed,timeout,target_disconnected"},
		{"cancelled", "state:cancelled"}, {"lost", "state:lost"},
		{"silent", "attention:silent"}, {"looping", "attention:looping"}, {"unverified", "unverified:yes"},
		{"queued", "queued:yes"}, {"detached", "detached:yes"}, {"away", "attention:away"}, {"over_budget", "over_budget:yes"},
		{"child", "parent:*"}, {"root", "-parent:*"}, {"retry", "retry_of:*"},
	}},
	{Name: From, Search: true, Qualified: FromID, Help: "the initiator"}, // From.In(Namespace)
	{Name: To, Search: true, Qualified: ToID, Help: "the worker"},        // To.In(Namespace)
	{Name: Agent, Any: []Name{From, To}, Help: "the initiator or the worker"},
	{Name: Instance, Help: "the worker's instance"},                       // ToInstance
	{Name: LabelSet, Kind: Labels, Help: "a label that it was routed by"}, // Target.Labels
	{Name: Age, Kind: Duration, Help: "since it started"},                 // now − Started; none without Started
	// Live: now − RunStart. Otherwise Ended − RunStart. None without the times it needs.
	{Name: Took, Kind: Duration, Help: "how long it ran, or has run"},
	{Name: Left, Kind: Duration, Help: "until its deadline, while live"},      // Deadline − now; none unless live, with Deadline
	{Name: Idle, Kind: Duration, Help: "since its last activity, while live"}, // now − LastActivity; none unless live, with LastActivity
	{Name: Attention, Kind: Enum, Help: "why it needs attention",
		Values: []string{"away", "unresponsive", "silent", "overdue", "deadline", "held", "looping", "overlap", "plugins", "unstopped"}},
	{Name: Prompt, Kind: Prose, Search: true, Help: "the prompt's first line"}, // Summary
	// The first that is set of Conclusion, Asks, WaitingOn, Tool and Said.
	{Name: Activity, Kind: Prose, Search: true, Help: "what it is doing, or how it ended"},
	{Name: Result, Kind: Prose, Help: "the first line of the result, error or reason"}, // Conclusion
	{Name: ErrorText, Help: "the kind of failure, such as plugin_failed"},              // ErrorKind
	{Name: Stop, Kind: Enum, Help: "whether it really stopped", Values: []string{"requested", "unconfirmed", "confirmed"}},
	{Name: By, Help: "who cancelled it"}, // CancelledBy.By.In(Namespace)
	{Name: Profile, Help: "the profile that it asked for"},
	{Name: Location, Help: "the location that it asked for"},
	{Name: Parent, Help: "its parent's id"},            // Parent.ID
	{Name: RetryOf, Help: "the id of what it retries"}, // RetryOf.ID
	{Name: Fingerprint, Help: "equal for equal requests"},
	{Name: Admission, Kind: Number, Help: "the hub's number for the attempt"},
	{Name: Priority, Kind: Number, Help: "higher leaves the queue first; 0 unless set"},
	{Name: Changes, Kind: Number, Help: "entries in its ledger"},
	{Name: Calls, Kind: Number, Help: "tool calls made, or 0"},
	{Name: Tokens, Kind: Number, Help: "tokens spent, or 0"},
	{Name: Cost, Kind: Number, Help: "money spent, or 0"},
	{Name: Queued, Kind: Enum, Values: yes, Hidden: true},
	{Name: Detached, Kind: Enum, Values: yes, Hidden: true},
	{Name: OverBudget, Kind: Enum, Values: yes, Hidden: true}, // held at its budget, or ended at it
	{Name: Unverified, Kind: Enum, Values: yes, Hidden: true},
	{Name: FromID, Hidden: true}, // From
	{Name: ToID, Hidden: true},   // To
}

// Agents is the schema of an agent's row.
var Agents = Schema{
	{Name: Agent, Search: true, Qualified: AgentID, Help: "its name"},
	{Name: "name", Any: []Name{Agent}, Help: "its name"},
	{Name: State, Kind: Enum, Search: true, Help: "whether it can take work",
		Values: []string{"failed", "degraded", "activating", "draining", "cordoned", "ready", "evicted", "unreported", "online", "offline"}},
	{Name: Is, Kind: Enum, Help: "a common question", Macros: []Macro{
		{"stuck", "attention:*"}, {"attention", "attention:*"}, {"online", "-state:offline"}, {"offline", "state:offline"},
		{"ready", "state:ready"}, {"cordoned", "cordoned:yes"}, {"busy", "active:>0"},
		{"idle", "is:online type:worker active:0"}, {"full", "is:online type:worker free:0"},
	}},
	{Name: Type, Kind: Enum, Search: true, Help: "its role", Values: []string{"worker", "primary", "observer"}},
	{Name: Instance, Search: true, Help: "its instance id"},
	{Name: LabelSet, Kind: Labels, Help: "one of its labels"},
	{Name: Attention, Kind: Enum, Help: "why it needs attention", Values: []string{"unresponsive", "failing", "plugins"}},
	{Name: Active, Kind: Number, Help: "slots in use"},
	{Name: Capacity, Kind: Number, Help: "slots in all"},
	{Name: Free, Kind: Number, Help: "slots not in use"},
	{Name: Replicas, Kind: Number, Help: "connections with its name"},
	{Name: Ended, Kind: Number, Help: "recent endings"},
	{Name: Failure, Kind: Number, Help: "percentage of recent work that failed"},
	{Name: Cost, Kind: Number, Help: "what its listed work has cost, if in one currency"},
	{Name: P50, Kind: Duration, Help: "median duration of recent work"},
	{Name: P95, Kind: Duration, Help: "95th percentile of that duration"},
	{Name: Age, Kind: Duration, Help: "since it connected, or was last seen"},
	{Name: Heartbeat, Kind: Duration, Help: "since its last heartbeat"},
	{Name: LabelText, Kind: Prose, Search: true, Hidden: true},
	{Name: Cordoned, Kind: Enum, Values: yes, Hidden: true},
	{Name: AgentID, Hidden: true},
}

// Plugins is the schema of one location of one worker.
var Plugins = Schema{
	{Name: Agent, Search: true, Help: "the worker"},
	{Name: Location, Search: true, Help: "the working directory's name"},
	{Name: State, Kind: Enum, Search: true, Help: "whether work can run there", Values: locationStates},
	{Name: Is, Kind: Enum, Help: "a common question", Macros: []Macro{
		{"stuck", "is:attention"}, {"attention", "state:failed,degraded OR waiting:>0"},
		{"ready", "state:ready"}, {"failed", "state:failed,degraded"},
	}},
	{Name: Plugin, Kind: Prose, Search: true, Help: "the names of its plugins"},
	{Name: ErrorText, Kind: Prose, Search: true, Help: "its plugins' errors"},
	{Name: Profile, Kind: Prose, Help: "the names of its profiles"},
	{Name: Instance, Help: "the worker's instance"},
	{Name: LabelSet, Kind: Labels, Help: "one of the worker's labels"},
	{Name: Requested, Kind: Number, Help: "the revision asked for"},
	{Name: Applied, Kind: Number, Help: "the revision in use"},
	{Name: Waiting, Kind: Number, Help: "delegations that wait on it"},
	{Name: Took, Kind: Duration, Help: "time its plugins took, in all"},
}

// Events is the schema of an event, and of a wire.Note as model.EventOf presents it.
var Events = Schema{
	{Name: Event, Kind: Enum, Search: true, Help: "what happened", Values: []string{
		"delegation_requested", "delegation_assigned", "delegation_completed", "delegation_cancelled", "delegation_refused", "delegation_held",
		"delegation_stopped", "delegation_lost", "agent_registered", "agent_deregistered", "readiness_changed", "operator_act",
		"attention_changed", "history_gap", "gap",
	}},
	{Name: Is, Kind: Enum, Help: "a common question", Macros: []Macro{
		{"failed", "state:failed,timeout,target_disconnected"}, {"refused", "event:delegation_refused"},
		{"cancelled", "state:cancelled"}, {"act", "event:operator_act"}, {"attention", "event:attention_changed"}, {"gap", "event:gap,history_gap"},
	}},
	{Name: ID, Search: true, Help: "the delegation's id, or id#admission"},
	{Name: State, Kind: Enum, Search: true, Help: "the delegation's state after it", Values: delegationStates},
	{Name: From, Search: true, Qualified: FromID, Help: "the initiator, or the agent that it is about"},
	{Name: To, Search: true, Qualified: ToID, Help: "the worker"},
	{Name: Agent, Any: []Name{From, To}, Help: "any agent in it"},
	{Name: Instance, Help: "the instance that it is about"},
	{Name: Message, Kind: Prose, Search: true, Help: "its text"},
	{Name: Age, Kind: Duration, Help: "since it happened"},
	{Name: Admission, Kind: Number, Help: "the hub's number for the attempt"},
	{Name: FromID, Hidden: true},
	{Name: ToID, Hidden: true},
	{Name: Type, Hidden: true}, // of an agent that came or left; history does not keep it
}
