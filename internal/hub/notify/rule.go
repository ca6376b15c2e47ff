package notify

import (
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"inflight/internal/config"
	"inflight/internal/text"
	"inflight/model/wire"
)

const (
	// settleTime is how long a row must stay out of a rule to be resolved, so that one that flickers fires once.
	settleTime = 5 * time.Second
	// maxAlerts bounds a rule's alerts, and the outbox that a new one may join. Rows past it fire when there is room.
	maxAlerts = 10_000
)

// rule is one [[notify]] rule, and the rows that it has fired for.
type rule struct {
	config.NotifyRule
	destination destination
	journal     *journal
	alerts      map[rowKey]*alert
	pending     map[wire.Namespace]map[rowKey]time.Time // since when rows that have yet to fire have matched
	outbox      outbox
	overflowed  map[wire.Namespace]bool // at the last check
}

// alert is a row that has fired.
type alert struct {
	*record
	clearSince time.Time // zero while it matches
}

func newRule(name string, j *journal) *rule {
	return &rule{NotifyRule: config.NotifyRule{Name: name}, journal: j, alerts: map[rowKey]*alert{}, outbox: newOutbox(j)}
}

func (r *rule) configure(spec config.NotifyRule, s *settings) {
	r.NotifyRule, r.destination = spec, destinationOf(spec, s.hub)
	r.pending, r.overflowed = map[wire.Namespace]map[rowKey]time.Time{}, map[wire.Namespace]bool{}
	for key, a := range r.alerts {
		if !s.covered[key.namespace] || !r.covers(key.namespace) {
			r.forget(a)
		}
	}
}

func (r *rule) covers(ns wire.Namespace) bool { return r.Namespace == "" || r.Namespace == ns }

func (r *rule) check(f *fleet, now time.Time) {
	rows := f.matching(r.NotifyRule)
	matches := make(map[rowKey]bool, len(rows))
	for _, row := range rows {
		matches[row.key()] = true
	}
	for key, a := range r.alerts {
		if key.namespace == f.namespace {
			r.review(a, matches[key], f, now)
		}
	}
	r.fireNew(rows, f, now)
}

// review resolves an alert whose row has ended, gone, or stayed out of the rule.
func (r *rule) review(a *alert, matches bool, f *fleet, now time.Time) {
	if a.Closed {
		if !matches {
			r.forget(a)
		}
		return
	}
	row, found := f.current(a.Row)
	switch {
	case !found:
		row = a.vanished()
	case row.isOver():
	case matches, row.isUnreported(), f.isCutOffByHub(row):
		a.clearSince = time.Time{}
		return
	case a.clearSince.IsZero():
		a.clearSince = now
		return
	case now.Sub(a.clearSince) < settleTime:
		return
	}
	r.outbox.add(r.notification(Resolved, a.ID, row, f, now))
	if matches {
		a.Closed = true
		r.journal.put(a.record)
	} else {
		r.forget(a)
	}
}

func (r *rule) fireNew(rows []Row, f *fleet, now time.Time) {
	before, pending := r.pending[f.namespace], map[rowKey]time.Time{}
	r.pending[f.namespace] = pending
	delete(r.overflowed, f.namespace)
	for _, row := range rows {
		key := row.key()
		if r.alerts[key] != nil || f.isCutOffByHub(row) {
			continue
		}
		since, seen := before[key]
		if !seen {
			since = now
		}
		pending[key] = since
		switch {
		case now.Sub(since) < r.ForSecs.Duration():
		case len(r.alerts) >= maxAlerts || len(r.outbox.waiting) >= maxAlerts:
			r.overflowed[f.namespace] = true
		default:
			delete(pending, key)
			firing := r.notification(Firing, newAlertID(), row, f, now)
			a := &alert{record: &record{Kind: kindAlert, Notification: firing, Closed: row.isOver()}}
			r.alerts[key] = a
			r.journal.put(a.record)
			r.outbox.add(firing)
		}
	}
}

func newAlertID() AlertID { return AlertID(strings.ToLower(rand.Text()[:16])) }

func (r *rule) notification(event Event, id AlertID, row Row, f *fleet, now time.Time) Notification {
	n := Notification{Header: Header{Event: event, Rule: r.Name, At: wire.At(now)}, ID: id, Withheld: f.Status().MetadataOnly}
	return n.about(row)
}

func (r *rule) forget(a *alert) {
	delete(r.alerts, a.key())
	r.journal.remove(a.record)
}

// withhold applies metadata_only to what the rule took in before it was turned on.
func (r *rule) withhold(cfg config.Hub) {
	strip := func(rec *record) {
		if !rec.Withheld && cfg.Policy(rec.Namespace).MetadataOnly {
			rec.Withheld = true
			rec.Notification = rec.about(rec.metadata())
			r.journal.put(rec)
		}
	}
	for _, a := range r.alerts {
		strip(a.record)
	}
	for _, rec := range r.outbox.waiting {
		strip(rec)
	}
}

// discard removes all that is stored for the rule, and returns how much was undelivered.
func (r *rule) discard() (undelivered int) {
	for _, a := range r.alerts {
		r.forget(a)
	}
	return r.outbox.removeIf(func(*record) bool { return true })
}

func (r *rule) trouble() string {
	switch o := &r.outbox; {
	case o.lastError != nil && len(o.waiting) > 0:
		return fmt.Sprintf("%v; %s waiting", o.lastError, text.Count(len(o.waiting)))
	case o.lastError != nil:
		return fmt.Sprintf("%v; gave up after a day", o.lastError)
	case len(r.overflowed) > 0:
		return fmt.Sprintf("more than %s rows match, and the rest are not reported", text.Count(maxAlerts))
	}
	return ""
}
