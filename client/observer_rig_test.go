package client

import (
	"context"
	"sync"
	"testing"
	"time"

	"inflight/internal/testkit"
	"inflight/internal/testkit/hubtest"
	"inflight/internal/transport/hubclient"
	"inflight/model"
	"inflight/model/wire"
)

const observerWatchdog = time.Minute

func observedHub(t *testing.T, options ...hubtest.Option) *hubtest.Hub {
	return hubtest.Start(t, append(options, hubtest.Observer("eye"), hubtest.Operator("boss"), hubtest.Worker("w1"), hubtest.Worker("w2"))...)
}

// observed is an observer and the fleet that it feeds.
type observed struct {
	*Observer
	t     *testing.T
	fleet *model.Fleet
}

func observerOptions(h *hubtest.Hub, url string) ObserverOptions {
	return ObserverOptions{URL: url, Key: h.Key("eye"), Namespace: hubtest.Namespace, Name: "eye"}
}

func startObserver(t *testing.T, o *Observer) *observed {
	t.Cleanup(func() { o.Close() })
	return &observed{o, t, model.New()}
}

// until folds changes in, one at a time, until the condition holds.
func (o *observed) until(what string, holds func(*model.Fleet) bool) {
	o.t.Helper()
	ctx, cancel := context.WithTimeout(o.t.Context(), observerWatchdog)
	defer cancel()
	for held := holds(o.fleet); !held; {
		batch, err := o.Next(ctx)
		if err != nil {
			o.t.Fatalf("waiting until %s: %v\nlink %+v\ncounts %+v", what, err, o.fleet.Link(), o.fleet.Counts())
		}
		for _, change := range batch {
			o.fleet.Apply(change)
			held = held || holds(o.fleet)
		}
	}
}

func (o *observed) untilLink(state model.LinkState) model.Link {
	o.t.Helper()
	var link model.Link
	o.until("the link is "+string(state), func(f *model.Fleet) bool {
		if f.Link().State == state {
			link = f.Link()
		}
		return link.State == state
	})
	return link
}

func (o *observed) untilState(attempt wire.Attempt, state wire.State) (row model.Delegation) {
	o.t.Helper()
	o.until(string(attempt.DelegationID)+" is "+string(state), func(f *model.Fleet) bool {
		row, _ = f.Find(attempt.Ref(""))
		return row.State == state
	})
	return row
}

// scriptedPeer is a runtime that does only what the test says.
type scriptedPeer struct {
	*hubclient.Session
	t *testing.T
}

func joinHub(t *testing.T, h *hubtest.Hub, name wire.AgentName) scriptedPeer {
	t.Helper()
	options := h.Client(name)
	if options.Register.Type == wire.Worker {
		options.Register.MaxSessions = new(uint32(16))
		options.Register.Features = []wire.Feature{wire.FeatureProgress}
	}
	s, err := hubclient.Dial(t.Context(), options)
	testkit.Must(t, err)
	var serving sync.WaitGroup
	serving.Go(func() { _ = s.Serve(t.Context(), func(frame wire.Frame) { s.Reply(frame, nil) }) })
	t.Cleanup(serving.Wait)
	return scriptedPeer{s, t}
}

func (p scriptedPeer) tryDelegate(id wire.DelegationID, to wire.AgentName) (wire.Attempt, error) {
	admitted, err := hubclient.Call[wire.Admitted](p.t.Context(), p.Session, wire.MethodDelegate, wire.Delegate{
		DelegationID: id, Request: wire.Request{Target: wire.ByName(to), Prompt: "do " + string(id)}, Deadline: wire.At(time.Now().Add(20 * time.Minute)),
	})
	return admitted.Attempt, err
}

func (p scriptedPeer) delegate(id wire.DelegationID, to wire.AgentName) wire.Attempt {
	p.t.Helper()
	attempt, err := p.tryDelegate(id, to)
	testkit.Must(p.t, err)
	return attempt
}

func (p scriptedPeer) tell(method wire.Method, params any) {
	p.t.Helper()
	if _, err := hubclient.Call[wire.OK](p.t.Context(), p.Session, method, params); err != nil {
		p.t.Fatal(err)
	}
}

func (p scriptedPeer) finish(attempt wire.Attempt, status wire.Status) {
	p.t.Helper()
	p.tell(wire.MethodResult, wire.Result{Attempt: attempt, Outcome: wire.Outcome{Status: status, Result: new("result")}})
}

func (p scriptedPeer) report(attempt wire.Attempt, output string) {
	p.t.Helper()
	now := wire.At(time.Now())
	p.tell(wire.MethodProgress, wire.Report{
		Attempt: attempt, Sent: now, Activity: wire.Activity{Phase: wire.PhaseWorking, LastActivity: now, Said: output}, Progress: wire.Progress{Output: output},
	})
}
