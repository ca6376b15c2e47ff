// Package hub is the control plane: registry, router and policy for OpenAB's v1, and the x/*
// additions that let an operator see and stop any delegation.
//
// Package work decides what happens to a delegation; this one gives it connections, a clock and a
// store. One lock orders all decisions, and nothing under it waits for a peer or a disk. One
// goroutine for each namespace commits what has been decided, in batches, and only then are the
// frames that tell of it sent, in the same order: an ack before its result, an assignment before
// its cancel. A peer is sent an addition only when it has asked for it, and never a frame over
// [wire.MaxFrameBytes].
package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/config"
	"inflight/internal/hub/metrics"
	"inflight/internal/hub/notify"
	"inflight/internal/hub/store"
	"inflight/internal/hub/transcripts"
	"inflight/internal/hub/work"
	"inflight/internal/wake"
	"inflight/model/wire"
)

// Options configure a [Hub].
type Options struct {
	Config config.Hub
	Clock  clockwork.Clock // for leases, deadlines and the drain; nil means real
	Log    *slog.Logger    // it is called under the hub's lock, so it must not block; nil discards
	// Store, if set, is used in place of the one that Config names. The hub closes it.
	Store store.Store
}

// Hub is a running control plane.
type Hub struct {
	*door
	ownsDoor bool // it does not when it is one tenure of a [Member]

	boot        wire.BootID
	salt        string
	clock       clockwork.Clock
	log         *slog.Logger
	store       store.Store // nil without one
	transcripts *transcripts.Keeper
	metrics     *metrics.Metrics
	notifier    *notify.Notifier

	settings atomic.Pointer[config.Hub]
	swept    atomic.Pointer[time.Time]

	publisher      publisher
	changed        wake.Signal // wakes the publisher
	idle           wake.Signal // work has ended during the drain
	halted         chan struct{}
	stop           chan struct{}
	ctx            context.Context // for reads of history
	cancel         context.CancelFunc
	loops, readers sync.WaitGroup
	shutdown       sync.Once
	shutdownErr    error

	mu             sync.Mutex
	namespaces     map[wire.Namespace]*namespace
	keys           map[keyHash]*identity
	conns          map[*conn]struct{}
	admissionFloor wire.Admission // where a namespace that the store does not know starts
	capacity       work.Capacity
	registrations  wire.Registration
	noteSeq        uint64
	configError    string
	draining       bool
	closed         bool
}

// Start binds the listeners, takes up the work in the store and serves until [Hub.Shutdown].
func Start(o Options) (*Hub, error) {
	if err := o.Config.Validate(); err != nil {
		return nil, err
	}
	if o.Config.History.URL != "" && o.Store == nil {
		return nil, errors.New("a hub with a [history] url must be started as a member")
	}
	// Binding comes first, so that a second hub on the same port leaves the history alone.
	d, err := openDoor(&o.Config)
	if err != nil {
		return nil, err
	}
	h, err := startBehind(d, o)
	if err != nil {
		d.close()
		return nil, err
	}
	h.ownsDoor = true
	d.serve(h.log)
	return h, nil
}

// startBehind takes up the work in the store, and then answers what comes through the door.
func startBehind(d *door, o Options) (*Hub, error) {
	h := &Hub{
		door:       d,
		boot:       wire.BootID(strings.ToLower(rand.Text()[:16])),
		salt:       rand.Text(),
		clock:      cmp.Or(o.Clock, clockwork.NewRealClock()),
		log:        cmp.Or(o.Log, slog.New(slog.DiscardHandler)),
		publisher:  publisher{feeds: map[*namespace]*publication{}},
		changed:    wake.NewSignal(),
		idle:       wake.NewSignal(),
		halted:     make(chan struct{}),
		stop:       make(chan struct{}),
		namespaces: map[wire.Namespace]*namespace{},
		conns:      map[*conn]struct{}{},
	}
	h.metrics = metrics.New(h.gauges)
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.settings.Store(&o.Config)
	if err := h.resumeFromStore(o); err != nil {
		h.cancel()
		return nil, err
	}
	h.transcripts = transcripts.New(transcripts.Options{Store: h.store, Log: h.log})
	h.swept.Store(new(h.clock.Now()))
	ticker := h.clock.NewTicker(sweepInterval)
	h.loops.Go(func() { h.sweepEverySecond(ticker) })
	h.loops.Go(h.publishChanges)
	d.behind.Store(&handlers{connect: h.upgrade, ready: h.ready, metrics: h.metrics.Handler().ServeHTTP})
	return h, nil
}

// Boot returns this run's random id.
func (h *Hub) Boot() wire.BootID { return h.boot }

func (h *Hub) config() *config.Hub { return h.settings.Load() }

// update makes a change under the lock, and sends what it has to.
func (h *Hub) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	for _, ns := range h.namespaces {
		ns.sendLocked()
	}
}
