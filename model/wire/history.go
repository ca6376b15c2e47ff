package wire

// HistoryView selects what a [HistoryQuery] returns.
type HistoryView string

// The views of history. The empty one returns delegations.
const (
	HistoryStats HistoryView = "stats"
	HistoryNotes HistoryView = "notes"
)

// Cursor is an opaque place in history.
type Cursor string

// HistoryQuery asks for one page of the caller's namespace, newest first.
type HistoryQuery struct {
	View   HistoryView `json:"view,omitzero"`
	Filter string      `json:"filter,omitzero"`
	Since  Time        `json:"since,omitzero"` // started at or after
	Until  Time        `json:"until,omitzero"` // started before
	Cursor Cursor      `json:"cursor,omitzero"`
	Limit  int         `json:"limit,omitzero"`
}

// HistoryPage answers a [HistoryQuery]. It may be short, to fit a frame; only an empty Next means the end.
type HistoryPage struct {
	Delegations []Delegation `json:"delegations,omitzero"`
	Stats       []AgentStats `json:"stats,omitzero"`
	Notes       []Note       `json:"notes,omitzero"`
	Next        Cursor       `json:"next,omitzero"`
}

// AgentStats sums up the ended delegations that one agent served.
type AgentStats struct {
	Agent     AgentID `json:"agent"`
	Ended     uint64  `json:"ended"`
	Completed uint64  `json:"completed"`
	Failed    uint64  `json:"failed"` // failed, timeout or target_disconnected; never cancelled
	P50MS     int64   `json:"p50_ms"`
	P95MS     int64   `json:"p95_ms"`
	Usage
	// The ended delegations that did not report tokens, or a cost. Usage leaves them out.
	NoTokens uint64 `json:"no_tokens,omitzero"`
	NoCost   uint64 `json:"no_cost,omitzero"`
}
