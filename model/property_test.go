package model

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"inflight/model/wire"
)

// storm makes a seeded run of changes from both kinds of hub, with few enough names that they collide.
type storm struct {
	*rand.Rand
	now       time.Time
	stock     bool
	boot      wire.BootID
	admission wire.Admission
	seq       uint64
	rows      []wire.Delegation
	changes   []Change
}

func pick[T any](s *storm, choices ...T) T { return choices[s.IntN(len(choices))] }

func stormOf(seed uint64, steps int) []Change {
	s := &storm{Rand: rand.New(rand.NewPCG(seed, 1)), now: epoch}
	s.connect()
	for range steps {
		s.now = s.now.Add(pick(s, 0, 0, time.Millisecond, time.Second, 9*time.Second, 25*time.Second))
		switch roll := s.IntN(100); {
		case roll < 1:
			s.emit(Change{Link: &Link{State: LinkDown, Heard: wire.At(s.now.Add(-8 * time.Second))}})
			s.connect()
		case roll < 20:
			s.agent()
		default:
			s.delegation()
		}
	}
	return s.changes
}

func (s *storm) emit(c Change) {
	c.At = wire.At(s.now.Add(time.Hour))
	s.changes = append(s.changes, c)
}

func (s *storm) send(c wire.Changes) {
	c.Now = wire.At(s.now.Add(-pick(s, 0, 0, 0, 300*time.Millisecond)))
	s.emit(Change{Changes: &c})
}

func (s *storm) connect() {
	if s.boot == "" || s.IntN(2) == 0 {
		s.stock, s.boot, s.admission, s.seq, s.rows = s.IntN(3) == 0, wire.BootID(fmt.Sprint("b", len(s.changes))), 0, 0, nil
	}
	s.emit(Change{Link: &Link{State: LinkSyncing, Namespace: "ns", Stock: s.stock}})
	if s.stock {
		s.agent()
		return
	}
	s.emit(Change{Watching: &wire.Watching{Boot: s.boot, Namespace: "ns", Now: wire.At(s.now)}})
	s.send(wire.Changes{Status: &usualStatus, Delegations: slices.Clone(s.rows[len(s.rows)/3:])})
	s.send(wire.Changes{Synced: true})
}

func (s *storm) worker() wire.Agent {
	n := 1 + s.IntN(4)
	a := worker(wire.AgentName(fmt.Sprint("w", n/2)), wire.Registration(n), location(pick(s, wire.LocationReady, wire.LocationFailed, wire.LocationActivating)))
	a.Active, a.LastHeartbeat = uint32(s.IntN(3)), wire.At(s.now)
	return a
}

func (s *storm) agent() {
	switch a, b := s.worker(), s.worker(); {
	case s.stock:
		s.emit(Change{Roster: &wire.Roster{Namespace: "ns", Agents: []wire.RosterAgent{
			{Name: "boss", Type: wire.Primary}, {Name: a.Name, Type: a.Type, Seat: a.Seat}, {Name: b.Name, Type: b.Type, Seat: b.Seat},
		}}})
	case s.IntN(6) == 0:
		s.send(wire.Changes{Gone: []wire.AgentKey{a.AgentKey}})
	default:
		s.send(wire.Changes{Agents: []wire.Agent{a, b}})
	}
}

