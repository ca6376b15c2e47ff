package hub_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"inflight/internal/config"
	"inflight/internal/testkit/hubtest"
	"inflight/model/wire"
)

// Every peer in these tests fails on a frame over the limit, so each read is a check.

// worst returns text that is six times as long in JSON.
func worst[T ~string](size int) T { return T(strings.Repeat("\x01", size)) }

var bigFrames = hubtest.Configure(func(c *config.Hub) {
	c.MaxFrameBytes, c.MaxOutboundQueueBytes, c.MaxEventExcerptBytes = 32<<20, 64<<20, 64<<10
})

func TestOversizedNamesAreRefusedByName(t *testing.T) {
	f := start(t)
	many := wire.Labels{}
	for i := range 65 {
		many[fmt.Sprint(i)] = ""
	}
	for field, oversized := range map[string]trait{"instance_id": instance(worst[wire.InstanceID](257)), "labels": labels(many)} {
		p, _ := f.dial("builder")
		p.refused(wire.MethodRegister, f.registration("builder", oversized), wire.CodeInvalidParams, field)
		p.closedWith(websocket.CloseAbnormalClosure, "")
	}
	planner, _ := f.join("planner"), f.join("builder", ours)
	for field, edit := range map[string]func(*wire.Delegate){
		"delegation_id": func(d *wire.Delegate) { d.DelegationID = worst[wire.DelegationID](100_000) },
		"target.name":   func(d *wire.Delegate) { d.Target = wire.ByName(worst[wire.AgentName](100_000)) },
		"target.labels": func(d *wire.Delegate) { d.Target = wire.Target{Labels: wire.Labels{"k": worst[string](100_000)}} },
		"profile":       func(d *wire.Delegate) { d.Profile = worst[wire.ProfileName](257) },
		"location":      func(d *wire.Delegate) { d.Location = worst[wire.LocationName](257) },
		"retry_of":      func(d *wire.Delegate) { d.RetryOf.ID = worst[wire.DelegationID](1025) },
	} {
		work := f.work("job", "builder")
		edit(&work)
		planner.refused(wire.MethodDelegate, work, wire.CodeInvalidParams, field)
	}
	planner.refused(worst[wire.Method](170_000), nil, wire.CodeMethodNotFound)
	same(t, "refusals noted", len(f.watch(f.join("wall")).catchUp().noted(wire.EventRefused)), 6)
}

func TestAPromptThatWouldOverfillTheWorkersFrameIsRefused(t *testing.T) {
	f := start(t, bigFrames)
	planner, builder := f.join("planner"), f.join("builder")
	work := f.work("job", "builder")
	work.Prompt = worst[string](wire.MaxPromptBytes)
	planner.refused(wire.MethodDelegate, work, wire.CodeInvalidParams, "prompt")
	work.Prompt = strings.Repeat("<", wire.MaxPromptBytes)
	same(t, "the next admission", f.delegate(planner, work).Admission, 1)
	same(t, "the prompt", next[wire.Assignment](builder, wire.MethodDelegate).Prompt, work.Prompt)
}

func TestTheLargestOfEverythingFitsEveryFrame(t *testing.T) {
	f := start(t, bigFrames, withHistory(t))
	big := wire.Labels{"k": worst[string](8000)}
	planner, plain, wall := f.join("oncall"), f.join("wall"), f.watch(f.join("wall"))
	builder := f.join("builder", ours, labels(big), func(r *wire.Register) {
		r.Features = append(r.Features, slices.Repeat([]wire.Feature{worst[wire.Feature](1000)}, 200)...)
	})
	work := f.work(worst[wire.DelegationID](1024), "")
	work.Target, work.Prompt = wire.Target{Labels: big}, worst[string](150_000)
	ref := f.delegate(planner, work)

	long := worst[string](20_000)
	tool := wire.ToolCall{Kind: wire.ToolKind(long), Title: long, Paths: slices.Repeat([]string{long[:2000]}, 40)}
	builder.ok(wire.MethodProgress, f.report(ref, func(r *wire.Report) {
		r.Activity = wire.Activity{Phase: wire.Phase(long), Tool: long, Said: long, WaitingOn: long, Usage: wire.Usage{Tokens: 1 << 63, Currency: long}}
		r.Plan, r.Output = slices.Repeat([]wire.PlanStep{{Text: long[:1000]}}, 100), long+"the end"
		r.Hold, r.Ledger = &wire.Hold{Request: "r", ToolCall: tool, Input: long}, slices.Repeat([]wire.LedgerEntry{{ToolCall: tool}}, 6)
	}))
	held := wall.describe(ref)
	contains(t, held.Hold.Input, "truncated")
	contains(t, held.Output, "the end")
	same(t, "the ledger, with what was cut", []any{len(held.Ledger) + held.LedgerCut, held.Changes, held.LedgerCut > 0}, []any{6, 6, true})

	location := wire.Location{Name: wire.LocationName(long), State: wire.LocationReady, Plugins: slices.Repeat([]wire.Plugin{{Error: long[:200]}}, 8)}
	builder.ok(wire.MethodReadiness, wire.Readiness{Locations: slices.Repeat([]wire.Location{location}, 130)})
	planner.act(wire.Act{Kind: wire.ActApprove, Ref: ref, Request: "r", Reason: long, User: long})
	text := worst[string](256 << 10)
	builder.ok(wire.MethodResult, wire.Result{Attempt: ref.Attempt(), Outcome: wire.Outcome{Status: wire.Failed, Result: &text, Error: &text}})

	contains(t, *next[wire.Result](planner, wire.MethodResult).Result, "truncated by control plane: 262144 bytes total")
	same(t, "the recalled prompt", call[wire.Whole](planner, wire.MethodRecall, ref).Request.Prompt, work.Prompt)
	same(t, "the state", wall.describe(ref).State, wire.StateFailed)
	f.AwaitHistory()
	same(t, "history", len(call[wire.HistoryPage](wall.peer, wire.MethodHistory, wire.HistoryQuery{}).Delegations), 1)
	same(t, "events", len(plain.drain()), 5)
	wall.matchesHub()
	same(t, "a location's state", wall.agent("builder")[0].Readiness.Locations[0].State, wire.LocationReady)
}

func TestALongLedgerKeepsItsNewestEntries(t *testing.T) {
	f := start(t)
	planner, builder := f.join("planner"), f.join("builder", ours)
	ref := f.delegate(planner, f.work("job", "builder"))
	builder.ok(wire.MethodProgress, f.report(ref, func(r *wire.Report) {
		for r.LedgerCut = 5; len(r.Ledger) < 230; {
			r.Ledger = append(r.Ledger, wire.LedgerEntry{ToolCall: wire.ToolCall{Title: fmt.Sprint(len(r.Ledger))}})
		}
	}))
	got := planner.describe(ref)
	same(t, "the ledger", []any{len(got.Ledger), got.Ledger[0].Title, got.LedgerCut, got.Changes}, []any{wire.MaxLedgerEntries, "30", 35, 235})
}

func TestARosterTooLargeForAFrameIsRefusedNotCut(t *testing.T) {
	f := start(t, hubtest.Configure(func(c *config.Hub) { c.MaxConnectionsPerIdentity = 100 }))
	for range 25 {
		f.join("builder", labels(wire.Labels{"k": worst[string](8000)}))
	}
	planner := f.join("planner")
	planner.refused(wire.MethodListAgents, nil, wire.CodeSaturated, "inflight get agents")
	planner.heartbeat()
}
