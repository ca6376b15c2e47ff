// Package hub is the control plane: registry, router and policy for OpenAB's v1, and the x/*
// additions that let an operator see and stop any delegation.
//
// Every admission ends exactly once. One lock orders all changes, and frames are queued under
// it, so each peer sees them in that order: an ack before its result, an assignment before its
// cancel. Nothing under the lock waits for a peer or a disk. A peer is sent an addition only
// when it has asked for it, and never a frame over [wire.MaxFrameBytes].
package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/config"
	"inflight/internal/hub/metrics"
	"inflight/internal/hub/store/sqlite"
	"inflight/model/wire"
)

// Options configure a [Hub].
type Options struct {
	Config config.Hub
	Clock  clockwork.Clock // for leases, deadlines and the drain; nil means real
	Log    *slog.Logger    // nil discards
}

// Hub is a running control plane.
type Hub struct {
	boot    wire.BootID
	salt    string
	clock   clockwork.Clock
	log     *slog.Logger
	store   *sqlite.Store    // nil without a path
	metrics *metrics.Metrics // nil unless they are served

	settings    atomic.Pointer[config.Hub]
	certificate atomic.Pointer[tls.Certificate]
	swept       atomic.Pointer[time.Time]

	addr, metricsAddr net.Addr
	servers           []*http.Server
	publisher         publisher
	changed           chan struct{} // wakes the publisher
	idle              chan struct{} // the drain is over
	stop              chan struct{}
	ctx               context.Context // for reads of history
	cancel            context.CancelFunc
	loops, readers    sync.WaitGroup
	shutdown          sync.Once
	shutdownErr       error

	mu               sync.Mutex
	namespaces       map[wire.Namespace]*namespace
	keys             map[keyHash]*identity
	conns            map[*conn]struct{}
	admissionAtStart func(wire.Namespace) wire.Admission
	inFlight         int
	registrations    wire.Registration
	calls            wire.CallID
	noteSeq          uint64
	configError      string
	draining         bool
	closed           bool
	unlogged         []logLine
}

// Start opens the history, binds the listeners and serves until [Hub.Shutdown].
func Start(o Options) (*Hub, error) {
	if err := o.Config.Validate(); err != nil {
		return nil, err
	}
	h := &Hub{
		boot:       wire.BootID(strings.ToLower(rand.Text()[:16])),
		salt:       rand.Text(),
		clock:      cmp.Or(o.Clock, clockwork.NewRealClock()),
		log:        cmp.Or(o.Log, slog.New(slog.DiscardHandler)),
		publisher:  publisher{feeds: map[*namespace]*publication{}},
		changed:    make(chan struct{}, 1),
		idle:       make(chan struct{}, 1),
		stop:       make(chan struct{}),
		namespaces: map[wire.Namespace]*namespace{},
		conns:      map[*conn]struct{}{},

		admissionAtStart: func(wire.Namespace) wire.Admission { return 0 },
	}
	if err := h.loadCertificate(&o.Config); err != nil {
		return nil, err
	}
	// Binding comes first, so that a second hub on the same port leaves the history alone.
	sockets, err := listen(&o.Config)
	if err != nil {
		return nil, err
	}
	if sockets.metrics != nil {
		h.metrics = metrics.New(h.gauges)
	}
	h.update(func() { h.configureLocked(o.Config) })
	if err := h.openHistory(); err != nil {
		sockets.close()
		return nil, err
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.swept.Store(new(h.clock.Now()))
	ticker := h.clock.NewTicker(sweepInterval)
	h.loops.Go(func() { h.sweepEverySecond(ticker) })
	h.loops.Go(h.publishChanges)
	h.serve(sockets)
	return h, nil
}

// URL returns what a client dials, with the port that was bound.
func (h *Hub) URL() string {
	if h.certificate.Load() != nil {
		return "wss://" + h.addr.String() + "/cp"
	}
	return "ws://" + h.addr.String() + "/cp"
}

// Addr returns the address that was bound.
func (h *Hub) Addr() net.Addr { return h.addr }

// MetricsURL returns what Prometheus scrapes, or "" without metrics_listen.
func (h *Hub) MetricsURL() string {
	if h.metricsAddr == nil {
		return ""
	}
	return "http://" + h.metricsAddr.String() + "/metrics"
}

// Boot returns this run's random id.
func (h *Hub) Boot() wire.BootID { return h.boot }

func (h *Hub) config() *config.Hub { return h.settings.Load() }

// update makes a change under the lock.
func (h *Hub) update(change func()) {
	h.mu.Lock()
	defer h.unlockAndLog()
	change()
}

type logLine struct {
	message string
	args    []any
}

// logLocked leaves a line for after the lock, so that a log that nobody reads cannot stop routing.
func (h *Hub) logLocked(message string, args ...any) {
	h.unlogged = append(h.unlogged, logLine{message, args})
}

func (h *Hub) unlockAndLog() {
	lines := h.unlogged
	h.unlogged = nil
	h.mu.Unlock()
	for _, line := range lines {
		h.log.Info(line.message, line.args...)
	}
}

// signal wakes the reader of a channel with room for one.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
