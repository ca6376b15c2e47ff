package hub_test

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"testing"

	"inflight/internal/hub"
	"inflight/internal/hub/store"
	"inflight/internal/hub/store/sqlite"
	"inflight/internal/hub/work"
	"inflight/internal/testkit"
	"inflight/internal/testkit/hubtest"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

// This file has what the tests of durable work share.

func reattaches(r *wire.Register) {
	ours(r)
	r.Features = append(r.Features, wire.FeatureReattach)
}

func secretOf(name wire.AgentName) peerwire.InstanceSecret {
	return peerwire.InstanceSecret("the secret of " + name)
}

// attach connects as the one process of an identity, which holds what is listed.
func (f *fleet) attach(name wire.AgentName, holds peerwire.Reattach, traits ...trait) (*peer, peerwire.Reattached) {
	f.t.Helper()
	p := f.join(name, append([]trait{reattaches}, traits...)...)
	if holds.Secret == "" {
		holds.Secret = secretOf(name)
	}
	answer := call[peerwire.Reattached](p, peerwire.MethodReattach, holds)
	same(f.t, "frames before the answer to x/reattach", len(p.Inbox), 0)
	return p, answer
}

func (f *fleet) runtime(name wire.AgentName, traits ...trait) *peer {
	f.t.Helper()
	p, _ := f.attach(name, peerwire.Reattach{}, traits...)
	return p
}

// back reconnects a runtime, and wants the hub to know all that it lists.
func (f *fleet) back(name wire.AgentName, holds peerwire.Reattach) *peer {
	f.t.Helper()
	p, answer := f.attach(name, holds)
	same(f.t, "what the hub does not know", answer.Unknown, nil)
	return p
}

func serving(refs ...wire.Ref) peerwire.Reattach  { return peerwire.Reattach{Serving: refs} }
func awaiting(refs ...wire.Ref) peerwire.Reattach { return peerwire.Reattach{Awaiting: refs} }

func (f *fleet) detached(id wire.DelegationID, to wire.AgentName) wire.Delegate {
	work := f.work(id, to)
	work.Detached, work.Deadline, work.DeadlineSecs = true, wire.Time{}, 600
	return work
}

func (f *fleet) final(worker *peer, ref wire.Ref, stopped bool) {
	f.t.Helper()
	worker.ok(wire.MethodProgress, f.report(ref, func(r *wire.Report) { r.Final, r.Stopped = true, stopped }))
}

// row describes an attempt on a connection of its own.
func (f *fleet) row(ref wire.Ref) wire.Detail {
	f.t.Helper()
	wall := f.join("wall")
	defer f.leave(wall)
	return wall.describe(ref)
}

// kill stops the hub as kill -9 would, and starts another.
func (f *fleet) kill() {
	f.t.Helper()
	testkit.Must(f.t, f.Halt())
	f.Restart()
}

// calls returns the methods of the frames that the hub has sent a peer so far, and leaves them in its inbox.
func (p *peer) calls() (methods []wire.Method) {
	p.t.Helper()
	p.Inbox = p.drain()
	for _, frame := range p.Inbox {
		methods = append(methods, *frame.Method)
	}
	return methods
}

// disk is a real store whose commits a test can hold up or fail.
type disk struct {
	store.Store
	path string

	mu      sync.Mutex
	failure error
	gate    chan struct{} // while it is open, commits of records wait for it
	waiting chan struct{}
}

func newDisk(t testing.TB) *disk {
	d := &disk{path: filepath.Join(t.TempDir(), "history.db"), waiting: make(chan struct{}, 1)}
	d.open(t)
	return d
}

func (d *disk) open(t testing.TB) {
	opened, err := sqlite.Open(d.path, store.Options{})
	testkit.Must(t, err)
	d.Store = opened
}

func (d *disk) option() hubtest.Option { return func(o *hub.Options) { o.Store = d } }

func (d *disk) Commit(ctx context.Context, batch store.Batch) error {
	d.mu.Lock()
	gate := d.gate
	d.mu.Unlock()
	if gate != nil && len(batch.Records) > 0 {
		select {
		case d.waiting <- struct{}{}:
		default:
		}
		<-gate
	}
	d.mu.Lock()
	failure := d.failure
	d.mu.Unlock()
	if failure != nil {
		return failure
	}
	return d.Store.Commit(ctx, batch)
}

func (d *disk) ByKey(ctx context.Context, ns wire.Namespace, from wire.AgentID, key wire.SpawnKey) (work.Record, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.failure != nil {
		return work.Record{}, d.failure
	}
	return d.Store.ByKey(ctx, ns, from, key)
}

var errFull = errors.New("database or disk is full")

func (d *disk) fail(with error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failure = with
}

func (d *disk) stall(t testing.TB) (resume func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.gate = make(chan struct{})
	gate := d.gate
	resume = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(resume)
	return resume
}

// until reads changes until the watcher's view satisfies holds.
func (v *view) until(holds func() bool) {
	v.t.Helper()
	for v.apply(v.drain()); !holds(); {
		v.apply([]wire.Frame{v.Read()})
	}
}
