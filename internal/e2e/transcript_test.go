package e2e

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"inflight/client"
	"inflight/internal/rules/transcript"
	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/bintest"
	"inflight/internal/testkit/gittest"
	"inflight/model/wire"
)

// readers is a hub with a worker, an operator and a primary that is not one.
type readers struct {
	*bintest.Fleet
	t              testing.TB
	hub            *bintest.Hub
	worker         *bintest.Runtime
	oncall, author *bintest.Runtime
}

func startReaders(t testing.TB, hubTOML, workerTOML string) *readers {
	r := &readers{Fleet: bintest.New(t), t: t}
	r.hub = r.StartHub(bintest.HubOptions{
		TOML: strings.ReplaceAll(hubTOML, "HISTORY", fmt.Sprintf("[history]\npath = %q\n", r.Path("history.db"))),
		Identities: []bintest.Identity{
			{Name: "coder", Type: wire.Worker}, {Name: "oncall", Type: wire.Primary, Operator: true},
			{Name: "author", Type: wire.Primary}, {Name: "eyes", Type: wire.Observer},
		},
	})
	r.worker = r.StartRuntime(r.hub, bintest.RuntimeOptions{Name: "coder", Slots: 4, Agent: acptest.Command(), TOML: workerTOML})
	r.oncall = r.StartRuntime(r.hub, bintest.RuntimeOptions{Name: "oncall"})
	r.author = r.StartRuntime(r.hub, bintest.RuntimeOptions{Name: "author"})
	return r
}

func operatorAt(runtime *bintest.Runtime) *client.Operator {
	return client.NewOperator(client.OperatorOptions{Socket: runtime.Socket})
}

// start returns the attempt, and a function that waits for its ending.
func (r *readers) start(from *bintest.Runtime, id wire.DelegationID, prompt string) (wire.Ref, func() wire.Outcome) {
	r.t.Helper()
	o := operatorAt(from)
	spawned, err := o.SpawnWith(r.t.Context(), id, wire.Request{Target: wire.ByName("coder"), Prompt: prompt}, wire.Ref{}, wire.Scheduling{})
	testkit.Must(r.t, err)
	return spawned.Ref, func() wire.Outcome {
		ctx, stop := context.WithTimeout(r.t.Context(), testkit.Watchdog)
		defer stop()
		outcome, err := o.Await(ctx, spawned.Handle)
		testkit.Must(r.t, err)
		return outcome
	}
}

func (r *readers) flags(through *bintest.Runtime) []string {
	return append(r.hub.ObserverFlags("eyes"), "--socket", through.Socket)
}

func (r *readers) run(through *bintest.Runtime, args ...string) bintest.Output {
	return r.Run(nil, append(args, r.flags(through)...)...)
}

// see runs a command as the operator until it prints every part, or with none until it succeeds.
func (r *readers) see(command string, parts ...string) (out bintest.Output) {
	r.t.Helper()
	defer func() {
		if r.t.Failed() {
			r.t.Logf("%s printed:\n%.3000s%s", command, out.Stdout, out.Stderr)
		}
	}()
	testkit.Eventually(r.t, fmt.Sprintf("%s prints %q", command, parts), func() bool {
		out = r.run(r.oncall, strings.Fields(command)...)
		return (out.Code == 0 || len(parts) > 0) && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(out.Stdout+out.Stderr, part) })
	})
	return out
}

func (r *readers) whole(ref wire.Ref) (entries []wire.Entry) {
	reader := transcript.Reader{Source: operatorAt(r.oncall), Ref: ref}
	for !reader.Over {
		more, err := reader.Next(r.t.Context())
		testkit.Must(r.t, err)
		entries = append(entries, more...)
	}
	return entries
}

func counting(from, to int) (directives string) {
	for n := from; n <= to; n++ {
		directives += fmt.Sprintf("@reply \"%d,\"\n", n)
	}
	return directives
}

