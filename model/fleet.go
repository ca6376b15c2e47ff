package model

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"inflight/model/wire"
)

// Fleet is what is known of one namespace of one hub. The zero Fleet is empty and ready to use.
type Fleet struct {
	clock  clock
	link   Link
	status wire.HubStatus
	synced bool // some connection has been live

	// Attention uses a clock that pauses while disconnected, so an outage does not mark every row as silent.
	judged   millis
	pausedAt millis // 0 while the link is live

	delegations delegations
	agents      agents
	plugins     table[PluginKey, PluginRow]
	events      eventLog
	details     []*wire.Detail // oldest first
	counts      Counts
	raised      uint64
	endings     series
	snapshot    *snapshot // while one is arriving
	stock       stockState

	logsAttention bool
	causeChanges  []causeChange // empty between calls

	restores uint64 // tells lists to start again
}

// New returns an empty fleet.
func New() *Fleet { return &Fleet{} }

// Apply folds in one change. The fleet may keep parts of it, so the caller must not edit it afterwards.
func (f *Fleet) Apply(c Change) {
	if c.Restore != nil {
		restores, logsAttention := f.restores, f.logsAttention
		*f = *c.Restore.Clone()
		f.restores, f.logsAttention = restores+1, logsAttention
	}
	if !c.At.IsZero() {
		f.clock.changed = c.At.Time
	}
	switch {
	case c.Link != nil:
		f.applyLink(*c.Link)
	case c.Watching != nil:
		f.applyWatching(c.Watching)
	case c.Changes != nil:
		f.applyChanges(c.Changes)
	case c.Event != nil:
		f.applyEvent(c.Event)
	case c.Roster != nil:
		f.applyRoster(c.Roster)
	case c.Detail != nil:
		f.applyDetail(c.Detail)
	}
	f.loseExpired()
	f.evict()
	f.settle()
}

// Tick tells the fleet the local time, so that rules and filters that depend on it catch up.
// It costs only the rows that change.
func (f *Fleet) Tick(now time.Time) {
	f.clock.ticked = now.UTC()
	f.settle()
}

// settle brings every row's cause up to the clock.
func (f *Fleet) settle() {
	f.setJudged()
	f.agents.reviews.ring(f.judged, f.reviewAgent)
	f.delegations.reviews.ring(f.judged, f.review)
	f.logCauseChanges()
}

func (f *Fleet) setJudged() {
	before := f.judged
	f.judged = cmp.Or(f.pausedAt, f.clock.now().UnixMilli())
	if f.judged < before {
		f.reviewAll() // the clock went back, and no alarm is set for a time that had passed
	}
}

func (f *Fleet) reviewAll() {
	for at := range f.agents.all() {
		f.reviewAgent(at)
	}
	for at := range f.delegations.all() {
		f.review(at)
	}
}

// Clone returns a fleet that shares rows with f, and nothing that either will change. It only reads f.
func (f *Fleet) Clone() *Fleet {
	c := *f
	c.delegations = f.delegations.clone()
	c.agents = f.agents.clone()
	c.plugins = f.plugins.clone()
	c.events.store, c.events.notes = f.events.clone(), maps.Clone(f.events.notes)
	c.details = slices.Clone(f.details)
	c.endings = *f.endings.clone()
	c.stock = f.stock.clone()
	if f.snapshot != nil {
		c.snapshot = &snapshot{frames: slices.Clone(f.snapshot.frames), records: f.snapshot.records}
	}
	return &c
}

// Now returns the time on the hub's clock, which every row's times are on.
func (f *Fleet) Now() time.Time { return f.clock.now() }

// Link returns the state of the connection.
func (f *Fleet) Link() Link {
	link := f.link
	link.State = cmp.Or(link.State, LinkConnecting)
	return link
}

// StaleFor returns the age of the rows while the link is lost or resyncing, and otherwise 0.
func (f *Fleet) StaleFor() time.Duration {
	if f.pausedAt == 0 {
		return 0
	}
	return max(f.clock.local().Sub(f.link.Heard.Time), 0)
}

// Status returns the hub's thresholds and health. A stock hub's is zero.
func (f *Fleet) Status() wire.HubStatus { return f.status }

// Counts returns the totals for a header.
func (f *Fleet) Counts() Counts { return f.counts }

// Raised grows each time a delegation or an agent comes to need attention. Unlike the rest of the
// state it depends on ticks: a need that came and went between two of them is never seen.
func (f *Fleet) Raised() uint64 { return f.raised }

func (f *Fleet) applyLink(next Link) {
	before := f.link
	next.URL, next.Namespace = cmp.Or(next.URL, before.URL), cmp.Or(next.Namespace, before.Namespace)
	if before.State == LinkLive && next.State != LinkLive {
		f.onLinkLost(cmp.Or(next.Heard, wire.At(f.clock.changed)), next.Cause)
	} else if before.State == LinkSyncing && next.State != LinkLive {
		f.markUnverified() // a connection that never became live may still have brought rows
	}
	next.Heard = cmp.Or(f.link.Heard, next.Heard)
	f.snapshot = nil
	if next.State != LinkSyncing && next.State != LinkLive {
		next.Stock, next.Boot, next.Version = before.Stock, before.Boot, before.Version
		if f.synced {
			next.State = LinkStale
		}
		f.link = next
		return
	}
	f.link = next
	f.clock.forgetSamples()
	if next.Stock != before.Stock || next.Boot != "" && next.Boot != before.Boot {
		f.changeHub()
	}
	if next.Stock {
		f.stock.connect()
	}
	if next.State == LinkLive {
		f.goLive()
	}
}

// onLinkLost pauses the attention clock, and marks live rows as unverified.
func (f *Fleet) onLinkLost(heard wire.Time, cause string) {
	f.link.State, f.link.Heard = LinkSyncing, heard
	f.pausedAt = heard.Add(f.clock.skew).UnixMilli()
	f.markUnverified()
	f.logGap("lost the hub: " + cmp.Or(cause, "reconnecting") + "; events may be missing")
}

func (f *Fleet) goLive() {
	f.link.State, f.link.Cause, f.link.Fix = LinkLive, "", ""
	f.link.Heard, f.link.RetryAt = wire.Time{}, wire.Time{}
	f.synced, f.pausedAt = true, 0
}

// changeHub drops what belonged to a hub that has restarted, or been replaced by the other kind.
func (f *Fleet) changeHub() {
	f.status, f.agents.streaks, f.delegations.evictedThrough = wire.HubStatus{}, nil, 0
	f.stock.forgetHub()
	f.counts.Earlier = 0
	if f.link.Stock {
		f.loseUnverified("the hub was replaced")
		f.markStopsUnconfirmed(nil)
		for at := range f.agents.all() {
			f.removeAgent(at)
		}
	}
	f.reviewAll()
}
