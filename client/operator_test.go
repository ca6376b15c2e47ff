package client

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	"inflight/internal/testkit/sockettest"
	"inflight/internal/transport/socket"
	"inflight/model"
	"inflight/model/wire"
)

var heronRequest = wire.Request{Target: wire.ByName("heron"), Prompt: "a private prompt", DeadlineSecs: 60}

// desk is a socket's path and a handles file, on which a test starts runtimes and operators.
type desk struct {
	*testing.T
	options OperatorOptions
	asked   chan wire.SocketRequest // all but list_agents
	waiting chan struct{}
}

func newDesk(t *testing.T) *desk {
	return &desk{t, OperatorOptions{Socket: sockettest.Path(t), HandlesFile: filepath.Join(t.TempDir(), "state", "handles.json")},
		make(chan wire.SocketRequest, 1024), make(chan struct{}, 1)}
}

func (d *desk) refused(err error, part string) {
	d.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		d.Fatalf("got %v, want an error with %q", err, part)
	}
}

// stock behaves as OpenAB's runtime does after a cancel: check says running and await hangs.
func (d *desk) stock() (stop func()) {
	return sockettest.Stock(d.T, d.options.Socket, func(request wire.SocketRequest) wire.SocketReply {
		if request.Op() == wire.OpListAgents {
			return wire.AgentsReply{Agents: []wire.ListedAgent{{Name: "heron", Type: wire.Worker}}}
		}
		d.asked <- request
		switch op := request.(type) {
		case wire.SpawnOp:
			return wire.SpawnedReply{Handle: "handle-" + wire.Handle(op.DelegationID), AssignedTo: "lab/heron"}
		case wire.CancelOp:
			return wire.CancelledReply{}
		case wire.AwaitOp:
			d.waiting <- struct{}{}
			<-d.Context().Done()
		}
		return wire.RunningReply{}
	})
}

func (d *desk) ours() (stop func()) {
	server, err := socket.Listen(d.options.Socket, socket.Options{})
	testkit.Must(d, err)
	d.Cleanup(server.Close)
	server.Serve(func(_ context.Context, _ socket.Peer, request wire.SocketRequest) (wire.SocketReply, error) {
		d.asked <- request
		return map[wire.Method]wire.SocketReply{
			wire.OpInfo: fieldguard.Full[wire.InfoReply](), wire.OpSpawn: fieldguard.Full[wire.SpawnedReply](),
			wire.OpAwait: fieldguard.Full[wire.TerminalReply](), wire.OpAct: fieldguard.Full[wire.ActedReply](),
			wire.OpRecall: fieldguard.Full[wire.WholeReply](),
		}[request.Op()], nil
	})
	return server.Close
}

func (d *desk) spawn(o *Operator) model.Spawned {
	d.Helper()
	spawned, err := o.Spawn(d.Context(), heronRequest, wire.Ref{ID: "old", Admission: 1})
	testkit.Must(d, err)
	return spawned
}

func (d *desk) wantAsked(want wire.SocketRequest) {
	d.Helper()
	if diff := cmp.Diff(want, <-d.asked); diff != "" {
		d.Error(diff)
	}
}

func cancelOf(spawned model.Spawned) wire.Act {
	return wire.Act{Kind: wire.ActCancel, Ref: wire.Ref{Boot: "stock-1", ID: spawned.Ref.ID, Admission: 7}, Reason: "stuck"}
}

func TestOperatorFollowsWhateverIsOnTheSocket(t *testing.T) {
	d := newDesk(t)
	o := NewOperator(d.options)
	if access := o.Access(t.Context()); access.Socket != model.SocketNone || !strings.Contains(access.Problem, "Fix: start a runtime") {
		t.Errorf("missing: %+v", access)
	}
	for range 2 {
		stop := d.stock()
		if access := o.Access(t.Context()); access.Socket != model.SocketStock || len(access.Roster) != 1 || access.Problem != "" {
			t.Errorf("stock: %+v", access)
		}
		stop()
		stop = d.ours()
		if access := o.Access(t.Context()); access.Socket != model.SocketOurs || access.Info != fieldguard.Full[wire.InfoReply]() {
			t.Errorf("ours: %+v", access)
		}
		stop()
	}
	none := NewOperator(OperatorOptions{})
	_, err := none.Spawn(t.Context(), heronRequest, wire.Ref{})
	if d.refused(err, "--socket"); !cmp.Equal(none.Access(t.Context()), model.Access{}) {
		t.Error("no socket is not a problem")
	}
}