func TestATranscriptIsWholeThroughAKilledHub(t *testing.T) {
	t.Parallel()
	r := startReaders(t, "HISTORY", "")
	ref, ended := r.start(r.oncall, "count", counting(1, 200)+"@wait "+r.Path("down")+"\n"+counting(201, 400)+"@pid "+r.Path("said")+"\n@wait "+r.Path("up")+"\n"+counting(401, 600))
	var followed strings.Builder
	follower := r.Command(append([]string{"logs", "-f", "-o", "json", "count"}, r.flags(r.oncall)...)...)
	out := testkit.Value(follower.StdoutPipe())
	testkit.Must(t, follower.Start())
	for buffer := make([]byte, 4096); !strings.Contains(followed.String(), `"text":"200,"`); {
		followed.Write(buffer[:testkit.Value(out.Read(buffer))])
	}

	r.hub.Kill() // with entries that a reader has seen, and that may not be stored yet
	r.Write("down", "")
	acptest.Pid(t, r.Path("said"))
	r.hub.Restart()
	r.Write("up", "")
	if outcome := ended(); outcome.Status != wire.Completed {
		t.Fatalf("it ended as %+v", outcome)
	}
	testkit.Value(io.Copy(&followed, out))
	testkit.Must(t, follower.Wait())

	r.hub.Restart() // so that what follows comes from the store
	r.oncall.WaitReady()
	var fold transcript.Fold
	entries := r.whole(ref)
	fold.Add(entries...)
	want := ""
	for n := 1; n <= 600; n++ {
		want += strconv.Itoa(n) + ","
	}
	if got := fold.Blocks[1].Text(); got != want || int(fold.Last) != len(entries) {
		t.Errorf("%d entries up to %d say %s", len(entries), fold.Last, got)
	}
	if stored := r.run(r.oncall, "logs", "-o", "json", "count").Stdout; stored != followed.String() {
		t.Errorf("following gave %d bytes, and the store has %d", followed.Len(), len(stored))
	}
}

func TestAFloodKeepsItsStartAndItsEndAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	r := startReaders(t, "HISTORY", "")
	flood := strings.Repeat("@repeat 100000 \"a line ...\\n\"\n", 20)
	ref, ended := r.start(r.oncall, "flood", "@reply \"the start\\n\"\n"+flood+"@reply \"the end\\n\"\n@pid "+r.Path("said")+"\n@hang")
	acptest.Pid(t, r.Path("said"))
	testkit.Value(operatorAt(r.oncall).Act(t.Context(), wire.Act{Kind: wire.ActCancel, Ref: ref, Reason: "too chatty"}))
	ended()
	r.whole(ref)
	var fold transcript.Fold
	fold.Add(r.whole(ref)...)
	said := ""
	for _, b := range fold.Blocks[1:] {
		said += wire.Clip(b.Text(), 40) + "|" + b.Text()[max(len(b.Text())-40, 0):] + "|"
	}
	for _, want := range []string{"the start", "were cut here", "the end", "too chatty"} {
		if _, said, _ = strings.Cut(said, want); said == "" {
			t.Fatalf("%q is missing or out of order", want)
		}
	}
	if fold.Bytes > wire.MaxTranscriptBytes || fold.Bytes < wire.MaxTranscriptBytes*3/4 {
		t.Errorf("%d bytes were kept", fold.Bytes)
	}
}

