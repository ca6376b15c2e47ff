package work

import (
	"slices"
	"time"

	"inflight/model/wire"
)

// stopSilence is how long the hub waits for a report before it calls a stop unconfirmed.
const stopSilence = 10 * time.Second

// Sweep ends what time has ended. The host calls it every second.
func (m *Machine) Sweep(now time.Time) {
	defer m.begin(now)()
	m.expireQueued() // before any slot is freed for it
	for _, p := range m.awayPeers() {
		if !p.awayUntil.After(now) {
			m.giveUpOn(p)
		}
	}
	var silent, overdue []*entry
	for p := range m.peers {
		for e := range p.settling {
			if !p.away() && now.Sub(e.quietSince) >= stopSilence {
				silent = append(silent, e)
			}
		}
		for e := range p.serving {
			m.sendChildCosts(e)
			if m.overdue(e) {
				overdue = append(overdue, e)
			}
		}
	}
	slices.SortFunc(silent, byAdmission)
	slices.SortFunc(overdue, byAdmission)
	for _, e := range silent {
		m.stopAwaitingReport(e)
	}
	for _, e := range overdue {
		if e.Custody.HeldSince.IsZero() {
			m.end(e, timedOut())
		} else {
			m.end(e, endedByHub(wire.Timeout, textHoldTimeout))
		}
	}
	m.queue.rescan = true // for room that opened outside this machine: in a link, or in another namespace
}

func (m *Machine) overdue(e *entry) bool {
	switch {
	case m.now.Before(e.spareUntil):
		return false
	case e.Detached && e.worker.away(): // only its worker knows how much of its run time it has used
		return false
	case !e.Custody.HeldSince.IsZero():
		return m.now.Sub(e.Custody.HeldSince.Time) >= m.rules.MaxHold
	}
	return !e.Deadline.After(m.now)
}
