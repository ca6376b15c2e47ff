package model

import (
	"cmp"
	"maps"
	"reflect"

	"inflight/internal/rules/stats"
	"inflight/model/wire"
)

// The bounds on ended delegations. Past either, those that ended first are dropped.
const (
	maxEnded      = 10_000
	maxEndedBytes = 16 << 20
)

type delegations struct {
	attempts
	byWorker  groups[wire.AgentName]   // live rows
	byRequest groups[wire.Fingerprint] // live rows
	byParent  groups[wire.Ref]
	streaks   map[wire.Fingerprint]streak // each goes with the row of its last failure
	queue     ranking
	spending  spending
	reviews   alarms // when a row's cause may next change

	retention      alarms // ended rows, by when they ended
	endedBytes     int
	evictedThrough millis
}

func (d *delegations) clone() delegations {
	c := *d
	c.attempts, c.streaks = d.attempts.clone(), maps.Clone(d.streaks)
	c.byWorker, c.byRequest, c.byParent = d.byWorker.clone(), d.byRequest.clone(), d.byParent.clone()
	c.reviews, c.retention = d.reviews.clone(), d.retention.clone()
	c.queue, c.spending = d.queue.clone(), cloneWith(d.spending, maps.Clone)
	return c
}

// memberships are the groups that a row is in.
type memberships struct {
	worker  wire.AgentName
	request wire.Fingerprint
	parent  wire.Ref
	barrier PluginKey
}

func membershipsOf(row *Delegation) (m memberships) {
	if row == nil {
		return m
	}
	// A parent is admitted before its child. Holding a hub to that rules out cycles.
	if row.Parent.Admission < row.Admission && row.Parent != (wire.Ref{}) {
		m.parent = row.Parent
		m.parent.Boot = cmp.Or(row.Parent.Boot, row.Boot) // they differ when the parent outlived a hub
	}
	if row.State.Live() {
		m.worker, m.request, m.barrier = row.worker(), row.Fingerprint, barrierOf(row)
	}
	return m
}

// record folds in a hub's whole record of one attempt, and returns its slot.
func (f *Fleet) record(next *wire.Delegation) slot {
	d := &f.delegations
	at, old := d.find(next.Ref)
	if old == nil {
		if !next.State.Live() && !f.link.Stock && d.evictedThrough != 0 && next.Ended.UnixMilli() < d.evictedThrough {
			return noSlot // counted and dropped already
		}
		at = d.reserve(next)
	} else if old.Fingerprint != next.Fingerprint {
		f.dropStreak(at, old)
		old = d.rows[at]
	}
	row := &Delegation{Delegation: *next}
	f.replace(at, old, row)
	f.logTransition(old, row)
	if stats.Counted(row.State) && (old == nil || !stats.Counted(old.State)) {
		f.countEnding(at, row)
	}
	return at
}

// replace puts row in old's place and keeps every index true. Either may be nil.
func (f *Fleet) replace(at slot, old, row *Delegation) {
	d := &f.delegations
	from, to := membershipsOf(old), membershipsOf(row)
	d.byWorker.move(at, from.worker, to.worker)
	d.byRequest.move(at, from.request, to.request)
	d.byParent.move(at, from.parent, to.parent)
	review, retain := never, never
	if old != nil {
		f.counts.addDelegation(old, -1)
		d.endedBytes -= endedSize(old)
	}
	if row != nil {
		row.Cause, review = f.judge(at, row)
		f.counts.addDelegation(row, 1)
		d.endedBytes += endedSize(row)
		if !row.State.Live() {
			retain = row.Ended.UnixMilli()
		}
		if row.Cause != "" && (old == nil || old.Cause == "") {
			f.raised++
		}
	}
	f.recountSpend(old, row)
	f.noteDelegationCause(old, row)
	d.reviews.set(at, review)
	d.retention.set(at, retain)
	d.requeue(at, row)
	d.set(at, row)
	if row == nil || !row.State.Live() {
		f.stock.expiries.set(at, never)
	}
	if old.workerAway() != row.workerAway() {
		f.renoteOffline(cmp.Or(from.worker, to.worker))
	}
	if from.barrier != to.barrier {
		f.touchBarrier(from.barrier)
		f.touchBarrier(to.barrier)
	}
	if from.request != to.request {
		f.reviewLastFailure(from.request)
		f.reviewLastFailure(to.request)
	}
}

// review judges a row again, because the time or something that it depends on has changed.
func (f *Fleet) review(at slot) {
	old := f.delegations.rows[at]
	if cause, next := f.judge(at, old); cause == old.Cause {
		f.delegations.reviews.set(at, next)
		return
	}
	row := *old
	f.replace(at, old, &row)
}

func (f *Fleet) markUnverified() {
	for at, old := range f.delegations.all() {
		if old.State.Live() && !old.Unverified {
			row := *old
			row.Unverified = true
			f.replace(at, old, &row)
		}
	}
}

func (f *Fleet) loseUnverified(why string) {
	if f.counts.Unverified == 0 {
		return
	}
	for at, row := range f.delegations.all() {
		if row.Unverified {
			f.lose(at, why)
		}
	}
}

// lose ends a row whose ending was not seen. The real ending replaces this one if it still comes.
func (f *Fleet) lose(at slot, why string) {
	row := f.delegations.rows[at].Delegation
	row.State, row.Ended, row.Conclusion = wire.StateLost, f.clock.arrival(), "outcome unknown: "+why
	row.Request, row.Asks, row.WorkerAwayUntil, row.InitiatorAwayUntil = "", "", wire.Time{}, wire.Time{}
	f.record(&row)
	if o := f.stock.origin(at); o != nil {
		ended := *o
		ended.ended = true
		f.stock.setOrigin(at, &ended)
	}
}

func (f *Fleet) evict() {
	d := &f.delegations
	for f.counts.Ended > maxEnded || f.counts.Ended > 0 && d.endedBytes+f.stock.endedBytes > maxEndedBytes {
		oldest := d.retention.heap[0]
		row := d.rows[oldest.at]
		d.evictedThrough = oldest.when
		f.dropStreak(oldest.at, row)
		f.stock.setOrigin(oldest.at, nil)
		f.replace(oldest.at, d.rows[oldest.at], nil)
		d.release(row.Ref, oldest.at)
	}
}

const stringOverhead = 16

// endedSize estimates the memory that an ended row holds. A live row is outside the budget.
func endedSize(d *Delegation) int {
	if d.State.Live() {
		return 0
	}
	size := int(reflect.TypeFor[Delegation]().Size()) + len(d.ID) + len(d.From) + len(d.To) + len(d.FromInstance) + len(d.ToInstance) +
		len(d.Parent.ID) + len(d.RetryOf.ID) + len(d.Profile) + len(d.Location) + len(d.Fingerprint) + len(d.Summary) +
		len(d.Tool) + len(d.Loop.Calls) + len(d.Said) + len(d.WaitingOn) + len(d.Asks) + len(d.Conclusion) + len(d.ErrorKind) + len(d.CancelledBy.Reason) +
		len(d.Mode) + len(d.Permissions) + len(d.StderrLine) + len(d.StopReason) + len(d.Branch) + len(d.Follows.ID) + len(d.Overlap.Path)
	for _, agent := range d.Chain {
		size += stringOverhead + len(agent)
	}
	for key, value := range d.Target.Labels {
		size += 4*stringOverhead + len(key) + len(value)
	}
	return size
}
