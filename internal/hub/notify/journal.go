package notify

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"inflight/internal/hub/store"
	"inflight/model/wire"
)

const (
	recordVersion = 1
	storeTimeout  = 5 * time.Second
	storeRetry    = 15 * time.Second // after a failure, so that a store that hangs delays few deliveries
)

type recordKind string

const (
	kindAlert       recordKind = "alert"       // a row that has fired
	kindUndelivered recordKind = "undelivered" // a notification in an outbox
)

// record is the body of a [store.Notice]. It names its rule, and never holds the rule's destination.
type record struct {
	RecordVersion int        `json:"record_version"`
	Kind          recordKind `json:"kind"`
	Seq           uint64     `json:"seq,omitzero"`    // orders an outbox
	Closed        bool       `json:"closed,omitzero"` // an ending that still matches: kept only so that it does not fire again
	Notification
}

func (r *record) storeKey() string { return fmt.Sprintf("%s/%s/%s", r.Kind, r.ID, r.Event) }

// journal keeps the store in step with the rules. A failed write is tried again with the next.
type journal struct {
	store   store.Notices      // nil keeps nothing
	unsaved map[string]*record // by key; nil is a removal
	stored  map[string]bool    // keys that the store has; removing any other needs no entry, which bounds unsaved
	lastSeq uint64
	failing bool
	retryAt time.Time
}

func newJournal(s store.Notices) *journal {
	return &journal{store: s, unsaved: map[string]*record{}, stored: map[string]bool{}}
}

func (j *journal) nextSeq() uint64 {
	j.lastSeq++
	return j.lastSeq
}

func (j *journal) put(r *record) {
	if j.store != nil {
		r.RecordVersion = recordVersion
		j.unsaved[r.storeKey()] = r
	}
}

func (j *journal) remove(r *record) {
	if key := r.storeKey(); j.stored[key] {
		j.unsaved[key] = nil
	} else {
		delete(j.unsaved, key)
	}
}

func (j *journal) save(now time.Time, log *slog.Logger) {
	if len(j.unsaved) == 0 || now.Before(j.retryAt) {
		return
	}
	var put []store.Notice
	var remove []string
	for key, r := range j.unsaved {
		if r == nil {
			remove = append(remove, key)
			continue
		}
		body, _ := wire.Marshal(r) // every value was either read from JSON or made by the hub
		put = append(put, store.Notice{Key: key, Body: body})
	}
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	if err := j.store.SaveNotices(ctx, put, remove); err != nil {
		if !j.failing {
			log.Error("cannot store notifications; still sending them", "cause", err)
		}
		j.failing, j.retryAt = true, now.Add(storeRetry)
		return
	}
	for key, r := range j.unsaved {
		if r == nil {
			delete(j.stored, key)
		} else {
			j.stored[key] = true
		}
	}
	j.failing = false
	clear(j.unsaved)
}

// load returns the stored state of each rule, which has yet to be configured. A record that it
// cannot read, such as a later release's, is left in the store.
func (j *journal) load(log *slog.Logger) ([]*rule, error) {
	if j.store == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 6*storeTimeout)
	defer cancel()
	notices, err := j.store.Notices(ctx)
	if err != nil {
		return nil, err
	}
	rules := map[string]*rule{}
	for _, notice := range notices {
		rec, err := parseRecord(notice.Body)
		if err != nil {
			log.Warn("ignoring a stored notification", "key", notice.Key, "cause", err)
			continue
		}
		if rules[rec.Rule] == nil {
			rules[rec.Rule] = newRule(rec.Rule, j)
		}
		if r := rules[rec.Rule]; rec.Kind == kindAlert {
			r.alerts[rec.key()] = &alert{record: rec}
		} else {
			r.outbox.waiting = append(r.outbox.waiting, rec)
		}
		j.stored[notice.Key], j.lastSeq = true, max(j.lastSeq, rec.Seq)
	}
	for _, r := range rules {
		slices.SortFunc(r.outbox.waiting, func(a, b *record) int { return cmp.Compare(a.Seq, b.Seq) })
	}
	return slices.Collect(maps.Values(rules)), nil
}

func parseRecord(body []byte) (*record, error) {
	rec := new(record)
	switch err := wire.Unmarshal(body, rec); {
	case err != nil:
		return nil, err
	case rec.RecordVersion != recordVersion:
		return nil, fmt.Errorf("its version is %d, and this build reads %d", rec.RecordVersion, recordVersion)
	case rec.Kind != kindAlert && rec.Kind != kindUndelivered, (rec.Delegation == nil) == (rec.Agent == nil):
		return nil, fmt.Errorf("it is not a record of version %d", recordVersion)
	}
	return rec, nil
}
