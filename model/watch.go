package model

import (
	"cmp"
	"slices"

	"inflight/model/wire"
)

// maxSnapshotRecords bounds what is held back. Past it, frames are folded in as they come.
const maxSnapshotRecords = 100_000

// snapshot holds frames back until the last, so that rows go from one whole state to the next,
// and so that endings are counted in the order they happened.
type snapshot struct {
	frames  []*wire.Changes
	records int
}

func (f *Fleet) applyWatching(w *wire.Watching) {
	if f.link.State != LinkSyncing || f.link.Stock || f.link.Boot != w.Boot {
		f.applyLink(Link{State: LinkSyncing, Boot: w.Boot})
	}
	f.link.Namespace, f.link.Version = w.Namespace, w.Version
	f.clock.sample(w.Now)
	f.snapshot = &snapshot{}
}

func (f *Fleet) applyChanges(c *wire.Changes) {
	f.clock.sample(c.Now)
	if s := f.snapshot; s != nil {
		s.frames = append(s.frames, c)
		s.records += 1 + len(c.Agents) + len(c.Delegations) + len(c.Notes)
		if c.Synced || s.records > maxSnapshotRecords {
			f.snapshot = nil
			f.foldSnapshot(s.frames)
		}
	} else {
		f.setJudged()
		f.foldAgents(c)
		for i := range c.Delegations {
			f.record(&c.Delegations[i])
		}
		f.foldNotes(c)
	}
	if c.Synced {
		f.loseUnverified("the hub no longer knows it")
		f.goLive()
	}
}

func (f *Fleet) foldAgents(c *wire.Changes) {
	if c.Status != nil {
		before := f.status
		f.status = *c.Status
		if before.StuckAfterSecs != c.Status.StuckAfterSecs || before.HeartbeatSecs != c.Status.HeartbeatSecs || before.LeaseSecs != c.Status.LeaseSecs {
			f.reviewAll()
		}
	}
	for _, key := range c.Gone {
		if at, agent := f.agents.find(key); agent != nil {
			f.removeAgent(at)
		}
	}
	for i := range c.Agents {
		f.putAgent(&Agent{Agent: c.Agents[i]})
	}
}

func (f *Fleet) foldNotes(c *wire.Changes) {
	for i := range c.Notes {
		// A hub sends the note of a decision again once it learns that the decision came too late.
		if note := &c.Notes[i]; f.events.firstSight(note) || note.TooLate && !f.events.has(EventOf(*note)) {
			f.log(EventOf(*note))
		}
	}
}

func (f *Fleet) foldSnapshot(frames []*wire.Changes) {
	f.setJudged()
	f.events.backfill = []Event{}
	listed := map[wire.AgentKey]bool{}
	var rows []*wire.Delegation
	for _, c := range frames {
		f.foldAgents(c)
		f.foldNotes(c)
		for i := range c.Agents {
			listed[c.Agents[i].AgentKey] = true
		}
		for i := range c.Delegations {
			rows = append(rows, &c.Delegations[i])
		}
	}
	for at, agent := range f.agents.all() {
		if !listed[agent.AgentKey] {
			f.removeAgent(at)
		}
	}
	last := make(map[wire.Ref]*wire.Delegation, len(rows))
	for _, row := range rows {
		last[row.Ref] = row
	}
	for _, row := range inOrderOfEnding(rows, last) {
		f.record(row)
	}
	f.logCauseChanges()
	f.events.flushBackfill()
	f.markStopsUnconfirmed(last)
}

// markStopsUnconfirmed gives up on requested stops that the snapshot does not list, since the hub will say no more of them.
func (f *Fleet) markStopsUnconfirmed(listed map[wire.Ref]*wire.Delegation) {
	for _, row := range f.delegations.all() {
		if row.Stop == wire.StopRequested && !row.State.Live() && listed[row.Ref] == nil {
			next := row.Delegation
			next.Stop = wire.StopUnconfirmed
			f.record(&next)
		}
	}
}

// inOrderOfEnding keeps the last record of each attempt, live ones first.
func inOrderOfEnding(rows []*wire.Delegation, last map[wire.Ref]*wire.Delegation) []*wire.Delegation {
	rows = slices.DeleteFunc(rows, func(row *wire.Delegation) bool { return last[row.Ref] != row })
	slices.SortStableFunc(rows, func(a, b *wire.Delegation) int {
		return cmp.Or(a.Ended.Compare(b.Ended.Time), cmp.Compare(a.Admission, b.Admission))
	})
	return rows
}
