package describe

import (
	"cmp"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// Badge shows a state by colour, glyph and word, so that any one of them is enough.
type Badge struct {
	Style          theme.Style
	Label, Meaning string
}

// The badges that have a meaning to explain, or that other packages draw.
var (
	stuck      = Badge{theme.Warn | theme.Bold, "▲ stuck", "silent, near its deadline, or on a worker that has gone quiet"}
	away       = Badge{theme.Warn | theme.Bold, "▲ away", "its worker's or initiator's link is down; it may return"}
	looping    = Badge{theme.Warn | theme.Bold, "▲ looping", "repeats a tool call, or the same request keeps failing"}
	overlap    = Badge{theme.Warn | theme.Bold, "▲ overlap", "other live work changed the same file"}
	held       = Badge{theme.Held | theme.Bold, "◆ held", "asks for a permission, an answer or more budget"}
	Queued     = Badge{theme.Muted, "○ queued", "has no worker yet"}
	waiting    = Badge{theme.Active, "◌ waiting", "for a slot, or for its worker's plugins"}
	running    = Badge{theme.Active, "● running", ""}
	Done       = Badge{theme.Good, "✓ done", ""}
	cancelling = Badge{theme.Warn, "◐ cancelling", "the cancel is sent, and it has not ended yet"}
	Cancelled  = Badge{theme.Muted, "□ cancelled", "ended, but any processes that it started may still run"}
	Stopped    = Badge{theme.Muted, "■ stopped", "cancelled, and the worker confirms that no process is left"}
	Unverified = Badge{theme.Muted, "? unverified", "may have changed while the link was lost"}
	lost       = Badge{theme.Warn, "? lost", "over, with an unknown outcome"}

	StateLegend = []Badge{stuck, away, looping, overlap, held, Queued, waiting, cancelling, Cancelled, Stopped, Unverified, lost}
)

// StateBadge goes by the state alone. For a row, use [BadgeOf].
func StateBadge(state wire.State) Badge {
	switch state {
	case wire.StateWaiting:
		return waiting
	case wire.StateRunning:
		return running
	case wire.StateHeld:
		return held
	case wire.StateCompleted:
		return Done
	case wire.StateCancelled:
		return Cancelled
	case wire.StateLost:
		return lost
	case wire.StateDisconnected:
		return Badge{Style: theme.Bad, Label: "✗ disconnected"}
	case wire.StateFailed, wire.StateTimeout:
		return Badge{Style: theme.Bad, Label: "✗ " + string(state)}
	}
	return Badge{Style: theme.Muted, Label: "? " + string(state)}
}

// BadgeOf is a row's state, refined by its attention and by a cancel under way.
func BadgeOf(s *session.Session, d *model.Delegation) Badge {
	switch {
	case d.State == wire.StateCancelled && d.Stop == wire.StopConfirmed && d.To != "":
		return Stopped
	case d.State == wire.StateCancelled && d.Stop == wire.StopUnconfirmed:
		return Badge{Style: theme.Warn, Label: Cancelled.Label}
	case d.State == wire.StateCompleted && d.Denied > 0:
		return Badge{Style: theme.Warn, Label: Done.Label}
	case !d.State.Live():
		return StateBadge(d.State)
	case s.Cancelling[d.Ref] != session.NotCancelling:
		return cancelling
	case d.Unverified:
		return Unverified
	case d.Cause == model.CauseAway:
		return away
	case d.Queued && d.Cause == "":
		return Queued
	case d.Cause == model.CauseLooping:
		return looping
	case d.Cause == model.CauseOverlap:
		return overlap
	case d.Cause != "" && d.Cause != model.CauseHeld && d.Cause != model.CausePlugins:
		return stuck
	}
	return StateBadge(d.State)
}

// Now says in one line what a delegation is doing, why it needs attention, or how it ended.
func Now(s *session.Session, d *model.Delegation) (theme.Style, string) {
	switch {
	case d.Cause == model.CauseHeld && d.OverBudget:
		return theme.Held, cmp.Or(d.Asks, "more budget") + text.Prefixed("; looping, ", text.Loop(d.Loop))
	case d.Cause == model.CauseHeld:
		return theme.Held, "asks: " + d.Asks
	case d.Cause == model.CausePlugins:
		return theme.Plain, "plugins " + d.WaitingOn
	case d.Cause == model.CauseUnstopped:
		return theme.Warn, text.Joined("; ", "stop unconfirmed", Conclusion(s, d))
	case d.Attention != "":
		return theme.Warn, d.Attention
	case d.Position > 0:
		return theme.Muted, text.InQueue(d.Position, d.WaitsFor)
	case text.StoredStop(&d.Delegation) != "":
		return theme.Warn, "stops by " + widget.ClockTime(d.WorkerAwayUntil.Time) + " regardless; stored while its worker is away"
	case d.Stop == wire.StopUnconfirmed:
		return theme.Warn, text.Joined("; ", "stop unconfirmed", Conclusion(s, d))
	case d.Stop == wire.StopRequested:
		return theme.Plain, text.Joined("; ", "stopping", Conclusion(s, d))
	case missedMessage(&d.Delegation) != "":
		return theme.Warn, text.Joined("; ", missedMessage(&d.Delegation), Conclusion(s, d))
	case d.Denied > 0 && !d.State.Live():
		return theme.Warn, text.Joined("; ", text.Denied(d.Denied), Conclusion(s, d))
	case model.Failed(d.State):
		return theme.Plain, d.Conclusion
	case !d.State.Live() && d.Overlap != wire.Overlap{}:
		return theme.Warn, text.Overlap(d.Overlap)
	case !d.State.Live():
		return theme.Muted, text.Joined(" · ", d.Branch, cmp.Or(Conclusion(s, d), d.Summary))
	case d.Doing() != "":
		return theme.Plain, d.Doing()
	case d.Phase == wire.PhaseQueued, d.Phase == wire.PhaseStarting, d.Phase == wire.PhaseWorking, d.Phase == wire.PhaseStopping:
		return theme.Muted, string(d.Phase) + "…"
	}
	return theme.Muted, d.Summary
}

// Mode is the agent's mode, marked when the worker's permissions do not bind it.
func Mode(d *model.Delegation) (theme.Style, string) {
	if d.NotEnforced {
		return theme.Warn, text.Joined(", ", string(d.Mode), "not enforced")
	}
	return theme.Muted, string(d.Mode)
}

// ContextShare is how full the agent's context is.
func ContextShare(d *model.Delegation) (theme.Style, string) {
	if style := contextStyle(d.Context); style != theme.Plain && d.State.Live() {
		return style, text.ContextShare(d.Context)
	}
	return theme.Muted, text.ContextShare(d.Context)
}

// contextStyle warns from the point at which agents start to forget.
func contextStyle(c wire.Context) theme.Style {
	const nearlyFull = 0.8
	if c.Size > 0 && float64(c.Used) >= nearlyFull*float64(c.Size) {
		return theme.Warn
	}
	return theme.Plain
}

// Conclusion is how it ended, without saying again that it was cancelled.
func Conclusion(s *session.Session, d *model.Delegation) string {
	if by := d.CancelledBy; d.State == wire.StateCancelled && by.By != "" {
		by.At = wire.Time{}
		return "by " + Actor(s, by)
	}
	return d.Conclusion
}

// Stop says what is known of an ended agent's processes.
func Stop(d *wire.Delegation) (theme.Style, string) {
	switch d.Stop {
	case wire.StopRequested:
		return theme.Warn, cmp.Or(text.StoredStop(d), "requested; waiting for the worker to confirm")
	case wire.StopConfirmed:
		return theme.Good, "confirmed: no process of it is left"
	case wire.StopUnconfirmed:
		return theme.Warn, "unconfirmed: it may still be running; check the worker's host"
	}
	return theme.Muted, string(d.Stop)
}

// ReadinessBadge covers agents, locations and plugins. Only what is known to be ready is green.
func ReadinessBadge[S ~string](state S) Badge {
	style, glyph := theme.Muted, "? "
	switch model.AgentState(state) {
	case model.AgentReady:
		style, glyph = theme.Good, "✓ "
	case model.AgentActivating:
		style, glyph = theme.Active, "◌ "
	case model.AgentDegraded:
		style, glyph = theme.Warn, "▲ "
	case model.AgentFailed:
		style, glyph = theme.Bad, "✗ "
	case model.AgentCordoned:
		style, glyph = theme.Held, "■ "
	case model.AgentDraining:
		style, glyph = theme.Warn, "◐ "
	case model.AgentOnline:
		glyph = "● "
	case model.AgentEvicted, model.AgentOffline, model.AgentState(wire.PluginPending):
		glyph = "○ "
	case model.AgentUnreported:
		return Badge{Style: style, Label: "? not reported"}
	}
	return Badge{Style: style, Label: glyph + string(state)}
}

// AgentBadge is an agent's state, refined by its attention.
func AgentBadge(agent *model.Agent) Badge {
	switch {
	case agent.Unverified:
		return Unverified
	case !agent.Online && agent.Note != "": // the model notes only that it is awaited
		return away
	case agent.Cause == model.CauseUnresponsive:
		return Badge{Style: theme.Warn | theme.Bold, Label: "▲ silent"}
	case agent.Cause == model.CauseFailing && agent.Cordon == nil:
		return Badge{Style: theme.Warn | theme.Bold, Label: "▲ failing"}
	}
	return ReadinessBadge(agent.State)
}

// StepBadge is the mark of a tool call or of a step of a plan.
func StepBadge(status wire.StepStatus) Badge {
	switch status {
	case wire.StepCompleted:
		return Badge{Style: theme.Good, Label: "✓"}
	case wire.StepFailed:
		return Badge{Style: theme.Bad, Label: "✗"}
	case wire.StepInProgress:
		return Badge{Style: theme.Warn, Label: "…"}
	}
	return Badge{Style: theme.Muted, Label: "○"}
}

// AttentionStyle is the colour of a row's reason: its badge's, unless that is the colour of an ending.
func AttentionStyle(b Badge, d *model.Delegation) theme.Style {
	if !d.State.Live() {
		return theme.Warn
	}
	return b.Style &^ theme.Bold
}
