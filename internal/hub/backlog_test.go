package hub_test

import (
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"inflight/internal/config"
	"inflight/internal/testkit/hubtest"
	"inflight/model/wire"
)

const backlogLimit = 2 << 20

// swamp leaves planner with count of the largest results unread, and one delegation live.
func swamp(t *testing.T, count int) (f *fleet, planner, builder *peer, refs []wire.Ref) {
	f = start(t, roomy, hubtest.Configure(func(c *config.Hub) { c.MaxOutboundQueueBytes = backlogLimit }))
	planner, builder = f.join("planner"), f.join("builder", slots(1000))
	refs = f.burst(planner, count+1, f.work("job-", "builder"))[:count]
	result := strings.Repeat("x", 256<<10)
	for _, ref := range refs {
		builder.finish(ref, wire.Completed, result)
	}
	return f, planner, builder, refs
}

func TestASlowInitiatorGetsResultsFarPastItsQueuesLimit(t *testing.T) {
	f, planner, builder, refs := swamp(t, 120)

	// The hub goes on reading it: the cancel comes behind two requests whose answers it has yet to take.
	planner.Send(wire.MethodHeartbeat, wire.Heartbeat{InstanceID: "any"})
	more := planner.Send(wire.MethodDelegate, f.work("more", "builder"))
	planner.Send(wire.MethodCancel, wire.Cancel{Attempt: wire.Attempt{DelegationID: "job-120", Admission: 121}})
	next[wire.Cancel](builder, wire.MethodCancel)

	for i, ref := range refs {
		same(t, "the next result", next[wire.Result](planner, wire.MethodResult).Admission, ref.Admission)
		if i%20 == 0 {
			f.AwaitAnswer(func() {
				_ = planner.WriteMessage(websocket.TextMessage, []byte(`{"jsonrpc":"2.0","id":1,"result":{"ok":true}}`))
			})
			f.pass(10 * time.Second)
		}
	}
	planner.Read()
	refusal := planner.Read()
	same(t, "the answer to more work", []any{*refusal.ID, refusal.Error.Code}, []any{more, wire.CodeSaturated})
	contains(t, refusal.Error.Message, "max_outbound_queue_bytes")
	f.pass(time.Minute)
	f.delegate(planner, f.work("more", "builder"))
}

func TestAnInitiatorThatTakesNothingIsClosedWithTheReason(t *testing.T) {
	f, planner, builder, refs := swamp(t, 120)
	for len(builder.Inbox) == 0 || *builder.Inbox[len(builder.Inbox)-1].Method != wire.MethodCancel {
		f.pass(5 * time.Second) // the kernel may take a little more at first
		builder.Inbox = builder.drain()
	}
	planner.closedWith(websocket.ClosePolicyViolation, "outbound queue overflow")
	same(t, "the results before the close", len(planner.Inbox), len(refs))
	same(t, "leaks", f.Leaks(), nil)
}

func TestEvenABurstOfResultsIsBounded(t *testing.T) {
	f, planner, _, refs := swamp(t, 240)
	planner.closedWith(websocket.ClosePolicyViolation, "outbound queue overflow")
	if got := len(planner.Inbox); got < 120 || got >= len(refs) {
		t.Fatalf("%d of %d results were queued", got, len(refs))
	}
	same(t, "leaks", f.Leaks(), nil)
}
