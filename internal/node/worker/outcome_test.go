package worker

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	_ "inflight/internal/testkit/seedtest"
	"inflight/model/wire"
)

func TestResultText(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for prompt, want := range map[string]string{
		"hello": "hello",
		"@reply \" one \"\n@reply \"two \\n\"\n@reply \"\\t\"":   " one two",
		"@reply thinking\n@tool read x\n@reply answer":           "answer",
		"@reply thinking\n@tool read x":                          noResponse,
		"@tool read x\n@empty":                                   noResponse,
		"@stop end_turn":                                         noResponse,
		"@reply text\n@empty":                                    "text",
		"@reply so far\n@stop max_tokens":                        "so far",
		"@reply no\n@stop refusal":                               "no",
		"@reply own idea\n@stop cancelled":                       "own idea",
		"@raw Debugger attached.\n@raw [1]\n@raw {\n@reply fine": "fine",
		"@reply [[reply_to:1]] | a |":                            "[[reply_to:1]] | a |",
	} {
		if got := r.run(prompt); got != want {
			t.Errorf("%q gave %q, want %q", prompt, got, want)
		}
	}
}

func TestFailuresGiveTheCauseAndDropPartialText(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for prompt, parts := range map[string][]string{
		"@fail model overloaded":          {"model overloaded", "-32603"},
		"@stderr out of memory\n@exit 3":  {"exited", "exit status 3", "out of memory"},
		"@exit 0":                         {"exited", "exit status 0"},
		"@detach holds-stdout\n@exit 4":   {"exit status 4"},
		"@run kill -9 $PPID\n@hang":       {"signal: killed"},
		"@repeat 34000000 x\n@reply more": {"a line of more than 32 MiB"},
	} {
		if got := r.expect(r.assign("d", "@reply partial", prompt), wire.Failed, parts...); strings.Contains(got, "partial") {
			t.Errorf("%q kept its text: %q", prompt, got)
		}
	}
	r.expect(r.assign("d", `@reply " \n"`, "@empty"), wire.Failed, "empty turn (0 output tokens)")
}

func TestStartFailuresGiveTheCauseAndFreeTheSlot(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*setup){
		`"no-such-agent" is not on PATH; install`: func(s *setup) { s.Config.Agent.Command = "no-such-agent" },
		"usage: tool":             func(s *setup) { s.agent(acptest.NotACP) },
		"Authentication required": func(s *setup) { s.agent(acptest.NeedsLogin) },
	} {
		r := newRig(t, change)
		r.expect(r.assign("d", "hi"), wire.Failed, want)
		r.expect(r.assign("d", "hi"), wire.Failed, want)
	}
}

func TestMissingCommandOrDirectoryIsLoggedBeforeAnyWork(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	c := config.DefaultRuntime()
	c.Agent.Command, c.Agent.WorkingDir = "no-such-agent --acp", t.TempDir()
	c.Locations = map[wire.LocationName]config.Location{"api": {Dir: "/no/such/dir"}, "web": {Dir: t.TempDir()}}
	New(Options{Config: c, Log: slog.New(slog.NewTextHandler(&log, nil))}).Close()
	if strings.Count(log.String(), "its arguments go in args") != 1 || !strings.Contains(log.String(), "/no/such/dir does not exist") {
		t.Errorf("logged: %s", &log)
	}
}

func TestAgentThatNeverAnswersTheHandshakeFails(t *testing.T) {
	t.Parallel()
	r, clock := onFakeClock(t, func(s *setup) { s.agent(acptest.Mute, acptest.LogTo+"heard") })
	a := r.assign("d", "hi")
	testkit.Eventually(t, "initialize", func() bool { return strings.Contains(r.read("heard"), "initialize") })
	clock.Advance(30 * time.Second)
	r.expect(a, wire.Failed, "did not answer initialize within 30s")
}

func TestTimeouts(t *testing.T) {
	t.Parallel()
	r, clock := onFakeClock(t, func(s *setup) { s.Config.Pool.PromptHardTimeoutSecs = 120 })
	late := r.assignment("late", "@edit started")
	late.Deadline = wire.At(clock.Now())
	texts := []string{r.expect(r.send(late), wire.Timeout)}

	short := r.assignment("short", "@hang psql")
	short.Deadline = wire.At(clock.Now().Add(time.Minute))
	r.inTool(r.send(short), "psql")
	clock.Advance(time.Minute)
	texts = append(texts, r.expect(short.Attempt, wire.Timeout, "during: psql"))

	long := r.assign("long", "@hang make")
	r.inTool(long, "make")
	clock.Advance(2 * time.Minute)
	texts = append(texts, r.expect(long, wire.Timeout, "prompt_hard_timeout_secs"))

	for _, text := range texts {
		if !strings.HasPrefix(text, "delegation deadline elapsed") {
			t.Errorf("error = %q", text)
		}
	}
	if r.exists("started") {
		t.Error("late work was started")
	}
}

func escapedSize(text string) int {
	encoded, _ := wire.Marshal(text)
	return len(encoded) - len(`""`)
}

func TestHugeTextsAreCappedAndTheLinkSurvives(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, c := range []struct {
		prompt     string
		status     wire.Status
		raw, limit int
	}{
		{"@repeat 11000000 x", wire.Completed, 11_000_000, maxResultBytes},
		{`@repeat 200000 "\x01"`, wire.Completed, 200_000, maxResultBytes},
		{"@repeat 100000 審\n@repeat 100000 審\n@reply \"  \"", wire.Completed, 600_000, maxResultBytes},
		{"@fail " + strings.Repeat(`\`, 100_000), wire.Failed, 100_000 + len("the agent failed session/prompt:  (code -32603)"), maxErrorBytes},
	} {
		got := r.expect(r.assign("d", c.prompt), c.status)
		marker := fmt.Sprintf("\n...[truncated by worker: %d bytes total exceeded the transport budget]", c.raw)
		if size := escapedSize(got); size > c.limit || size < c.limit-6 || !strings.HasSuffix(got, marker) || strings.ContainsRune(got, utf8.RuneError) {
			t.Errorf("%.30q: %d bytes, ending %q", c.prompt, size, got[len(got)-100:])
		}
	}
	if got := r.run("@repeat 524288 <"); got != strings.Repeat("<", maxResultBytes) {
		t.Errorf("a result that just fits was changed: %d bytes", len(got))
	}
	r.expect(r.assign(wire.DelegationID(strings.Repeat("i", 700_000)), "@repeat 500000 x"), wire.Completed, "truncated by worker")
}

func TestFitMeasuresWhatIsSent(t *testing.T) {
	t.Parallel()
	pieces := []string{"a", "<", "\"", "\\", "\n", "\b", "\x00", "\x1f", "\x7f", "é", "\u2028", "\ufffd", "😀", "\xff", "\xe5\xaf"}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "text"), "")
		limit := rapid.IntRange(0, 120).Draw(t, "limit")
		if head, size := fit(text, limit); size != escapedSize(head) || size > limit || head != text && size+6 <= limit {
			t.Errorf("fit = %q, %d; sent as %d", head, size, escapedSize(head))
		}
		if got := capped(text, len(text), limit); escapedSize(got) > limit || (got == text) != (escapedSize(text) <= limit) {
			t.Errorf("capped = %q", got)
		}
	})
}
