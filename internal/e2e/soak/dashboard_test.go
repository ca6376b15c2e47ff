package soak

import (
	"context"
	"sync"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"inflight/client"
	"inflight/internal/testkit/bintest"
	"inflight/internal/transport/hubclient"
	"inflight/model"
	"inflight/model/wire"
)

// dashboard is the dashboard less its screen: the same observer, model and list, kept up throughout.
type dashboard struct {
	observer *client.Observer

	mu    sync.Mutex
	fleet *model.Fleet
	list  *model.List[wire.Ref, model.Delegation]
}

func (f *fleet) startDashboard() *dashboard {
	o := f.observer(f.dashboardRelay.URL())
	d := &dashboard{fleet: model.New()}
	d.list = d.fleet.Delegations(model.Filter[model.Delegation]{}, model.Sort{})
	d.observer = client.Observe(client.ObserverOptions{URL: o.URL, Key: o.Key, Namespace: o.Register.Namespace, Name: o.Register.Name})
	var folding sync.WaitGroup
	folding.Go(d.fold)
	f.t.Cleanup(func() { d.observer.Close(); folding.Wait() })
	return d
}

func (d *dashboard) fold() {
	for {
		batch, err := d.observer.Next(context.Background())
		if err != nil {
			return
		}
		d.mu.Lock()
		for _, change := range batch {
			d.fleet.Apply(change)
		}
		d.fleet.Tick(time.Now())
		d.list.Window(0, 50) // as a frame does, so that the list is kept up and not rebuilt at the end
		d.mu.Unlock()
	}
}

func (d *dashboard) delegations() []model.Delegation {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.list.All()
}

// state is what a hub holds. Observers are left out, since looking adds one.
type state struct {
	Agents      map[wire.AgentKey]wire.Agent
	Delegations map[wire.Ref]wire.Delegation
}

func newState() state { return state{map[wire.AgentKey]wire.Agent{}, map[wire.Ref]wire.Delegation{}} }

func (s state) addAgent(agent wire.Agent) {
	if agent.Type != wire.Observer {
		agent.LastHeartbeat = wire.Time{} // moves every second
		s.Agents[agent.AgentKey] = agent
	}
}

// snapshot reads the hub's state from a new watch, without the model.
func (f *fleet) snapshot() state {
	f.t.Helper()
	s, synced := newState(), make(chan struct{})
	reading := true
	session, end := f.session(func(frame wire.Frame) {
		var changes wire.Changes
		if !reading || *frame.Method != wire.MethodChanges || wire.Unmarshal(frame.Params, &changes) != nil {
			return
		}
		for _, agent := range changes.Agents {
			s.addAgent(agent)
		}
		for _, row := range changes.Delegations {
			s.Delegations[row.Ref] = row
		}
		if reading = !changes.Synced; !reading {
			close(synced)
		}
	})
	defer end()
	if _, err := hubclient.Call[wire.Watching](f.t.Context(), session, wire.MethodWatch, wire.Empty{}); err != nil {
		f.t.Fatal(err)
	}
	select {
	case <-synced:
	case <-time.After(bintest.Watchdog):
		f.t.Fatal("the hub's snapshot never ended")
	}
	return s
}

// differsFrom returns how the model differs from the hub. It may remember more ended rows.
func (d *dashboard) differsFrom(hub state) string {
	shown := newState()
	for _, row := range d.delegations() {
		if _, held := hub.Delegations[row.Ref]; held || row.State.Live() || row.Unverified {
			shown.Delegations[row.Ref] = row.Delegation
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if link := d.fleet.Link(); link.State != model.LinkLive {
		return "the dashboard is " + string(link.State) + ": " + link.Cause
	}
	for _, agent := range d.fleet.Agents(model.Filter[model.Agent]{}, model.Sort{}).All() {
		shown.addAgent(agent.Agent)
	}
	if diff := cmp.Diff(hub, shown, cmpopts.EquateEmpty()); diff != "" {
		return "the dashboard's model differs (-hub +model):\n" + wire.Clip(diff, 6000)
	}
	return ""
}

// wake cuts short a backoff that has grown with each fault. A live link is left alone, since a new
// snapshot would mend whatever the changes had got wrong.
func (d *dashboard) wake() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.fleet.Link().State == model.LinkStale {
		d.observer.Redial()
	}
}
