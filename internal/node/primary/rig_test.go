package primary

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"go.uber.org/goleak"

	"inflight/internal/testkit"
	"inflight/internal/testkit/peertest"
	"inflight/internal/transport/hubclient"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type hubKind int

const (
	stock   hubKind = iota
	ours            // as first released: work ends with the connection
	durable         // it offers x/reattach
)

// rig is a primary on a real link, whose hub is the test itself, frame by frame.
type rig struct {
	*Primary
	t      testing.TB
	clock  *clockwork.FakeClock
	link   *hubclient.Link
	server *peertest.Hub
	hub    *peertest.Peer
	next   wire.Admission

	// What a durable hub says on the next connection, and what it was told on the last.
	identity   wire.Identity
	reattached peerwire.Reattached
	listed     peerwire.Reattach
}

func wantError(t testing.TB, err error, prefix string) {
	t.Helper()
	if err == nil || !strings.HasPrefix(err.Error(), prefix) {
		t.Fatalf("got %v, want an error that starts %q", err, prefix)
	}
}

// dialling returns a rig whose hub has not answered yet.
func dialling(t testing.TB, role wire.AgentType) *rig {
	r := &rig{t: t, clock: clockwork.NewFakeClockAt(time.Date(2027, 3, 4, 9, 0, 0, 0, time.UTC)), server: peertest.StartHub(t, nil)}
	r.Primary = New(Options{Role: role, Clock: r.clock})
	r.identity = wire.Identity{Boot: "boot", Namespace: "lab", Name: "desk", Type: role, TakesBudgets: true}
	r.reattached = peerwire.Reattached{GraceSecs: 120, Store: "store"}
	r.link = hubclient.NewLink(hubclient.Options{
		Endpoint: hubclient.Endpoint{URL: r.server.URL, Key: "k"}, Clock: r.clock,
		Owner:    hubclient.NewOwner(func() (_, awaiting []wire.Ref) { return nil, r.Awaiting() }),
		Register: wire.Register{Namespace: "lab", Name: "desk", Type: role, InstanceID: "i"},
	})
	stopped := start(func() (struct{}, error) { r.link.Run(t.Context(), r.Primary); return struct{}{}, nil })
	t.Cleanup(func() {
		_, _ = stopped()
		r.Wait()
	})
	return r
}

func connected(t testing.TB, role wire.AgentType, kind hubKind) *rig {
	r := dialling(t, role)
	r.welcome(kind)
	return r
}

// welcome acks a heartbeat interval so long that no test's clock reaches it.
func (r *rig) welcome(kind hubKind) {
	r.hub = r.server.Accept()
	if kind != durable {
		r.next = 0
	}
	r.hub.Answer(r.hub.Expect(wire.MethodRegister), wire.Registered{ProtocolVersion: 1, HeartbeatSecs: 1 << 40, LeaseSecs: 1 << 41})
	if discover := r.hub.Expect(wire.MethodDiscover); kind == stock {
		r.hub.Refuse(discover, wire.CodeMethodNotFound, "unknown method")
	} else {
		methods := `{"name":"x/whoami"},{"name":"x/watch"},{"name":"x/act"},{"name":"x/recall"}`
		if kind == durable {
			methods += `,{"name":"x/reattach"},{"name":"x/send"}`
		}
		r.hub.Answer(discover, wire.Raw(`{"methods":[`+methods+`]}`))
		r.hub.Answer(r.hub.Expect(wire.MethodWhoami), r.identity)
	}
	if kind == durable {
		reattach := r.hub.Expect(peerwire.MethodReattach)
		r.listed = peertest.Decode[peerwire.Reattach](r.t, reattach.Params)
		r.hub.Answer(reattach, r.reattached)
		return // a frame that is sent again may come first, so there is no telling silence
	}
	r.push(wire.MethodCancel, wire.Cancel{})
}

// drop closes the hub's end and returns once the primary is in backoff, where the fake clock keeps it.
func (r *rig) drop() {
	r.mu.Lock()
	changed := r.changed
	r.mu.Unlock()
	testkit.Must(r.t, r.hub.Close())
	<-changed
}

