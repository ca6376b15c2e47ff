// Package notify tells people what matches the hub's [[notify]] rules.
//
// It folds the same changes as a dashboard, and checks the rules once a second. A row that starts
// to match fires once, and is resolved once. Each notification is stored before it is sent, and
// sent until its receiver takes it, so delivery is at least once; a row's notifications arrive in
// order. What the hub calls never waits for a receiver or a disk, and one rule's receiver never
// holds up another's. No error or log line holds a URL.
package notify

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/config"
	"inflight/internal/hub/store"
	"inflight/internal/text"
	"inflight/model/wire"
)

const (
	checkInterval = time.Second
	closeLimit    = 3 * time.Second // for the last deliveries, on real time
)

// Options configure a [Notifier].
type Options struct {
	Config config.Hub
	Store  store.Notices // nil: nothing outlives the process
	// Active reports whether this hub is sure that no other has taken over. While it is not, rules
	// are not checked and nothing is sent. nil means always.
	Active func() bool
	Clock  clockwork.Clock // nil means real
	Log    *slog.Logger    // nil discards
}

// Notifier follows a hub's namespaces and delivers notifications.
type Notifier struct {
	clock  clockwork.Clock
	log    *slog.Logger
	active func() bool

	settings atomic.Pointer[settings]
	troubles atomic.Pointer[[]trouble]
	fleets   fleets
	attempts chan attempt // deliveries that have ended
	stop     chan struct{}
	abort    context.CancelFunc
	running  sync.WaitGroup

	// These belong to the goroutine of run.
	applied *settings
	rules   []*rule
	journal *journal
}

// Start loads what an earlier hub left firing or undelivered, and runs until [Notifier.Close].
func Start(o Options) (*Notifier, error) {
	n, err := load(o)
	if err != nil {
		return nil, err
	}
	ctx, abort := context.WithCancel(context.Background())
	n.abort = abort
	ticker := n.clock.NewTicker(checkInterval)
	n.running.Go(func() { n.run(ctx, ticker) })
	return n, nil
}

func load(o Options) (*Notifier, error) {
	n := &Notifier{
		clock:    cmp.Or(o.Clock, clockwork.NewRealClock()),
		log:      cmp.Or(o.Log, slog.New(slog.DiscardHandler)),
		active:   o.Active,
		attempts: make(chan attempt),
		stop:     make(chan struct{}),
		journal:  newJournal(o.Store),
	}
	n.fleets = fleets{started: n.clock.Now(), byNamespace: map[wire.Namespace]*fleet{}}
	n.troubles.Store(new([]trouble))
	n.Configure(o.Config)
	var err error
	if n.rules, err = n.journal.load(n.log); err != nil {
		return nil, fmt.Errorf("reading the stored notifications: %w", err)
	}
	return n, nil
}

// Close makes a last check and gives deliveries a moment to finish, unless ctx has ended.
// What is left stays in the store for the next hub.
func (n *Notifier) Close(ctx context.Context) {
	if ctx.Err() != nil {
		n.abort()
	}
	ctx, cancel := context.WithTimeout(ctx, closeLimit)
	defer cancel()
	context.AfterFunc(ctx, n.abort)
	close(n.stop)
	n.running.Wait()
}

func (n *Notifier) run(ctx context.Context, ticker clockwork.Ticker) {
	defer ticker.Stop()
	for {
		select {
		case <-ticker.Chan():
			n.check()
		case done := <-n.attempts:
			n.record(done)
		case <-n.stop:
			n.finish(ctx)
			return
		}
		n.saveAndSend(ctx, gatherTime)
	}
}

func (n *Notifier) finish(ctx context.Context) {
	if ctx.Err() == nil {
		n.check()
	}
	for n.saveAndSend(ctx, 0); n.isSending(); n.saveAndSend(ctx, 0) {
		n.record(<-n.attempts)
	}
}

func (n *Notifier) isActive() bool { return n.active == nil || n.active() }

func (n *Notifier) isSending() bool {
	return slices.ContainsFunc(n.rules, func(r *rule) bool { return r.outbox.sending })
}

// check brings every rule up to date with the configuration and the rows.
func (n *Notifier) check() {
	now := n.clock.Now()
	n.applySettings()
	if !n.isActive() { // its rows may be long out of date, as after a freeze
		return
	}
	n.fleets.visit(now, n.applied, func(f *fleet) {
		for _, r := range n.rules {
			if r.covers(f.namespace) {
				r.check(f, now)
			}
		}
	})
	for _, r := range n.rules {
		r.withhold(n.applied.hub)
		if expired := r.outbox.expire(now); expired > 0 {
			n.log.Error("gave up on notifications that were not taken for a day", "rule", r.Name, "count", expired)
		}
	}
}

// attempt is one delivery, and how it ended.
type attempt struct {
	rule  *rule
	batch []*record
	err   error
}

// saveAndSend stores first, so that a crash cannot make a row fire twice. It sends even when the
// store fails, because a broken hub is when notifications matter most.
func (n *Notifier) saveAndSend(ctx context.Context, gather time.Duration) {
	now := n.clock.Now()
	n.journal.save(now, n.log)
	for _, r := range n.rules {
		if ctx.Err() != nil || !n.isActive() {
			break
		}
		if batch := r.outbox.take(now, gather); batch != nil {
			message, to := messageOf(r.NotifyRule, batch), r.destination
			n.running.Go(func() { n.attempts <- attempt{r, batch, to.deliver(ctx, message)} })
		}
	}
	n.publishTroubles()
}

func (n *Notifier) record(done attempt) {
	r, now := done.rule, n.clock.Now()
	if done.err == nil {
		n.log.Info("notified", "rule", r.Name, "event", done.batch[0].Event, "count", len(done.batch))
		r.outbox.delivered(done.batch, now)
		return
	}
	r.outbox.failed(done.err, now)
	n.log.Warn("a notification was not delivered", "rule", r.Name, "cause", done.err, "retry_in", r.outbox.retryAt.Sub(now))
}

// trouble is something that keeps notifications from getting through.
type trouble struct {
	namespace wire.Namespace // empty: all of them
	text      string
}

func (n *Notifier) publishTroubles() {
	var troubles []trouble
	for _, r := range n.rules {
		if cause := r.trouble(); cause != "" {
			troubles = append(troubles, trouble{r.Namespace, text.Line(r.Name + ": " + cause)})
		}
	}
	if n.journal.failing && len(n.rules) > 0 {
		troubles = append(troubles, trouble{text: "they cannot be stored, so a restart may repeat or lose some"})
	}
	n.troubles.Store(&troubles)
}

// IsFailing reports whether any namespace has [Notifier.Trouble].
func (n *Notifier) IsFailing() bool { return len(*n.troubles.Load()) > 0 }

// Trouble says why a namespace's notifications are not getting through, in words that its
// observers may read, or returns "".
func (n *Notifier) Trouble(ns wire.Namespace) string {
	var causes []string
	for _, t := range *n.troubles.Load() {
		if t.namespace == "" || t.namespace == ns {
			causes = append(causes, t.text)
		}
	}
	switch len(causes) {
	case 0:
		return ""
	case 1:
		return causes[0]
	}
	return fmt.Sprintf("%s (and %d more)", causes[0], len(causes)-1)
}