func (s *storm) delegation() {
	i := len(s.rows) - 1 - s.IntN(8)
	fresh := i < 0 || !s.rows[i].State.Live()
	if fresh {
		s.admission++
		w := s.worker()
		d := wire.Delegation{
			Ref: wire.Ref{Boot: s.boot, ID: wire.DelegationID(fmt.Sprint("d", s.IntN(20))), Admission: s.admission}, Namespace: "ns",
			From: "ns/boss", To: wire.Namespace("ns").Agent(w.Name), ServedBy: w.Registration, State: wire.StateRunning,
			Started: wire.At(s.now), Deadline: wire.At(s.now.Add(5 * time.Minute)), Fingerprint: pick[wire.Fingerprint](s, "f", "g"),
		}
		if i >= 0 && s.IntN(2) == 0 {
			d.Parent = s.rows[len(s.rows)-1-s.IntN(min(3, len(s.rows)))].Ref
		}
		i, s.rows = len(s.rows), append(s.rows, d)
	}
	d := &s.rows[i]
	if !fresh {
		d.State = pick(s, wire.StateRunning, wire.StateHeld, wire.StateCompleted, wire.StateFailed, wire.StateFailed, wire.StateTimeout)
		if d.Phase, d.LastActivity = pick(s, wire.PhaseWorking, wire.PhasePlugins), wire.At(s.now); !d.State.Live() {
			d.Ended = wire.At(s.now)
		}
	}
	if !s.stock {
		s.send(wire.Changes{Delegations: []wire.Delegation{*d}})
		return
	}
	s.seq += pick[uint64](s, 1, 1, 1, 1, 1, 1, 2)
	e := wire.Event{Seq: s.seq, At: wire.At(s.now), Namespace: "ns", Kind: wire.EventRequested, DelegationID: new(d.ID), Admission: d.Admission, From: d.From, To: d.To, Deadline: d.Deadline}
	if !d.State.Live() {
		e.Kind, e.Status = wire.EventCompleted, wire.Status(d.State)
	}
	s.emit(Change{Event: &e})
}

type visible struct {
	Now         time.Time
	Link        Link
	Counts      Counts
	Stats       Stats
	Delegations []Delegation
	Agents      []Agent
	Plugins     []PluginRow
	Events      []Event
}

func everything(f *Fleet) visible {
	return visible{
		f.Now(), f.Link(), f.Counts(), f.Stats(), f.Delegations(Filter[Delegation]{}, Sort{}).All(),
		f.Agents(Filter[Agent]{}, Sort{}).All(), f.Plugins(Filter[PluginRow]{}, Sort{}).All(), f.EventsAfter(0),
	}
}

func TestStateDependsOnNeitherTicksNorClones(t *testing.T) {
	for seed := range uint64(25) {
		changes := stormOf(seed, 400)
		random := rand.New(rand.NewPCG(seed, 2))
		plain, busy := New(), New()
		var checkpoint *Fleet
		var pausedAt visible
		for i, change := range changes {
			plain.Apply(change)
			if random.IntN(2) == 0 { // a tick may run ahead of changes that are still queued
				busy.Tick(change.At.Add(time.Duration(random.IntN(90)-30) * time.Second))
			}
			if busy.Apply(change); i%37 != 0 {
				continue
			}
			if checkpoint != nil && !reflect.DeepEqual(everything(checkpoint), pausedAt) {
				t.Fatalf("seed %d: a clone changed: %s", seed, cmp.Diff(pausedAt, everything(checkpoint)))
			}
			checkpoint = busy.Clone()
			pausedAt = everything(checkpoint)
			if i%2 == 0 {
				busy.Apply(Change{Restore: checkpoint})
			}
			later, want := change.At.Add(time.Duration(random.IntN(200))*time.Second), plain.Clone()
			want.Tick(later)
			if busy.Tick(later); !reflect.DeepEqual(everything(busy), everything(want)) {
				t.Fatalf("seed %d, change %d: %s", seed, i, cmp.Diff(everything(want), everything(busy)))
			}
		}
	}
}

func TestCausesAndCountsEqualThoseFromScratch(t *testing.T) {
	for seed := range uint64(25) {
		f := New()
		for i, change := range stormOf(seed, 300) {
			f.Apply(change)
			counts := Counts{Earlier: f.counts.Earlier}
			for at, row := range f.delegations.all() {
				if want, _ := f.judge(at, row); row.Cause != want {
					t.Fatalf("seed %d, change %d: %s has %q, want %q", seed, i, row.Label(), row.Cause, want)
				}
				counts.addDelegation(row, 1)
			}
			for _, row := range f.agents.all() {
				if want, _ := f.judgeAgent(row); row.Cause != want {
					t.Fatalf("seed %d, change %d: %s has %q, want %q", seed, i, row.Name, row.Cause, want)
				}
				counts.addAgent(row, 1)
			}
			if counts != f.Counts() {
				t.Fatalf("seed %d, change %d: %+v, want %+v", seed, i, f.Counts(), counts)
			}
		}
	}
}

