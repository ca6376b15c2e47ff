package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"inflight/internal/hub/store"
	"inflight/internal/wake"
	"inflight/model/wire"
)

const (
	// saveEvery is how often progress and notes are stored, and a failing store is tried again.
	// It is a matter of cost, so it runs on real time whatever the hub's clock.
	saveEvery = time.Second

	maxUncommittedBytes = 16 << 20 // in a namespace; past it, senders wait
	maxUnsavedNotes     = 10_000   // past it notes are dropped, and past twice as many, those of acts too
)

// committer is what a namespace has to store beside its records. The hub's lock guards it, and one
// goroutine commits it.
type committer struct {
	woken   wake.Signal
	notes   []wire.Note
	cordons map[cordonKey]*wire.Actor // nil lifts one
	due     bool                      // commit even if no record has changed
	waiters []chan struct{}

	committedAdmission wire.Admission // and all before it
	committedSeq       uint64         // notes up to this one are in the store
	droppedNotes       uint64
	gap                gap
}

// gap is a time during which commits fail.
type gap struct {
	since   time.Time
	cause   string
	dropped uint64 // before it began
}

func (ns *namespace) startCommitterLocked() {
	h := ns.hub
	ns.committer = committer{woken: wake.NewSignal(), cordons: map[cordonKey]*wire.Actor{}, due: true, committedAdmission: ns.work.Admission}
	if h.store != nil && !h.closed {
		ns.committer.woken.Notify() // an empty commit shows at once whether the store can be written
		h.loops.Go(ns.commitUntilStopped)
	}
}

func (ns *namespace) saveNoteLocked(note wire.Note) {
	switch c := &ns.committer; {
	case ns.hub.store == nil:
	case len(c.notes) < maxUnsavedNotes, note.Kind == wire.EventAct && len(c.notes) < 2*maxUnsavedNotes:
		c.notes = append(c.notes, note)
	default:
		c.droppedNotes++
	}
}

// awaitsCommitLocked reports whether a note tells of an act that a crash would still undo.
func (ns *namespace) awaitsCommitLocked(note *wire.Note) bool {
	return ns.work.Durable() && note.Kind == wire.EventAct && note.Boot == ns.hub.boot && note.Seq > ns.committer.committedSeq
}

func (ns *namespace) saveCordonLocked(key cordonKey, by *wire.Actor) {
	if ns.hub.store != nil {
		ns.committer.cordons[key] = by
		ns.work.CommitFirst()
	}
}

// committedLocked returns a channel that is closed once all that has been decided so far is
// committed and sent, or is known not to be.
func (ns *namespace) committedLocked() <-chan struct{} {
	done := make(chan struct{})
	if h := ns.hub; !ns.work.Durable() || isClosed(h.stop) || isClosed(h.halted) {
		close(done)
		return done
	}
	ns.committer.waiters = append(ns.committer.waiters, done)
	ns.committer.woken.Notify()
	return done
}

// saveAll stores progress and notes now, and waits for that for so long.
func (ns *namespace) saveAll(patience time.Duration) {
	var done <-chan struct{}
	ns.hub.update(func() {
		ns.makeAllDueLocked()
		done = ns.committedLocked()
	})
	awaitAll([]<-chan struct{}{done}, patience)
}

func (ns *namespace) makeAllDueLocked() {
	c := &ns.committer
	ns.work.SaveProgress()
	c.due = c.due || len(c.notes) > 0
}

func (ns *namespace) commitUntilStopped() {
	h, c := ns.hub, &ns.committer
	ticker := time.NewTicker(saveEvery)
	defer ticker.Stop()
	for {
		select {
		case <-c.woken:
		case <-ticker.C:
			h.update(func() {
				ns.makeAllDueLocked()
				c.due = c.due || ns.work.Fault() != "" || h.store.Fault() != ""
			})
		case <-h.stop:
			h.update(func() { closeAll(c.waiters); c.waiters = nil })
			return
		}
		_ = ns.commit() // a failure shows in the hub's health
	}
}

