package hub_test

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"inflight/internal/hub/work"
	"inflight/internal/testkit/fieldguard"
	"inflight/model/wire"
)

const content = "CONTENT"

// confide puts content in every text that a runtime or an operator can write.
func (f *fleet) confide() (refs []wire.Ref) {
	planner, oncall, builder := f.join("planner"), f.join("oncall"), f.join("builder", ours)
	failed := located(wire.LocationFailed)
	failed.Locations[0].Plugins = []wire.Plugin{{Name: "catalog", State: wire.PluginFailed, Error: content}}
	failed.Locations[0].AgentCheck = &wire.AgentCheck{State: wire.PluginFailed, Error: content, Fix: content}
	builder.ok(wire.MethodReadiness, failed)
	tool := wire.ToolCall{Kind: wire.ToolEdit, Title: content, Paths: []string{content}}
	for _, id := range []wire.DelegationID{"failed", "cancelled", "denied", "held"} {
		work := f.work(id, "builder")
		work.Prompt = content
		ref := f.delegate(planner, work)
		builder.ok(wire.MethodProgress, f.report(ref, func(r *wire.Report) {
			r.Tool, r.Said, r.Output, r.Plan = content, content, content, []wire.PlanStep{{Text: content}}
			r.Hold, r.Ledger = &wire.Hold{Request: "r", ToolCall: tool, Input: content}, []wire.LedgerEntry{{ToolCall: tool, Status: wire.StepCompleted}}
			r.Stderr, r.StderrLine, r.Hold.Command, r.Hold.Diff = content, content, content, content
		}))
		refs = append(refs, ref)
	}
	builder.ok(wire.MethodResult, wire.Result{Attempt: refs[0].Attempt(), Outcome: wire.Outcome{Status: wire.Failed, Result: new(content), Error: new(content)}})
	planner.ok(wire.MethodCancel, wire.Cancel{Attempt: refs[1].Attempt(), Reason: content})
	oncall.act(wire.Act{Kind: wire.ActDeny, Ref: refs[2], Request: "r", Reason: content})
	oncall.act(wire.Act{Kind: wire.ActCancel, Ref: refs[2], Reason: content})
	oncall.act(wire.Act{Kind: wire.ActCordon, Agent: "builder", Reason: content})
	same(f.t, "the initiator's result", *next[wire.Result](planner, wire.MethodResult).Result, content)
	return refs
}

// everythingReadable returns all that an observer is sent or can ask for.
func (f *fleet) everythingReadable(refs []wire.Ref, observers ...*peer) string {
	var all strings.Builder
	late := f.watch(f.join("wall"))
	f.Publish()
	f.AwaitHistory()
	for _, ref := range refs {
		all.Write(late.Exchange(wire.MethodDescribe, ref).Result)
	}
	for _, view := range []wire.HistoryView{"", wire.HistoryNotes} {
		all.Write(late.Exchange(wire.MethodHistory, wire.HistoryQuery{View: view}).Result)
	}
	for _, observer := range append(observers, late.peer) {
		for _, frame := range observer.drain() {
			all.Write(frame.Params)
		}
	}
	return all.String()
}

func without(t testing.TB, where, text string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if i := strings.Index(text, secret); i >= 0 {
			t.Errorf("%s has content: %q", where, text[max(i-120, 0):i+len(secret)])
		}
	}
}

func (f *fleet) wantNoContentOnDisk() {
	f.t.Helper()
	files, _ := filepath.Glob(f.Options.Config.History.Path + "*")
	same(f.t, "there is a history file", len(files) > 0, true)
	for _, file := range files {
		data, _ := os.ReadFile(file)
		without(f.t, file, string(data), content)
	}
}

func TestMetadataOnlyCoversEveryAddition(t *testing.T) {
	f := start(t, metadataOnly, withHistory(t))
	plain, watcher := f.join("wall"), f.watch(f.join("wall"))
	refs := f.confide()
	f.join("planner").refused(wire.MethodDelegate, f.work("refused", "builder"), wire.CodeSaturated, "cordoned")
	guessed := wire.Request{Target: wire.ByName("builder"), Prompt: content}.Fingerprint()
	without(t, "what observers read", f.everythingReadable(refs, plain, watcher.peer), content, string(guessed))

	held := plain.describe(refs[3])
	same(t, "what is left", []any{held.Withheld, held.State, held.Request, held.Ledger[0].Kind, held.Fingerprint},
		[]any{true, wire.StateHeld, wire.RequestID("r"), wire.ToolEdit, plain.describe(refs[0]).Fingerprint})
	same(t, "the request, for its initiator", call[wire.Whole](f.join("planner"), wire.MethodRecall, refs[3]).Hold.Diff, content)
	same(t, "one that was decided", call[wire.Whole](f.join("planner"), wire.MethodRecall, refs[2]).Hold, nil)
	f.pass(5 * time.Minute)
	same(t, "the hub's own text", plain.describe(refs[3]).Error, "deadline exceeded")
	f.join("oncall").refused(wire.MethodRecall, refs[0], wire.CodePolicyDenied, "metadata_only")
	same(t, "the initiator's own prompt", call[wire.Whole](f.join("planner"), wire.MethodRecall, refs[0]).Request.Prompt, content)

	f.Stop()
	f.wantNoContentOnDisk()
	f.Edit(trees)
	f.Restart()
	without(t, "history, once the policy is off", f.everythingReadable(refs), content)
}

func TestTurningMetadataOnlyOnHidesEarlierWork(t *testing.T) {
	f := start(t, withHistory(t))
	refs := f.confide()
	contains(t, f.everythingReadable(refs), content)
	f.Edit(metadataOnly)
	without(t, "what observers read", f.everythingReadable(refs), content)
	f.Restart()
	without(t, "what observers read after a restart", f.everythingReadable(refs), content)
}

// A new text field fails here until it is either withheld or listed as metadata.
func TestEveryTextOfADetailIsWithheldOrListed(t *testing.T) {
	metadata := []string{
		"Acts.Act.User",              // who acted, from the operating system
		"CancelledBy.User",           // the same
		"Acts.Addressed.User",        // the same
		"Messages.Actor.User",        // the same
		"Target.Labels",              // a selector, as public as the labels that it matches
		"Branch",                     // made from the id
		"Usage.Currency",             // a unit
		"ChildCosts.Currency",        // the same
		"WaitingOn",                  // a plugin's name
		"Acts.Refusal.Target.Labels", // a selector again
	}
	record := work.FromDetail(fieldguard.Full[wire.Detail]())
	record.Withhold()
	detail := record.Detail()
	slices.Sort(metadata)
	same(t, "the free texts that survive", slices.Sorted(slices.Values(freeTexts(reflect.ValueOf(detail), ""))), metadata)
}

// freeTexts names the fields that hold a plain string. Identities and states have types of their own.
func freeTexts(v reflect.Value, path string) (paths []string) {
	switch kind := v.Kind(); {
	case v.IsZero():
	case v.Type() == reflect.TypeFor[string](), kind == reflect.Map:
		return []string{path[1:]}
	case kind == reflect.Pointer:
		return freeTexts(v.Elem(), path)
	case kind == reflect.Slice:
		return freeTexts(v.Index(0), path)
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if field.Anonymous {
				paths = append(paths, freeTexts(value, path)...)
			} else if field.IsExported() {
				paths = append(paths, freeTexts(value, path+"."+field.Name)...)
			}
		}
	}
	return paths
}
