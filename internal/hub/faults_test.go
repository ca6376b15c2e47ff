package hub_test

import (
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"inflight/internal/cli/logging"
	"inflight/internal/config"
	"inflight/internal/hub"
	"inflight/internal/testkit/hubtest"
	"inflight/internal/testkit/peertest"
	"inflight/model/wire"
)

func TestABurstOfAThousandReachesASlowPeer(t *testing.T) {
	const count = 1000
	text := strings.Repeat("x", 4000) // with the sockets' buffers full, the hub's own queue has to hold them
	t.Run("results", func(t *testing.T) {
		f := start(t, roomy)
		planner, builder := f.join("planner"), f.join("builder", slots(count))
		refs := f.burst(planner, count, f.work("job-", "builder"))
		for _, ref := range refs {
			builder.finish(ref, wire.Completed, text+text)
		}
		for _, ref := range refs {
			same(t, "the next result", next[wire.Result](planner, wire.MethodResult).Admission, ref.Admission)
		}
		planner.heartbeat()
	})
	t.Run("cancels, even past the queue's limit", func(t *testing.T) {
		f := start(t, roomy, hubtest.Configure(func(c *config.Hub) { c.MaxFrameBytes, c.MaxOutboundQueueBytes = 100_000, 500_000 }))
		planner, builder := f.join("planner"), f.join("builder", slots(count))
		refs := f.burst(planner, count, f.work("job-", "builder"))
		builder.drain()
		for _, ref := range refs {
			planner.ok(wire.MethodCancel, wire.Cancel{Attempt: ref.Attempt(), Reason: strings.Repeat("\x01", 1500)})
		}
		for _, ref := range refs {
			same(t, "the next cancel", next[wire.Cancel](builder, wire.MethodCancel).Admission, ref.Admission)
		}
		builder.heartbeat()
	})
}

func TestTheAckComesBeforeTheResult(t *testing.T) {
	const count = 1000
	f := start(t, roomy)
	planner, builder := f.join("planner"), f.join("builder", slots(count))
	done := make(chan struct{})
	go func() { // a worker that answers as fast as it can
		defer close(done)
		for answered := 0; answered < count; {
			frame, _, err := builder.TryRead()
			if err != nil {
				return
			}
			if result := (wire.Result{Outcome: wire.Outcome{Status: wire.Completed}}); frame.Method != nil && wire.Unmarshal(frame.Params, &result.Attempt) == nil {
				request, _ := wire.EncodeRequest(1, wire.MethodResult, result)
				_ = builder.WriteMessage(websocket.TextMessage, request)
				answered++
			}
		}
	}()
	for i := range count {
		planner.Send(wire.MethodDelegate, f.work(wire.DelegationID(rune('A'+i)), "builder"))
	}
	acked := map[wire.Attempt]bool{}
	for range 2 * count {
		if frame := planner.Read(); frame.Method == nil {
			acked[peertest.Decode[wire.Attempt](t, frame.Result)] = true
		} else if attempt := peertest.Decode[wire.Attempt](t, frame.Params); !acked[attempt] {
			t.Fatalf("the result of %v came before its ack", attempt)
		}
	}
	<-done
}

func TestAWorkerThatStopsReadingGetsNoMoreWork(t *testing.T) {
	f := start(t, roomy, hubtest.Configure(func(c *config.Hub) { c.MaxOutboundQueueBytes = 2 << 20 }))
	planner, _ := f.join("planner"), f.join("builder", slots(1000))
	for i := 0; ; i++ {
		work := f.work(wire.DelegationID(rune('A'+i)), "builder")
		work.Prompt = strings.Repeat("x", wire.MaxPromptBytes)
		if answer := planner.Exchange(wire.MethodDelegate, work); answer.Error != nil {
			same(t, "the code", answer.Error.Code, wire.CodeTargetDisconnected)
			row := planner.describe(wire.Ref{ID: work.DelegationID})
			same(t, "the row", []any{row.State, row.CancelledBy.By, row.Stop}, []any{wire.StateCancelled, wire.ControlPlane, wire.Stop("")})
			same(t, "frames beside the refusal", len(planner.drain()), 0)
			return
		}
	}
}

func TestALogThatNobodyReadsDoesNotStopRouting(t *testing.T) {
	reader, writer := io.Pipe()
	log := logging.New(writer, slog.LevelInfo)
	defer log.Close()
	defer reader.Close()
	f := start(t, func(o *hub.Options) { o.Log = log.Logger })
	planner, builder := f.join("planner"), f.join("builder")
	f.pass(time.Second)
	builder.finish(f.delegate(planner, f.work("job", "builder")), wire.Completed, "")
	same(t, "the result", next[wire.Result](planner, wire.MethodResult).Status, wire.Completed)
}

func TestAPanicEndsOnlyItsConnection(t *testing.T) {
	hub.ServePanic(t, "x/panic")
	f := start(t)
	planner, builder, linter := f.join("planner"), f.join("builder"), f.join("linter")
	doomed, safe := f.delegate(planner, f.work("doomed", "builder")), f.delegate(planner, f.work("safe", "linter"))
	builder.Send("x/panic", nil)
	builder.closedWith(websocket.CloseInternalServerErr, "internal error")
	linter.finish(safe, wire.Completed, "")
	for _, want := range []wire.Result{{Attempt: doomed.Attempt(), Outcome: wire.Outcome{Status: wire.TargetDisconnected}}, {Attempt: safe.Attempt(), Outcome: wire.Outcome{Status: wire.Completed}}} {
		got := next[wire.Result](planner, wire.MethodResult)
		same(t, "the result", []any{got.Attempt, got.Status}, []any{want.Attempt, want.Status})
	}
	same(t, "leaks", f.Leaks(), nil)
}
