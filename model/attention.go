package model

import (
	"cmp"
	"fmt"
	"time"

	"inflight/model/wire"
)

const (
	deadlineShare  = 0.8 // "most of the deadline"
	streakLength   = 3
	streakWindow   = 10 * time.Minute
	heartbeatSlack = 1500 * time.Millisecond // a hub may sit on the news of a heartbeat for a second
	maxSeconds     = 1 << 32                 // keeps a hub's thresholds from overflowing
)

// streak is a run of failures with no success between them.
type streak struct {
	count int
	times [streakLength]millis // of the latest, oldest first
	last  slot
}

func (s streak) extended(at slot, when millis) streak {
	if s.count > 0 && when-s.times[streakLength-1] > streakWindow.Milliseconds() {
		s = streak{}
	}
	copy(s.times[:], s.times[1:])
	s.times[streakLength-1], s.last = when, at
	s.count++
	return s
}

// until returns when the streak stops counting as recent; it is long past for a short one.
func (s streak) until() millis {
	if s.count < streakLength {
		return -never
	}
	return s.times[0] + streakWindow.Milliseconds()
}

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
	if v.when(v.now >= start, cause); v.now < start {
		v.next = min(v.next, start)
	}
}

func (v *verdict) before(end millis, cause Cause) {
	if v.when(v.now < end, cause); v.now < end {
		v.next = min(v.next, end)
	}
}

func seconds(n uint64) millis { return millis(min(n, maxSeconds)) * 1000 }

// judge holds the attention rules for delegations.
func (f *Fleet) judge(at slot, d *Delegation) (Cause, millis) {
	v := verdict{now: f.judged, next: never}
	loop := f.delegations.streaks[d.Fingerprint]
	if !d.State.Live() {
		// Between two attempts of a loop, the last failure stands for it.
		if loop.count > 0 && loop.last == at && f.delegations.byRequest.first(d.Fingerprint) == noSlot {
			v.before(loop.until(), CauseLooping)
		}
		return v.cause, v.next
	}
	if f.agents.unresponsive > 0 {
		server := f.server(d)
		v.when(server != nil && server.Cause == CauseUnresponsive, CauseUnresponsive)
	}
	held, onPlugins := d.State == wire.StateHeld, d.Phase == wire.PhasePlugins
	if d.Phase != "" && !held && !onPlugins && f.status.StuckAfterSecs > 0 {
		v.from(lastSign(d)+seconds(f.status.StuckAfterSecs), CauseSilent)
	}
	v.when(held, CauseHeld)
	v.when(onPlugins, CausePlugins)
	if !d.Deadline.IsZero() {
		v.from(d.Deadline.UnixMilli(), CauseOverdue)
		v.from(nearDeadline(d), CauseDeadline)
	}
	v.before(loop.until(), CauseLooping)
	return v.cause, v.next
}

func (f *Fleet) server(d *Delegation) *Agent {
	_, agent := f.agents.find(wire.AgentKey{Name: d.worker(), Registration: d.ServedBy})
	return agent
}

func lastSign(d *Delegation) millis { return max(d.LastActivity.UnixMilli(), d.Started.UnixMilli()) }

