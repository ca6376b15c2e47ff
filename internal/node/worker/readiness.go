package worker

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"inflight/internal/text"
	"inflight/internal/transport/hubclient"
	"inflight/internal/wake"
	"inflight/model/wire"
)

const readinessRetry = time.Second

func (w *Worker) readinessChanged() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.link != nil {
		w.link.stale.Notify()
	}
}

// Readiness returns the worker's whole state.
func (w *Worker) Readiness() wire.Readiness {
	locations := w.checks.overlay(w.plugins.Readiness())
	w.mu.Lock()
	defer w.mu.Unlock()
	return wire.Readiness{Locations: locations, Draining: w.draining}
}

// reportReadiness keeps the hub, and the work that waits for plugins, up to date for one session.
func (w *Worker) reportReadiness(l *link) {
	var told *wire.Readiness
	for {
		w.mu.Lock()
		jobs := slices.Collect(maps.Values(w.live))
		w.mu.Unlock()
		for _, j := range jobs {
			j.progress.waitOn(j.waitingOn)
		}
		pause := urgentGap
		now := new(w.Readiness())
		if l.session.Offer.Has(wire.MethodReadiness) && !reflect.DeepEqual(now, told) {
			_, err := hubclient.Call[wire.OK](l.ctx, l.session, wire.MethodReadiness, now)
			told = now
			if errors.Is(err, hubclient.ErrNoReply) {
				told, pause = nil, readinessRetry
				l.stale.Notify()
			} else if err != nil && l.ctx.Err() == nil && !errors.Is(err, hubclient.ErrDisconnected) {
				w.options.Log.Warn("the hub did not take a readiness report", "error", text.Line(err.Error()))
			}
		}
		if wake.Await(l.ctx, time.After(pause)) != nil || wake.Await(l.ctx, l.stale) != nil {
			return
		}
	}
}
