package demo

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"inflight/client"
	"inflight/internal/local"
	"inflight/internal/testkit"
	"inflight/model"
	"inflight/model/wire"
)

// TestMain lets the test binary be the demo's agents and plugins, as the real one is.
func TestMain(m *testing.M) {
	if len(os.Args) != 4 || os.Args[2] != RoleCommand {
		os.Exit(m.Run())
	}
	if err := Play(os.Args[3], os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// audience watches a demo and acts on it. It keeps every state of every row, so that a test cannot be too late for one.
type audience struct {
	*client.Operator
	observer *client.Observer

	mu   sync.Mutex
	seen []model.Delegation
}

func attend(t *testing.T) *audience {
	d, err := Start(t.Context(), 1)
	testkit.Must(t, err)
	t.Cleanup(d.Close)
	a := &audience{
		Operator: client.NewOperator(client.OperatorOptions{Socket: d.Socket(local.Operator)}),
		observer: client.Observe(client.ObserverOptions{URL: d.Endpoint.URL, Key: d.Endpoint.Key, Namespace: d.Namespace, Name: local.Observer}),
	}
	var watching sync.WaitGroup
	watching.Go(func() { a.watch(t.Context()) })
	t.Cleanup(func() {
		watching.Wait()
		testkit.Must(t, a.observer.Close())
	})
	return a
}

func (a *audience) watch(ctx context.Context) {
	fleet := model.New()
	for {
		changes, err := a.observer.Next(ctx)
		if err != nil {
			return
		}
		for _, change := range changes {
			fleet.Apply(change)
			a.mu.Lock()
			a.seen = append(a.seen, fleet.Delegations(model.Filter[model.Delegation]{}, model.Sort{}).All()...)
			a.mu.Unlock()
		}
	}
}

type condition func(model.Delegation) bool

func in(state wire.State) condition { return func(d model.Delegation) bool { return d.State == state } }

func flagged(cause model.Cause) condition {
	return func(d model.Delegation) bool { return d.Cause == cause }
}

func (a *audience) find(holds condition) (model.Delegation, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := slices.IndexFunc(a.seen, holds); i >= 0 {
		return a.seen[i], true
	}
	return model.Delegation{}, false
}

// see returns the first state of a job's rows in which a condition has held.
func (a *audience) see(t *testing.T, name, what string, holds condition) (row model.Delegation) {
	t.Helper()
	testkit.Eventually(t, name+" is "+what, func() (found bool) {
		row, found = a.find(func(d model.Delegation) bool { return strings.HasPrefix(string(d.ID), name) && holds(d) })
		return found
	})
	return row
}

func (a *audience) act(t *testing.T, act wire.Act) {
	t.Helper()
	_, err := a.Act(t.Context(), act)
	testkit.Must(t, err)
}

func (a *audience) hold(t *testing.T, ref wire.Ref) wire.Hold {
	t.Helper()
	detail, err := a.observer.Describe(t.Context(), ref)
	testkit.Must(t, err)
	return *detail.Hold
}

// wantEnding waits for an attempt to complete, and looks for texts in its transcript.
func (a *audience) wantEnding(t *testing.T, ref wire.Ref, texts ...string) {
	t.Helper()
	if row := a.see(t, string(ref.ID), "over", func(d model.Delegation) bool { return d.Ref == ref && !d.State.Live() }); row.State != wire.StateCompleted {
		t.Fatalf("%s is %s: %s", ref.ID, row.State, row.Doing())
	}
	var all []byte
	for query := (wire.TranscriptQuery{Ref: ref, WaitSecs: 1}); ; {
		page, err := a.Transcript(t.Context(), query)
		testkit.Must(t, err)
		for _, entry := range page.Entries {
			all, query.After = append(all, testkit.Value(wire.Marshal(entry))...), entry.Seq
		}
		if page.Over && query.After >= page.Last {
			break
		}
	}
	if strings.Contains(string(all), `"`+string(wire.EntryStderr)+`"`) {
		t.Errorf("the agent of %s wrote to stderr:\n%s", ref.ID, all)
	}
	for _, text := range texts {
		if !strings.Contains(string(all), text) {
			t.Errorf("the transcript of %s lacks %q:\n%s", ref.ID, text, all)
		}
	}
}

func (a *audience) wantResult(t *testing.T, ref wire.Ref, text string) {
	t.Helper()
	a.wantEnding(t, ref)
	detail, err := a.observer.Describe(t.Context(), ref)
	testkit.Must(t, err)
	if !strings.Contains(detail.Result, text) {
		t.Errorf("the result of %s lacks %q: %q", ref.ID, text, detail.Result)
	}
}

// The parts share one demo, and come in the order of the story, which takes a minute.
func TestTheStory(t *testing.T) {
	a := attend(t)

	t.Run("cancelling the stuck work lets the queue move, by priority", func(t *testing.T) {
		queued := func(d model.Delegation) bool { return d.Queued }
		low, high := a.see(t, vacuum.name, "queued", queued), a.see(t, restore.name, "queued", queued)
		_, err := a.Send(t.Context(), low.Ref, "Analyze too.")
		testkit.Must(t, err)
		stuck := a.see(t, migrate.name, "silent in psql", func(d model.Delegation) bool { return d.Cause == model.CauseSilent && d.Tool == "psql -f 0042.sql" })
		a.act(t, wire.Act{Kind: wire.ActCancel, Ref: stuck.Ref})
		a.see(t, watchLag.name, "cancelled with its parent", in(wire.StateCancelled))
		if first := a.see(t, "", "out of the queue", func(d model.Delegation) bool { return !d.Assigned.IsZero() }); first.Ref != high.Ref {
			t.Errorf("%s left the queue first", first.ID)
		}
		a.wantEnding(t, low.Ref, "vacuum verbose orders", "Noted")
	})
	t.Run("a diff is approved", func(t *testing.T) {
		held := a.see(t, deploy.name, "held", in(wire.StateHeld))
		if diff := a.hold(t, held.Ref).Diff; !strings.Contains(diff, "+      image: registry.example.com/checkout:2.4.1") {
			t.Errorf("the diff is %q", diff)
		}
		a.act(t, wire.Act{Kind: wire.ActApprove, Ref: held.Ref, Request: held.Request})
		a.wantResult(t, held.Ref, deploy.answer)
	})
	t.Run("a question is answered, and a message is taken in the turn", func(t *testing.T) {
		held := a.see(t, launch.name, "held", in(wire.StateHeld))
		_, err := a.Send(t.Context(), held.Ref, "Thanks.")
		testkit.Must(t, err)
		a.act(t, wire.Act{Kind: wire.ActApprove, Ref: held.Ref, Request: held.Request, Answer: &wire.Answer{Values: []wire.Field{{Name: "environment", Value: "staging"}}}})
		a.wantEnding(t, held.Ref, "**staging**", "Noted", string(wire.DeliveredInTurn))
	})
	t.Run("a transcript has thoughts, output and Markdown, and a follow-up resumes it", func(t *testing.T) {
		done := a.see(t, tests.name, "done", in(wire.StateCompleted))
		a.wantEnding(t, done.Ref, "agent_thought_chunk", "--- FAIL: TestStrings", "```go")
		again, err := a.SpawnWith(t.Context(), done.ID, wire.Request{Target: wire.ByName(done.To.In(done.Namespace)), Prompt: "Add a test.", Follows: done.Ref}, wire.Ref{}, wire.Scheduling{Detached: true})
		testkit.Must(t, err)
		a.wantResult(t, again.Ref, "Done, in pretence: Add a test.")
	})
	t.Run("a runaway is flagged, held at its budget, and goes on when granted more", func(t *testing.T) {
		a.see(t, install.name, "looping", flagged(model.CauseLooping))
		held := a.see(t, install.name, "held", in(wire.StateHeld))
		if hold := a.hold(t, held.Ref); hold.Kind != wire.ToolBudget || held.ToolCalls != install.maxToolCalls {
			t.Errorf("after %d calls it is held for %+v", held.ToolCalls, hold)
		}
		a.act(t, wire.Act{Kind: wire.ActApprove, Ref: held.Ref, Request: held.Request})
		a.wantResult(t, held.Ref, install.answer)
	})
	t.Run("a worker's link drops, and no line of its work is lost", func(t *testing.T) {
		away := a.see(t, export.name, "away", flagged(model.CauseAway))
		var updates []string
		for batch := range exportBatches {
			updates = append(updates, fmt.Sprintf(`batch %d of %d written\n"`, batch+1, exportBatches)) // the update that ends with this line
		}
		a.wantEnding(t, away.Ref, updates...)
	})
	t.Run("nothing else raises an alarm", func(t *testing.T) {
		if row, found := a.find(func(d model.Delegation) bool {
			loops := d.Cause == model.CauseLooping && !strings.HasPrefix(string(d.ID), install.name)
			return loops || d.NotEnforced || d.Cause == model.CauseOverlap
		}); found {
			t.Errorf("%s: attention %q, not enforced: %t", row.ID, row.Attention, row.NotEnforced)
		}
	})
}
