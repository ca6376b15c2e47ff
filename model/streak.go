package model

import (
	"cmp"

	"inflight/model/wire"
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

// countEnding feeds the statistics and the streaks, once for each attempt.
func (f *Fleet) countEnding(at slot, d *Delegation) {
	f.endings.add(d, fleetSamples)
	if d.To != "" {
		f.agents.addEnding(d)
	}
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
		if reflectsOnWorker(d) && f.servedUnderThisHub(d) {
			f.setAgentStreak(key, next(f.agents.streaks[key]))
		}
	}
	f.touchReplicas(d.worker())
}

// reflectsOnWorker is false for an ending that a healthy worker gives too, because it comes from the link or from the task.
func reflectsOnWorker(d *Delegation) bool {
	return d.State != wire.StateDisconnected && d.ErrorKind != wire.ErrorOverBudget && d.ErrorKind != wire.ErrorRefused && d.ErrorKind != wire.ErrorCutOff
}

// servedUnderThisHub reports whether ServedBy is one of this hub's registrations. Each hub numbers them afresh.
func (f *Fleet) servedUnderThisHub(d *Delegation) bool {
	server := f.server(d)
	return f.link.Stock || d.Boot == cmp.Or(f.link.Boot, d.Boot) || server != nil && server.InstanceID == d.ToInstance && d.Ended.After(server.Since.Time) && !server.Since.IsZero()
}

func (f *Fleet) setStreak(request wire.Fingerprint, next streak) {
	d := &f.delegations
	old := d.streaks[request]
	if next.count > 0 {
		put(&d.streaks, request, next)
	} else {
		delete(d.streaks, request)
	}
	if old.count >= streakLength {
		f.review(old.last)
	}
	f.reviewLastFailure(request)
	// Extending a streak only postpones its expiry, and an alarm that rings early is harmless, so rows are
	// reviewed only when the streak starts or stops counting, or its expiry moves earlier.
	if (old.until() > f.judged) != (next.until() > f.judged) || next.count >= streakLength && next.until() < old.until() {
		for _, at := range d.byRequest[request] {
			f.review(at)
		}
	}
}

// dropStreak forgets the streak that ends with a row, if there is one.
func (f *Fleet) dropStreak(at slot, row *Delegation) {
	if s, ok := f.delegations.streaks[row.Fingerprint]; ok && s.last == at {
		f.setStreak(row.Fingerprint, streak{})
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
	for _, at := range f.agents.byName[key.Name] {
		if f.streakKey(f.agents.rows[at].AgentKey) == key {
			if next.count > 0 {
				put(&f.agents.streaks, key, next)
			}
			f.reviewAgent(at)
		}
	}
}
