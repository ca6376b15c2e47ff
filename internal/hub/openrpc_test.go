package hub_test

import (
	"errors"
	"maps"
	"os"
	"slices"
	"testing"

	"inflight/internal/hub"
	"inflight/internal/testkit"
	"inflight/internal/testkit/openrpctest"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

func check[P, R any](d *openrpctest.Document, method wire.Method) error {
	var params P
	var result R
	return errors.Join(d.Params(method, params), d.Result(method, result))
}

func TestTheDocumentDescribesWhatIsServed(t *testing.T) {
	d, err := openrpctest.Parse(hub.Document())
	testkit.Must(t, err)
	checks := map[wire.Method]func(*openrpctest.Document, wire.Method) error{
		wire.MethodRegister:       check[wire.Register, wire.Registered],
		wire.MethodHeartbeat:      check[wire.Heartbeat, wire.OK],
		wire.MethodListAgents:     check[wire.Empty, wire.Roster],
		wire.MethodDelegate:       check[wire.Delegate, wire.Admitted],
		wire.MethodResult:         check[wire.Result, wire.OK],
		wire.MethodCancel:         check[wire.Cancel, wire.OK],
		wire.MethodDiscover:       check[wire.Empty, wire.Empty],
		wire.MethodWhoami:         check[wire.Empty, wire.Identity],
		wire.MethodWatch:          check[wire.Empty, wire.Watching],
		wire.MethodDescribe:       check[wire.Ref, wire.Detail],
		wire.MethodHistory:        check[wire.HistoryQuery, wire.HistoryPage],
		wire.MethodReadiness:      check[wire.Readiness, wire.OK],
		wire.MethodProgress:       check[wire.Report, wire.OK],
		peerwire.MethodReattach:   check[peerwire.Reattach, peerwire.Reattached],
		peerwire.MethodLeave:      check[wire.Empty, wire.OK],
		peerwire.MethodTranscribe: check[peerwire.EntryBatch, peerwire.EntryReceipt],
		peerwire.MethodTranscript: check[wire.TranscriptQuery, wire.TranscriptPage],
		wire.MethodAct:            check[wire.Act, wire.Acted],
		peerwire.MethodSend:       check[wire.Send, wire.Sent],
		wire.MethodRecall:         check[wire.Ref, wire.Whole],
	}
	problems := []error{
		d.Methods(hub.Served()...), d.Methods(slices.Collect(maps.Keys(checks))...),
		d.Component("Assignment", wire.Assignment{}), d.Component("Result", wire.Result{}), d.Component("Cancel", wire.Cancel{}),
		d.Component("Forwarded", peerwire.Forwarded{}),
		d.Component("Decision", wire.Decision{}), d.Component("Event", wire.Event{}), d.Component("Changes", wire.Changes{}),
	}
	for method, check := range checks {
		problems = append(problems, check(d, method))
	}

	f := start(t)
	oncall, builder := f.join("oncall"), f.join("builder", ours)
	ref := f.delegate(oncall, f.work("job", "builder"))
	builder.ok(wire.MethodProgress, f.report(ref, holding("r")))
	for method, params := range map[wire.Method]any{wire.MethodDescribe: ref, wire.MethodHistory: wire.Empty{}, wire.MethodListAgents: nil, wire.MethodRecall: ref} {
		problems = append(problems, d.Accepts(method, oncall.Exchange(method, params).Result))
	}
	testkit.Must(t, errors.Join(problems...))
}

func TestDiscoverReturnsTheFileByteForByte(t *testing.T) {
	file, err := os.ReadFile("openrpc.json")
	testkit.Must(t, err)
	if got := start(t).join("wall").Exchange(wire.MethodDiscover, nil).Result; string(got) != string(file) {
		t.Errorf("got %d bytes for a file of %d; white space at its end cannot travel as JSON", len(got), len(file))
	}
}
