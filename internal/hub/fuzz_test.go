package hub_test

import (
	"testing"
	"unicode/utf8"

	"github.com/gorilla/websocket"

	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	"inflight/model/wire"
)

// Whatever a registered peer sends, it stays connected, nothing panics, and watchers can still read every frame.
func FuzzRequests(f *testing.F) {
	job := wire.Attempt{DelegationID: "job", Admission: 1}
	report := fieldguard.Full[wire.Report]()
	report.Attempt = job
	for method, params := range map[wire.Method]any{
		wire.MethodDelegate:  fieldguard.Full[wire.Delegate](),
		wire.MethodResult:    wire.Result{Attempt: job, Outcome: fieldguard.Full[wire.Outcome]()},
		wire.MethodCancel:    wire.Cancel{Attempt: job},
		wire.MethodProgress:  report,
		wire.MethodReadiness: fieldguard.Full[wire.Readiness](),
		wire.MethodAct:       wire.Act{Kind: wire.ActCordon, Agent: "builder"},
		wire.MethodDescribe:  job.Ref(""),
		wire.MethodRecall:    job.Ref(""),
		wire.MethodHistory:   wire.HistoryQuery{Filter: "state:running", Limit: 1},
	} {
		frame, _ := wire.EncodeRequest(1000, method, params)
		f.Add(frame)
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		if !utf8.Valid(frame) {
			t.Skip("it is not a text message")
		}
		hub := start(t, trees)
		oncall, builder, wall := hub.join("oncall"), hub.join("builder", ours), hub.watch(hub.join("wall"))
		hub.delegate(oncall, hub.work(job.DelegationID, "builder"))
		for _, p := range []*peer{builder, oncall} {
			testkit.Must(t, p.WriteMessage(websocket.TextMessage, frame))
			p.drain()
		}
		wall.matchesHub()
	})
}
