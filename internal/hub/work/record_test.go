package work_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"inflight/internal/hub/work"
	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	"inflight/model/wire"
)

func TestARecordAndItsDetailDropNoField(t *testing.T) {
	record := work.FromDetail(fieldguard.Full[wire.Detail]())
	if got := fieldguard.Unset(record.Detail()); !slices.Equal(got, []string{"Children"}) {
		t.Fatalf("the fields left out are %v", got)
	}
}

func TestAnEndingIsFinalAndNamesItsAttempt(t *testing.T) {
	now := wire.At(time.Unix(1000, 0))
	r := work.Record{Delegation: wire.Delegation{Ref: wire.Ref{ID: "job", Admission: 2}, State: wire.StateRunning}}
	if err := r.Move(wire.Attempt{DelegationID: "job", Admission: 1}, wire.StateFailed, now); !errors.Is(err, work.ErrOtherAttempt) {
		t.Fatalf("an earlier attempt's ending: %v", err)
	}
	testkit.Must(t, r.Move(r.Attempt(), wire.StateCompleted, now))
	if err := r.Move(r.Attempt(), wire.StateTimeout, now); !errors.Is(err, work.ErrEnded) {
		t.Fatalf("a second ending: %v", err)
	}
	if r.Abandon(now); r.State != wire.StateCompleted || r.Ended != now {
		t.Fatalf("it is %s, ended at %s", r.State, r.Ended)
	}
}