// follower returns a check that a list which has been kept open equals one made just now.
func follower[K comparable, R Row](t *testing.T, s *storm, open func(Filter[R], Sort) *List[K, R], key func(R) K, filters ...string) func() {
	filter := filterOf[R](t, pick(s, filters...))
	by := Sort{pick(s, "", pick(s, SortFields[R]()...), pick(s, SortFields[R]()...)), s.IntN(2) == 0}
	kept := open(filter, by)
	return func() {
		got, want := kept.All(), open(filter, by).All()
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("%q by %v: %s", filter, by, cmp.Diff(want, got))
		}
		for i, row := range got {
			if at, ok := kept.Index(key(row)); !ok || at != i {
				t.Fatalf("%q by %v: row %d is said to be at %d", filter, by, i, at)
			}
		}
		matching := 0
		for _, row := range open(Filter[R]{}, Sort{}).All() {
			addIf(&matching, 1, kept.filter.Match(&row, kept.fleet.Now()))
		}
		if matching != len(got) {
			t.Fatalf("%q lists %d rows of %d", filter, len(got), matching)
		}
	}
}

func TestAnIncrementalListEqualsOneFromScratch(t *testing.T) {
	filters := []string{"", "is:live", "is:attention OR to:w1", "age:>1m -is:failed", "left:<2m OR idle:>=10s", "duration:<30s"}
	ref := func(d Delegation) wire.Ref { return d.Ref }
	for seed := range uint64(30) {
		s, f := &storm{Rand: rand.New(rand.NewPCG(seed, 3))}, New()
		checks := []func(){
			follower(t, s, f.Delegations, ref, filters...),
			follower(t, s, f.DelegationTree, ref, filters...),
			follower(t, s, f.Agents, func(a Agent) wire.AgentKey { return a.AgentKey }, "", "failure:>50", "heartbeat:>10s OR replicas:2", "is:attention"),
			follower(t, s, f.Plugins, func(p PluginRow) PluginKey { return p.Key() }, "", "is:attention", "waiting:0"),
			follower(t, s, f.Events, func(e Event) EventSeq { return e.Seq }, "is:failed", "age:<1m"),
		}
		checkpoint := New()
		for i, change := range stormOf(seed, 300) {
			if f.Apply(change); s.IntN(4) == 0 {
				f.Tick(change.At.Add(time.Duration(s.IntN(20)) * time.Second))
			}
			if s.IntN(3) == 0 {
				pick(s, checks...)()
			}
			if i == 50 {
				checkpoint = f.Clone()
			}
		}
		f.Apply(Change{Restore: checkpoint})
		for _, check := range checks {
			check()
		}
	}
}

func TestARankingEqualsASortedSlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 4))
	var r ranking
	keys := map[slot]uint64{}
	for step := range 60_000 {
		at := slot(random.IntN(3000))
		if shrinking := step/10_000%2 == 1; random.IntN(100) < 10 || shrinking && random.IntN(100) < 97 {
			r.remove(at)
			delete(keys, at)
		} else {
			keys[at] = random.Uint64N(500)
			r.put(at, sortKey{number: float64(keys[at]), at: at})
		}
		if step%1000 != 0 {
			continue
		}
		var want []slot
		for at := range keys {
			want = append(want, at)
		}
		slices.SortFunc(want, func(a, b slot) int { return int(keys[a]-keys[b])*10_000 + int(a-b) })
		for i, at := range want {
			if r.size != len(want) || r.slotAt(i) != at || r.position(at) != i {
				t.Fatalf("step %d: position %d is wrong", step, i)
			}
		}
	}
}
