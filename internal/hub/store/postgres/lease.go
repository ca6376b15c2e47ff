package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"inflight/internal/hub/store"
	"inflight/internal/hub/store/sqlstore"
)

const (
	renewalsPerLease = 5
	// The hub lets go a tenth of the lease before the database would let another take over, which
	// covers clocks that run at different rates.
	marginsPerLease = 10
	retryPause      = 100 * time.Millisecond
)

var (
	errFenced  = errors.New("another hub has taken over")
	errRewound = errors.New("PostgreSQL has lost commits that it acknowledged, as after a failover to a replica that was behind; use synchronous replication")
)

// holding is one tenure of the store. It implements [sqlstore.Backend].
type holding struct {
	sqlstore.Faults
	*Database
	tenure store.Tenure
	length time.Duration
	log    *slog.Logger

	held    context.Context // ends when the store is lost or closed
	letGo   context.CancelFunc
	lost    chan struct{}
	losing  sync.Once
	expires atomic.Pointer[time.Time] // on this machine's monotonic clock
	renewer sync.WaitGroup
	// leaseConn is apart from the pool, so that reads and writes cannot keep a renewal waiting.
	leaseConn *pgx.Conn

	mu    sync.Mutex
	lanes map[sqlstore.Lane]*lane
}

// hold starts renewing a lease that was asked for at a moment.
func hold(d *Database, tenure store.Tenure, length time.Duration, asked time.Time, options store.Options) *holding {
	h := &holding{
		Faults: sqlstore.Faults{OnChange: options.OnFault}, Database: d, tenure: tenure, length: length,
		log:  cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		lost: make(chan struct{}), lanes: map[sqlstore.Lane]*lane{},
	}
	h.held, h.letGo = context.WithCancel(context.Background())
	h.extend(asked)
	h.renewer.Go(h.keepRenewing)
	return h
}

// extend counts from before the request was sent, so the lease ends here first.
func (h *holding) extend(asked time.Time) {
	h.expires.Store(new(asked.Add(h.length - h.length/marginsPerLease)))
}

func (h *holding) Tenure() store.Tenure  { return h.tenure }
func (h *holding) Lost() <-chan struct{} { return h.lost }

// Held reads the clock, since a process that wakes from a freeze may get here before its timers fire.
func (h *holding) Held() bool {
	if h.held.Err() == nil && time.Now().After(*h.expires.Load()) {
		h.lose(errors.New(cmp.Or(h.Fault(), "this hub did not renew its lease in time; it may have been frozen or overloaded")))
	}
	return h.held.Err() == nil
}

// lose ends the tenure, and leaves its cause as the fault.
func (h *holding) lose(cause error) {
	h.losing.Do(func() {
		h.letGo()
		h.Report(cause)
		close(h.lost)
	})
}

func (h *holding) report(err error) {
	if h.held.Err() == nil {
		h.Report(h.explain(err))
	}
}

// pause reports whether the store is still held after it.
func (h *holding) pause(length time.Duration) bool {
	select {
	case <-time.After(min(length, time.Until(*h.expires.Load()))):
	case <-h.held.Done():
	}
	return h.Held()
}

func (h *holding) keepRenewing() {
	every, failing := h.length/renewalsPerLease, false
	for wait := every; h.pause(wait); {
		asked := time.Now()
		ctx, cancel := context.WithTimeout(h.held, min(every, time.Until(*h.expires.Load())))
		err := h.setExpiry(ctx, h.length)
		cancel()
		switch {
		case errors.Is(err, errFenced):
			h.lose(err)
		case err != nil:
			h.report(err)
			wait, failing = retryPause, true
		case h.Held(): // a lease that has run out here is never taken up again
			h.extend(asked)
			if failing {
				h.report(nil)
			}
			wait, failing = every, false
		}
	}
}

// setExpiry has the lease end after length, on the database's clock.
func (h *holding) setExpiry(ctx context.Context, length time.Duration) (err error) {
	if h.leaseConn == nil {
		if h.leaseConn, err = pgx.ConnectConfig(ctx, h.config); err != nil {
			return err
		}
	}
	// The text has no arguments, so it travels as one message, and no freeze can fall inside its transaction.
	tag, err := h.leaseConn.Exec(ctx, fmt.Sprintf(
		"UPDATE inflight.owners SET expires = clock_timestamp() + interval '%d milliseconds' WHERE epoch = %d", length.Milliseconds(), h.tenure.Epoch))
	switch {
	case err != nil:
		h.disconnect(ctx)
		return err
	case tag.RowsAffected() == 0:
		return errFenced
	}
	return nil
}

func (h *holding) disconnect(ctx context.Context) {
	if h.leaseConn != nil {
		_ = h.leaseConn.Close(ctx) // it is closed either way
		h.leaseConn = nil
	}
}

// Close ends the lease, so that a standby need not wait for it.
func (h *holding) Close() error {
	h.losing.Do(h.letGo)
	h.renewer.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	err := h.setExpiry(ctx, 0)
	if err != nil && ctx.Err() == nil && !errors.Is(err, errFenced) { // letting go may have broken the connection
		err = h.setExpiry(ctx, 0)
	}
	if err != nil && !errors.Is(err, errFenced) {
		h.log.Warn("could not hand the store over; a standby takes it when the lease ends", "cause", h.explain(err))
	}
	h.disconnect(ctx)
	return nil
}
