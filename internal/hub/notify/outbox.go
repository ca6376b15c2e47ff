package notify

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"
)

const (
	gatherTime = 2 * time.Second // a notification waits this long for others to share a digest with

	// A rule may send burst messages at once, and then one for each messageGap. More become a digest.
	burst      = 5
	messageGap = 10 * time.Second

	firstRetry  = time.Second // doubles with each failure
	maxRetry    = time.Minute
	giveUpAfter = 24 * time.Hour
)

// outbox holds one rule's undelivered notifications, and paces them.
type outbox struct {
	journal   *journal
	waiting   []*record // oldest first; a batch stays here until it has been delivered
	allowance *rate.Limiter
	sending   bool

	lastError error // nil after a success
	backoff   time.Duration
	retryAt   time.Time
}

func newOutbox(j *journal) outbox {
	return outbox{journal: j, allowance: rate.NewLimiter(rate.Every(messageGap), burst)}
}

func (o *outbox) add(n Notification) {
	rec := &record{Kind: kindUndelivered, Seq: o.journal.nextSeq(), Notification: n}
	o.waiting = append(o.waiting, rec)
	o.journal.put(rec)
}

// take returns what to send now as one message, or nil. The caller reports back with delivered or failed.
func (o *outbox) take(now time.Time, gather time.Duration) []*record {
	if o.sending || len(o.waiting) == 0 || now.Before(o.retryAt) || now.Sub(o.waiting[0].At.Time).Abs() < gather {
		return nil
	}
	allowed := int(o.allowance.TokensAt(now))
	if allowed < 1 {
		return nil
	}
	o.sending = true
	if len(o.waiting) <= allowed {
		return []*record{o.waiting[0]}
	}
	return o.digest()
}

// digest returns the oldest notification, and those of its event and namespace that would not
// overtake an earlier one about the same row.
func (o *outbox) digest() (batch []*record) {
	first, passedOver := o.waiting[0], map[rowKey]bool{}
	for _, rec := range o.waiting {
		if key := rec.key(); rec.Event == first.Event && rec.Namespace == first.Namespace && !passedOver[key] {
			batch = append(batch, rec)
		} else {
			passedOver[key] = true
		}
	}
	return batch
}

func (o *outbox) delivered(batch []*record, now time.Time) {
	sent := make(map[*record]bool, len(batch))
	for _, rec := range batch {
		sent[rec] = true
	}
	o.removeIf(func(rec *record) bool { return sent[rec] })
	o.sending = false
	o.resetBackoff()
	cost := 1
	if len(batch) > burst {
		cost = max(int(o.allowance.TokensAt(now)), 1) // a storm is seldom over, so what follows waits for the next digest
	}
	o.allowance.ReserveN(now, cost)
}

func (o *outbox) failed(err error, now time.Time) {
	o.sending, o.lastError = false, err
	o.backoff = min(max(2*o.backoff, firstRetry), maxRetry)
	wait := o.backoff
	if refused, ok := errors.AsType[*statusError](err); ok {
		wait = max(wait, refused.retryAfter)
	}
	o.retryAt = now.Add(wait)
}

func (o *outbox) resetBackoff() { o.lastError, o.backoff, o.retryAt = nil, 0, time.Time{} }

// expire drops what a failing receiver has not taken for a day, and returns how many that was.
func (o *outbox) expire(now time.Time) int {
	if o.sending || o.lastError == nil {
		return 0
	}
	return o.removeIf(func(rec *record) bool { return now.Sub(rec.At.Time) >= giveUpAfter })
}

func (o *outbox) removeIf(done func(*record) bool) (removed int) {
	o.waiting = slices.DeleteFunc(o.waiting, func(rec *record) bool {
		if !done(rec) {
			return false
		}
		o.journal.remove(rec)
		removed++
		return true
	})
	return removed
}
