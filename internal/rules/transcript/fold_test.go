package transcript

import (
	"bytes"
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"inflight/internal/testkit"
	_ "inflight/internal/testkit/seedtest"
	"inflight/internal/text"
	"inflight/model/wire"
)

var update = flag.Bool("update", false, "rewrite testdata/v1.txt")

func TestMain(m *testing.M) {
	time.Local = time.UTC
	os.Exit(m.Run())
}

func parse(lines []byte) (entries []wire.Entry) {
	for line := range bytes.Lines(lines) {
		var e wire.Entry
		if wire.Unmarshal(line, &e) == nil {
			entries = append(entries, e)
		}
	}
	return entries
}

// The fixture is format 1, and is never regenerated.
func fixture() []byte { return testkit.Value(os.ReadFile("testdata/v1.jsonl")) }

func folded(entries []wire.Entry) *Fold {
	var f Fold
	f.Add(entries...)
	return &f
}

func plain(f *Fold) string { return new(Printer).Print(f, true) }

// agent folds session updates, a second apart, in the directory /w.
func agent(updates ...string) *Fold {
	f := folded([]wire.Entry{{Seq: 1, Kind: wire.EntrySession, Path: "/w"}})
	for _, u := range updates {
		f.Add(wire.Entry{Seq: f.Last + 1, At: wire.At(time.Unix(int64(f.Last), 0)), Kind: wire.EntryUpdate, Update: wire.Raw(u)})
	}
	return f
}

func TestVersion1ReadsWhole(t *testing.T) {
	entries := parse(fixture())
	if lines := bytes.Count(fixture(), []byte("\n")); len(entries) != lines {
		t.Fatalf("%d of %d entries were read", len(entries), lines)
	}
	f := folded(entries)
	changes := f.Changes()
	got := plain(f) + "\n" + changes.Source() + "\n" + strings.Join(changes.Caveats, "\n") + "\n" + changes.Unified()
	if *update {
		testkit.Must(t, os.WriteFile("testdata/v1.txt", []byte(got), 0o644))
	}
	if diff := cmp.Diff(string(testkit.Value(os.ReadFile("testdata/v1.txt"))), got); diff != "" {
		t.Error(diff)
	}
}

func TestPagingAndRepeatsChangeNothingAndFollowingLosesNothing(t *testing.T) {
	entries := parse(fixture())
	want := plain(folded(entries))
	rapid.Check(t, func(t *rapid.T) {
		var f Fold
		var follower Printer
		var followed strings.Builder
		for at := 0; at < len(entries); {
			from := rapid.IntRange(max(at-3, 0), at).Draw(t, "from")
			at = rapid.IntRange(at+1, min(at+6, len(entries))).Draw(t, "to")
			f.Add(entries[from:at]...)
			followed.WriteString(follower.Print(&f, false))
		}
		followed.WriteString(follower.Print(&f, true))
		if got := plain(&f); got != want {
			t.Fatal(cmp.Diff(want, got))
		}
		for _, once := range []string{"test_3 passed", "10.29 != 10.30", "→ exit 1 · 3.0s", "approved by prod/oncall (root) after 12s: safe", "+    return round", "first.", "ended: completed"} {
			if n := strings.Count(followed.String(), once); n != 1 {
				t.Fatalf("%q was followed %d times:\n%s", once, n, followed.String())
			}
		}
	})
}

func TestEachAgentsWayOfReportingACommand(t *testing.T) {
	const begin = `{"sessionUpdate":"tool_call","toolCallId":"c","kind":"execute","status":"pending","title":"t","content":[{"type":"content","content":{"type":"text","text":"a description"}}]}`
	const change = `{"sessionUpdate":"tool_call_update","toolCallId":"c",`
	content := func(s string) string {
		return `"content":[{"type":"content","content":{"type":"text","text":"` + s + `"}}]`
	}
	for name, c := range map[string]struct {
		updates         []string
		output, outcome string
	}{
		"whole output each time": {[]string{
			change + `"status":"in_progress",` + content(`1\n`) + `}`,
			change + `"status":"completed",` + content(`1\n2\n`) + `,"rawOutput":{"output":"1\n2\n","metadata":{"exit":3}}}`,
		}, "1\n2\n", "exit 3 · 2.0s"},
		"fenced":          {[]string{change + `"status":"failed",` + content("```console\\nboom\\n```") + `}`}, "boom\n", "failed · 1.0s"},
		"only raw":        {[]string{change + `"status":"completed","rawOutput":"fine"}`}, "fine", "1.0s"},
		"raw and unknown": {[]string{change + `"status":"completed","rawOutput":{"rows":2}}`}, `{"rows":2}`, "1.0s"},
		"nothing":         {[]string{change + `"status":"completed","content":[]}`}, "", "1.0s"},
		"background":      {[]string{change + `"status":"completed","rawInput":{"run_in_background":true}}`}, "", "in the background"},
		"still running":   {nil, "", "running"},
	} {
		f := agent(append([]string{begin}, c.updates...)...)
		if b := f.Blocks[0]; len(f.Blocks) != 1 || b.Text() != c.output || b.Call.Outcome(time.Time{}) != c.outcome {
			t.Errorf("%s: got %q, %q", name, b.Text(), b.Call.Outcome(time.Time{}))
		}
	}
}