func TestLogsShowsHoldsAndOnlyToTheInitiatorAndOperators(t *testing.T) {
	t.Parallel()
	r := startReaders(t, "", `permissions = "ask"`)
	r.start(r.oncall, "theirs", "hello")
	_, ended := r.start(r.author, "mine", "@stderr \"\\x1b]0;title\\a slow disk\"\n@ask rm -r build")
	_, request, _ := strings.Cut(r.see("logs mine", "rm -r build", "→ held").Stdout, "as request ")
	r.see("deny mine --yes --reason risky --request " + strings.Fields(request)[0])
	ended()
	if out := r.see("logs mine", "denied by test/oncall", "risky", "slow disk", "ended: completed"); strings.ContainsAny(out.Stdout, "\x1b\a") {
		t.Errorf("unsafe: %q", out.Stdout)
	}
	if out := r.run(r.author, "logs", "mine"); out.Code != 0 || !strings.Contains(out.Stdout, "rm -r build") {
		t.Errorf("the initiator got %+v", out)
	}
	for reason, out := range map[string]bintest.Output{
		"operator":           r.run(r.author, "logs", "theirs"),
		"a primary's socket": r.run(r.worker, "diff", "mine"),
		"not observers":      r.Run(nil, append([]string{"logs", "mine"}, r.hub.ObserverFlags("eyes")...)...),
	} {
		if out.Code != 1 || out.Stdout != "" || !strings.Contains(out.Stderr, reason) {
			t.Errorf("got %+v", out)
		}
	}
}

func TestMetadataOnlyKeepsATranscriptOffTheDiskAndFromOperators(t *testing.T) {
	t.Parallel()
	r := startReaders(t, "HISTORY\n[namespaces.test]\nmetadata_only = true\n", "")
	_, ended := r.start(r.author, "private", "@reply zebra-crossing")
	ended()
	if out := r.run(r.author, "logs", "private"); !strings.Contains(out.Stdout, "zebra-crossing") {
		t.Errorf("the initiator got %+v", out)
	}
	r.see("logs private", "metadata_only, so only the initiator")
	r.hub.Stop()
	for _, path := range testkit.Value(filepath.Glob(r.Path("history.db*"))) {
		if strings.Contains(string(testkit.Value(os.ReadFile(path))), "zebra") {
			t.Errorf("%s holds the transcript", path)
		}
	}
	r.hub.Restart()
	r.author.WaitReady()
	if out := r.run(r.author, "logs", "private"); out.Code != 1 || !strings.Contains(out.Stderr, "never stored") {
		t.Errorf("after a restart the initiator got %+v", out)
	}
}

func TestARecordingHoldsNoTranscript(t *testing.T) {
	t.Parallel()
	r := startReaders(t, "", "")
	r.start(r.oncall, "job", "@run echo zebra-$((6*7))\n@hang")
	s := open(t, r.Fleet, nil, append(r.flags(r.oncall), "--record", r.Path("seen.jsonl"), "--redact")...)
	s.See(`job`)
	s.Type("L")
	s.See(`Transcript +job`, `zebra-42`, `following`)
	s.quit()
	if recorded := string(testkit.Value(os.ReadFile(r.Path("seen.jsonl")))); strings.Contains(recorded, "zebra") || !strings.Contains(recorded, `"job"`) {
		t.Error(recorded)
	}
}

func TestTwoLiveDelegationsThatChangeOneFileBothNeedAttention(t *testing.T) {
	t.Parallel()
	r := startReaders(t, "", fmt.Sprintf("working_dir = %q", t.TempDir()))
	_, ended := r.start(r.oncall, "earlier", "@edit billing.py")
	ended()
	for id, path := range map[wire.DelegationID]string{"one": "billing.py", "two": "./billing.py", "apart": "other.py"} {
		r.start(r.oncall, id, "@edit "+path+"\n@reply edited\n@hang")
		r.see("describe "+string(id), "edited", "completed")
	}
	out := r.see("get delegations attention:overlap", "billing.py was also changed by one#", "billing.py was also changed by two#")
	if strings.Contains(out.Stdout, "apart") || strings.Contains(out.Stdout, "earlier") {
		t.Error(out.Stdout)
	}
	r.see("diff one", "agent's own account")
}

