package model

import (
	"time"

	"inflight/model/wire"
)

const (
	deadlineShare  = 0.8 // "most of the deadline"
	streakLength   = 3
	streakWindow   = 10 * time.Minute
	unstoppedFor   = time.Hour               // nothing can acknowledge an unconfirmed stop, so its need lapses
	heartbeatSlack = 1500 * time.Millisecond // a hub may sit on the news of a heartbeat for a second
	maxSeconds     = 1 << 32                 // keeps a hub's thresholds from overflowing
)

// verdict collects the first rule that holds, and the next time at which any may change.
type verdict struct {
	now, next millis
	cause     Cause
}

func (v *verdict) when(holds bool, cause Cause) {
	if holds && v.cause == "" {
		v.cause = cause
	}
}

func (v *verdict) from(start millis, cause Cause) {
	v.when(v.now >= start, cause)
	if v.now < start {
		v.next = min(v.next, start)
	}
}

func (v *verdict) before(end millis, cause Cause) {
	v.when(v.now < end, cause)
	if v.now < end {
		v.next = min(v.next, end)
	}
}

func seconds(n uint64) millis { return millis(min(n, maxSeconds)) * 1000 }

// judge holds the attention rules for delegations.
func (f *Fleet) judge(at slot, d *Delegation) (Cause, millis) {
	v := verdict{now: f.judged, next: never}
	loop := f.delegations.streaks[d.Fingerprint]
	if !d.State.Live() {
		// A worker that never reports cannot confirm any stop, so from it this is no news.
		if d.Stop == wire.StopUnconfirmed && (d.Phase != "" || !d.LastActivity.IsZero()) {
			v.before(d.Ended.UnixMilli()+unstoppedFor.Milliseconds(), CauseUnstopped)
		}
		// Between two attempts of a loop, the last failure stands for it.
		if loop.count > 0 && loop.last == at && !f.delegations.byRequest.has(d.Fingerprint) {
			v.before(loop.until(), CauseLooping)
		}
		return v.cause, v.next
	}
	v.when(!d.WorkerAwayUntil.IsZero() || !d.InitiatorAwayUntil.IsZero(), CauseAway)
	if f.agents.unresponsive > 0 && d.worker() != "" {
		server := f.server(d)
		v.when(server != nil && server.Cause == CauseUnresponsive, CauseUnresponsive)
	}
	held, onPlugins := d.State == wire.StateHeld, d.Phase == wire.PhasePlugins
	if d.Phase != "" && !held && !onPlugins && f.status.StuckAfterSecs > 0 {
		v.from(lastSign(d)+seconds(f.status.StuckAfterSecs), CauseSilent)
	}
	v.when(held, CauseHeld)
	v.when(onPlugins, CausePlugins)
	v.when(d.Loop.Repeats > 0, CauseLooping)
	if !d.Deadline.IsZero() && !d.clockStopped() {
		v.from(d.Deadline.UnixMilli(), CauseOverdue)
		v.from(nearDeadline(d), CauseDeadline)
	}
	v.before(loop.until(), CauseLooping)
	v.when(d.Overlap != wire.Overlap{}, CauseOverlap)
	return v.cause, v.next
}

func (f *Fleet) server(d *Delegation) *Agent {
	_, agent := f.agents.find(wire.AgentKey{Name: d.worker(), Registration: d.ServedBy})
	return agent
}

func lastSign(d *Delegation) millis {
	return max(d.LastActivity.UnixMilli(), d.Started.UnixMilli(), d.Assigned.UnixMilli())
}

func nearDeadline(d *Delegation) millis {
	_, whole, _ := d.TimeLeft(time.Time{})
	if whole == 0 || d.clockStopped() {
		return never
	}
	return d.Deadline.UnixMilli() - whole.Milliseconds() + millis(deadlineShare*float64(whole.Milliseconds()))
}

// judgeAgent holds the attention rules for agents.
func (f *Fleet) judgeAgent(a *Agent) (Cause, millis) {
	v := verdict{now: f.judged, next: never}
	if !a.Online {
		return "", never
	}
	if beat, lease := seconds(f.status.HeartbeatSecs), seconds(f.status.LeaseSecs); beat > 0 && !a.LastHeartbeat.IsZero() {
		patience := 2 * beat
		if lease > beat {
			patience = min(patience, (beat+lease)/2) // say so before the lease ends its work
		}
		v.from(a.LastHeartbeat.UnixMilli()+max(patience, beat+heartbeatSlack.Milliseconds()), CauseUnresponsive)
	}
	state, _ := worstLocation(a.Readiness)
	v.when(state == AgentFailed || state == AgentDegraded, CausePlugins)
	v.before(f.agents.streaks[f.streakKey(a.AgentKey)].until(), CauseFailing)
	return v.cause, v.next
}
