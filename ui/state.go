package ui

import (
	"cmp"

	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
)

// badge shows a state by colour, glyph and word, so that any one of them is enough.
type badge struct {
	style          theme.Style
	label, meaning string
}

var (
	stuck      = badge{theme.Warn | theme.Bold, "▲ stuck", "silent, near its deadline, or on a worker that has gone quiet"}
	looping    = badge{theme.Warn | theme.Bold, "▲ looping", "the same request keeps failing"}
	held       = badge{theme.Held | theme.Bold, "◆ held", "asks for a permission; its deadline keeps running"}
	waiting    = badge{theme.Active, "◌ waiting", "for a slot, or for its worker's plugins"}
	running    = badge{theme.Active, "● running", ""}
	done       = badge{theme.Good, "✓ done", ""}
	cancelling = badge{theme.Warn, "◐ cancelling", "the cancel is sent, and it has not ended yet"}
	cancelled  = badge{theme.Muted, "□ cancelled", "ended, but its processes may still be running"}
	stopped    = badge{theme.Muted, "■ stopped", "cancelled, and the worker confirms that no process is left"}
	unverified = badge{theme.Muted, "? unverified", "may have changed while the link was lost"}
	lost       = badge{theme.Warn, "? lost", "over, with an unknown outcome"}

	stateLegend = []badge{stuck, looping, held, waiting, cancelling, cancelled, stopped, unverified, lost}
)

func stateBadge(state wire.State) badge {
	switch state {
	case wire.StateWaiting:
		return waiting
	case wire.StateRunning:
		return running
	case wire.StateHeld:
		return held
	case wire.StateCompleted:
		return done
	case wire.StateCancelled:
		return cancelled
	case wire.StateLost:
		return lost
	case wire.StateDisconnected:
		return badge{style: theme.Bad, label: "✗ disconnected"}
	case wire.StateFailed, wire.StateTimeout:
		return badge{style: theme.Bad, label: "✗ " + string(state)}
	}
	return badge{style: theme.Muted, label: "? " + string(state)}
}

func (s *session) badgeOf(d *model.Delegation) badge {
	switch {
	case d.State == wire.StateCancelled && d.Stop == wire.StopConfirmed:
		return stopped
	case d.State == wire.StateCancelled && d.Stop == wire.StopUnconfirmed:
		return badge{style: theme.Warn, label: cancelled.label}
	case !d.State.Live():
		return stateBadge(d.State)
	case s.cancelling[d.Ref] != notCancelling:
		return cancelling
	case d.Unverified:
		return unverified
	case d.Cause == model.CauseLooping:
		return looping
	case d.Cause != "" && d.Cause != model.CauseHeld && d.Cause != model.CausePlugins:
		return stuck
	}
	return stateBadge(d.State)
}

// nowOf says in one line what a delegation is doing, why it needs attention, or how it ended.
func (s *session) nowOf(d *model.Delegation) (theme.Style, string) {
	switch {
	case d.Cause == model.CauseHeld:
		return theme.Held, "asks: " + d.Asks
	case d.Cause == model.CausePlugins:
		return theme.Plain, "plugins " + d.WaitingOn
	case d.Attention != "":
		return theme.Warn, d.Attention
	case d.Stop == wire.StopUnconfirmed:
		return theme.Warn, joined("; ", "stop unconfirmed", s.conclusion(d))
	case d.Stop == wire.StopRequested:
		return theme.Plain, joined("; ", "stopping", s.conclusion(d))
	case model.Failed(d.State):
		return theme.Plain, d.Conclusion
	case !d.State.Live():
		return theme.Muted, cmp.Or(s.conclusion(d), d.Summary)
	case d.Doing() != "":
		return theme.Plain, d.Doing()
	case d.Phase == wire.PhaseQueued, d.Phase == wire.PhaseStarting, d.Phase == wire.PhaseStopping:
		return theme.Muted, string(d.Phase) + "…"
	}
	return theme.Muted, d.Summary
}

// conclusion is how it ended, without saying again that it was cancelled.
func (s *session) conclusion(d *model.Delegation) string {
	if by := d.CancelledBy; d.State == wire.StateCancelled && by.By != "" {
		by.At = wire.Time{}
		return "by " + s.actorWords(by)
	}
	return d.Conclusion
}

func stopWords(stop wire.Stop) (theme.Style, string) {
	switch stop {
	case wire.StopRequested:
		return theme.Warn, "requested; waiting for the worker to confirm"
	case wire.StopConfirmed:
		return theme.Good, "confirmed: no process of it is left"
	case wire.StopUnconfirmed:
		return theme.Warn, "unconfirmed: it may still be running; check the worker's host"
	}
	return theme.Muted, string(stop)
}

// readinessBadge covers agents, locations and plugins. Only what is known to be ready is green.
func readinessBadge[S ~string](state S) badge {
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
		return badge{style: style, label: "? not reported"}
	}
	return badge{style: style, label: glyph + string(state)}
}

func agentBadge(agent *model.Agent) badge {
	switch {
	case agent.Unverified:
		return unverified
	case agent.Cause == model.CauseUnresponsive:
		return badge{style: theme.Warn | theme.Bold, label: "▲ silent"}
	case agent.Cause == model.CauseFailing && agent.Cordon == nil:
		return badge{style: theme.Warn | theme.Bold, label: "▲ failing"}
	}
	return readinessBadge(agent.State)
}

func stepBadge(status wire.StepStatus) badge {
	switch status {
	case wire.StepCompleted:
		return badge{style: theme.Good, label: "✓"}
	case wire.StepFailed:
		return badge{style: theme.Bad, label: "✗"}
	case wire.StepInProgress:
		return badge{style: theme.Warn, label: "…"}
	}
	return badge{style: theme.Muted, label: "○"}
}
