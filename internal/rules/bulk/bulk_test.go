package bulk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"inflight/model/wire"
)

func add(r *Run, id string, edit func(*wire.Delegation)) *Item {
	row := wire.Delegation{Ref: wire.Ref{ID: wire.DelegationID(id), Admission: wire.Admission(len(r.Items) + 1)}}
	if edit != nil {
		edit(&row)
	}
	return r.Add(wire.Act{Kind: wire.ActCancel, Ref: row.Ref}, &row)
}

func TestTheQueueGoesFirstAndAChildEndsWithItsParent(t *testing.T) {
	var r Run
	childOf := func(d *wire.Delegation) { d.Parent = wire.Ref{ID: "parent"} }
	child, stranger := add(&r, "child", childOf), add(&r, "stranger's child", childOf)
	parent := add(&r, "parent", nil)
	queued := add(&r, "queued", func(d *wire.Delegation) { d.Queued = true })
	for _, want := range []*Item{queued, parent, stranger} {
		if due := slices.Concat(r.Due(), r.Due()); !slices.Equal(due, []*Item{want}) {
			t.Fatalf("%v are due, want only %s", due, want.Act.Ref.ID)
		}
		var acted wire.Acted
		if want == parent {
			acted.Children = []wire.Ref{child.Act.Ref}
		}
		r.Answer(want, acted, nil)
	}
	if r.Left() != 0 || r.Count(Accepted) != 4 {
		t.Errorf("%d left and %d accepted", r.Left(), r.Count(Accepted))
	}
}

func TestOnlyAFewAreUnderWay(t *testing.T) {
	var r Run
	for i := range 3 * MaxUnderWay {
		add(&r, fmt.Sprint(i), nil)
	}
	first := r.Due()
	r.Answer(first[0], wire.Acted{}, nil)
	if next := r.Due(); len(first) != MaxUnderWay || len(next) != 1 {
		t.Errorf("%d were due, and then %d", len(first), len(next))
	}
}

func TestEachActHasOneOutcome(t *testing.T) {
	answers := map[wire.DelegationID]error{
		"done":     nil,
		"late":     wire.Errorf(wire.CodeTooLate, "already ended"),
		"not sent": errors.Join(wire.Errorf(wire.CodeNotSent, "no link"), context.DeadlineExceeded),
		"dropped":  fmt.Errorf("wrapped: %w", wire.Errorf(wire.CodeOutcomeUnknown, "the link dropped")),
		"slow":     context.DeadlineExceeded,
	}
	send := func(_ context.Context, act wire.Act) (wire.Acted, error) { return wire.Acted{}, answers[act.Ref.ID] }
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for ctx, want := range map[context.Context][3]int{t.Context(): {1, 2, 2}, ended: {0, 5, 0}} {
		var r Run
		for id := range answers {
			add(&r, string(id), nil)
		}
		if r.Finish(ctx, send); want != [3]int{r.Count(Accepted), r.Count(Refused), r.Count(Unknown)} {
			t.Errorf("got %v, want %v accepted, refused and unknown", r.counts, want)
		}
	}
}
