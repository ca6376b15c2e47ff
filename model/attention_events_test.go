package model

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"inflight/model/wire"
)

func (s *script) wantAttentionEvents(want ...string) {
	s.t.Helper()
	var got []string
	for _, e := range s.Events(filterOf[Event](s.t, "event:attention_changed"), Sort{}).All() {
		if e.Kind == EventAttention {
			got = append(got, fmt.Sprintf("%s%s [%s] %s, earlier %t", e.ID, e.Agent, e.Cause, e.Text, e.Earlier))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Error(diff)
	}
}

func TestEachChangeOfAttentionIsOneEvent(t *testing.T) {
	s := ourHub(t)
	s.LogAttention()
	d := s.start("job", func(d *wire.Delegation) { d.Phase, d.Tool = wire.PhaseWorking, "psql" })
	s.wait(2 * time.Minute)
	s.wait(time.Minute)
	d.State, d.Asks = wire.StateHeld, "rm -r"
	s.put(d)
	s.put(d)
	s.end(d, wire.StateFailed)
	s.wantAttentionEvents(
		"job [silent] silent 2m in: psql, earlier false",
		"job [held] held for a decision: rm -r, earlier false",
		"job [] no longer needs attention (was: held), earlier false",
	)
	if endings := s.Events(filterOf[Event](t, "is:failed"), Sort{}).Len(); endings != 1 {
		t.Errorf("is:failed finds %d events", endings)
	}
}

func TestAnAgentsAttentionIsEarlierInASnapshotAndEndsWhenItLeaves(t *testing.T) {
	broken := worker("w1", 1, location(wire.LocationFailed))
	s := ourHub(t)
	s.LogAttention()
	s.sync(wire.Changes{Agents: []wire.Agent{broken}})
	s.change(wire.Changes{Gone: []wire.AgentKey{broken.AgentKey}})
	s.wantAttentionEvents("ns/w1 [plugins] plugins failed, earlier true", "ns/w1 [] no longer needs attention (was: plugins), earlier false")
}