func TestOperatorDropsNoFieldThroughOurSocket(t *testing.T) {
	d := newDesk(t)
	d.ours()
	d.options.NewID = func() wire.DelegationID { return "seeded" }
	o, extended := NewOperator(d.options), wire.Caller{Extended: true}
	request, act := fieldguard.Full[wire.Request](), fieldguard.Full[wire.Act]()
	spawned, spawnErr := o.Spawn(t.Context(), request, act.Ref)
	d.wantAsked(wire.SpawnOp{DelegationID: "seeded", Request: request, RetryOf: act.Ref, Caller: extended})
	outcome, awaitErr := o.Await(t.Context(), "h")
	d.wantAsked(wire.AwaitOp{Handle: "h", Caller: extended})
	acted, actErr := o.Act(t.Context(), act)
	d.wantAsked(wire.ActOp{Act: act})
	whole, recallErr := o.Recall(t.Context(), wire.Ref{Boot: "stock-3", ID: "d", Admission: 2})
	d.wantAsked(wire.RecallOp{Ref: wire.Ref{ID: "d", Admission: 2}})
	testkit.Must(d, spawnErr, awaitErr, actErr, recallErr)
	for _, got := range []any{spawned, outcome, acted, whole} {
		if unset := fieldguard.Unset(got); len(unset) > 0 {
			t.Errorf("%T lost %v", got, unset)
		}
	}
	if _, err := os.Stat(filepath.Dir(d.options.HandlesFile)); err == nil {
		t.Error("our socket needs no saved handles")
	}
}

func TestOperatorSendsAStockSocketOnlyV1(t *testing.T) {
	d := newDesk(t)
	d.stock()
	o := NewOperator(d.options)
	spawned := d.spawn(o)
	d.wantAsked(wire.SpawnOp{DelegationID: spawned.Ref.ID, Request: heronRequest})

	placed := heronRequest
	placed.Profile = "reviewer"
	_, err := o.Spawn(t.Context(), placed, wire.Ref{})
	d.refused(err, "cannot send a profile or a location")
	_, err = o.Act(t.Context(), wire.Act{Kind: wire.ActApprove, Ref: spawned.Ref})
	d.refused(err, "a stock runtime cannot approve")
	_, err = o.Act(t.Context(), wire.Act{Kind: wire.ActCancel, Ref: wire.Ref{ID: "another's"}})
	d.refused(err, "none is saved for another's")
	_, err = o.Recall(t.Context(), wire.Ref{ID: "another's"})
	d.refused(err, "keeps no prompts")
	if len(d.asked) > 0 {
		t.Errorf("it was sent %+v", <-d.asked)
	}
}

func TestOperatorCancelsAfterARestartWithASavedHandle(t *testing.T) {
	d := newDesk(t)
	d.stock()
	spawned := d.spawn(NewOperator(d.options))
	<-d.asked
	saved, err := os.ReadFile(d.options.HandlesFile)
	info, statErr := os.Stat(d.options.HandlesFile)
	if testkit.Must(d, err, statErr); info.Mode() != 0o600 || strings.Contains(string(saved), heronRequest.Prompt) {
		t.Errorf("mode %v: %s", info.Mode(), saved)
	}

	restarted, act := NewOperator(d.options), cancelOf(spawned)
	if got := restarted.Access(t.Context()).Saved; !cmp.Equal(got, []wire.DelegationID{spawned.Ref.ID}) {
		t.Errorf("saved: %v", got)
	}
	act.DryRun = true
	_, err = restarted.Act(t.Context(), act)
	testkit.Must(d, err)
	d.wantAsked(wire.CheckOp{Handle: spawned.Handle})
	_, err = restarted.Act(t.Context(), cancelOf(spawned))
	testkit.Must(d, err)
	d.wantAsked(wire.CancelOp{Handle: spawned.Handle, Reason: "stuck"})
	_, err = NewOperator(d.options).Act(t.Context(), act)
	d.refused(err, "has already ended: cancelled")

	d.options.Socket = sockettest.Path(t)
	d.stock()
	if got := NewOperator(d.options).Access(t.Context()).Saved; len(got) > 0 {
		t.Errorf("another socket was offered %v", got)
	}
}

func TestOperatorTakesAStockCancelAsTheEnding(t *testing.T) {
	d := newDesk(t)
	d.stock()
	o := NewOperator(d.options)
	spawned := d.spawn(o)
	await := func() {
		if outcome, err := o.Await(t.Context(), spawned.Handle); err != nil || outcome.Status != wire.Cancelled {
			t.Errorf("got %+v, %v", outcome, err)
		}
	}
	var waiter sync.WaitGroup
	waiter.Go(await)
	<-d.waiting
	_, err := o.Act(t.Context(), cancelOf(spawned))
	testkit.Must(d, err)
	waiter.Wait()
	await()
	whole, err := o.Recall(t.Context(), spawned.Ref)
	if diff := cmp.Diff(wire.Whole{Request: heronRequest, Outcome: &wire.Outcome{Status: wire.Cancelled}}, whole); err != nil || diff != "" {
		t.Error(diff, err)
	}
}

func TestOperatorKeepsABulkActUnderTheConnectionCap(t *testing.T) {
	d := newDesk(t)
	d.ours()
	o := NewOperator(d.options)
	var all sync.WaitGroup
	for range 300 {
		all.Go(func() {
			if _, err := o.Act(t.Context(), wire.Act{Kind: wire.ActCancel}); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
}
