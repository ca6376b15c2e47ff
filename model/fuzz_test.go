package model

import (
	"math/rand/v2"
	"testing"
	"time"

	"inflight/model/wire"
)

// nonsense returns a change that no honest hub would send: any order, any state, any time.
func (s *storm) nonsense() Change {
	when := func() wire.Time {
		return pick(s, wire.Time{}, wire.At(s.now), wire.At(s.now), wire.At(s.now.Add(-time.Hour)), wire.At(s.now.AddDate(7000, 0, 0)))
	}
	ref := func() wire.Ref {
		return wire.Ref{Boot: pick[wire.BootID](s, "b", "stock-1"), ID: pick[wire.DelegationID](s, "", "a"), Admission: wire.Admission(s.IntN(4))}
	}
	name := pick[wire.AgentName](s, "", "w")
	id := pick(s, wire.AgentID(name), wire.Namespace("ns").Agent(name))
	agent := worker(name, wire.Registration(s.IntN(2)), location(pick(s, "", wire.LocationFailed)), location(wire.LocationReady))
	agent.Online, agent.LastHeartbeat = s.IntN(4) > 0, when()
	row := wire.Delegation{
		Ref: ref(), Parent: ref(), Namespace: "ns", To: id, ServedBy: agent.Registration, Started: when(), Ended: when(), Deadline: when(),
		State: pick(s, "", wire.StateRunning, wire.StateHeld, wire.StateFailed, wire.StateFailed, wire.StateLost), Fingerprint: pick[wire.Fingerprint](s, "", "f", "f", "g"),
	}
	row.Phase = pick(s, "", wire.PhasePlugins)
	s.now = s.now.Add(pick(s, 0, time.Second, time.Minute, -time.Second))
	c := pick(s,
		Change{Link: &Link{State: pick(s, "", LinkSyncing, LinkLive, LinkDown), Stock: s.IntN(2) == 0, Heard: when()}},
		Change{Watching: &wire.Watching{Boot: row.Boot, Now: when()}},
		Change{Changes: &wire.Changes{Status: &usualStatus, Agents: []wire.Agent{agent}, Synced: true}},
		Change{Changes: &wire.Changes{Gone: []wire.AgentKey{agent.AgentKey}, Now: when()}},
		Change{Changes: &wire.Changes{Delegations: []wire.Delegation{row}}},
		Change{Changes: &wire.Changes{Delegations: []wire.Delegation{row, row}}},
		Change{Roster: &wire.Roster{Agents: []wire.RosterAgent{{Name: name, Type: wire.Worker, Seat: wire.Seat{Active: 1}}}}},
		Change{Event: &wire.Event{
			Seq: s.Uint64N(4), At: when(), Namespace: "ns", Agent: id, To: id, DelegationID: pick(s, nil, &row.ID), Admission: row.Admission, Deadline: when(),
			Kind:   pick(s, wire.EventRegistered, wire.EventDeregistered, wire.EventRequested, wire.EventCompleted, wire.EventCancelled),
			Status: pick(s, "", wire.Failed),
		}},
	)
	c.At = wire.At(s.now)
	return c
}

func FuzzNonsenseNeverBreaksAFleet(f *testing.F) {
	for seed := range uint64(8) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		s, fleet := &storm{Rand: rand.New(rand.NewPCG(seed, 5)), now: epoch}, New()
		tree := fleet.DelegationTree(filterOf[Delegation](t, "-age:<1s OR age:<1s"), Sort{})
		for range 300 {
			fleet.Apply(s.nonsense())
			state := everything(fleet)
			if counts := state.Counts; counts.Live+counts.Ended != len(state.Delegations) || len(tree.All()) != len(state.Delegations) {
				t.Fatalf("%+v for %d rows, %d in the tree", counts, len(state.Delegations), tree.Len())
			}
			for _, row := range state.Delegations {
				fleet.Detail(row.Ref)
				fleet.Descendants(row.Ref)
			}
		}
	})
}