func nearDeadline(d *Delegation) millis {
	if d.Started.IsZero() || d.Deadline.IsZero() {
		return never
	}
	start := d.Started.UnixMilli()
	return start + millis(deadlineShare*float64(d.Deadline.UnixMilli()-start))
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

// explain puts a row's cause into words. They hold ages, so they are made when a row is read.
func (f *Fleet) explain(d *Delegation) string {
	var words string
	switch d.Cause {
	case CauseUnresponsive:
		words = fmt.Sprintf("worker %s: %s", d.worker(), f.explainAgent(f.server(d)))
	case CauseSilent:
		words = "silent " + span(f.judged-lastSign(d)) + silentIn(d)
	case CauseHeld:
		words = "held for a decision" + prefixed(": ", d.Asks)
	case CausePlugins:
		words = "waiting on plugins" + prefixed(" ", d.WaitingOn)
	case CauseOverdue, CauseDeadline:
		return f.explainDeadline(d) + prefixed(" in: ", d.Tool)
	case CauseLooping:
		return fmt.Sprintf("looping: the same request has failed %d times in a row", f.delegations.streaks[d.Fingerprint].count)
	default:
		return ""
	}
	if f.judged >= nearDeadline(d) {
		words += "; " + f.explainDeadline(d)
	}
	return words
}

func silentIn(d *Delegation) string {
	if d.Tool == "" && d.Phase != wire.PhaseWorking {
		return " while " + string(d.Phase)
	}
	return prefixed(" in: ", d.Tool)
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
		return pluginFailure(location)
	case CauseFailing:
		return fmt.Sprintf("failing everything: its last %d delegations failed", f.agents.streaks[f.streakKey(a.AgentKey)].count)
	}
	return ""
}

func pluginFailure(location *wire.Location) string {
	words := "plugins failed"
	if location.State == wire.LocationDegraded {
		words = "plugin reload failed"
	}
	if location.Name != wire.DefaultLocation {
		words += " in " + string(location.Name)
	}
	if plugin := firstFailed(location); plugin != nil {
		words += ": " + string(plugin.Name) + prefixed(": ", wire.Headline(plugin.Error))
	}
	return words
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

// span writes a length of time as people say it: 45s, 4m, 2h05m, 3d.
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

// countEnding feeds the statistics and the streaks, once for each attempt.
func (f *Fleet) countEnding(at slot, d *Delegation) {
	f.endings.add(d, fleetSamples)
	f.agents.addEnding(d)
	if succeeded := d.State == wire.StateCompleted; succeeded || Failed(d.State) {
		next := func(s streak) streak {
			if succeeded {
				return streak{}
			}
			return s.extended(at, d.Ended.UnixMilli())
		}
		if d.Fingerprint != "" {
			f.setStreak(d.Fingerprint, next(f.delegations.streaks[d.Fingerprint]))
		}
		key := f.streakKey(wire.AgentKey{Name: d.worker(), Registration: d.ServedBy})
		if d.State != wire.StateDisconnected && (f.link.Stock || d.Boot == cmp.Or(f.link.Boot, d.Boot)) {
			f.setAgentStreak(key, next(f.agents.streaks[key]))
		}
	}
	f.touchReplicas(d.worker())
}

func (f *Fleet) setStreak(request wire.Fingerprint, next streak) {
	d := &f.delegations
	old := d.streaks[request]
	if next.count > 0 {
		put(&d.streaks, request, next)
	} else {
		delete(d.streaks, request)
	}
	if old.count >= streakLength && d.rows[old.last] != nil {
		f.review(old.last)
	}
	f.reviewLastFailure(request)
	// While a loop goes on, its rows' alarms are early at worst, and reviewing them all would be wasted.
	if (old.until() > f.judged) != (next.until() > f.judged) || next.count >= streakLength && next.until() < old.until() {
		for at := range d.byRequest.members(request) {
			f.review(at)
		}
	}
}

func (f *Fleet) reviewLastFailure(request wire.Fingerprint) {
	if s := f.delegations.streaks[request]; s.count >= streakLength {
		f.review(s.last)
	}
}

// streakKey leaves the registration out on a stock hub, which does not say which replica served.
func (f *Fleet) streakKey(key wire.AgentKey) wire.AgentKey {
	if f.link.Stock {
		key.Registration = 0
	}
	return key
}

func (f *Fleet) setAgentStreak(key wire.AgentKey, next streak) {
	old := f.agents.streaks[key]
	if old.count == 0 && next.count == 0 {
		return
	}
	delete(f.agents.streaks, key)
	for at := range f.agents.byName.members(key.Name) {
		if f.streakKey(f.agents.rows[at].AgentKey) == key {
			if next.count > 0 {
				put(&f.agents.streaks, key, next)
			}
			f.reviewAgent(at)
		}
	}
}