func TestEveryEndingOfIsolatedWorkIsCommittedToItsOwnBranch(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t, map[string]string{"a.txt": "old\n", ".gitignore": "deps\n"})
	r := startReaders(t, "HISTORY", fmt.Sprintf("[locations.default]\ndir = %q\nisolate = true\nsetup = 'echo installing; cp \"$INFLIGHT_CHECKOUT/a.txt\" deps'", repo))
	write := func(id string) string { return "@run test -f deps && echo " + id + " > a.txt\n@tool execute wrote\n" }
	meet := "@wait " + r.Path("go") + "\n"
	_, done := r.start(r.oncall, "done", write("done")+meet)
	_, failed := r.start(r.oncall, "failed", write("failed")+meet+"@exit 3")
	r.start(r.oncall, "cancelled", write("cancelled")+"@hang")
	for _, id := range []string{"done", "failed", "cancelled"} {
		r.see("diff "+id, "-old\n+"+id+"\n", "not yet committed")
	}
	r.Write("go", "")
	if first, second := done(), failed(); first.Status != wire.Completed || second.Status != wire.Failed {
		t.Fatalf("they ended as %+v and %+v", first, second)
	}
	if got := gittest.Run(t, repo, "show", "inflight/done-1:a.txt", "inflight/failed-2:a.txt"); got != "done\nfailed" {
		t.Errorf("with their results, the branches have %q", got)
	}
	r.see("cancel cancelled --yes")
	r.see("diff cancelled", "+cancelled", "committed to inflight/cancelled-3")
	r.see("describe cancelled -o json", `"branch":"inflight/cancelled-3"`)
	r.see("logs done", "setup echo installing", "Committed")

	_, idle := r.start(r.oncall, "idle", "@reply nothing")
	idle()
	if out := r.see("describe idle -o json", "completed"); strings.Contains(out.Stdout, "branch") {
		t.Errorf("a branch that is gone is named: %s", out.Stdout)
	}

	r.start(r.oncall, "crashed", write("crashed")+"@hang")
	r.see("diff crashed", "+crashed")
	r.worker.Kill()
	r.worker.Restart()
	testkit.Eventually(t, "the leftover is found", func() bool { return strings.Contains(r.worker.Log(), "committed to inflight/crashed-5") })
	for command, want := range map[string]string{
		"show inflight/crashed-5:a.txt":    "crashed",
		"status --porcelain --ignored":     "",
		"show main:a.txt":                  "old",
		"branch --format=%(refname:short)": "inflight/cancelled-3\ninflight/crashed-5\ninflight/done-1\ninflight/failed-2\nmain",
	} {
		if got := gittest.Run(t, repo, strings.Fields(command)...); got != want {
			t.Errorf("git %s: %q", command, got)
		}
	}
	if listed := gittest.Run(t, repo, "worktree", "list"); strings.Contains(listed, "\n") {
		t.Error(listed)
	}
}

func TestIsolationThatCannotBeSetUpFailsTheWorkWithTheCause(t *testing.T) {
	t.Parallel()
	repo, plain := gittest.New(t, nil), t.TempDir()
	r := startReaders(t, "", fmt.Sprintf("[locations.plain]\ndir = %q\nisolate = true\n[locations.broken]\ndir = %q\nisolate = true\nsetup = 'echo no such package >&2; exit 7'", plain, repo))
	for location, want := range map[wire.LocationName]string{"plain": plain + " is not in one", "broken": "(exit status 7). The end of its output:\nno such package"} {
		o := operatorAt(r.oncall)
		spawned := testkit.Value(o.Spawn(t.Context(), wire.Request{Target: wire.ByName("coder"), Prompt: "hi", Placement: wire.Placement{Location: location}}, wire.Ref{}))
		if got := testkit.Value(o.Await(t.Context(), spawned.Handle)); got.ErrorKind != wire.ErrorWorktree || !strings.Contains(wire.Text(got.Error), want) {
			t.Errorf("%s: %s %s", location, got.ErrorKind, wire.Text(got.Error))
		}
	}
}
