package hub_test

import (
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/gorilla/websocket"
	"github.com/jonboulle/clockwork"
	"go.uber.org/goleak"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/internal/testkit/hubtest"
	"inflight/internal/testkit/peertest"
	"inflight/model/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fleet is a hub on a fake clock, with one of each kind of identity and a second namespace.
type fleet struct {
	*hubtest.Hub
	t      testing.TB
	clock  *clockwork.FakeClock
	dialer websocket.Dialer
}

func start(t testing.TB, options ...hubtest.Option) *fleet {
	t.Helper()
	clock := clockwork.NewFakeClockAt(time.Date(2027, 3, 4, 9, 0, 0, 0, time.UTC))
	return &fleet{t: t, clock: clock, Hub: hubtest.Start(t, slices.Concat([]hubtest.Option{
		hubtest.Clock(clock),
		hubtest.Primary("planner"), hubtest.Primary("triage"), hubtest.Operator("oncall"), hubtest.Observer("wall"),
		hubtest.Worker("builder"), hubtest.Worker("linter"), hubtest.Worker("tester"),
		hubtest.Agent(config.Identity{Namespace: "other", Name: "stranger", Type: wire.Primary, Operator: true}),
		hubtest.Agent(config.Identity{Namespace: "other", Name: "window", Type: wire.Observer}),
		hubtest.Configure(func(c *config.Hub) { c.WriteTimeoutSecs, c.LeaseExpirySecs = 600, 3600 }),
	}, options)...)}
}

var (
	trees        = hubtest.Policy(config.Policy{MaxDepth: 3, AllowWorkerInitiation: true})
	metadataOnly = hubtest.Policy(config.Policy{MaxDepth: 1, MetadataOnly: true})
)

func withHistory(t testing.TB) hubtest.Option {
	path := filepath.Join(t.TempDir(), "history.db")
	return hubtest.Configure(func(c *config.Hub) { c.History.Path = path })
}

func (f *fleet) now() wire.Time { return wire.At(f.clock.Now()) }

func (f *fleet) pass(d time.Duration) {
	f.clock.Advance(d)
	f.Sweep()
}

func (f *fleet) work(id wire.DelegationID, to wire.AgentName) wire.Delegate {
	return wire.Delegate{DelegationID: id, Request: wire.Request{Target: wire.ByName(to), Prompt: "Do " + string(id)}, Deadline: f.now().Shifted(5 * time.Minute)}
}

func (f *fleet) child(parent wire.Ref, id wire.DelegationID, to wire.AgentName) wire.Delegate {
	work := f.work(id, to)
	work.ParentID, work.ParentAdmission = &parent.ID, &parent.Admission
	return work
}

func (f *fleet) delegate(from *peer, work wire.Delegate) wire.Ref {
	f.t.Helper()
	return call[wire.Admitted](from, wire.MethodDelegate, work).Ref(f.Boot())
}

func (f *fleet) report(ref wire.Ref, edit func(*wire.Report)) wire.Report {
	r := wire.Report{Attempt: ref.Attempt(), Sent: f.now(), Activity: wire.Activity{Phase: wire.PhaseWorking, LastActivity: f.now()}}
	edit(&r)
	return r
}

func holding(request wire.RequestID) func(*wire.Report) {
	return func(r *wire.Report) {
		r.Phase, r.Hold = wire.PhaseHeld, &wire.Hold{Request: request, ToolCall: wire.ToolCall{Kind: wire.ToolExecute, Title: "kubectl rollout restart"}}
	}
}

func located(state wire.LocationState) wire.Readiness {
	return wire.Readiness{Locations: []wire.Location{{Name: wire.DefaultLocation, State: state}}}
}

// leave disconnects a peer, and returns once the hub has let go of it.
func (f *fleet) leave(p *peer) {
	f.t.Helper()
	_ = p.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""))
	_, _ = io.Copy(io.Discard, p.NetConn()) // the hub ends the stream after it has deregistered the peer
	_ = p.Close()
}

func get(t testing.TB, url string) (int, string) {
	t.Helper()
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: testkit.Watchdog}).Get(url)
	testkit.Must(t, err)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%.3000s", what, diff)
	}
}

// view is what a watcher knows, folded in the plainest way.
type view struct {
	*peer
	fleet  *fleet
	synced bool
	status wire.HubStatus
	agents map[wire.AgentKey]wire.Agent
	rows   map[wire.Ref]wire.Delegation
	notes  []wire.Note
}

func (f *fleet) watch(p *peer) *view {
	f.t.Helper()
	same(f.t, "the boot", call[wire.Watching](p, wire.MethodWatch, wire.Empty{}).Boot, f.Boot())
	p.Inbox = nil
	return &view{peer: p, fleet: f, agents: map[wire.AgentKey]wire.Agent{}, rows: map[wire.Ref]wire.Delegation{}}
}

func (v *view) apply(frames []wire.Frame) {
	v.t.Helper()
	for _, frame := range frames {
		same(v.t, "a watcher's frame", *frame.Method, wire.MethodChanges)
		changes := peertest.Decode[wire.Changes](v.t, frame.Params)
		if changes.Status != nil {
			v.status = *changes.Status
		}
		for _, a := range changes.Agents {
			v.agents[a.AgentKey] = a
		}
		for _, key := range changes.Gone {
			delete(v.agents, key)
		}
		for _, row := range changes.Delegations {
			v.rows[row.Ref] = row
		}
		v.notes, v.synced = append(v.notes, changes.Notes...), v.synced || changes.Synced
	}
}

// catchUp reads until a round of the publisher, begun with nothing queued, brings nothing.
func (v *view) catchUp() *view {
	v.t.Helper()
	for v.apply(v.drain()); ; {
		v.fleet.Publish()
		frames := v.drain()
		if v.apply(frames); len(frames) == 0 {
			return v
		}
	}
}

func (v *view) agent(name wire.AgentName) (found []wire.Agent) {
	for _, a := range v.agents {
		if a.Name == name {
			found = append(found, a)
		}
	}
	slices.SortFunc(found, func(a, b wire.Agent) int { return int(a.Registration) - int(b.Registration) })
	return found
}

func (v *view) noted(kind wire.EventKind) []wire.Note {
	return slices.DeleteFunc(slices.Clone(v.notes), func(n wire.Note) bool { return n.Kind != kind })
}

// matchesHub wants the hub's exact agents and rows. Only ended rows that the hub has let go may be extra.
func (v *view) matchesHub() {
	v.t.Helper()
	v.catchUp()
	state := v.fleet.State(hubtest.Namespace)
	agents, rows := map[wire.AgentKey]wire.Agent{}, map[wire.Ref]bool{}
	for _, a := range state.Agents {
		agents[a.AgentKey] = a
	}
	same(v.t, "synced", v.synced, true)
	same(v.t, "the agents", v.agents, agents)
	for _, row := range state.Delegations {
		rows[row.Ref] = true
		got, _ := wire.Marshal(v.rows[row.Ref])
		if want, _ := wire.Marshal(row); string(got) != string(want) {
			same(v.t, row.Label(), v.rows[row.Ref], row)
		}
	}
	for ref, row := range v.rows {
		if !rows[ref] && row.State.Live() {
			v.t.Fatalf("%s is live for the watcher and unknown to the hub", ref.Label())
		}
	}
}
