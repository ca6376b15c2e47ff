package hub

import (
	"slices"
	"sync"
	"time"

	"inflight/internal/hub/feed"
	"inflight/model/wire"
)

// The publisher's pace is a matter of cost, not of protocol, so it runs on real time whatever the hub's clock.
const (
	publishGap  = 25 * time.Millisecond // the least between rounds: what changes within it conflates
	publishIdle = time.Second           // the most, for heartbeats and the health of history

	// How long a snapshot waits for its rows to be committed. A dashboard must open even on a store that hangs.
	snapshotPatience = 250 * time.Millisecond
)

// publisher takes changes to watchers. It holds the hub's lock only to copy records.
type publisher struct {
	mu    sync.Mutex // for a round; taken before the hub's
	feeds map[*namespace]*publication
}

type publication struct {
	feed     feed.Feed
	changes  wire.Changes
	joining  []*watch
	snapshot *wire.Changes // for those who join in this round

	notifierJoins bool
}

func (h *Hub) publishChanges() {
	timer := time.NewTimer(publishIdle)
	defer timer.Stop()
	for {
		select {
		case <-h.changed:
		case <-timer.C:
		case <-h.stop:
			return
		}
		if behind := h.publish(); behind {
			h.changed.Notify()
		}
		timer.Reset(publishGap)
		select {
		case <-timer.C:
			timer.Reset(publishIdle)
		case <-h.stop:
			return
		}
	}
}

// publish makes one round, and reports whether any watcher has a backlog left.
func (h *Hub) publish() (anyBehind bool) {
	p := &h.publisher
	p.mu.Lock()
	defer p.mu.Unlock()
	var commits []<-chan struct{}
	notifierNeeds := h.notifier.SnapshotsNeeded()
	h.update(func() { commits = h.collectLocked(notifierNeeds) })
	awaitAll(commits, snapshotPatience)
	for ns, pub := range p.feeds {
		if pub.feed.HasWatchers() {
			pub.feed.Publish(h.clock.Now(), feed.Encode(&pub.changes), h.config().MaxOutboundQueueBytes)
		}
		if len(pub.joining) > 0 {
			snapshot := feed.Encode(pub.snapshot)
			for _, w := range pub.joining {
				pub.feed.Join(h.clock.Now(), w, snapshot)
			}
		}
		h.tellNotifier(ns.name, pub)
		pub.joining, pub.snapshot = nil, nil
		_, behind := pub.feed.Behind()
		anyBehind = anyBehind || behind
	}
	return anyBehind
}

// collectLocked takes the changes and the snapshot at one instant, which is why a watch has no gap.
// It returns the commits that the snapshots should wait for.
func (h *Hub) collectLocked(notifierNeeds []wire.Namespace) (commits []<-chan struct{}) {
	feeds, health := h.publisher.feeds, h.healthLocked()
	for _, ns := range h.namespaces {
		notifierJoins := slices.Contains(notifierNeeds, ns.name)
		if !ns.changes.watched && !notifierJoins {
			continue
		}
		if feeds[ns] == nil {
			feeds[ns] = new(publication)
		}
		pub, status := feeds[ns], ns.statusLocked(health)
		ns.takeChangesLocked(&pub.changes, status)
		pub.joining, ns.changes.joining = ns.changes.joining, nil
		pub.notifierJoins = notifierJoins
		if !ns.changes.watched {
			delete(feeds, ns)
		} else if len(pub.joining) > 0 || notifierJoins {
			pub.snapshot = ns.snapshotLocked(status)
		}
		if pub.snapshot != nil && ns.work.Uncommitted() {
			ns.deferUncommittedAdmissionsLocked(pub.snapshot)
			commits = append(commits, ns.committedLocked())
		}
	}
	return commits
}

// deferUncommittedAdmissionsLocked moves the rows that the store does not have yet from a snapshot to
// the change log, which publishes them once it does. If the hub dies first, they never existed.
func (ns *namespace) deferUncommittedAdmissionsLocked(snapshot *wire.Changes) {
	committed := ns.committer.committedAdmission
	snapshot.Delegations = slices.DeleteFunc(snapshot.Delegations, func(row wire.Delegation) bool { return row.Admission > committed })
	for _, r := range ns.work.Records() {
		if r.Admission > committed {
			ns.markRecordLocked(r)
		}
	}
}

// lags returns how long each namespace's slowest watcher has been behind.
func (p *publisher) lags(now time.Time) map[*namespace]time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	lags := map[*namespace]time.Duration{}
	for ns, pub := range p.feeds {
		if since, behind := pub.feed.Behind(); behind {
			lags[ns] = max(now.Sub(since), 0)
		}
	}
	return lags
}
