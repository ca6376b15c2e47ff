package model

import (
	"time"

	"inflight/internal/query"
	"inflight/internal/rules/stats"
	"inflight/model/wire"
)

// Cause is the rule by which a row needs attention.
type Cause string

// The causes. A delegation that has several shows the first.
const (
	CauseAway         Cause = "away"         // the link of its worker, or of its initiator, is down, and the hub waits for it
	CauseUnresponsive Cause = "unresponsive" // an agent that misses heartbeats, and its work
	CauseSilent       Cause = "silent"
	CauseHeld         Cause = "held"
	CausePlugins      Cause = "plugins" // work that waits on them, or a worker where they failed
	CauseOverdue      Cause = "overdue"
	CauseDeadline     Cause = "deadline"  // most of it is used
	CauseLooping      Cause = "looping"   // its agent repeats a tool call, or the same request keeps failing
	CauseOverlap      Cause = "overlap"   // other live work changed a file that it changed
	CauseUnstopped    Cause = "unstopped" // it has ended, and its processes may still run
	CauseFailing      Cause = "failing"   // a worker whose work all fails
)

// Standing is what the model adds to a hub's record.
type Standing struct {
	Attention  string `json:"attention,omitzero"` // why it needs some, in plain words; holds remote text
	Cause      Cause  `json:"attention_cause,omitzero"`
	Unverified bool   `json:"unverified,omitzero"` // it may have changed unseen

	Position int    `json:"queue_position,omitzero"` // while queued: 1 is the first in line
	WaitsFor string `json:"waits_for,omitzero"`      // while queued, in plain words; holds remote text
}

// Delegation is the row of one attempt.
type Delegation struct {
	wire.Delegation
	Standing
	Depth int  `json:"-"` // in a tree: how many of its ancestors are listed
	Last  bool `json:"-"` // in a tree: it is the last child of its parent
}

// Doing returns what it is doing, or how it ended: the activity field of filters.
func (d *Delegation) Doing() string { return query.Doing(&d.Delegation) }

// Duration returns how long it ran, or has run by now. It is unknown when the start was not seen.
// Time in the queue counts only until it has a worker.
func (d *Delegation) Duration(now time.Time) (length time.Duration, known bool) {
	if !d.State.Live() {
		now = d.Ended.Time
	}
	if d.Started.IsZero() || now.IsZero() {
		return 0, false
	}
	return max(now.Sub(query.RunStart(&d.Delegation).Time), 0), true
}

// TimeLeft returns how much of its allowed time a live delegation has left at now, and how much it
// had in all. whole is 0 when that is unknown. Detached work's time stands still while it is held or its worker is away.
func (d *Delegation) TimeLeft(now time.Time) (left, whole time.Duration, known bool) {
	if !d.State.Live() || d.Deadline.IsZero() {
		return 0, 0, false
	}
	if d.clockStopped() && !d.LastActivity.IsZero() {
		now = d.LastActivity.Time
	}
	if d.Detached {
		whole = time.Duration(seconds(d.DeadlineSecs)) * time.Millisecond
	} else if !d.Started.IsZero() {
		whole = max(d.Deadline.Sub(d.Started.Time), 0)
	}
	return d.Deadline.Sub(now), whole, true
}

func (d *Delegation) clockStopped() bool {
	return d.Detached && (d.State == wire.StateHeld || !d.WorkerAwayUntil.IsZero())
}

func (d *Delegation) workerAway() bool {
	return d != nil && d.State.Live() && !d.WorkerAwayUntil.IsZero()
}

func (d *Delegation) queued() bool { return d.Queued && d.State.Live() }

func (d *Delegation) worker() wire.AgentName { return d.To.In(d.Namespace) }

// Failed reports whether an ending counts as a failure. Cancelled and lost do not.
func Failed(state wire.State) bool { return stats.Failed(state) }

// AgentState is one word for whether an agent can take work.
type AgentState string

// The states of an agent. A connected worker has that of its worst location.
const (
	AgentReady                 = AgentState(wire.LocationReady)
	AgentActivating            = AgentState(wire.LocationActivating)
	AgentDegraded              = AgentState(wire.LocationDegraded)
	AgentFailed                = AgentState(wire.LocationFailed)
	AgentEvicted               = AgentState(wire.LocationEvicted)
	AgentUnreported            = AgentState(wire.LocationUnreported)
	AgentCordoned   AgentState = "cordoned"
	AgentDraining   AgentState = "draining"
	AgentOnline     AgentState = "online" // a primary or an observer
	AgentOffline    AgentState = "offline"
)

// Agent is the row of one connection, or of a configured identity that has none.
type Agent struct {
	wire.Agent
	Namespace wire.Namespace `json:"namespace"`
	State     AgentState     `json:"state"`
	Note      string         `json:"note,omitzero"` // on the state: "2/3: catalog", the plugin that failed, or that an offline worker is awaited
	Standing
	Replicas int   `json:"replicas"`         // connections with its name
	Earlier  int   `json:"earlier,omitzero"` // on a stock hub: work of its name that has no row
	Unsized  bool  `json:"unsized,omitzero"` // on a stock hub: no roster has given its capacity yet
	Recent   Stats `json:"recent"`           // of all its replicas together
	Spend    Spend `json:"spend,omitzero"`   // likewise, over the delegations that the fleet holds
}

// PluginKey names one location of one worker.
type PluginKey struct {
	Agent    wire.AgentKey
	Location wire.LocationName
}

// PluginRow is the readiness of one location of one worker. A worker that reports none has one, unreported.
type PluginRow struct {
	Agent        wire.AgentName    `json:"agent"`
	Registration wire.Registration `json:"registration"`
	InstanceID   wire.InstanceID   `json:"instance_id"`
	Labels       wire.Labels       `json:"labels,omitzero"`
	wire.Location
	Waiting    []wire.Ref `json:"waiting,omitzero"` // held at its barrier, oldest first
	Unverified bool       `json:"unverified,omitzero"`
}

// Key returns the row's identity.
func (p *PluginRow) Key() PluginKey {
	return PluginKey{wire.AgentKey{Name: p.Agent, Registration: p.Registration}, p.Name}
}

// Counts sums up the rows that the fleet holds.
type Counts struct {
	Live, Ended           int
	Queued                int // of the live ones
	Attention, Unverified int // delegations
	Earlier               int // on a stock hub: live work that has no row

	Workers, Offline int // Workers includes the offline ones
	Ready            int // ready or evicted, and needing no attention
	Unreported       int
	AgentAttention   int
}

func (c *Counts) addDelegation(d *Delegation, n int) {
	addIf(&c.Live, n, d.State.Live())
	addIf(&c.Queued, n, d.queued())
	addIf(&c.Ended, n, !d.State.Live())
	addIf(&c.Attention, n, d.Cause != "")
	addIf(&c.Unverified, n, d.Unverified)
}

func (c *Counts) addAgent(a *Agent, n int) {
	addIf(&c.Workers, n, a.Type == wire.Worker)
	addIf(&c.Offline, n, a.Type == wire.Worker && !a.Online)
	addIf(&c.Ready, n, (a.State == AgentReady || a.State == AgentEvicted) && a.Cause == "")
	addIf(&c.Unreported, n, a.State == AgentUnreported)
	addIf(&c.AgentAttention, n, a.Cause != "")
}

func addIf(count *int, n int, condition bool) {
	if condition {
		*count += n
	}
}
