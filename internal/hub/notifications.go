package hub

import (
	"context"

	"inflight/internal/hub/notify"
	"inflight/model/wire"
)

// The notifier follows a namespace as a watcher does, from the publisher's goroutine.

func (h *Hub) startNotifier() (err error) {
	h.notifier, err = notify.Start(notify.Options{Config: *h.config(), Store: h.store, Active: h.holdsStore, Clock: h.clock, Log: h.log})
	return err
}

// closeNotifier sends nothing more for a hub that has halted, since another may have taken over.
func (h *Hub) closeNotifier(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if isClosed(h.halted) {
		cancel()
	}
	h.notifier.Close(ctx)
}

// tellNotifier passes on one round of the publisher.
func (h *Hub) tellNotifier(ns wire.Namespace, pub *publication) {
	if pub.notifierJoins {
		h.notifier.Restart(ns, h.boot, *pub.snapshot)
	} else {
		h.notifier.Apply(ns, pub.changes)
	}
}
