package model

import (
	"fmt"

	"inflight/internal/text"
	"inflight/model/wire"
)

// explain puts a row's cause into words. They hold ages, so they are made when a row is read.
func (f *Fleet) explain(d *Delegation) string {
	var reason string
	switch d.Cause {
	case CauseAway:
		reason = f.explainAway(d)
	case CauseUnstopped:
		return "stop unconfirmed: it may still be running on " + string(d.worker())
	case CauseUnresponsive:
		reason = fmt.Sprintf("worker %s: %s", d.worker(), f.explainAgent(f.server(d)))
	case CauseSilent:
		reason = "silent " + span(f.judged-lastSign(d)) + silentIn(d) + text.Prefixed("; processes ", string(d.Processes)) + text.Prefixed("; stderr: ", d.StderrLine)
	case CauseHeld:
		reason = "held for a decision" + text.Prefixed(": ", d.Asks)
		if d.Asking {
			reason = "held for an answer" + text.Prefixed(": ", d.Asks)
		}
		if d.OverBudget && d.Asks == "" { // metadata_only has withheld the words
			reason += ": more budget"
		}
		reason += text.Prefixed("; looping, ", text.Loop(d.Loop))
	case CausePlugins:
		reason = "waiting on plugins" + text.Prefixed(" ", d.WaitingOn)
	case CauseOverdue, CauseDeadline:
		return f.explainDeadline(d) + text.Prefixed(" in: ", d.Tool)
	case CauseOverlap:
		reason = text.Overlap(d.Overlap)
	case CauseLooping:
		if d.State.Live() && d.Loop.Repeats > 0 {
			reason = "looping, " + text.Loop(d.Loop)
			break
		}
		return fmt.Sprintf("looping: the same request has failed %d times in a row", f.delegations.streaks[d.Fingerprint].count)
	default:
		return ""
	}
	if f.judged >= nearDeadline(d) {
		reason += "; " + f.explainDeadline(d)
	}
	return reason
}

func (f *Fleet) explainAway(d *Delegation) string {
	if !d.WorkerAwayUntil.IsZero() {
		return "worker away, " + span(d.WorkerAwayUntil.UnixMilli()-f.judged) + " left for it to return"
	}
	return "initiator away, " + span(d.InitiatorAwayUntil.UnixMilli()-f.judged) + " left for it to return"
}

func silentIn(d *Delegation) string {
	if d.Tool == "" && d.Phase != wire.PhaseWorking {
		return " while " + string(d.Phase)
	}
	return text.Prefixed(" in: ", d.Tool)
}

func (f *Fleet) explainDeadline(d *Delegation) string {
	left := d.Deadline.UnixMilli() - f.judged
	if left <= 0 {
		return span(-left) + " past its deadline"
	}
	return "close to its deadline, " + span(left) + " left"
}

func (f *Fleet) explainAgent(a *Agent) string {
	switch a.Cause {
	case CauseUnresponsive:
		return "no heartbeat for " + span(f.judged-a.LastHeartbeat.UnixMilli())
	case CausePlugins:
		_, location := worstLocation(a.Readiness)
		return locationFailure(location)
	case CauseFailing:
		return fmt.Sprintf("failing everything: its last %d delegations failed", f.agents.streaks[f.streakKey(a.AgentKey)].count)
	}
	return ""
}

// locationFailure says why a location is failed or degraded.
func locationFailure(location *wire.Location) string {
	if check := location.AgentCheck; agentIs(location, wire.PluginFailed) {
		where := ""
		if location.Name != wire.DefaultLocation {
			where = " in " + string(location.Name)
		}
		return "agent cannot serve" + where + text.Prefixed(": ", wire.Headline(check.Error)) + text.Prefixed("; fix: ", check.Fix)
	}
	reason := "plugins failed"
	if location.State == wire.LocationDegraded {
		reason = "plugin reload failed"
	}
	if location.Name != wire.DefaultLocation {
		reason += " in " + string(location.Name)
	}
	if plugin := firstFailed(location); plugin != nil {
		reason += ": " + string(plugin.Name) + text.Prefixed(": ", wire.Headline(plugin.Error))
	}
	return reason
}

func agentIs(location *wire.Location, state wire.PluginState) bool {
	return location.AgentCheck != nil && location.AgentCheck.State == state
}

// span is coarser than [text.Span], as people speak in a sentence: 45s, 4m, 2h05m, 3d.
func span(length millis) string {
	switch s := max(length, 0) / 1000; {
	case s < 120:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm", s/60)
	case s < 48*3600:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	default:
		return fmt.Sprintf("%dd", s/86400)
	}
}