func TestATranscriptWithNoEndSaysSoAndLeavesNothingRunning(t *testing.T) {
	f := agent(`{"sessionUpdate":"tool_call","toolCallId":"c","title":"sleep","status":"in_progress"}`)
	f.Close()
	if got := plain(f); !strings.Contains(got, "→ no outcome") || !strings.Contains(got, "did not send the rest") {
		t.Error(got)
	}
}

func TestTheAgentsAccountHasOnlyEditsThatWereMade(t *testing.T) {
	edit := func(id, status, rest string) string {
		return `{"sessionUpdate":"tool_call","toolCallId":"` + id + `","kind":"edit","status":"` + status + `",` + rest + `}`
	}
	changes := agent(
		edit("1", "completed", `"content":[{"type":"diff","path":"/w/a.go","oldText":null,"newText":"x\n"}]`),
		edit("2", "failed", `"content":[{"type":"diff","path":"/w/never.go","newText":"x\n"}]`),
		edit("1", "completed", `"rawInput":{"filePath":"/w/a.go","oldString":"x","newString":"y"}`),
		`{"sessionUpdate":"tool_call","toolCallId":"3","kind":"execute","status":"failed"}`,
	).Changes()
	records := changes.Records()
	if len(records) != 1 || records[0].Path != "a.go" || records[0].Added != 2 || records[0].Removed != 1 || records[0].Source != "agent" || !strings.HasSuffix(records[0].Patch, "-x\n+y\n") {
		t.Errorf("got %+v", records)
	}
	if said := changes.Source() + strings.Join(changes.Caveats, ""); !strings.Contains(said, "agent's own account") || !strings.Contains(said, "1 other tool call") {
		t.Error(said)
	}
}

func FuzzAnyEntriesFoldAndStayText(f *testing.F) {
	f.Add(fixture(), 0)
	f.Add(fixture(), 14)
	f.Add([]byte(`{"seq":1,"kind":"update","update":{"sessionUpdate":"tool_call","kind":"\u001b[2J","title":"\u009b\n09:00:00 ended","rawInput":{"\u202e":"\u0007"}}}`), 0)
	f.Fuzz(func(t *testing.T, lines []byte, skip int) {
		entries := parse(lines)
		fold := folded(entries[min(max(skip, 0), len(entries)):])
		fold.Close()
		fold.Changes().Records()
		for line := range strings.Lines(plain(fold)) {
			if strings.ContainsFunc(strings.TrimSuffix(line, "\n"), text.Unsafe) {
				t.Fatalf("unsafe: %q", line)
			}
		}
	})
}

func TestANewerFormatIsShownWithAWarning(t *testing.T) {
	var fold Fold
	fold.Add(wire.Entry{Seq: 1, Kind: wire.EntryPrompt, Version: wire.TranscriptVersion + 1, Text: "Fix it."})
	if got := new(Printer).Print(&fold, true); !strings.Contains(got, "Fix it.") || !strings.Contains(got, "parts may be missing") {
		t.Error(got)
	}
}

func TestAFollowUpThatChangedNothingDoesNotDisownItsBranch(t *testing.T) {
	var fold Fold
	fold.Add(wire.Entry{Seq: 1, Kind: wire.EntryWorktree, Branch: "inflight/fix-1"}, wire.Entry{Seq: 2, Kind: wire.EntryCommit, Branch: "inflight/fix-1"})
	if c := fold.Changes(); c.Nothing() != "This attempt changed nothing" || !strings.Contains(c.Source(), "inflight/fix-1 keeps the changes of earlier") {
		t.Error(c.Nothing(), c.Source())
	}
}

func TestWhatIsSaidAfterACallEndsIsAnotherMessage(t *testing.T) {
	var fold Fold
	for _, update := range []string{
		`{"sessionUpdate":"tool_call","toolCallId":"t","status":"in_progress"}`,
		`{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"It is running."}}`,
		`{"sessionUpdate":"tool_call_update","toolCallId":"t","status":"completed"}`,
		`{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"It has "}}`,
		`{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"passed."}}`,
	} {
		fold.Add(wire.Entry{Seq: fold.Last + 1, Kind: wire.EntryUpdate, Update: wire.Raw(update)})
	}
	if len(fold.Blocks) != 3 || fold.Blocks[2].Text() != "It has passed." {
		t.Error(new(Printer).Print(&fold, true))
	}
}