// commit writes one batch if any is due, and sends the frames that waited for it. Decisions go on meanwhile.
func (ns *namespace) commit() error {
	h, c := ns.hub, &ns.committer
	h.mu.Lock()
	if isClosed(h.halted) || !c.due && !ns.work.CommitDue() {
		closeAll(c.waiters)
		c.waiters = nil
		h.mu.Unlock()
		return nil
	}
	records, failing, cordons := ns.work.NextBatch(), ns.work.Fault() != "", c.cordons
	batch := store.Batch{Namespace: ns.name, Admission: records.Admission, Records: records.Records, Notes: c.notes}
	for key, by := range cordons {
		batch.Cordons = append(batch.Cordons, store.Cordon{Agent: key.name, InstanceID: key.instance, By: by})
	}
	lastSeq := h.noteSeq
	c.notes, c.cordons, c.due = nil, map[cordonKey]*wire.Actor{}, false
	var waiters []chan struct{}
	if !ns.work.ProgressDue() {
		waiters, c.waiters = c.waiters, nil
	}
	h.mu.Unlock()
	defer closeAll(waiters)

	err := h.write(batch, failing)
	if errors.Is(err, store.ErrLost) {
		h.halt()
		c.woken.Notify()
		return err
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil {
		ns.work.Committed(h.clock.Now(), records)
		c.committedAdmission, c.committedSeq = batch.Admission, lastSeq
	} else {
		ns.work.Failed(h.clock.Now(), records, clip(err.Error(), maxReasonBytes))
		ns.keepUnsavedLocked(batch.Notes, cordons)
	}
	ns.followGapLocked(err)
	ns.sendLocked()
	if len(ns.changes.records)+len(ns.changes.notes) > 0 { // some may have waited for this commit
		h.changed.Notify()
	}
	if len(c.waiters) > 0 {
		c.woken.Notify()
	}
	return err
}

// write tries an empty batch first while the store is failing, since what has piled up may be large.
func (h *Hub) write(batch store.Batch, failing bool) error {
	ctx := context.WithoutCancel(h.ctx) // a commit is bounded in time, and the last ones follow the shutdown
	if failing {
		if err := h.store.Commit(ctx, store.Batch{Namespace: batch.Namespace, Admission: batch.Admission}); err != nil {
			return err
		}
	}
	return h.store.Commit(ctx, batch)
}

// keepUnsavedLocked puts what a commit failed to write before what has come since.
func (ns *namespace) keepUnsavedLocked(notes []wire.Note, cordons map[cordonKey]*wire.Actor) {
	c := &ns.committer
	maps.Copy(cordons, c.cordons)
	since := c.notes
	c.notes, c.cordons = notes, cordons
	for _, note := range since {
		ns.saveNoteLocked(note)
	}
}

func (ns *namespace) droppedLocked() uint64 { return ns.work.Dropped() + ns.committer.droppedNotes }

// followGapLocked marks the first commit that fails, and leaves a note at the first that works again.
func (ns *namespace) followGapLocked(err error) {
	h, g := ns.hub, &ns.committer.gap
	switch {
	case err != nil && g.since.IsZero():
		*g = gap{since: h.clock.Now(), dropped: ns.droppedLocked(), cause: ns.work.Fault()}
		h.log.Warn("not durable: the store cannot be written", "namespace", ns.name, "cause", err)
	case err == nil && !g.since.IsZero():
		text := fmt.Sprintf("nothing could be stored from %s for %s (%s); ", g.since.UTC().Format(time.RFC3339), h.clock.Since(g.since).Round(time.Second), g.cause)
		if dropped := ns.droppedLocked() - g.dropped; dropped > 0 {
			text += fmt.Sprintf("%d records and notes of that time are missing", dropped)
		} else {
			text += "all of it has now been written"
		}
		ns.noteLocked(wire.Note{Kind: wire.EventGap, Agent: wire.ControlPlane, Text: text})
		ns.work.CommitFirst()
		h.log.Info("durable again", "namespace", ns.name, "gap", text)
		*g = gap{}
	default:
		return
	}
	h.changed.Notify()
}

func closeAll(waiters []chan struct{}) {
	for _, done := range waiters {
		close(done)
	}
}

// awaitAll returns when every channel is closed, or after patience on real time.
func awaitAll(channels []<-chan struct{}, patience time.Duration) {
	if len(channels) == 0 {
		return
	}
	timer := time.NewTimer(patience)
	defer timer.Stop()
	for _, done := range channels {
		select {
		case <-done:
		case <-timer.C:
			return
		}
	}
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