func (r *rig) reconnect(kind hubKind) {
	r.link.Redial()
	r.welcome(kind)
}

// push sends a request and returns the response. That the response is the next frame also shows
// that the primary has handled all before it, and has sent nothing else.
func (r *rig) push(method wire.Method, params any) wire.Frame {
	r.t.Helper()
	r.hub.Write(wire.EncodeRequest(1, method, params))
	return r.hub.Expect("")
}

func (r *rig) wantSilence() { r.t.Helper(); r.push(wire.MethodCancel, wire.Cancel{}) }

// start runs a call that waits for the hub, so that the test can go on to be the hub.
func start[R any](call func() (R, error)) (wait func() (R, error)) {
	var result R
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call()
		done <- err
	}()
	return func() (none R, _ error) {
		select {
		case err := <-done:
			return result, err
		case <-time.After(testkit.Watchdog):
			return none, errors.New("the call never returned")
		}
	}
}

func spawnOp(id wire.DelegationID) wire.SpawnOp {
	return wire.SpawnOp{
		DelegationID: id, Caller: wire.Caller{Extended: true},
		Request: wire.Request{Target: wire.ByName("heron"), Prompt: "count", DeadlineSecs: 300},
	}
}

func (r *rig) startSpawn(ctx context.Context, op wire.SpawnOp) (func() (wire.SpawnedReply, error), wire.Frame) {
	r.t.Helper()
	wait := start(func() (wire.SpawnedReply, error) { return r.Spawn(ctx, op) })
	return wait, r.hub.Expect(wire.MethodDelegate)
}

func (r *rig) admit(frame wire.Frame) wire.Attempt {
	r.next++
	attempt := wire.Attempt{DelegationID: peertest.Decode[wire.Delegate](r.t, frame.Params).DelegationID, Admission: r.next}
	r.hub.Answer(frame, wire.Admitted{Attempt: attempt, AssignedTo: "lab/heron"})
	return attempt
}

func (r *rig) spawn(op wire.SpawnOp) wire.SpawnedReply {
	r.t.Helper()
	wait, frame := r.startSpawn(r.t.Context(), op)
	r.admit(frame)
	spawned, err := wait()
	testkit.Must(r.t, err)
	return spawned
}

func completed(attempt wire.Attempt, result string) wire.Result {
	return wire.Result{Attempt: attempt, Outcome: wire.Outcome{Status: wire.Completed, Result: &result}}
}

func (r *rig) complete(spawned wire.SpawnedReply, result string) {
	r.t.Helper()
	r.push(wire.MethodResult, completed(spawned.Ref.Attempt(), result))
}

// state returns what check says: "running", "completed: RESULT", another ending, or the error.
func (r *rig) state(spawned wire.SpawnedReply) string {
	reply, err := r.Check(wire.CheckOp{Handle: spawned.Handle})
	if err != nil {
		return err.Error()
	}
	if ended, ok := reply.(wire.TerminalReply); ok {
		return strings.TrimSuffix(string(ended.Status)+": "+wire.Text(ended.Result), ": ")
	}
	return string(reply.Kind())
}

func (r *rig) wantState(spawned wire.SpawnedReply, prefix string) {
	r.t.Helper()
	if got := r.state(spawned); !strings.HasPrefix(got, prefix) {
		r.t.Fatalf("%s: got %.80q, want %q", spawned.Ref.Label(), got, prefix)
	}
}

func (r *rig) startAwait(spawned wire.SpawnedReply) func() (wire.TerminalReply, error) {
	return start(func() (wire.TerminalReply, error) {
		return r.Await(r.t.Context(), wire.AwaitOp{Handle: spawned.Handle})
	})
}

func (r *rig) startCancel(spawned wire.SpawnedReply) func() (wire.CancelledReply, error) {
	return start(func() (wire.CancelledReply, error) {
		return r.Cancel(r.t.Context(), wire.CancelOp{Handle: spawned.Handle, Reason: "wrong branch"})
	})
}
