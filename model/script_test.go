package model

import (
	"slices"
	"strings"
	"testing"
	"time"

	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	"inflight/model/wire"
)

var epoch = time.Date(2027, 3, 4, 9, 0, 0, 0, time.UTC)

var usualStatus = wire.HubStatus{StuckAfterSecs: 120, HeartbeatSecs: 15, LeaseSecs: 45}

// script plays a hub against a fleet.
type script struct {
	*Fleet
	t         testing.TB
	now       time.Time     // the hub's
	skew      time.Duration // how far the hub's clock is ahead
	boot      wire.BootID
	admission wire.Admission
	seq       uint64
}

func ourHub(t testing.TB, agents ...wire.Agent) *script {
	s := &script{Fleet: New(), t: t, now: epoch, boot: "b1"}
	s.sync(wire.Changes{Agents: agents})
	return s
}

func (s *script) apply(c Change) {
	c.At = wire.At(s.now.Add(-s.skew))
	s.Apply(c)
}

func (s *script) sync(snapshot wire.Changes) {
	s.apply(Change{Link: &Link{State: LinkSyncing, Namespace: "ns", Boot: s.boot}})
	s.apply(Change{Watching: &wire.Watching{Boot: s.boot, Namespace: "ns", Now: wire.At(s.now)}})
	snapshot.Status = &usualStatus
	s.change(snapshot)
	s.change(wire.Changes{Synced: true})
}

func (s *script) disconnect() { s.apply(Change{Link: &Link{State: LinkDown, Cause: "cut"}}) }

func (s *script) change(c wire.Changes) {
	c.Now = wire.At(s.now)
	s.apply(Change{Changes: &c})
}

func (s *script) put(rows ...wire.Delegation) { s.change(wire.Changes{Delegations: rows}) }

func (s *script) putAgents(agents ...wire.Agent) { s.change(wire.Changes{Agents: agents}) }

func (s *script) wait(length time.Duration) {
	s.now = s.now.Add(length)
	s.Tick(s.now.Add(-s.skew))
}

func (s *script) start(id wire.DelegationID, edits ...func(*wire.Delegation)) wire.Delegation {
	s.admission++
	d := wire.Delegation{
		Ref: wire.Ref{Boot: s.boot, ID: id, Admission: s.admission}, Namespace: "ns", From: "ns/boss", To: "ns/w1", ServedBy: 1,
		State: wire.StateRunning, Started: wire.At(s.now), Deadline: wire.At(s.now.Add(30 * time.Minute)),
	}
	for _, edit := range edits {
		edit(&d)
	}
	s.put(d)
	return d
}

func (s *script) end(d wire.Delegation, state wire.State) wire.Delegation {
	d.State, d.Ended = state, wire.At(s.now)
	s.put(d)
	return d
}

func worker(name wire.AgentName, registration wire.Registration, locations ...wire.Location) wire.Agent {
	a := wire.Agent{
		AgentKey: wire.AgentKey{Name: name, Registration: registration}, Type: wire.Worker, Online: true,
		Seat: wire.Seat{InstanceID: wire.InstanceID(name + "-i"), MaxSessions: 2},
	}
	if locations != nil {
		a.Readiness = &wire.Readiness{Locations: locations}
	}
	return a
}

func location(state wire.LocationState, plugins ...wire.Plugin) wire.Location {
	return wire.Location{Name: wire.DefaultLocation, State: state, Plugins: plugins}
}

func filterOf[R Row](t testing.TB, source string) Filter[R] {
	t.Helper()
	filter, err := ParseFilter[R](source)
	testkit.Must(t, err)
	return filter
}

func ids(rows []Delegation) string {
	var all []string
	for _, row := range rows {
		all = append(all, strings.Repeat(">", row.Depth)+string(row.ID))
	}
	return strings.Join(all, " ")
}

func (s *script) wantList(filter string, by Sort, want string) {
	s.t.Helper()
	if got := ids(s.Delegations(filterOf[Delegation](s.t, filter), by).All()); got != want {
		s.t.Errorf("%q by %v lists %q, want %q", filter, by, got, want)
	}
}

func (s *script) wantAttention(d wire.Delegation, want string) {
	s.t.Helper()
	if row, ok := s.Delegation(d.Ref); !ok || row.Attention != want || (row.Cause == "") != (want == "") {
		s.t.Errorf("%s: attention %q (%s), want %q", d.ID, row.Attention, row.Cause, want)
	}
}

func (s *script) wantAgentAttention(a wire.Agent, want string) {
	s.t.Helper()
	if row, ok := s.Agent(a.AgentKey); !ok || row.Attention != want {
		s.t.Errorf("%s: attention %q, want %q", a.Name, row.Attention, want)
	}
}

func (s *script) eventKinds() string {
	var kinds []string
	for _, e := range s.EventsAfter(0) {
		kinds = append(kinds, strings.TrimPrefix(string(e.Kind), "delegation_"))
	}
	return strings.Join(kinds, " ")
}

func wantUnset[T any](t *testing.T, value T, want ...string) {
	t.Helper()
	if got := fieldguard.Unset(value); !slices.Equal(got, want) {
		t.Errorf("%T lacks %v, want %v", value, got, want)
	}
}
