package client

import (
	"context"
	"errors"
	"sync"

	"github.com/google/uuid"
	"github.com/jonboulle/clockwork"

	"inflight/internal/secret"
	"inflight/internal/transport/hubclient"
	"inflight/internal/wake"
	"inflight/model"
	"inflight/model/wire"
)

// Key authenticates to a hub. It prints and encodes as "[hidden]".
type Key = secret.Key

// ObserverOptions say which hub to watch, and as whom.
type ObserverOptions struct {
	URL           string // one, or those of an active hub and its standbys, with commas between them
	Key           Key
	CAFile        string // trusted in place of the system's roots
	AllowInsecure bool   // cleartext off loopback
	Namespace     wire.Namespace
	Name          wire.AgentName
}

func (o ObserverOptions) endpoint() hubclient.Endpoint {
	return hubclient.Endpoint{URL: o.URL, Key: o.Key, CAFile: o.CAFile, AllowInsecure: o.AllowInsecure}
}

// Errors of an [Observer].
var (
	ErrObserverClosed = errors.New("the observer is closed")
	ErrStockHub       = errors.New("a stock hub keeps no details and no history; they need inflight hub")
)

// Observer watches one namespace of any v1 hub. It reconnects for ever, finds out afresh on each
// connection what the hub offers, and redials at once when the machine wakes. It is safe for concurrent use.
type Observer struct {
	options ObserverOptions
	clock   clockwork.Clock
	link    *hubclient.Link
	queue   *changeQueue
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	wanted  wake.Signal   // the roster or the followed detail may have changed
	reading chan struct{} // closed by the first Next
	read    sync.Once

	mu       sync.Mutex
	session  *hubclient.Session // nil between connections
	problem  *hubclient.Problem // why, once a dial has failed
	dialled  chan struct{}
	followed wire.Ref
}

// Observe starts dialling, and does not wait for the network. Our hub is asked for its state at the
// first [Observer.Next]. The caller must [Observer.Close] the observer.
func Observe(options ObserverOptions) *Observer {
	return observe(options, clockwork.NewRealClock(), maxQueuedBytes)
}

func observe(options ObserverOptions, clock clockwork.Clock, queueBytes int) *Observer {
	o := &Observer{options: options, clock: clock, queue: newChangeQueue(queueBytes), wanted: wake.NewSignal()}
	o.reading, o.dialled = make(chan struct{}), make(chan struct{})
	o.ctx, o.stop = context.WithCancel(context.Background())
	o.link = hubclient.NewLink(hubclient.Options{
		Endpoint: options.endpoint(),
		Register: wire.Register{Namespace: options.Namespace, Name: options.Name, Type: wire.Observer, InstanceID: wire.InstanceID(uuid.NewString())},
		Clock:    clock,
	})
	ticker, started := clock.NewTicker(wakeCheck), clock.Now()
	o.running.Go(func() { o.link.Run(o.ctx, &watcher{Observer: o}) })
	o.running.Go(func() { o.redialOnWake(ticker, started) })
	return o
}

// Next waits for changes and returns those that have gathered, oldest first, for [model.Fleet.Apply].
// A lost connection is a change, not an error: the error is that of ctx, or [ErrObserverClosed].
func (o *Observer) Next(ctx context.Context) ([]model.Change, error) {
	o.read.Do(func() { close(o.reading) })
	for {
		if o.ctx.Err() != nil {
			return nil, ErrObserverClosed
		}
		if batch := o.queue.take(); len(batch) > 0 {
			return batch, nil
		}
		select {
		case <-o.queue.filled:
		case <-o.ctx.Done():
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Sync applies changes to fleet until it is live. It is for one-off reads: when a connection fails
// first, it returns the cause and the fix.
func (o *Observer) Sync(ctx context.Context, fleet *model.Fleet) error {
	for fleet.Link().State != model.LinkLive {
		batch, err := o.Next(ctx)
		if err != nil {
			return err
		}
		for _, change := range batch {
			fleet.Apply(change)
		}
		if link := fleet.Link(); link.State == model.LinkDown || link.State == model.LinkStale {
			return o.problemBehind(link)
		}
	}
	fleet.Tick(o.clock.Now())
	return nil
}

// problemBehind returns the failure that took link down. A [model.Link] has its words, but not its kind.
func (o *Observer) problemBehind(link model.Link) *hubclient.Problem {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.problem != nil && o.problem.Cause == link.Cause {
		return o.problem
	}
	return &hubclient.Problem{Kind: hubclient.Closed, Cause: link.Cause, Fix: link.Fix}
}

// Follow keeps one attempt's detail flowing into the changes, in place of the last. The zero Ref stops it.
func (o *Observer) Follow(ref wire.Ref) {
	o.mu.Lock()
	changed := o.followed != ref
	o.followed = ref
	o.mu.Unlock()
	if changed {
		o.wanted.Notify()
	}
}

func (o *Observer) following() wire.Ref {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.followed
}

// Describe asks the hub for one attempt's detail. Admission 0 means the id's latest attempt.
// Like [Observer.History] it waits for the first dial, and fails with the cause while there is no connection.
func (o *Observer) Describe(ctx context.Context, ref wire.Ref) (wire.Detail, error) {
	return ask[wire.Detail](ctx, o, wire.MethodDescribe, ref)
}

// History asks the hub for one page of its history.
func (o *Observer) History(ctx context.Context, q wire.HistoryQuery) (wire.HistoryPage, error) {
	return ask[wire.HistoryPage](ctx, o, wire.MethodHistory, q)
}

func ask[R, P any](ctx context.Context, o *Observer, method wire.Method, params P) (answer R, err error) {
	select {
	case <-o.dialled:
	case <-ctx.Done():
		return answer, ctx.Err()
	case <-o.ctx.Done():
	}
	o.mu.Lock()
	session, problem := o.session, o.problem
	o.mu.Unlock()
	switch {
	case o.ctx.Err() != nil:
		return answer, ErrObserverClosed
	case session == nil:
		return answer, problem
	case !session.Offer.Has(method):
		return answer, ErrStockHub
	}
	return hubclient.Call[R](ctx, session, method, params)
}

func (o *Observer) setSession(session *hubclient.Session, problem *hubclient.Problem) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.session == nil && o.problem == nil {
		close(o.dialled)
	}
	o.session, o.problem = session, problem
}

// Redial drops the connection, or the wait before the next, and dials at once.
func (o *Observer) Redial() { o.link.Redial() }

// Close disconnects, and returns when nothing of the observer is running. Its error is always nil.
func (o *Observer) Close() error {
	o.stop()
	o.running.Wait()
	return nil
}
